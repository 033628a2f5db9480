import { z } from 'zod';
import { json, param, type Reply, type Request, type Router } from '../../core';
import type { Volume, Volumes } from '../cinder/volumes';
import { fault, isUuid, parseBody, requestIdOf } from '../conventions';
import { canSee } from '../keystone/identity';
import { requireState, type Access } from './access';
import type { Compute } from './compute';
import type { Mapping, Server } from './server';
import type { Servers } from './servers';
import { mappingView } from './views';

const VM_STATES = ['active', 'paused', 'stopped', 'resized', 'soft-delete', 'shelved', 'shelved_offloaded'];

const attachment = z.strictObject({
  volumeAttachment: z.strictObject({
    volumeId: z.string().refine(isUuid, "It is not a 'uuid'"),
    device: z.string().nullish(),
    tag: z.string().optional(),
    delete_on_termination: z.boolean().optional(),
  }),
});

export class AttachmentsApi {
  constructor(
    private readonly access: Access,
    private readonly servers: Servers,
    private readonly volumes: Volumes,
    private readonly compute: Compute,
  ) {}

  route(router: Router, path: string): void {
    router
      .on('GET', path, (request) => this.list(request))
      .on('POST', path, (request) => this.attach(request))
      .on('GET', `${path}/:volume`, (request) => this.show(request))
      .on('PUT', `${path}/:volume`, (request) => this.update(request))
      .on('DELETE', `${path}/:volume`, (request) => this.detach(request));
  }

  private list(request: Request): Reply {
    const [server, version] = [this.access.server(request), this.access.version(request)];
    return json(200, {
      volumeAttachments: [...server.mappings.values()].map((each) => mappingView(server, each, version)),
    });
  }

  private show(request: Request): Reply {
    const server = this.access.server(request);
    const mapping = mappingOf(server, param(request, 'volume'));
    return json(200, { volumeAttachment: mappingView(server, mapping, this.access.version(request)) });
  }

  /** Only the mark can be changed here. Without it, this request is an admin's swap of volumes. */
  private update(request: Request): Reply {
    const { volumeId, delete_on_termination: mark } = parseBody(attachment, request.body).volumeAttachment;
    if (mark !== undefined && this.access.version(request) < 85) {
      throw fault(400, 'Invalid input for field/attribute volumeAttachment. Additional properties are not allowed');
    }
    const server = this.access.writableServer(request, true);
    if (mark === undefined || volumeId !== param(request, 'volume')) {
      throw fault(403, "Policy doesn't allow os_compute_api:os-volumes-attachments:swap to be performed.");
    }
    mappingOf(server, volumeId).deleteOnTermination = mark;
    return json(202);
  }

  private async attach(request: Request): Promise<Reply> {
    const version = this.access.version(request);
    const {
      volumeId,
      tag,
      delete_on_termination: deleteOnTermination,
    } = parseBody(attachment, request.body).volumeAttachment;
    if ((tag !== undefined && version < 49) || (deleteOnTermination !== undefined && version < 79)) {
      throw fault(400, 'Invalid input for field/attribute volumeAttachment. Additional properties are not allowed');
    }
    const server = this.access.writableServer(request);
    requireState(server, 'attach_volume', VM_STATES);
    const volume = this.volumeOf(request, volumeId);
    this.refuseSecondAttachment(server, volume);
    if (volume.multiattach && version < 60) {
      throw fault(400, 'Multiattach volumes are only supported starting with compute API version 2.60.');
    }
    if (volume.multiattach && server.status === 'SHELVED_OFFLOADED') {
      throw fault(400, 'Attaching multiattach volumes is not supported for shelved-offloaded instances.');
    }

    await this.compute.waitForTurn(server);
    if (server.status === 'DELETED') throw fault(404, `Instance ${server.id} could not be found.`);
    this.refuseSecondAttachment(server, volume);
    if (server.mappings.size >= this.servers.maxDisks) {
      throw fault(
        403,
        `The maximum allowed number of disk devices (${this.servers.maxDisks}) to attach to a single instance has been exceeded.`,
      );
    }
    const reservable = volume.multiattach ? ['available', 'in-use', 'downloading'] : ['available', 'downloading'];
    if (!reservable.includes(volume.status)) {
      const rule = `status must be ${reservable.join(' or ')} to reserve, but the current status is ${volume.status}.`;
      throw fault(400, `Invalid input received: Invalid volume: Volume ${volume.id} ${rule} (HTTP 400)`);
    }
    const mapping = this.servers.map(server, volume, { deleteOnTermination });
    this.compute.attach(server, mapping, requestIdOf(request));
    return version >= 101 ? json(202) : json(200, { volumeAttachment: mappingView(server, mapping, version) });
  }

  private refuseSecondAttachment(server: Server, volume: Volume): void {
    const elsewhere = volume.multiattach ? [] : this.serversWith(volume);
    const holders = server.mappings.has(volume.id) ? [server.id] : elsewhere;
    if (holders.length === 0) return;
    throw fault(400, `Invalid volume: volume ${volume.id} is already attached to instances: ${holders.join(' ')}`);
  }

  private serversWith(volume: Volume): string[] {
    if (volume.attachments.size > 0) return [...volume.attachments.keys()];
    return this.servers.table.all().flatMap(({ id, mappings }) => (mappings.has(volume.id) ? [id] : []));
  }

  private detach(request: Request): Reply {
    const server = this.access.writableServer(request);
    const volume = this.volumeOf(request, param(request, 'volume'));
    if (mappingOf(server, volume.id).root) throw fault(400, 'Cannot detach a root device volume');
    requireState(server, 'detach_volume', VM_STATES);
    if (server.hostDown) throw fault(409, 'Service is unavailable at this time.');
    if (server.status === 'SHELVED_OFFLOADED' && volume.status === 'in-use' && !volume.attachments.has(server.id)) {
      throw fault(400, 'Invalid volume: Volume does not belong to the requested instance.');
    }
    if (volume.status !== 'in-use') {
      const rule = "Volume status must be 'in-use' and attach_status must be 'attached' to detach.";
      throw fault(
        400,
        `Invalid volume: Invalid input received: Invalid volume: Unable to detach volume. ${rule} (HTTP 400)`,
      );
    }
    this.compute.detach(server, volume, requestIdOf(request));
    return json(202);
  }

  private volumeOf(request: Request, id: string): Volume {
    const volume = this.volumes.find(id);
    if (!volume || !canSee(this.access.caller(request), volume)) throw fault(404, `Volume ${id} could not be found.`);
    request.notes.volumeId = volume.id;
    return volume;
  }
}

function mappingOf(server: Server, volumeId: string): Mapping {
  const mapping = server.mappings.get(volumeId.toLowerCase());
  if (!mapping) throw fault(404, `Instance ${server.id} is not attached to volume ${volumeId}`);
  return mapping;
}

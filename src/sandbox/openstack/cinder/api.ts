import { z } from 'zod';
import { json, param, Router, type Reply, type Request, type ServiceDefinition } from '../../core';
import {
  fault,
  faultBody,
  microseconds,
  negotiate,
  nextLinks,
  pageLimit,
  parseBody,
  requestIdOf,
  withHeaders,
} from '../conventions';
import { canSee, listsProject, type Caller, type Identity } from '../keystone/identity';
import type { Volume, Volumes } from './volumes';

const VERSIONS = { service: 'volume', major: 3, min: 0, max: 70 };
const DELETABLE = ['available', 'error', 'error_restoring', 'error_extending', 'error_managing'];
const NOT_DELETABLE =
  'Invalid volume: Volume status must be available or error or error_restoring or error_extending or error_managing ' +
  'and must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, or be disassociated ' +
  'from snapshots after volume transfer.';

const creation = z.object({
  volume: z.object({ size: z.coerce.number().int().positive(), name: z.string().nullish() }),
});

const resetAction = z.object({
  'os-reset_status': z.object({ status: z.string(), attach_status: z.string().optional() }),
});

export class CinderApi {
  constructor(
    private readonly identity: Identity,
    private readonly volumes: Volumes,
  ) {}

  definition(): ServiceDefinition {
    const router = new Router()
      .on('GET', '/', (request) => json(300, versions(request)))
      .on('GET', '/v3', (request) => json(200, versions(request)));
    for (const root of ['/v3', '/v3/:project']) {
      router
        .on('GET', `${root}/volumes`, (request) => this.list(request, summary))
        .on('GET', `${root}/volumes/detail`, (request) => this.list(request, detail))
        .on('GET', `${root}/volumes/:id`, (request) => json(200, { volume: detail(this.volumeOf(request)) }))
        .on('POST', `${root}/volumes`, (request) => this.create(request))
        .on('DELETE', `${root}/volumes/:id`, (request) => this.delete(request))
        .on('POST', `${root}/volumes/:id/action`, (request) => this.reset(request))
        .on('GET', `${root}/snapshots`, (request) => this.listSnapshots(request))
        .on('GET', `${root}/attachments`, (request) => this.listAttachments(request))
        .on('DELETE', `${root}/attachments/:attachment`, (request) => this.refuseDetach(request));
    }
    return {
      name: 'cinder',
      router,
      errorBody: faultBody,
      around: async (request, next) => {
        if (/^\/(v3\/?)?$/.test(request.path)) return next();
        this.callerOf(request);
        const headers = {
          'openstack-api-version': `volume 3.${negotiate(request, VERSIONS)}`,
          'x-openstack-request-id': requestIdOf(request),
        };
        return withHeaders(await next(), headers);
      },
    };
  }

  private callerOf(request: Request): Caller {
    const caller = this.identity.authenticate(request);
    if ((request.params.project ?? caller.projectId) !== caller.projectId) throw fault(400, 'Malformed request url');
    return caller;
  }

  private volumeOf(request: Request): Volume {
    const id = param(request, 'id');
    const volume = this.volumes.find(id);
    if (!volume || !canSee(this.callerOf(request), volume)) throw fault(404, `Volume ${id} could not be found.`);
    request.resource = volume.id;
    return volume;
  }

  private list(request: Request, view: (volume: Volume) => object): Reply {
    const inProject = listsProject(this.callerOf(request), request);
    const [marker, status, name] = ['marker', 'status', 'name'].map((key) => request.query.get(key));
    const page = this.volumes.table.page({
      marker: marker ?? null,
      limit: pageLimit(request, this.volumes.pageSize),
      newestFirst: true,
      where: (volume) =>
        inProject(volume.projectId) && (!status || volume.status === status) && (!name || volume.name === name),
    });
    if (!page) throw fault(404, `Marker ${marker} could not be found.`);
    return json(200, { volumes: page.rows.map(view), volumes_links: nextLinks(request, page.next) });
  }

  private volumesAskedFor(request: Request): Volume[] {
    const inProject = listsProject(this.callerOf(request), request);
    const id = request.query.get('volume_id');
    const volumes = id === null ? this.volumes.table.all() : [this.volumes.find(id) ?? []].flat();
    return volumes.filter(({ projectId }) => inProject(projectId));
  }

  private listSnapshots(request: Request): Reply {
    const snapshots = this.volumesAskedFor(request)
      .filter(({ hasSnapshots }) => hasSnapshots)
      .map(({ id, snapshotId, size }) => ({ id: snapshotId, volume_id: id, name: null, status: 'available', size }));
    return json(200, { snapshots });
  }

  private listAttachments(request: Request): Reply {
    if (negotiate(request, VERSIONS) < 27) throw fault(404, 'The resource could not be found.');
    const attachments = this.volumesAskedFor(request).flatMap((volume) =>
      [
        ...[...volume.reservations].map(([instance, id]) => ({ id, instance, status: 'reserved' })),
        ...[...volume.attachments].map(([instance, { id }]) => ({ id, instance, status: 'attached' })),
      ].map((record) => ({ ...record, volume_id: volume.id })),
    );
    return json(200, { attachments });
  }

  private reset(request: Request): Reply {
    const volume = this.volumeOf(request);
    const { status, attach_status: attachStatus } = parseBody(resetAction, request.body)['os-reset_status'];
    if (!this.callerOf(request).admin) {
      throw fault(403, "Policy doesn't allow volume_extension:volume_admin_actions:reset_status to be performed.");
    }
    this.volumes.reset(volume, status, attachStatus === 'detached');
    return json(202);
  }

  private create(request: Request): Reply {
    const { projectId } = this.callerOf(request);
    const { size, name } = parseBody(creation, request.body).volume;
    const quota = this.volumes.volumeQuota;
    if (quota < Infinity && this.volumes.table.all().filter((each) => each.projectId === projectId).length >= quota) {
      const message = `VolumeLimitExceeded: Maximum number of volumes allowed (${quota}) exceeded for quota 'volumes'.`;
      throw fault(413, message, { 'retry-after': '0' });
    }
    const volume = this.volumes.create({ projectId, size, name: name ?? undefined });
    request.resource = volume.id;
    return json(202, { volume: detail(volume) });
  }

  private delete(request: Request): Reply {
    const volume = this.volumeOf(request);
    const flag = (name: string): boolean => request.query.get(name)?.toLowerCase() === 'true';
    Object.assign(request.notes, { state: volume.status, attachedTo: [...volume.attachments.keys()] });
    const force = flag('force') && negotiate(request, VERSIONS) >= 23;
    if (force && !this.callerOf(request).admin) {
      throw fault(403, "Policy doesn't allow volume:force_delete to be performed.");
    }
    const blocked = volume.attachments.size > 0 || volume.groupId !== null || (volume.hasSnapshots && !flag('cascade'));
    if (blocked || !(force || DELETABLE.includes(volume.status))) throw fault(400, NOT_DELETABLE);
    this.volumes.delete(volume);
    return json(202);
  }

  private refuseDetach(request: Request): never {
    const id = param(request, 'attachment');
    for (const volume of this.volumes.table.all()) {
      const serverId = [...volume.attachments].find(([, attachment]) => attachment.id === id)?.[0];
      if (serverId === undefined) continue;
      throw fault(409, `ConflictNovaUsingAttachment: Detach volume from instance ${serverId} using the Compute API`);
    }
    throw fault(404, `Volume attachment could not be found with filter: attachment_id = ${id}.`);
  }
}

function versions({ origin }: Request): object {
  const links = [{ rel: 'self', href: `${origin}/v3/` }];
  return { versions: [{ id: 'v3.0', status: 'CURRENT', version: `3.${VERSIONS.max}`, min_version: '3.0', links }] };
}

function summary({ id, name }: Volume): object {
  return { id, name, links: [] };
}

function detail(volume: Volume): object {
  return {
    ...summary(volume),
    status: volume.status,
    size: volume.size,
    availability_zone: volume.zone,
    volume_type: '__DEFAULT__',
    bootable: String(volume.bootable),
    encrypted: false,
    multiattach: volume.multiattach,
    metadata: volume.metadata,
    group_id: volume.groupId,
    created_at: microseconds(volume.createdAt),
    updated_at: microseconds(volume.updatedAt),
    'os-vol-tenant-attr:tenant_id': volume.projectId,
    attachments: [...volume.attachments].map(([serverId, attachment]) => ({
      id: volume.id,
      attachment_id: attachment.id,
      volume_id: volume.id,
      server_id: serverId,
      host_name: null,
      device: attachment.device,
      attached_at: microseconds(attachment.attachedAt),
    })),
  };
}

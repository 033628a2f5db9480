import { z } from 'zod';
import { json, param, type Reply, type Request, type Router } from '../core';
import { parseArguments, preconditionFailed, transientState } from './errors';
import type { Inventory } from './inventory';
import { findVolume, listed, listParameter, pageOf } from './lookup';
import { GB, isBlock, type Volume } from './model';
import { blockVolumeView, localVolumeView } from './views';

const LOCAL = '/instance/v1/zones/:zone/volumes';
const BLOCK = '/block/:version/zones/:zone/volumes';

const named = z.object({ name: z.string().optional(), tags: z.array(z.string()).optional() });
const size = z.number().int().min(GB);
const localBody = named.extend({
  project: z.guid().optional(),
  volume_type: z.enum(['l_ssd', 'scratch']).default('l_ssd'),
  size: size.max(800 * GB),
});
const blockBody = named.extend({ project_id: z.guid(), from_empty: z.object({ size }) });

/** Local volumes in the Instance API, and block volumes in the Block API. */
export class VolumeApi {
  constructor(private readonly inventory: Inventory) {}

  addRoutes(router: Router): void {
    const local = (request: Request): Volume => findVolume(this.inventory, request, param(request, 'id'), false);
    const block = (request: Request): Volume => findVolume(this.inventory, request, param(request, 'id'), true);
    router
      .on('GET', LOCAL, (request) => this.listLocal(request))
      .on('POST', LOCAL, (request) => this.createLocal(request))
      .on('GET', `${LOCAL}/:id`, (request) => json(200, { volume: localVolumeView(this.inventory, local(request)) }))
      .on('DELETE', `${LOCAL}/:id`, (request) => this.delete(local(request)))
      .on('GET', BLOCK, (request) => this.listBlock(request))
      .on('POST', BLOCK, (request) => this.createBlock(request))
      .on('GET', `${BLOCK}/:id`, (request) => json(200, blockVolumeView(block(request))))
      .on('DELETE', `${BLOCK}/:id`, (request) => this.delete(block(request)));
  }

  private listLocal(request: Request): Reply {
    const volumes = listed(this.inventory.volumes, request, 'project').filter((volume) => !isBlock(volume));
    const { items, headers } = pageOf(volumes, request);
    return json(200, { volumes: items.map((volume) => localVolumeView(this.inventory, volume)) }, headers);
  }

  private listBlock(request: Request): Reply {
    const ids = listParameter(request, 'volume_ids');
    const tags = listParameter(request, 'tags');
    const holder = request.query.get('product_resource_id');
    const volumes = listed(this.inventory.volumes, request, 'project_id').filter(
      (volume) =>
        isBlock(volume) &&
        (ids.length === 0 || ids.includes(volume.id)) &&
        (tags.length === 0 || tags.some((tag) => volume.tags.includes(tag))) &&
        (!holder || volume.reference?.serverId === holder),
    );
    const { items } = pageOf(volumes, request, 'page_size');
    return json(200, { volumes: items.map(blockVolumeView), total_count: volumes.length });
  }

  private createLocal(request: Request): Reply {
    const { volume_type: type, size, ...fields } = parseArguments(localBody, request.body);
    const zone = param(request, 'zone');
    const volume = this.inventory.addVolume({ ...fields, type, zone, sizeGb: size / GB }, 'create');
    request.resource = volume.id;
    return json(201, { volume: localVolumeView(this.inventory, volume) });
  }

  private createBlock(request: Request): Reply {
    const { project_id: project, from_empty: empty, ...fields } = parseArguments(blockBody, request.body);
    const spec = { ...fields, project, zone: param(request, 'zone'), sizeGb: empty.size / GB, state: 'creating' };
    const volume = this.inventory.addVolume({ ...spec, type: 'sbs_volume' }, 'create');
    volume.cancelTransition = volume.behaviour.run('create', (failed) =>
      this.inventory.setVolumeState(volume, failed ? 'error' : 'available', 'create'),
    );
    request.resource = volume.id;
    return json(200, blockVolumeView(volume));
  }

  private delete(volume: Volume): Reply {
    if (volume.reference) throw preconditionFailed('resource_still_in_use', 'the volume is attached to a server');
    if (volume.state !== 'available' && volume.state !== 'error') {
      throw transientState(isBlock(volume) ? 'volume' : 'instance_volume', volume.id, volume.state);
    }
    this.inventory.removeVolume(volume, 'delete');
    return json(204);
  }
}

import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { json, param, type Reply, type Request, type Router } from '../core';
import { invalidArgument, notFound, parseArguments } from './errors';
import { touch, type Inventory } from './inventory';
import { findServer, findVolume, listed, listParameter, pageOf } from './lookup';
import { SERVER_TYPES, type Server, type Task, type Volume } from './model';
import { ACTIONS, perform } from './power';
import { checkAction, checkAttach, checkDelete, checkPluggable, checkWritable } from './rules';
import { productViews, serverView, taskView } from './views';

const INSTANCE = '/instance/v1/zones/:zone';

const volumeType = z.enum(['l_ssd', 'scratch', 'b_ssd', 'sbs_volume']);
const editable = z.object({ name: z.string(), tags: z.array(z.string()), protected: z.boolean() }).partial();
const createBody = editable.extend({
  commercial_type: z.enum(Object.keys(SERVER_TYPES)),
  image: z.guid(),
  project: z.guid().optional(),
});
const patchBody = editable.extend({
  volumes: z.record(z.string(), z.object({ id: z.string(), volume_type: volumeType.optional() })).optional(),
});
const actionBody = z.object({ action: z.enum(ACTIONS).default('poweron') });
const detachBody = z.object({ volume_id: z.string() });
const attachBody = detachBody.extend({ volume_type: volumeType.optional() });

/** The Instance API's servers, their tasks and their types. */
export class ServerApi {
  constructor(private readonly inventory: Inventory) {}

  addRoutes(router: Router): void {
    const server = `${INSTANCE}/servers/:id`;
    const on = (method: string, path: string, handle: (server: Server, request: Request) => Reply): Router =>
      router.on(method, path, (request) => handle(findServer(this.inventory, request), request));
    router.on('GET', `${INSTANCE}/servers`, (request) => this.list(request));
    router.on('POST', `${INSTANCE}/servers`, (request) => this.create(request));
    on('GET', server, (found) => this.show(found));
    on('PATCH', server, (found, request) => this.patch(found, request));
    on('DELETE', server, (found) => this.delete(found));
    on('POST', `${server}/action`, (found, request) => this.act(found, request));
    on('POST', `${server}/attach-volume`, (found, request) => this.attach(found, request));
    on('POST', `${server}/detach-volume`, (found, request) => this.detach(found, request));
    router.on('GET', `${INSTANCE}/tasks/:id`, (request) => this.showTask(param(request, 'id')));
    router.on('GET', `${INSTANCE}/products/servers`, (request) => catalogue(productViews(), request));
    router.on('GET', `${INSTANCE}/products/servers/availability`, (request) => catalogue(this.stock(), request));
  }

  private show(server: Server, status = 200): Reply {
    return json(status, { server: serverView(this.inventory, server) });
  }

  private list(request: Request): Reply {
    const { query } = request;
    const ids = listParameter(request, 'servers');
    const tags = listParameter(request, 'tags');
    const order = query.get('order') ?? 'creation_date_desc';
    const servers = listed(this.inventory.servers, request, 'project').filter(
      (server) =>
        (ids.length === 0 || ids.includes(server.id)) &&
        tags.every((tag) => server.tags.includes(tag)) &&
        (query.get('state') ?? server.state) === server.state &&
        (query.get('commercial_type') ?? server.commercialType) === server.commercialType,
    );
    if (order.startsWith('modification')) servers.sort((a, b) => a.modifiedAt - b.modifiedAt);
    const { items, headers } = pageOf(order.endsWith('desc') ? servers.reverse() : servers, request);
    return json(200, { servers: items.map((server) => serverView(this.inventory, server)) }, headers);
  }

  private create(request: Request): Reply {
    const { commercial_type: commercialType, ...fields } = parseArguments(createBody, request.body);
    const zone = param(request, 'zone');
    const server = this.inventory.addServer({ ...fields, commercialType, zone, state: 'stopped' }, 'create');
    request.resource = server.id;
    return this.show(server, 201);
  }

  private delete(server: Server): Reply {
    checkDelete(server);
    this.inventory.removeServer(server, 'delete');
    return json(204);
  }

  private act(server: Server, request: Request): Reply {
    const { action } = parseArguments(actionBody, request.body);
    request.notes.action = action;
    checkAction(this.inventory, server, action);
    const description = `server_${action}`;
    const task: Task = { id: randomUUID(), server, description, status: 'pending', startedAt: Date.now() };
    this.inventory.tasks.set(task.id, task);
    perform(this.inventory, server, action, (worked) => {
      if (!server.tasksStayPending) task.status = worked ? 'success' : 'failure';
    });
    return json(202, { task: taskView(task) });
  }

  private showTask(id: string): Reply {
    const task = this.inventory.tasks.get(id);
    if (!task) throw notFound('instance_task', id);
    return json(200, { task: taskView(task) });
  }

  private attach(server: Server, request: Request): Reply {
    const { volume_id: id, volume_type: type } = parseArguments(attachBody, request.body);
    Object.assign(request.notes, { action: 'attach', volumeId: id });
    checkWritable(server);
    const volume = findVolume(this.inventory, request, id, type === 'sbs_volume');
    checkAttach(server, volume, this.inventory.volumesOf(server));
    this.inventory.attach(server, volume, 'attach');
    return this.show(server);
  }

  private detach(server: Server, request: Request): Reply {
    const { volume_id: id } = parseArguments(detachBody, request.body);
    Object.assign(request.notes, { action: 'detach', volumeId: id });
    checkWritable(server);
    const volume = this.inventory.volumesOf(server).find((each) => each.id === id.toLowerCase());
    if (!volume) throw invalidArgument('volume_id', `Volume ${id} is not attached to this server`);
    checkPluggable(server, volume);
    this.inventory.detach(server, volume, 'detach');
    return this.show(server);
  }

  private patch(server: Server, request: Request): Reply {
    const { volumes, ...fields } = parseArguments(patchBody, request.body);
    checkWritable(server);
    if (volumes) {
      const wanted = Object.entries(volumes).map(([slot, { id, volume_type: type }]): [string, Volume] => {
        const held = this.inventory.volumesOf(server).find((volume) => volume.id === id);
        return [slot, held ?? findVolume(this.inventory, request, id, type === 'sbs_volume')];
      });
      this.replaceVolumes(server, wanted);
    }
    touch(Object.assign(server, fields));
    return this.show(server);
  }

  /** Whatever the new map leaves out is detached. */
  private replaceVolumes(server: Server, slots: [string, Volume][]): void {
    const held = this.inventory.volumesOf(server);
    const wanted = slots.map(([, volume]) => volume);
    const dropped = held.filter((volume) => !wanted.includes(volume));
    const added = wanted.filter((volume) => !held.includes(volume));
    for (const volume of dropped) checkPluggable(server, volume);
    for (const volume of added) checkAttach(server, volume, wanted.toSpliced(wanted.indexOf(volume), 1));
    for (const volume of dropped) this.inventory.detach(server, volume, 'patch');
    for (const volume of added) this.inventory.attach(server, volume, 'patch');
    server.volumes = Object.fromEntries(slots.map(([slot, { id }]) => [slot, id]));
  }

  private stock(): [string, object][] {
    const short = [...this.inventory.servers.values()].filter((server) => server.outOfStock !== 0);
    return Object.keys(SERVER_TYPES).map((type) => [
      type,
      { availability: short.some((server) => server.commercialType === type) ? 'shortage' : 'available' },
    ]);
  }
}

function catalogue(entries: [string, object][], request: Request): Reply {
  const { items, headers } = pageOf(entries, request);
  return json(200, { servers: Object.fromEntries(items) }, headers);
}

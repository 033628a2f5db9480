import { z } from 'zod';
import { json, param, Router, type Core, type Reply, type Request, type ServiceDefinition } from '../../core';
import type { Volumes } from '../cinder/volumes';
import { fault, faultBody, parseBody, requestIdOf, withHeaders } from '../conventions';
import type { Identity } from '../keystone/identity';
import { Access, requireState } from './access';
import { AttachmentsApi } from './attachments-api';
import { Compute } from './compute';
import type { Hypervisors } from './hypervisors';
import { HypervisorsApi } from './hypervisors-api';
import { listServers } from './list';
import type { Server } from './server';
import type { Servers } from './servers';
import { actionView, downCellView, eventView, serverView, summaryView, versionView } from './views';

const creation = z.object({
  server: z.object({ name: z.string().min(1), flavorRef: z.union([z.string(), z.number()]) }),
});
const anyAction = z.record(z.string(), z.unknown());
const rebootAction = z.object({ reboot: z.strictObject({ type: z.string().regex(/^(hard|soft)$/i) }) });

export class NovaApi {
  private readonly access: Access;
  private readonly compute: Compute;
  private readonly attachments: AttachmentsApi;
  private readonly hypervisors: HypervisorsApi;

  constructor(
    core: Core,
    identity: Identity,
    private readonly servers: Servers,
    volumes: Volumes,
    hypervisors: Hypervisors,
  ) {
    this.access = new Access(identity, servers);
    this.compute = new Compute(core, servers, volumes);
    this.attachments = new AttachmentsApi(this.access, servers, volumes, this.compute);
    this.hypervisors = new HypervisorsApi(this.access, servers, hypervisors);
  }

  definition(): ServiceDefinition {
    const { servers, access } = this;
    const router = new Router()
      .on('GET', '/', ({ origin }) => json(200, { versions: [versionView(origin, servers.maxVersion)] }))
      .on('GET', '/v2.1', ({ origin }) => json(200, { version: versionView(origin, servers.maxVersion) }));
    for (const path of ['/v2.1/servers', '/v2.1/:project/servers']) {
      router
        .on('GET', path, (request) => listServers(servers, access, request, summaryView))
        .on('GET', `${path}/detail`, (request) => listServers(servers, access, request, serverView))
        .on('POST', path, (request) => this.create(request))
        .on('GET', `${path}/:id`, (request) => this.show(request))
        .on('DELETE', `${path}/:id`, (request) => this.delete(request))
        .on('POST', `${path}/:id/action`, (request) => this.act(request))
        .on('GET', `${path}/:id/os-instance-actions`, (request) => this.listActions(request))
        .on('GET', `${path}/:id/os-instance-actions/:request`, (request) => this.showAction(request));
      this.attachments.route(router, `${path}/:id/os-volume_attachments`);
    }
    this.hypervisors.route(router);
    return { name: 'nova', router, errorBody: faultBody, around: (request, next) => this.around(request, next) };
  }

  private async around(request: Request, next: () => Promise<Reply>): Promise<Reply> {
    if (/^\/(v2\.1\/?)?$/.test(request.path)) return next();
    this.access.caller(request);
    const version = `2.${this.access.version(request)}`;
    return withHeaders(await next(), {
      'openstack-api-version': `compute ${version}`,
      'x-openstack-nova-api-version': version,
      'x-openstack-request-id': requestIdOf(request),
      'x-compute-request-id': requestIdOf(request),
    });
  }

  private create(request: Request): Reply {
    const { name } = parseBody(creation, request.body).server;
    const { projectId } = this.access.caller(request);
    const server = this.servers.addServer({ name, projectId, status: 'BUILD', taskState: 'spawning' });
    request.resource = server.id;
    this.compute.spawn(server, requestIdOf(request));
    return json(202, { server: { id: server.id, links: [] } });
  }

  private show(request: Request): Reply {
    const version = this.access.version(request);
    const server = version >= 69 ? this.access.visibleServer(request) : this.access.server(request);
    return json(200, {
      server: server.cellDown ? downCellView(server) : serverView(server, version, this.access.caller(request).admin),
    });
  }

  private delete(request: Request): Reply {
    this.compute.delete(this.access.writableServer(request), requestIdOf(request), false);
    return json(204);
  }

  private act(request: Request): Reply {
    const [action] = Object.keys(parseBody(anyAction, request.body));
    const server = this.access.writableServer(request, action === 'lock' || action === 'unlock');
    switch (action) {
      case 'forceDelete':
        this.compute.delete(server, requestIdOf(request), true);
        break;
      case 'os-stop':
        requireState(server, 'stop', ['active', 'error', 'rescued']);
        this.compute.changePower(server, 'stop', requestIdOf(request));
        break;
      case 'os-start':
        requireState(server, 'start', ['stopped']);
        this.compute.changePower(server, 'start', requestIdOf(request));
        break;
      case 'reboot':
        this.reboot(server, request);
        break;
      case 'restore':
        requireState(server, 'restore', ['soft-delete']);
        this.servers.update(server.id, { status: 'ACTIVE', power: 'on' }, 'restore');
        break;
      case 'shelve':
        requireState(server, 'shelve', ['active', 'stopped', 'paused', 'suspended']);
        this.servers.shelve(server.id);
        break;
      case 'os-migrateLive':
        return this.hypervisors.migrateLive(server, request);
      case 'migrate':
        return this.hypervisors.migrateCold(server, request);
      case 'confirmResize':
        return this.hypervisors.confirm(server);
      case 'lock':
      case 'unlock':
        this.servers.update(server.id, { locked: action === 'lock' }, action);
        break;
      default:
        throw fault(400, `There is no such action: ${action}`);
    }
    return json(202);
  }

  private reboot(server: Server, request: Request): void {
    const hard = parseBody(rebootAction, request.body).reboot.type.toUpperCase() === 'HARD';
    const overridesReboot = hard && server.taskState?.startsWith('rebooting');
    requireState(
      server,
      'reboot',
      hard ? ['active', 'stopped', 'paused', 'suspended', 'error'] : ['active'],
      overridesReboot,
    );
    this.compute.changePower(server, 'reboot', requestIdOf(request), hard);
  }

  private listActions(request: Request): Reply {
    const version = this.access.version(request);
    const server = this.access.server(request, version >= 21);
    return json(200, { instanceActions: server.actions.map((action) => actionView(server, action, version)) });
  }

  private showAction(request: Request): Reply {
    const version = this.access.version(request);
    const server = this.access.server(request, version >= 21);
    const id = param(request, 'request');
    const action = server.actions.find(({ requestId }) => requestId === id);
    if (!action) throw fault(404, `Action ${id} not found`);
    const events = version >= 51 ? [eventView(action)] : undefined;
    return json(200, { instanceAction: { ...actionView(server, action, version), events } });
  }
}

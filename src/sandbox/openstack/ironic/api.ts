import { header, json, Refusal, replyOf, Router, type Request, type ServiceDefinition } from '../../core';
import { requestIdOf, withHeaders } from '../conventions';
import type { Identity } from '../keystone/identity';
import { ironicError, versionOf } from './access';
import type { Nodes } from './nodes';
import { PortsApi } from './ports-api';
import { RecordsApi } from './records-api';
import { StatesApi } from './states-api';

export function ironicApi(identity: Identity, nodes: Nodes): ServiceDefinition {
  return {
    name: 'ironic',
    router: routes(nodes),
    errorBody: (status, message) => ironicError(status, message).reply.body,
    notFound: () => ironicError(404, 'Resource could not be found.').reply,
    around: async (request, next) => {
      if (!/^\/(v1\/?)?$/.test(request.path)) authenticate(request, identity, nodes);
      const reply = await replyOf(async () => {
        const version = `1.${versionOf(request, nodes)}`;
        return withHeaders(await next(), { 'x-openstack-ironic-api-version': version });
      }, request);
      return withHeaders(reply, {
        'x-openstack-ironic-api-minimum-version': '1.1',
        'x-openstack-ironic-api-maximum-version': `1.${nodes.maxVersion}`,
        'openstack-request-id': requestIdOf(request),
      });
    },
  };
}

function routes(nodes: Nodes): Router {
  const [records, states, ports] = [new RecordsApi(nodes), new StatesApi(nodes), new PortsApi(nodes)];
  const version = ({ origin }: Request): object => ({
    id: 'v1',
    status: 'CURRENT',
    min_version: '1.1',
    version: `1.${nodes.maxVersion}`,
    links: [{ href: `${origin}/v1/`, rel: 'self' }],
  });
  return new Router()
    .on('GET', '/', (request) => json(200, { default_version: version(request), versions: [version(request)] }))
    .on('GET', '/v1', (request) => json(200, { id: 'v1', version: version(request) }))
    .on('GET', '/v1/nodes', (request) => records.list(request, false))
    .on('GET', '/v1/nodes/detail', (request) => records.list(request, true))
    .on('POST', '/v1/nodes', (request) => records.create(request))
    .on('GET', '/v1/nodes/:id', (request) => records.show(request))
    .on('PATCH', '/v1/nodes/:id', (request) => records.patch(request))
    .on('DELETE', '/v1/nodes/:id', (request) => records.delete(request))
    .on('PUT', '/v1/nodes/:id/states/provision', (request) => states.provision(request))
    .on('PUT', '/v1/nodes/:id/states/power', (request) => states.power(request))
    .on('PUT', '/v1/nodes/:id/maintenance', (request) => states.maintenance(request, true))
    .on('DELETE', '/v1/nodes/:id/maintenance', (request) => states.maintenance(request, false))
    .on('GET', '/v1/nodes/:id/validate', (request) => states.validate(request))
    .on('GET', '/v1/nodes/:id/management/boot_device', (request) => states.bootDevice(request))
    .on('GET', '/v1/nodes/:id/inventory', (request) => states.inventory(request))
    .on('GET', '/v1/nodes/:id/ports', (request) => ports.list(request, false))
    .on('GET', '/v1/ports', (request) => ports.list(request, false))
    .on('GET', '/v1/ports/detail', (request) => ports.list(request, true))
    .on('POST', '/v1/ports', (request) => ports.create(request))
    .on('GET', '/v1/ports/:port', (request) => ports.show(request))
    .on('DELETE', '/v1/ports/:port', (request) => ports.delete(request));
}

function authenticate(request: Request, identity: Identity, { auth, basicAuth }: Nodes): void {
  if (auth === 'keystone') {
    const { projectId: project, admin } = identity.authenticate(request);
    Object.assign(request.notes, { project, admin });
  }
  if (auth !== 'http_basic') return;
  const expected = `Basic ${Buffer.from(`${basicAuth.username}:${basicAuth.password}`).toString('base64')}`;
  if (header(request, 'authorization') === expected) return;
  const error = { message: 'Incorrect username or password', code: 401 };
  throw new Refusal(json(401, { error }, { 'www-authenticate': 'Basic realm="Baremetal API"' }));
}

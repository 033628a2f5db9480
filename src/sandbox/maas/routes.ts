import { json, param, Router, type Handler, type Request } from '../core';
import type { Authenticator } from './auth';
import { mayView, noteMachine, type Call, type Operations } from './call';
import { Form, refuse } from './form';
import { tagOperations } from './labels';
import type { Lifecycle } from './lifecycle';
import { machineOperations } from './machine-operations';
import { API, type Machine } from './model';
import type { Site } from './site';
import { siteOperations } from './site-operations';

export function routes(site: Site, lifecycle: Lifecycle, authenticator: Authenticator): Router {
  const router = new Router();
  const mount = <Target>(path: string, operations: Operations<Target>, find: (call: Call) => Target): void => {
    const handler: Handler = (request) => {
      const op = operationOf(request);
      const user = authenticator.authenticate(request);
      Object.assign(request.notes, { action: op, user: user.name });
      const operation = operations[op === undefined ? request.method : `${request.method} ${op}`];
      if (!operation) throw refuse(400, `Unrecognised signature: method=${request.method} op=${op ?? 'None'}`);
      const call = { site, lifecycle, request, user, form: new Form(request) };
      return operation(call, find(call));
    };
    for (const method of ['GET', 'POST', 'PUT', 'DELETE']) router.on(method, `${API}/${path}`, handler);
  };

  router.on('GET', `${API}/version`, () =>
    json(200, { version: site.settings.version, subversion: '', capabilities: [] }),
  );
  for (const [collection, operations] of Object.entries(siteOperations)) mount(collection, operations, () => undefined);
  mount('tags/:name', tagOperations, () => undefined);
  mount('machines/:id', machineOperations, findMachine);
  mount('machines/:id/:op', machineOperations, findMachine);
  return router;
}

/** A path ends in a slash, unless it ends in `op-name`. */
function operationOf({ params: { op }, path, query }: Request): string | undefined {
  if (op === undefined && path.endsWith('/')) return query.get('op') ?? undefined;
  if (op?.startsWith('op-') && !path.endsWith('/')) return op.slice('op-'.length);
  throw refuse(404, 'Not Found');
}

function findMachine(call: Call): Machine {
  const machine = call.site.machines.get(param(call.request, 'id'));
  if (!machine) throw refuse(404, 'No Machine matches the given query.');
  noteMachine(call, machine);
  if (!mayView(call.user, machine)) throw refuse(403);
  return machine;
}

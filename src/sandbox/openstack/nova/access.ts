import { header, param, type Request } from '../../core';
import { fault, negotiate } from '../conventions';
import { canSee, type Caller, type Identity } from '../keystone/identity';
import type { Server } from './server';
import type { Servers } from './servers';
import { vmState } from './views';

export const UNEXPECTED_ERROR = 'Unexpected API Error. Please report this at http://bugs.launchpad.net/nova/';

/** The checks that Nova's handlers begin with. */
export class Access {
  constructor(
    private readonly identity: Identity,
    private readonly servers: Servers,
  ) {}

  caller(request: Request): Caller {
    return this.identity.authenticate(request);
  }

  version(request: Request): number {
    const range = { service: 'compute', major: 2, min: 1, max: this.servers.maxVersion };
    return negotiate(request, range, header(request, 'x-openstack-nova-api-version'));
  }

  visibleServer(request: Request, includeGone = false): Server {
    const id = param(request, 'id');
    const server = this.servers.table.get(id);
    request.resource = server?.id ?? id;
    if (!server || (server.gone && !includeGone) || !canSee(this.caller(request), server)) {
      throw fault(404, `Instance ${id} could not be found.`);
    }
    return server;
  }

  server(request: Request, includeGone = false): Server {
    const server = this.visibleServer(request, includeGone);
    if (server.cellDown) throw fault(500, UNEXPECTED_ERROR);
    return server;
  }

  /** For a write. Notes what it met, for checkers. */
  writableServer(request: Request, ignoreLock = false): Server {
    const server = this.server(request);
    const { status: state, taskState, power, locked, projectId: tenancy } = server;
    const inFlight = server.jobs.map(({ action }) => action.action);
    Object.assign(request.notes, { state, taskState, power, locked, tenancy, inFlight });
    if (locked && !ignoreLock && !this.caller(request).admin) throw fault(409, `Instance ${server.id} is locked`);
    return server;
  }
}

export function requireState(server: Server, verb: string, vmStates: string[], duringTask = false): void {
  const cannot = `Cannot '${verb}' instance ${server.id} while it is in`;
  if (!vmStates.includes(vmState(server))) throw fault(409, `${cannot} vm_state ${vmState(server)}`);
  if (server.taskState !== null && !duringTask) throw fault(409, `${cannot} task_state ${server.taskState}`);
  if (!server.launched) throw fault(409, `Instance ${server.id} is not ready`);
}

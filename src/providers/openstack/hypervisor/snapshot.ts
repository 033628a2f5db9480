import { once } from '../../../model/once';
import type { Call, Planners } from '../../cloud';
import type { Service } from '../service';
import { NovaAdmin, type NovaReads } from './api';
import { planHostSettled } from './guests';
import { planServiceFound } from './services';

export function hypervisorSnapshot(service: Service): Planners {
  const nova = new NovaAdmin(service);
  const services = once((call: Call) => nova.computeServices(undefined, call));
  const migrations = once((call: Call) => nova.migrations({}, call));
  // A server in a cell that is down is a stub with no host. Its compute service shows that the cell is down.
  const servers = once(async (call: Call) =>
    (await nova.serversOn(undefined, call)).filter(({ status, host }) => host !== undefined || status !== 'UNKNOWN'),
  );
  // The planners pick a host's own service and servers from whatever they are given.
  const reads: NovaReads = {
    computeServices: (_host, call) => services(call),
    serversOn: (_host, call) => servers(call),
    server: async (id, call) => (await servers(call)).find((server) => server.id === id),
    migrations: async ({ host }, call) =>
      (await migrations(call)).filter((each) => each.source_compute === host || each.dest_compute === host),
    servers: (filter, call) => nova.servers(filter, call),
    highestMicroversion: once(() => nova.highestMicroversion()),
  };
  return {
    computeServiceFound: (goal, read) => planServiceFound(reads, goal, read),
    computeHostSettled: (goal, read) => planHostSettled(reads, goal, read),
  };
}

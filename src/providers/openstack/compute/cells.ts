import { z } from 'zod';
import type { Call } from '../../cloud';
import { Refusal } from '../../errors';
import type { Query } from '../../http/url';
import { errorOf } from '../faults';
import type { Service } from '../service';
import { LISTING_MAX_BYTES, listPages, pageLimit } from './collection';
import { type Server, serverRow } from './server';

// Nova answers 200 without the servers of a cell that is down. From 2.69 it gives a stub for each, but only on a first
// page with no filter or limit, and only as many as fit beside the other cells' servers. So a full page has none.

const nameList = z.object({ servers: z.array(z.object({ id: z.string(), status: z.string().optional() })) });
const serviceList = z.object({ services: z.array(z.object({ host: z.string(), status: z.string() })) });

/** Throws a refusal if Nova shows that a cell's servers are missing. */
export async function serversOfAllCells(service: Service, allProjects: boolean, call: Call): Promise<Server[]> {
  const query = allProjects ? { all_tenants: 1 } : undefined;
  const { rows, isPaged } = await listPages(service, { path: ['servers', 'detail'], query, row: serverRow }, call);
  const stub = rows.find(isStub);
  if (stub) throw incomplete(`server ${stub.id}`);
  if (pageLimit(service, ['servers'])) await requireNoStubs(service, query, call);
  const asksServices = isPaged && (allProjects || (await service.account()).roles.includes('admin'));
  const host = asksServices ? await hostInDownCell(service, call) : undefined;
  if (host) throw incomplete(`compute service ${host}`);
  return rows;
}

function isStub({ status, identity }: Server): boolean {
  return status === 'UNKNOWN' && identity.name === undefined;
}

/** For after a listing with a filter or a limit. The list of names is small enough to need no limit. */
export async function requireNoStubs(service: Service, query: Query | undefined, call: Call): Promise<void> {
  const reply = await service.send({ method: 'GET', path: ['servers'], query }, call);
  if (reply.notOffered) return;
  const { servers } = reply.orThrow(errorOf).parse(nameList);
  const stub = servers.find(({ status }) => status === 'UNKNOWN');
  if (stub) throw incomplete(`server ${stub.id}`);
}

async function hostInDownCell(service: Service, call: Call): Promise<string | undefined> {
  const query = { binary: 'nova-compute' };
  const reply = await service.send({ method: 'GET', path: ['os-services'], query, maxBytes: LISTING_MAX_BYTES }, call);
  if (reply.notOffered) return undefined;
  const { services } = reply.orThrow(errorOf).parse(serviceList);
  return services.find(({ status }) => status === 'UNKNOWN')?.host;
}

function incomplete(witness: string): Refusal {
  return new Refusal(
    'OperationFailed',
    `Nova's list of servers is incomplete: the cell of ${witness} does not answer.`,
  );
}

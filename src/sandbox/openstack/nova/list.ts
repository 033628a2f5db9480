import { json, type Reply, type Request } from '../../core';
import { fault, nextLinks, pageLimit } from '../conventions';
import { listsProject } from '../keystone/identity';
import { UNEXPECTED_ERROR, type Access } from './access';
import type { Server } from './server';
import type { Servers } from './servers';
import { downCellView } from './views';

// Those that `selection` does not read are dropped in silence, as Nova does with a member's `uuid`.
const PARAMETERS = new Set(
  `limit marker sort_key sort_dir changes-since changes-before status name all_tenants project_id tenant_id user_id uuid
   deleted soft_deleted image flavor ip ip6 host node tags tags-any not-tags not-tags-any locked reservation_id
   availability_zone vm_state task_state power_state key_name hostname description`.split(/\s+/),
);

export function listServers(
  servers: Servers,
  access: Access,
  request: Request,
  view: (server: Server, version: number, admin: boolean) => object,
): Reply {
  const { query } = request;
  const [caller, version, marker] = [access.caller(request), access.version(request), query.get('marker')];
  const unknown = [...query.keys()].find((key) => !PARAMETERS.has(key));
  if (unknown !== undefined && version >= 75) {
    throw fault(400, `Invalid input for query parameters ${unknown}. Additional properties are not allowed`);
  }
  if (query.get('status')?.toUpperCase() === 'DELETED' && !caller.admin) {
    throw fault(403, 'Only administrators may list deleted instances');
  }
  if (/^(1|true|)$/i.test(query.get('all_tenants') ?? 'false') && !caller.admin) {
    throw fault(403, "Policy doesn't allow os_compute_api:servers:detail:get_all_tenants to be performed.");
  }
  if (marker !== null && servers.table.get(marker)?.cellDown) throw fault(500, UNEXPECTED_ERROR);

  const inProject = listsProject(caller, request);
  const selected = selection(query, caller.admin);
  const isListed = (server: Server): boolean => inProject(server.projectId) && selected(server);
  const showsStubs = version >= 69 && [...query.keys()].every((key) => key === 'all_tenants');
  const stubs = showsStubs ? servers.table.all().filter((each) => each.cellDown && isListed(each)) : [];
  const limit = pageLimit(request, servers.pageSize);
  const page = servers.table.page({
    marker,
    limit,
    newestFirst: query.get('sort_dir') !== 'asc',
    where: (server) => !server.cellDown && isListed(server),
  });
  if (!page) throw fault(400, `marker [${marker}] not found`);
  // Stubs only fill the room that the other cells' servers leave on the page.
  const fitting = stubs.slice(0, limit - page.rows.length);
  return json(200, {
    servers: [...fitting.map(downCellView), ...page.rows.map((server) => view(server, version, caller.admin))],
    servers_links: nextLinks(request, page.next),
  });
}

function selection(query: URLSearchParams, admin: boolean): (server: Server) => boolean {
  const [since, before] = [timeOf(query, 'changes-since'), timeOf(query, 'changes-before')];
  const statuses = query.getAll('status').map((status) => status.toUpperCase());
  const name = patternOf(query.get('name') ?? '');
  const host = admin ? query.get('host') : null;
  const onlyDeleted = admin && query.get('deleted') === 'true';
  const showsDeleted = since !== undefined || before !== undefined || statuses.includes('DELETED');
  return (server) => {
    // The database keeps whole seconds, so a finer `changes-since` misses changes within its own second.
    const updated = server.updatedAt - (server.updatedAt % 1000);
    return (
      updated >= (since ?? 0) &&
      updated <= (before ?? Infinity) &&
      (['DELETED', 'SOFT_DELETED'].includes(server.status) ? showsDeleted || onlyDeleted : !onlyDeleted) &&
      (host === null || server.host === host) &&
      (statuses.length === 0 || statuses.includes(server.status)) &&
      name.test(server.name)
    );
  };
}

function timeOf(query: URLSearchParams, key: string): number | undefined {
  const value = query.get(key);
  if (value === null) return undefined;
  const time = Date.parse(/T[\d:.]+$/.test(value) ? `${value}Z` : value);
  if (/^\d{4}-\d\d-\d\d/.test(value) && !Number.isNaN(time)) return time;
  throw fault(400, `Invalid input for query parameters ${key}. Value: ${value}. '${value}' is not a 'date-time'`);
}

function patternOf(source: string): RegExp {
  try {
    return new RegExp(source);
  } catch {
    throw fault(400, `Invalid input for query parameters name. Value: ${source}. '${source}' is not a 'regex'`);
  }
}

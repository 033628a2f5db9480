import { z } from 'zod';
import { param, type Request } from '../core';
import { invalidArgument, notFound, parseArguments } from './errors';
import type { Inventory } from './inventory';
import { isBlock, type Server, type Volume } from './model';
import { isSettled } from './rules';

const pageNumber = z.coerce.number().int().min(1);
const paging = z.object({
  page: pageNumber.default(1),
  per_page: pageNumber.max(100).default(50),
  page_size: pageNumber.max(100).default(50),
});

function canonical(id: string, argument: string): string {
  if (!z.guid().safeParse(id).success) throw invalidArgument(argument, 'not a valid UUID', 'format');
  return id.toLowerCase();
}

/** Also journals what the request met, for checkers. */
export function findServer(inventory: Inventory, request: Request): Server {
  const id = (request.resource = canonical(param(request, 'id'), 'server_id'));
  const server = inventory.servers.get(id);
  if (server?.zone !== param(request, 'zone')) throw notFound('instance_server', id);
  Object.assign(request.notes, { state: server.state, inTransition: !isSettled(server) });
  return server;
}

/** Each API knows only its own kind of volume. */
export function findVolume(inventory: Inventory, request: Request, givenId: string, block: boolean): Volume {
  const id = canonical(givenId, 'volume_id');
  const volume = inventory.volumes.get(id);
  const resource = request.path.startsWith('/block') ? 'volume' : 'instance_volume';
  if (volume?.zone !== param(request, 'zone') || isBlock(volume) !== block) throw notFound(resource, id);
  if (givenId === request.resource) request.resource = id;
  request.notes.volumeHolder = volume.reference?.serverId ?? null;
  return volume;
}

/** The resources of the request's zone that pass the filters which all listings share. */
export function listed<T extends Server | Volume>(all: Map<string, T>, request: Request, projectKey: string): T[] {
  const project = request.query.get(projectKey);
  const name = request.query.get('name') ?? '';
  return [...all.values()].filter(
    (each) =>
      each.zone === param(request, 'zone') && each.name.includes(name) && (!project || each.project === project),
  );
}

export function listParameter(request: Request, name: string): string[] {
  return request.query.getAll(name).flatMap((value) => value.split(',').filter(Boolean));
}

export function pageOf<T>(
  items: T[],
  request: Request,
  sizeKey: 'per_page' | 'page_size' = 'per_page',
): { items: T[]; headers: Record<string, string> } {
  const { page, [sizeKey]: size } = parseArguments(paging, Object.fromEntries(request.query));
  const last = Math.max(1, Math.ceil(items.length / size));
  // As in the real API, the links lack the product and zone prefix, so they lead nowhere.
  const path = request.path.replace(/^.*\/zones\/[^/]+/, '');
  const link = (to: number, rel: string): string => `<${path}?page=${to}&per_page=${size}&>; rel="${rel}"`;
  const links = [...(page < last ? [link(page + 1, 'next')] : []), link(last, 'last')];
  const headers = { 'x-total-count': String(items.length), link: links.join(',') };
  return { items: items.slice((page - 1) * size, page * size), headers };
}

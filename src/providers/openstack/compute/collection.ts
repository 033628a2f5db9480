import { z } from 'zod';
import type { Call } from '../../cloud';
import { ReplyTooLarge } from '../../http/client';
import type { Reply } from '../../http/reply';
import type { Query } from '../../http/url';
import { type Listing, SharedReads } from '../../shared-reads';
import { errorOf, faultOf, isNotFound } from '../faults';
import type { Service } from '../service';

const PAGE_SIZE = 1000;
export const LISTING_MAX_BYTES = 32 * 2 ** 20;

/** For each Nova whose own pages have proved too large. It shows an admin up to 64 KiB of user data with each server. */
const serversPerPage = new WeakMap<Service, number>();

export type Noun = 'server' | 'volume';

const body = z.record(z.string(), z.unknown());
const page = z.array(z.looseObject({ id: z.string() }));
const links = z.array(z.object({ rel: z.string().nullish() }));

/** Reads of Nova's servers or Cinder's volumes, which are addressed and paged alike. */
export function sharedCollection<Row extends { id: string }>(
  service: Service,
  noun: Noun,
  row: z.ZodType<Row>,
): SharedReads<Row> {
  const plural = `${noun}s`;
  const one = z.object({ [noun]: row });

  async function readOne(id: string, call: Call): Promise<Row | undefined> {
    const reply = await service.send({ method: 'GET', path: [plural, id] }, call);
    if (isNotFound(reply, id)) return undefined;
    const found = reply.orThrow(errorOf).parse(one)[noun];
    if (found?.id.toLowerCase() !== id.toLowerCase()) throw reply.callFailure(`the reply is about another ${noun}`);
    return found;
  }

  async function list(ids: string[], maxRows: number, call: Call): Promise<Listing<Row>> {
    const rows = new Map<string, Row>();
    const markers = new Set<string>();
    for (let seen = 0, marker: string | undefined; ;) {
      const limit = Math.max(1, Math.min(PAGE_SIZE, Math.ceil(maxRows - seen)));
      const { items, next } = pageIn(await getPage(service, [plural, 'detail'], { limit, marker }, call), plural);
      for (const item of items) {
        // A row that is left out here is read by its ID, so one odd row fails only its own wait.
        const parsed = row.safeParse(item).data;
        if (parsed) rows.set(parsed.id, parsed);
      }
      seen += items.length;
      if (next === undefined || ids.every((id) => rows.has(id))) return { rows, complete: true };
      if (seen >= maxRows || markers.has(next)) return { rows, complete: false };
      markers.add((marker = next));
    }
  }

  return new SharedReads<Row>({ readOne, list });
}

/** Every row of every page, or an error. */
export async function listAll<Row>(service: Service, request: ListRequest<Row>, call: Call): Promise<Row[]> {
  return (await listPages(service, request, call)).rows;
}

export async function listPages<Row>(service: Service, request: ListRequest<Row>, call: Call): Promise<Pages<Row>> {
  return readOn(await getPage(service, request.path, request.query, call), service, request, call);
}

/** Undefined where this version or policy of the API has no such listing. */
export async function listIfOffered<Row>(
  service: Service,
  request: ListRequest<Row>,
  call: Call,
): Promise<Row[] | undefined> {
  const first = await getPage(service, request.path, request.query, call);
  return first.notOffered ? undefined : (await readOn(first, service, request, call)).rows;
}

async function readOn<Row>(
  first: Reply,
  service: Service,
  { path, query, row }: ListRequest<Row>,
  call: Call,
): Promise<Pages<Row>> {
  const [plural] = path;
  const rows = new Map<string, Row>();
  const markers = new Set<string>();
  const passed: string[] = [];
  let marker: string | undefined;
  for (let reply = first; ; reply = await getPage(service, path, { ...query, marker }, call)) {
    if (marker !== undefined && isMarkerGone(reply, marker)) {
      // The row before it marks the same place.
      rows.delete(marker);
      passed.pop();
      marker = passed.at(-1);
      continue;
    }
    const { items, next } = pageIn(reply, plural);
    for (const item of items) {
      const parsed = row.safeParse(item);
      if (!parsed.success) throw reply.callFailure(`one of the ${plural} has an unexpected shape`);
      rows.set(item.id, parsed.data);
      passed.push(item.id);
    }
    if (next === undefined) return { rows: [...rows.values()], isPaged: markers.size > 0 };
    if (markers.has(next)) throw reply.callFailure(`the pages of ${plural} repeat`);
    markers.add((marker = next));
  }
}

interface Pages<Row> {
  rows: Row[];
  /** The first page was full. */
  isPaged: boolean;
}

interface ListRequest<Row> {
  path: [plural: string, ...rest: string[]];
  query?: Query;
  row: z.ZodType<Row>;
}

export async function getPage(service: Service, path: string[], query: Query | undefined, call: Call): Promise<Reply> {
  const most = pageLimit(service, path);
  const limit = Math.min(Number(query?.limit ?? PAGE_SIZE), most ?? PAGE_SIZE);
  try {
    const limited = most ? { ...query, limit } : query;
    return await service.send({ method: 'GET', path, query: limited, maxBytes: LISTING_MAX_BYTES }, call);
  } catch (error) {
    if (!(error instanceof ReplyTooLarge) || path[0] !== 'servers' || limit === 1) throw error;
    serversPerPage.set(service, Math.ceil(limit / 4));
    return getPage(service, path, query, call);
  }
}

export function pageLimit(service: Service, [plural]: string[]): number | undefined {
  return plural === 'servers' ? serversPerPage.get(service) : undefined;
}

function isMarkerGone(reply: Reply, marker: string): boolean {
  return [400, 404].includes(reply.status) && !!faultOf(reply)?.message.includes(marker);
}

/** The link only says that there is more. Its URL may name another origin, so `next` is a marker. */
function pageIn(reply: Reply, plural: string): { items: z.output<typeof page>; next?: string } {
  const all = reply.orThrow(errorOf).parse(body);
  const items = page.safeParse(all[plural]).data;
  if (!items) throw reply.callFailure(`the reply has no list of ${plural}`);
  const more = links.safeParse(all[`${plural}_links`]).data?.some(({ rel }) => rel === 'next');
  return { items, next: more ? items.at(-1)?.id : undefined };
}

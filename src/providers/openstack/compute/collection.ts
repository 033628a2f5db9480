import { z } from 'zod';
import type { Call } from '../../cloud';
import { SharedReads } from '../../shared-reads';
import { errorOf, isNotFound } from '../faults';
import type { Service } from '../service';

const PAGE_SIZE = 1000;
const LISTING_MAX_BYTES = 32 * 2 ** 20;

const body = z.record(z.string(), z.unknown());
const page = z.array(z.looseObject({ id: z.string() }));
const links = z.array(z.object({ rel: z.string().nullish() }));

/** Reads of Nova's servers or Cinder's volumes, which are addressed and paged alike. */
export function sharedCollection<Row extends { id: string }>(
  service: Service,
  noun: 'server' | 'volume',
  row: z.ZodType<Row>,
): SharedReads<Row> {
  const plural = `${noun}s`;
  const one = z.object({ [noun]: row });

  async function readOne(id: string, call: Call): Promise<Row | undefined> {
    const reply = await service.send({ method: 'GET', path: [plural, id] }, call);
    if (isNotFound(reply, id)) return undefined;
    if (!reply.ok) throw errorOf(reply);
    const found = reply.parse(one)[noun];
    if (found?.id.toLowerCase() !== id.toLowerCase()) throw reply.callFailure(`the reply is about another ${noun}`);
    return found;
  }

  async function list(
    ids: string[],
    maxRows: number,
    call: Call,
  ): Promise<{ rows: Map<string, Row>; complete: boolean }> {
    const rows = new Map<string, Row>();
    const markers = new Set<string>();
    for (let seen = 0, marker: string | undefined; ;) {
      const query = { limit: Math.max(1, Math.min(PAGE_SIZE, Math.ceil(maxRows - seen))), marker };
      const reply = await service.send(
        { method: 'GET', path: [plural, 'detail'], query, maxBytes: LISTING_MAX_BYTES },
        call,
      );
      if (!reply.ok) throw errorOf(reply);
      const all = reply.parse(body);
      const items = page.safeParse(all[plural]).data;
      if (!items) throw reply.callFailure(`the reply has no list of ${plural}`);
      for (const item of items) {
        // A row that is left out here is read by its ID, so one odd row fails only its own wait.
        const parsed = row.safeParse(item).data;
        if (parsed) rows.set(parsed.id, parsed);
      }
      seen += items.length;
      // The link only says that there is more. Its URL may name another origin, so we page by marker.
      const more = links.safeParse(all[`${plural}_links`]).data?.some(({ rel }) => rel === 'next');
      marker = items.at(-1)?.id;
      if (!more || marker === undefined || ids.every((id) => rows.has(id))) return { rows, complete: true };
      if (seen >= maxRows || markers.has(marker)) return { rows, complete: false };
      markers.add(marker);
    }
  }

  return new SharedReads<Row>({ readOne, list });
}

import { z } from 'zod';
import type { Reply } from '../http/reply';
import { readError } from './errors';

export const PAGE_SIZE = 100;
const MAX_PAGES = 1000;
const MAX_PASSES = 3;

const counted = z.object({ total_count: z.number() });

/** The Instance API gives it in a header, and the Block API in the body. */
export function totalOf(reply: Reply): number | undefined {
  const total = reply.header('x-total-count') ?? '';
  return /^\d+$/.test(total) ? Number(total) : reply.match(counted)?.total_count;
}

/** Pages go by number, so a deletion meanwhile moves a row out of sight. Only the total shows it: then we start again. */
export async function everyPage<Row extends { id: string }>(
  get: (page: number) => Promise<Reply>,
  rowsIn: z.ZodType<Row[]>,
  mayBeUnserved: boolean,
): Promise<Row[]> {
  for (let pass = 1; ; pass++) {
    const rows = new Map<string, Row>();
    let reply = await get(1);
    if (mayBeUnserved && reply.notOffered && reply.status !== 403) return [];
    const total = totalOf(reply);
    for (let page = 1; page < MAX_PAGES; reply = await get(++page)) {
      if (!reply.ok) throw readError(reply);
      if (totalOf(reply) !== total) break;
      const items = reply.parse(rowsIn);
      const before = rows.size;
      for (const item of items) rows.set(item.id, item);
      if (total === undefined ? items.length === 0 : rows.size >= total) return [...rows.values()];
      if (rows.size === before) break;
    }
    if (pass === MAX_PASSES) throw reply.callFailure('the pages do not add up to the total, so the list is incomplete');
  }
}

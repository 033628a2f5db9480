import { z } from 'zod';
import { isUuid } from '../../../contract/ids';
import type { Refuse } from '../../../model/stored/observation';
import type { Read } from '../../cloud';
import { refuseName } from '../../next';
import { errorOf } from '../faults';
import type { Service } from '../service';
import { requireNoStubs } from './cells';
import { getPage, type Noun } from './collection';

const named = z.array(z.object({ id: z.string(), name: z.string().nullish() })).optional();
const listing = z.object({ servers: named, volumes: named });

/** Nova and Cinder answer not-found for a name too, and what exists must not be reported as gone. */
export async function refuseIfName(
  service: Service,
  noun: Noun,
  name: string,
  read: Read,
): Promise<Refuse | undefined> {
  if (isUuid(name) || read.sentSteps.length > 0) return undefined;
  // Nova's filter is a regular expression in the database's dialect, where only a dot is sure to be understood.
  const filter = noun === 'server' ? `^${name.replace(/[^\w -]/gu, '.')}$` : name;
  const reply = await getPage(service, [`${noun}s`, 'detail'], { name: filter }, read);
  if (reply.notOffered) return undefined;
  const rows = reply.orThrow(errorOf).parse(listing)[`${noun}s`] ?? [];
  const ids = rows.filter((row) => row.name === name).map(({ id }) => id);
  if (noun === 'server' && ids.length === 0) await requireNoStubs(service, undefined, read);
  return refuseName(noun, name, ids);
}

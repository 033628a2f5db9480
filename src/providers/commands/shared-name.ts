import { SECOND } from '../../contract/duration';
import { bareId } from '../../contract/ids';
import { addTo } from '../../model/lists';
import type { Call, Cloud, Listing } from '../cloud';
import { Refusal } from '../errors';
import type { Machine } from './machine';

/** The plans of a fleet's members, and of their hooks, share a listing for this long. */
const SHARED_FOR_MS = 30 * SECOND;

const recent = new WeakMap<Listing, { at: number; idsByName: Map<string, string[]> }>();

/** For a plan: a name that two machines have may lead to either. */
export async function refuseSharedName(
  cloud: Cloud,
  kind: 'server' | 'host',
  machine: Machine,
  call: Call,
): Promise<void> {
  const listing = cloud.listings?.[kind];
  if (!listing) return;
  const name = machine.name.toLowerCase();
  const isOther = (id: string): boolean => bareId(id) !== bareId(machine.id);
  const known = recent.get(listing);
  if (known && performance.now() - known.at < SHARED_FOR_MS && known.idsByName.get(name)?.some(isOther) === false)
    return;

  const own = await listing(call, {});
  const isElsewhere = cloud.listsAllProjects?.includes(kind) && own.every(({ id }) => isOther(id));
  const idsByName = new Map<string, string[]>();
  for (const each of isElsewhere ? await listing(call, { allProjects: true }) : own)
    addTo(idsByName, (each.name || each.id).toLowerCase(), each.id);
  recent.set(listing, { at: performance.now(), idsByName });
  const twin = idsByName.get(name)?.find(isOther);
  if (!twin) return;
  throw new Refusal(
    'InvalidInput',
    `The ${kind}s ${machine.id} and ${twin} are both named ${machine.name}; rename one.`,
  );
}

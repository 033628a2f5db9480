// From a census to what the ledger keeps of it.
import { talliedIn, wantsOf } from './room';
import type { Booking, Tallied, Tally, TallyChange } from './stored/bookings';
import type { LedgerEntry } from './stored/ledger';
import type { Census, Claim, Limit } from './stored/room';

/** Every machine that a census must place. */
export function claimsIn(bookings: Pick<Booking, 'claims'>[], entries: LedgerEntry[]): Claim[] {
  return [
    ...bookings.flatMap(({ claims }) => claims),
    ...entries.map(({ machine, limits = [] }) => ({ machine, limits })),
  ];
}

export function limitsIn(bookings: Pick<Booking, 'claims'>[]): Limit[] {
  return bookings.flatMap(({ claims }) => claims.flatMap(({ limits }) => limits));
}

export function keysIn(bookings: Pick<Booking, 'claims'>[]): Set<string> {
  return new Set(bookings.flatMap((booking) => wantsOf(booking).flatMap(({ limits }) => [...limits.keys()])));
}

export function tallyOf({ unreadable, maxGroups, groups, allowances, unavailable }: Census): Tally {
  const machines = new Map<string, Tallied>();
  for (const [id, group] of Object.entries(groups)) machines.set(id, { group, allowance: allowances[group] });
  for (const { id, name, group, why } of unavailable) machines.set(id, { group, ...machines.get(id), name, why });
  return { unreadable, maxGroups, machines: Object.fromEntries(machines) };
}

/** The machines that some run had out just before a listing, and just after it. */
export interface Held {
  before: Set<string>;
  after: Set<string>;
}

/** What a new listing changes. It cannot tell how a machine is of itself while a run has it out. */
export function refreshOf(stored: Tally | undefined, fresh: Tally, held: Held): TallyChange | undefined {
  const changes = new Map<string, Tallied | null>();
  // Removals come last, so that no part of a long change makes room that is not there.
  for (const id of new Set([...Object.keys(fresh.machines), ...Object.keys(stored?.machines ?? {})])) {
    const was = talliedIn(stored, id);
    let now = talliedIn(fresh, id);
    if (held.before.has(id) && !held.after.has(id)) continue;
    if (now && held.after.has(id)) now = { ...now, name: was?.name, why: was?.why };
    if (!isSame(was, now)) changes.set(id, now ?? null);
  }
  const { unreadable, maxGroups } = fresh;
  const isNews = !stored || changes.size > 0 || stored.unreadable !== unreadable || stored.maxGroups !== maxGroups;
  return isNews ? { unreadable, maxGroups, machines: Object.fromEntries(changes) } : undefined;
}

/** Adds these machines from the listing that `stored` was made of, and changes nothing else. */
export function placementOf(stored: Tally, fresh: Tally, ids: string[]): TallyChange {
  const placed = ids.flatMap((id) => {
    const now = talliedIn(fresh, id);
    return now ? [[id, { ...now, why: undefined, ...talliedIn(stored, id), allowance: now.allowance }] as const] : [];
  });
  const unreadable = stored.unreadable ?? fresh.unreadable;
  return { unreadable, maxGroups: stored.maxGroups, machines: Object.fromEntries(placed) };
}

function isSame(one: Tallied | undefined, other: Tallied | undefined): boolean {
  if (!one || !other) return one === other;
  return (['group', 'allowance', 'why', 'isStale'] as const).every((field) => one[field] === other[field]);
}

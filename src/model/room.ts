// Who has room. This is part of the ledger's replay, so a change to what it grants needs a guard.
import { bareId } from '../contract/ids';
import { allowsRepair, limitTitle } from './limits';
import type { Blocker, Booking, NoRoom, Tallied, Tally } from './stored/bookings';
import type { LedgerEntry, LedgerRun } from './stored/ledger';
import { type Limit, limitKey } from './stored/room';

const MAX_BLOCKERS = 10;

export interface RoomState {
  /** In order of arrival. */
  bookings: Booking[];
  /** By the limit's key. */
  tallies: ReadonlyMap<string, Tally>;
  entries: LedgerEntry[];
}

export interface Decision {
  /** Each with the machines that it may take only because they are unavailable already. */
  granted: Map<Booking, string[]>;
  explained: Map<Booking, NoRoom>;
}

/**
 * Grants, in order of arrival, each request that fits all its limits at once.
 *
 * A request that does not fit may be overtaken for as long as something older is in its way: an unavailable machine, or
 * an earlier request. Once only later requests are, it counts as out, so that they are the last to overtake it.
 */
export function whoHasRoom(room: RoomState, explains: (booking: Booking) => boolean = () => false): Decision {
  const decision: Decision = { granted: new Map(), explained: new Map() };
  const holders = room.bookings.filter(({ state }) => state === 'granted');
  const leftOut = leftOutIn(room);
  const unavailable = unavailableIn(room);
  const older = loadOf(room, unavailable, holders);
  const all = loadOf(room, unavailable, holders);
  all.addStale();
  for (const holder of holders) all.take(holder, holder.repairs);
  let unexplained: Load | undefined;

  for (const booking of room.bookings) {
    if (booking.state === 'granted') older.take(booking, booking.repairs);
    if (booking.state !== 'waiting') continue;
    const broken = brokenOf(room, leftOut, booking);
    const granted = all.admit(booking, broken);
    if (granted) decision.granted.set(booking, granted);
    else if (explains(booking)) {
      unexplained ??= unexplainedLoad(room, unavailable);
      const needsPerson = !unexplained.admit(booking, broken) || undefined;
      const blockedBy = (needsPerson ? unexplained : all).blockersOf(booking, broken);
      decision.explained.set(booking, { blockedBy, needsPerson });
    }
    const repairs = granted ?? older.admit(booking, broken);
    if (repairs) for (const load of [older, all]) load.take(booking, repairs, !granted);
  }
  return decision;
}

/** For the moment of a disruption: what stands in a holder's way, counting every other holder. Empty if it has room. */
export function blockersOfHolder(room: RoomState, holder: Booking): Blocker[] {
  const load = loadOf(room, unavailableIn(room), []);
  for (const other of room.bookings) {
    if (other.state !== 'granted' || other.by.runId === holder.by.runId) continue;
    for (const { id, name } of wantsOf(other)) load.add({ id, name, why: load.whyHeld(id, other.by) });
  }
  const broken = brokenOf(room, leftOutIn(room), holder).filter((id) => holder.repairs?.includes(id));
  return load.admit(holder, broken) ? [] : load.blockersOf(holder, broken);
}

/** The bare IDs of the machines that some run has out, or has been granted. */
export function heldIn({ bookings, entries }: Omit<RoomState, 'tallies'>): Set<string> {
  return new Set([
    ...entries.flatMap(({ machine, outings }) => (outings.length > 0 ? bareId(machine.id) : [])),
    ...bookings.flatMap((booking) => (booking.state === 'granted' ? wantsOf(booking).map(({ id }) => id) : [])),
  ]);
}

export function talliedIn(tally: Tally | undefined, id: string): Tallied | undefined {
  return tally && Object.hasOwn(tally.machines, id) ? tally.machines[id] : undefined;
}

export function hasStale({ machines }: Tally): boolean {
  return Object.values(machines).some(({ isStale }) => isStale);
}

/** A claim, ready for lookups. */
interface Want {
  id: string;
  name?: string;
  limits: Map<string, Limit>;
}

// eslint-disable-next-line no-restricted-syntax -- Its keys are one run's own objects, so runs share nothing.
const wants = new WeakMap<Booking['claims'], Want[]>();

export function wantsOf({ claims }: Pick<Booking, 'claims'>): Want[] {
  const known =
    wants.get(claims) ??
    claims.map(({ machine: { id, name }, limits }) => ({
      id: bareId(id),
      name,
      limits: new Map(limits.map((limit) => [limitKey(limit), limit])),
    }));
  wants.set(claims, known);
  return known;
}

const heldBy = ({ workflow, workflowId }: LedgerRun): string => `it is out for ${workflow} ${workflowId}`;

function leftOutIn({ entries }: RoomState): Set<string> {
  return new Set(entries.flatMap(({ machine, leftOut }) => (leftOut ? bareId(machine.id) : [])));
}

/** The machines that are unavailable, by any limit's census or for being left out, whether or not a run has them. */
function unavailableIn(room: RoomState): Set<string> {
  const ids = leftOutIn(room);
  for (const { machines } of room.tallies.values())
    for (const [id, { why }] of Object.entries(machines)) if (why !== undefined) ids.add(id);
  return ids;
}

/** The request's machines that need repair. Only its own limits can say so, since its last check counts no others. */
function brokenOf({ tallies }: RoomState, leftOut: Set<string>, booking: Booking): string[] {
  return wantsOf(booking).flatMap(({ id, limits }) => {
    const isDown = [...limits].some(
      ([key, limit]) => allowsRepair(limit) && talliedIn(tallies.get(key), id)?.why !== undefined,
    );
    return isDown || leftOut.has(id) ? id : [];
  });
}

/** What is unavailable, and what is out for other runs than these holders. */
function loadOf(room: RoomState, unavailable: Set<string>, holders: Booking[]): Load {
  const runIds = new Set(holders.map(({ by }) => by.runId));
  const load = new Load(room).addUnavailable(room.entries, unavailable);
  for (const { machine, outings } of room.entries) {
    for (const { by } of outings)
      if (!runIds.has(by.runId)) load.add({ id: bareId(machine.id), name: machine.name, why: heldBy(by) });
  }
  return load;
}

/** What is down through no running operation. */
function unexplainedLoad(room: RoomState, unavailable: Set<string>): Load {
  const held = heldIn(room);
  return new Load(room).addUnavailable(room.entries, new Set([...unavailable].filter((id) => !held.has(id))));
}

interface Count {
  tally: Tally;
  /** By group, and then by ID. */
  down: Map<string, Map<string, Blocker>>;
  /** The groups in which some request under this limit has been promised room. */
  promised: Set<string>;
  /** Those of them in which it still waits. Nobody may keep a machine out for longer in its way. */
  awaited: Set<string>;
  repairs: Map<string, Blocker>;
}

/** The machines that count against each limit. */
class Load {
  private readonly counts = new Map<string, Count>();
  private readonly outFor = new Map<string, LedgerRun>();

  constructor({ tallies, entries }: RoomState) {
    for (const [key, tally] of tallies)
      this.counts.set(key, { tally, down: new Map(), promised: new Set(), awaited: new Set(), repairs: new Map() });
    for (const { machine, outings } of entries) for (const { by } of outings) this.outFor.set(bareId(machine.id), by);
  }

  /** Several runs can hold room for one machine. The one to name has its lock. */
  whyHeld(id: string, holder: LedgerRun): string {
    return heldBy(this.outFor.get(id) ?? holder);
  }

  /** Counts a machine under every limit that covers it. */
  add(blocker: Blocker): void {
    for (const count of this.counts.values()) addTo(count, blocker);
  }

  addUnavailable(entries: LedgerEntry[], ids: Set<string>): this {
    for (const count of this.counts.values()) {
      for (const [id, { name, why }] of Object.entries(count.tally.machines))
        if (why !== undefined && ids.has(id)) addTo(count, { id, name, why });
    }
    for (const { machine, leftOut } of entries) {
      const id = bareId(machine.id);
      if (leftOut && ids.has(id)) this.add({ id, name: machine.name, why: `it was left out: ${leftOut.why}` });
    }
    return this;
  }

  addStale(): void {
    for (const count of this.counts.values()) {
      for (const [id, { name, isStale }] of Object.entries(count.tally.machines))
        if (isStale) addTo(count, { id, name, why: 'its operation has just ended' });
    }
  }

  take(booking: Booking, repairs: string[] = [], isWaiting = false): void {
    const { workflow, workflowId } = booking.by;
    for (const { id, name, limits } of wantsOf(booking)) {
      const why = isWaiting ? `it is next in line, for ${workflow} ${workflowId}` : this.whyHeld(id, booking.by);
      for (const [key, count] of this.counts) {
        const tallied = talliedIn(count.tally, id);
        if (!tallied) continue;
        if (!isWaiting || !count.down.get(tallied.group)?.has(id)) addTo(count, { id, name, why });
        if (repairs.includes(id)) count.repairs.set(id, { id, name, why });
        if (repairs.includes(id) || !limits.has(key)) continue;
        count.promised.add(tallied.group);
        if (isWaiting) count.awaited.add(tallied.group);
      }
    }
  }

  /** If the request fits, returns which of its `broken` machines do so only as repairs. */
  admit(booking: Booking, broken: string[]): string[] | undefined {
    if (this.obstacles(booking, []).next().done) return [];
    return broken.length > 0 && this.obstacles(booking, broken).next().done ? broken : undefined;
  }

  blockersOf(booking: Booking, broken: string[]): Blocker[] {
    const found = new Map<string, Blocker>();
    for (const blocker of this.obstacles(booking, broken)) {
      if (found.set(blocker.id, blocker).size >= MAX_BLOCKERS) break;
    }
    return [...found.values()];
  }

  private *obstacles(booking: Booking, repairs: string[]): Generator<Blocker> {
    const all = wantsOf(booking);
    for (const together of booking.inTurns ? all.map((want) => [want]) : [all]) {
      for (const [key, count] of this.counts) yield* obstaclesUnder(key, count, together, repairs);
    }
  }
}

function addTo({ tally, down }: Count, blocker: Blocker): void {
  const group = talliedIn(tally, blocker.id)?.group;
  if (group !== undefined) down.set(group, (down.get(group) ?? new Map<string, Blocker>()).set(blocker.id, blocker));
}

/** A limit binds those who ask under it. Of the others it asks only that they take no room which it has promised. */
function* obstaclesUnder(key: string, count: Count, wanted: Want[], repairs: string[]): Generator<Blocker> {
  const { tally, down, promised, awaited } = count;
  const limit = wanted.find(({ limits }) => limits.has(key))?.limits.get(key);
  if (limit && tally.unreadable !== undefined) {
    yield { id: key, name: limitTitle(limit), why: `its machines cannot be read: ${tally.unreadable}` };
    return;
  }

  const isOther = ({ id }: Blocker): boolean => !wanted.some((want) => want.id === id);
  const groups = new Map<string, { allowance: number; added: number; isBound: boolean }>();
  for (const { id, limits } of wanted) {
    const tallied = talliedIn(tally, id);
    const own = limits.get(key);
    if (!tallied) continue;
    if (repairs.includes(id) && (!own || allowsRepair(own))) {
      if (own) yield* [...count.repairs.values()].filter(isOther);
      continue;
    }
    const { group, allowance = 0 } = tallied;
    const { added = 0, isBound = false } = groups.get(group) ?? {};
    const isNew = !down.get(group)?.has(id);
    groups.set(group, {
      allowance,
      added: added + Number(isNew),
      isBound: isBound || !!own || (isNew ? promised : awaited).has(group),
    });
  }

  const newGroups = [...groups.keys()].filter((group) => !down.has(group)).length;
  const isBound = groups.size > 0 && (!!limit || (newGroups > 0 ? promised : awaited).size > 0);
  const hasTooManyGroups = isBound && down.size + newGroups > (tally.maxGroups ?? Infinity);
  const full = [...groups].flatMap(([group, { allowance, added, isBound }]) =>
    isBound && (down.get(group)?.size ?? 0) + added > allowance ? group : [],
  );
  if (full.length === 0 && !hasTooManyGroups) return;
  let isExplained = false;
  for (const group of hasTooManyGroups ? down.keys() : full) {
    if (groups.has(group) && !full.includes(group)) continue;
    for (const blocker of down.get(group)?.values() ?? []) {
      if (!isOther(blocker)) continue;
      isExplained = true;
      yield blocker;
    }
  }
  if (!isExplained)
    yield { id: key, name: limit && limitTitle(limit), why: 'it allows fewer machines to be out than this would take' };
}

// Which members of a fleet start next. Without groups, canaries or a cooldown, old histories replay these choices.
import type { Quota } from '../../model/stored/fleet';

/** Past `concurrency` by this much, a fleet is still well below Temporal's 2,000 pending children. */
const MAX_BATCH = 100;

type Key = string | number;
/** Members without a group share the group `''`. */
const groupOf = ({ group }: { group?: Key }): Key => group ?? '';

export interface Schedulable {
  group?: Key;
  /** Its server or host first. Members that share any of these run in order. */
  resources: readonly Key[];
  /** The volume that it attaches or detaches, if that is all it does. */
  volume?: string;
  /** What its policies allow. */
  quotas?: readonly Quota[];
}

/** `granted` is for a member that has waited and now has its room, and `none` for one that waits, or would. */
export type Room = 'granted' | 'none';

export interface Limits {
  concurrency: number;
  concurrencyPerGroup?: number;
  concurrentGroups?: number;
  canary?: number;
  /** In milliseconds. */
  cooldown?: number;
}

/** What the scheduler remembers, also across continue-as-new. A stored format: only add to it. */
export interface Rollout {
  /** How many canaries have passed. */
  canaries?: number;
  /** With `concurrentGroups`, the groups that have begun and not finished. */
  begun?: Key[];
  /** `until` is absent from a member's ending until the time is next read. */
  cooling?: { group?: Key; until?: number; canary?: boolean }[];
}

export interface Situation<M extends Schedulable> {
  limits: Limits;
  rollout: Rollout;
  /** In the fleet's order, with any that were put back or are in line for room. */
  waiting: readonly M[];
  running: readonly (Schedulable & { holding?: boolean })[];
  /** Undefined where nothing is known. */
  roomOf?: (member: M) => Room | undefined;
  now: number;
  /** The most batches that the caller can start at once. */
  maxBatches?: number;
}

export interface Choice<M> {
  /**
   * Each is one member, or volume changes on one server that share a power window. Since the server's lock runs those
   * one by one, a batch needs only one free slot, and then counts in full.
   */
  batches: M[][];
  /** Replaces the one that was given. */
  rollout: Rollout;
  /** When the next cooldown ends, if members still wait. */
  wakeAt?: number;
}

/** Whether a member that is running now is a canary. */
export function isCanary({ canary = 0 }: Limits, { canaries = 0 }: Rollout): boolean {
  return canaries < canary;
}

/** Records that a member has ended. One that is put back to waiting has not. */
export function afterEnding(
  limits: Limits,
  rollout: Rollout,
  { group }: Pick<Schedulable, 'group'>,
  ending: 'changed' | 'unchanged' | 'failed' | 'skipped',
  now: number | undefined,
): Rollout {
  const { canaries = 0, cooling = [] } = rollout;
  const canary = ending === 'changed' && isCanary(limits, rollout);
  const next = canary ? { ...rollout, canaries: canaries + 1 } : rollout;
  if (!limits.cooldown || ending === 'skipped') return next;
  const cooled = { ...next, cooling: [...cooling, { group, canary }] };
  return now === undefined ? cooled : withCooldownsBegun(limits, cooled, now);
}

/** Begins the cooldowns of members that ended while the time was not known. */
export function withCooldownsBegun({ cooldown = 0 }: Limits, rollout: Rollout, now: number): Rollout {
  return { ...rollout, cooling: rollout.cooling?.map((one) => ({ ...one, until: one.until ?? now + cooldown })) };
}

export function nextMembers<M extends Schedulable>(situation: Situation<M>): Choice<M> {
  const { limits, rollout, waiting, running, now, maxBatches = Infinity, roomOf = () => undefined } = situation;
  const { concurrencyPerGroup = Infinity, concurrentGroups = Infinity } = limits;
  const cooling = (rollout.cooling ?? []).filter(({ until = Infinity }) => until > now);
  const oneAtATime = isCanary(limits, rollout) || cooling.some(({ canary }) => canary);
  let slots = oneAtATime
    ? 1 - running.length - cooling.length
    : limits.concurrency - running.filter(({ holding }) => !holding).length - cooling.length;

  const load = new Map<Key, number>();
  const loadOf = (group: Key): number => load.get(group) ?? 0;
  for (const group of [...running, ...cooling].map(groupOf)) load.set(group, loadOf(group) + 1);
  const underPolicies = new PolicyLoad(running);
  // A group that has no room gives up its turn.
  const unfinished = new Set(rollout.begun && waiting.filter((member) => roomOf(member) !== 'none').map(groupOf));
  const begun = new Set([...(rollout.begun ?? []).filter((group) => unfinished.has(group)), ...load.keys()]);

  const ready = new Set(slots > 0 ? withRoom(readyBatches(waiting, running, oneAtATime ? 1 : MAX_BATCH), roomOf) : []);
  const batches: M[][] = [];
  const take = (mayBegin: (group: Key) => boolean): void => {
    for (const batch of ready) {
      if (slots <= 0 || batches.length >= maxBatches) return;
      const group = groupOf(batch[0]);
      if (!begun.has(group) && !mayBegin(group)) continue;
      if (load.has(group) ? loadOf(group) >= concurrencyPerGroup : load.size >= concurrentGroups) continue;
      if (roomOf(batch[0]) !== 'granted' && !underPolicies.fits(batch[0])) continue;
      underPolicies.add(batch[0]);
      ready.delete(batch);
      batches.push(batch);
      begun.add(group);
      load.set(group, loadOf(group) + batch.length);
      slots -= batch.length;
    }
  };

  const groupsTakeTurns = limits.concurrentGroups !== undefined;
  if (groupsTakeTurns && ready.size > 0) {
    // A group that needs no other can finish once it has begun, so those go first.
    const dependent = dependentGroups(waiting);
    take((group) => begun.size < concurrentGroups && !dependent.has(group));
  }
  take(() => begun.size < concurrentGroups);
  if (groupsTakeTurns && load.size === 0) {
    // Groups that wait for each other cannot finish in turn. The order on a server or volume matters more.
    const awaited = awaitedGroup(waiting, begun);
    take((group) => group === awaited);
  }

  const stillWaiting = waiting.length > batches.flat().length;
  return {
    batches,
    rollout: { ...rollout, cooling, begun: groupsTakeTurns ? [...begun] : undefined },
    wakeAt: stillWaiting && cooling.length > 0 ? Math.min(...cooling.map(({ until = Infinity }) => until)) : undefined,
  };
}

/**
 * The members in line whose group must leave the turn to the one in which a member has just ended. If they kept their
 * places, the groups would alternate machine by machine. `left` are all that have not ended.
 */
export function outOfTurn<M extends Schedulable>(
  { concurrentGroups }: Limits,
  ended: Schedulable,
  { running, line, left }: { running: readonly Schedulable[]; line: readonly M[]; left: readonly Schedulable[] },
): M[] {
  const turns = [
    { most: concurrentGroups, by: groupOf },
    ...(ended.quotas ?? []).map(({ policy, maxGroups }) => ({
      most: maxGroups,
      by: ({ quotas }: Schedulable): Key | undefined => quotas?.find((each) => each.policy === policy)?.group,
    })),
  ];
  const found = turns.flatMap(({ most = Infinity, by }) => {
    if (!left.some((member) => by(member) === by(ended))) return [];
    const active = new Set([ended, ...running].flatMap((member) => by(member) ?? []));
    return active.size < most ? [] : line.filter((member) => by(member) !== undefined && !active.has(by(member) ?? ''));
  });
  return [...new Set(found)];
}

/** The machines that the fleet itself has out, under each policy and in each of its groups. */
class PolicyLoad {
  private readonly machines = new Map<string, Map<string, Set<unknown>>>();

  constructor(running: Situation<Schedulable>['running']) {
    for (const member of running) if (!member.holding) this.add(member);
  }

  fits({ quotas = [] }: Schedulable): boolean {
    return quotas.every(({ policy, group, allowance, maxGroups = Infinity }) => {
      const groups = this.machines.get(policy);
      const out = groups?.get(group);
      return out ? out.size < allowance : (groups?.size ?? 0) < maxGroups;
    });
  }

  add({ quotas = [], resources: [machine] }: Schedulable): void {
    for (const { policy, group } of quotas) {
      const groups = this.machines.get(policy) ?? new Map<string, Set<unknown>>();
      this.machines.set(policy, groups.set(group, (groups.get(group) ?? new Set()).add(machine)));
    }
  }
}

/** First those that have been granted room, which others may be waiting for. They run already, and join no batch. */
function withRoom<M>(batches: [M, ...M[]][], roomOf: (member: M) => Room | undefined): [M, ...M[]][] {
  const granted: [M][] = [];
  const others: [M, ...M[]][] = [];
  for (const [first, ...rest] of batches) {
    const room = roomOf(first);
    const end = rest.findIndex((member) => roomOf(member));
    if (room === 'granted') granted.push([first]);
    else if (!room) others.push([first, ...(end < 0 ? rest : rest.slice(0, end))]);
  }
  return [...granted, ...others];
}

/** Those with nobody ahead of them. A volume change brings along those that follow it on other volumes of its server. */
function readyBatches<M extends Schedulable>(
  waiting: readonly M[],
  running: readonly Schedulable[],
  size: number,
): [M, ...M[]][] {
  const taken = new Set(running.flatMap(({ resources }) => resources));
  const batches: [M, ...M[]][] = [];
  const growing = new Map<Key | undefined, M[]>();
  for (const member of waiting) {
    const { resources, volume } = member;
    const server = resources[0];
    let batch = volume === undefined ? undefined : growing.get(server);
    if (!resources.some((key) => taken.has(key))) {
      batches.push((batch = [member]) as [M]);
    } else if (
      batch &&
      batch.length < size &&
      batch.every((other) => other.volume !== volume && groupOf(other) === groupOf(member)) &&
      resources.every((key) => key === server || !taken.has(key))
    ) {
      batch.push(member);
    } else batch = undefined;
    for (const key of resources) {
      taken.add(key);
      growing.delete(key);
    }
    if (batch && volume !== undefined) growing.set(server, batch);
  }
  return batches;
}

/** The groups in which some member has to follow one of another group. */
function dependentGroups(waiting: readonly Schedulable[]): Set<Key> {
  const lastUser = new Map<Key, Key>();
  const dependent = new Set<Key>();
  for (const member of waiting) {
    const group = groupOf(member);
    for (const key of member.resources) {
      if ((lastUser.get(key) ?? group) !== group) dependent.add(group);
      lastUser.set(key, group);
    }
  }
  return dependent;
}

/** The group of the first member that the begun groups wait for, directly or through others. */
function awaitedGroup(waiting: readonly Schedulable[], begun: Set<Key>): Key | undefined {
  const wanted = new Set<Key>();
  let first: Schedulable | undefined;
  for (const member of waiting.toReversed()) {
    if (!begun.has(groupOf(member)) && !member.resources.some((key) => wanted.has(key))) continue;
    for (const key of member.resources) wanted.add(key);
    first = member;
  }
  return first && groupOf(first);
}

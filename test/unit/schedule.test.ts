import fc from 'fast-check';
import {
  afterEnding,
  type Limits,
  type Schedulable,
  nextMembers,
  type Rollout,
} from '../../src/workflows/fleet/schedule';

type Numbered = Schedulable & { index: number; holding?: boolean };
type Event = 'changed' | 'unchanged' | 'skipped' | 'holding' | 'put-back';

const numbered = (members: Schedulable[]): Numbered[] => members.map((member, index) => ({ ...member, index }));
const alone = (...groups: string[]) => groups.map((group, server) => ({ group, resources: [server] }));
const share = (a: Schedulable, b: Schedulable) => a.resources.some((key) => b.resources.includes(key));
const groupsOf = (members: Pick<Schedulable, 'group'>[]) => new Set(members.map(({ group }) => group));

/** A fleet that keeps its own account of what has happened, to hold the scheduler's choices against. */
class Simulation {
  waiting: Numbered[];
  running: Numbered[] = [];
  started: Numbered[] = [];
  private ended: (Numbered & { until: number; canary: boolean })[] = [];
  private rollout: Rollout = {};
  now = 0;

  constructor(
    members: Schedulable[],
    readonly limits: Limits,
  ) {
    this.waiting = numbered(members);
  }

  get cooling() {
    return this.ended.filter(({ until }) => until > this.now);
  }

  get counted() {
    return [...this.running, ...this.cooling];
  }

  get inCanaries() {
    return this.ended.filter(({ canary, until }) => canary && until <= this.now).length < (this.limits.canary ?? 0);
  }

  get unfinishedGroups() {
    const left = groupsOf([...this.waiting, ...this.counted]);
    return [...groupsOf(this.started)].filter((group) => left.has(group));
  }

  isNext(member: Numbered, batch: Numbered[] = []) {
    const ahead = [...this.running, ...this.waiting.filter(({ index }) => index < member.index)];
    return !ahead.some((other) => share(other, member) && !batch.includes(other));
  }

  fits({ group }: Schedulable) {
    const { concurrency, concurrencyPerGroup = Infinity, concurrentGroups = Infinity } = this.limits;
    const { counted } = this;
    return (
      counted.length < (this.inCanaries ? 1 : Infinity) &&
      counted.filter(({ holding }) => !holding).length < concurrency &&
      counted.filter((other) => other.group === group).length < concurrencyPerGroup &&
      groupsOf([...counted, { group }]).size <= concurrentGroups
    );
  }

  isInTurn({ group }: Schedulable) {
    const { unfinishedGroups } = this;
    return unfinishedGroups.includes(group) || unfinishedGroups.length < (this.limits.concurrentGroups ?? Infinity);
  }

  get startable() {
    return this.waiting.filter((member) => this.isNext(member) && this.fits(member) && this.isInTurn(member));
  }

  fill() {
    const { batches, rollout, wakeAt } = nextMembers(this.situation);
    this.rollout = JSON.parse(JSON.stringify(rollout));
    for (const batch of batches) {
      const first = batch[0]!;
      const isDeadlock = this.counted.length === 0 && this.startable.length === 0;
      expect({
        fits: this.fits(first),
        inTurn: this.isInTurn(first) || isDeadlock,
        inOrder: batch.every((member) => this.isNext(member, batch)),
        oneWindow: batch.every(({ resources, group }) => resources[0] === first.resources[0] && group === first.group),
        volumes: batch.length === 1 || new Set(batch.flatMap(({ volume }) => volume ?? [])).size === batch.length,
        canary: batch.length === 1 || !this.inCanaries,
      }).toEqual({ fits: true, inTurn: true, inOrder: true, oneWindow: true, volumes: true, canary: true });
      this.waiting = this.waiting.filter((member) => !batch.includes(member));
      this.running.push(...batch);
      this.started.push(...batch);
    }
    expect(this.startable).toEqual([]);
    return wakeAt;
  }

  get situation() {
    const { limits, rollout, waiting, running, now } = this;
    return { limits, rollout, waiting, running, now };
  }

  happen(member: Numbered, event: Event) {
    member.holding = event === 'holding';
    if (event === 'holding') return;
    this.running = this.running.filter((other) => other !== member);
    if (event === 'put-back') return void (this.waiting = [...this.waiting, member].sort((a, b) => a.index - b.index));
    this.rollout = afterEnding(this.limits, this.rollout, member, event, this.now);
    const until = this.now + (event === 'skipped' ? 0 : (this.limits.cooldown ?? 0));
    this.ended.push({ ...member, until, canary: event === 'changed' && this.inCanaries });
  }

  /** Plays the events, and then lets every member succeed. Returns the order in which they started. */
  play(events: [number, Event][] = []) {
    for (let step = 0; ; step++) {
      const wakeAt = this.fill();
      if (this.running.length > 0) {
        const [pick, event] = events[step] ?? [0, 'changed'];
        this.now++;
        this.happen(this.running[pick % this.running.length]!, event);
      } else if (wakeAt !== undefined) {
        expect(wakeAt).toBe(Math.min(...this.cooling.map(({ until }) => until)));
        this.now = wakeAt;
      } else break;
    }
    expect(this.waiting).toEqual([]);
    return this.started.map(({ index }) => index);
  }
}

const optional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const upTo = (max: number) => fc.integer({ min: 1, max });
const anyVolume = fc.constantFrom(undefined, undefined, 'u', 'v', 'w');

test('no limit is passed, shared resources keep their order, and nobody waits who could start', () => {
  const anyMember = fc
    .record({
      server: fc.nat(7),
      second: optional(fc.nat(20)),
      volume: anyVolume,
      group: fc.constantFrom(undefined, 'a', 'b', 0),
    })
    .map(({ server, second, volume, group }) => ({
      group,
      volume,
      resources: [server, volume ?? second ?? server],
    }));
  const anyLimits = fc.record({
    concurrency: upTo(6),
    concurrencyPerGroup: optional(upTo(3)),
    concurrentGroups: optional(upTo(3)),
    canary: optional(upTo(3)),
    cooldown: optional(upTo(5)),
  });
  const anyEvent = fc.tuple(
    fc.nat(9),
    fc.constantFrom<Event>('changed', 'unchanged', 'skipped', 'holding', 'put-back'),
  );
  const many = <T>(value: fc.Arbitrary<T>) => fc.array(value, { maxLength: 25, size: 'max' });
  const property = fc.property(many(anyMember), anyLimits, many(anyEvent), (members, limits, events) => {
    expect(new Set(new Simulation(members, limits).play(events)).size).toBe(members.length);
  });
  fc.assert(property, { seed: 14, numRuns: 400 });
});

describe('one group at a time', () => {
  const order = (members: Schedulable[]) => new Simulation(members, { concurrency: 1, concurrentGroups: 1 }).play();
  const on = (group: string, server: string) => ({ group, resources: [server] });

  test('finishes a group before the next begins', () => {
    expect(order(alone('a', 'b', 'c', 'a', 'b', 'a'))).toEqual([0, 3, 5, 1, 4, 2]);
  });

  test('begins with the group that another has to follow', () => {
    expect(order([on('a', 'x'), on('b', 'y'), on('a', 'y'), on('b', 'z')])).toEqual([1, 3, 0, 2]);
  });

  test('lets groups that wait for each other alternate, and no other begin meanwhile', () => {
    const members = [on('a', 'x'), on('c', 'z'), on('b', 'x'), on('a', 'x'), on('c', 'x')];
    expect(order(members)).toEqual([0, 2, 3, 1, 4]);
  });
});

/** The choice that release 0.1.0 made, which its histories hold. */
function releasedChoice(waiting: Numbered[], busy: Set<unknown>, slots: number, maxBatches: number) {
  const batches: Numbered[][] = [];
  for (const first of waiting) {
    const [server] = first.resources;
    if (slots <= 0 || batches.length >= maxBatches || busy.has(server)) continue;
    const batch = [first];
    for (const next of waiting.filter(({ index, resources }) => index > first.index && resources[0] === server)) {
      if (!first.volume || !next.volume || batch.some(({ volume }) => volume === next.volume)) break;
      batch.push(next);
    }
    busy.add(server);
    slots -= batch.length;
    batches.push(batch);
  }
  return batches;
}

test('with servers alone, it chooses as release 0.1.0 did', () => {
  const anyMember = fc.record({ resources: fc.tuple(fc.nat(5)), volume: anyVolume });
  const anyMembers = fc.array(anyMember, { maxLength: 40, size: 'max' }).map(numbered);
  const property = fc.property(
    anyMembers,
    fc.array(anyMember, { maxLength: 4 }),
    upTo(9),
    fc.nat(5),
    (waiting, running, concurrency, maxBatches) => {
      const { batches, wakeAt } = nextMembers({
        limits: { concurrency },
        rollout: {},
        waiting,
        running,
        now: 0,
        maxBatches,
      });
      const busy = new Set(running.map(({ resources }) => resources[0]));
      expect([batches, wakeAt]).toEqual([
        releasedChoice(waiting, busy, concurrency - running.length, maxBatches),
        undefined,
      ]);
    },
  );
  fc.assert(property, { seed: 11, numRuns: 500 });
});

test('at most 100 volume changes share a power window', () => {
  const waiting = Array.from({ length: 150 }, (_, index) => ({ resources: [0], volume: `volume-${index}` }));
  const { batches } = nextMembers({ limits: { concurrency: 500 }, rollout: {}, waiting, running: [], now: 0 });
  expect(batches).toEqual([waiting.slice(0, 100)]);
});

test('a choice among 10,000 members reads each only a few times', () => {
  let reads = 0;
  const waiting = Array.from({ length: 10_000 }, (_, index) => ({
    group: index % 50,
    volume: `volume-${index}`,
    get resources() {
      reads++;
      return [index % 5000];
    },
  }));
  const limits = { concurrency: 1000, concurrencyPerGroup: 4, concurrentGroups: 2 };
  expect(nextMembers({ limits, rollout: {}, waiting, running: [], now: 0 }).batches.flat()).toHaveLength(8);
  expect(reads).toBeLessThan(5 * waiting.length);
});

import fc from 'fast-check';
import { Ledger } from '../../src/model/ledger';
import { blockersOfHolder, heldIn, wantsOf } from '../../src/model/room';
import type { Booking } from '../../src/model/stored/bookings';
import { type Census, type Limit, limitKey } from '../../src/model/stored/room';
import { claimsIn, keysIn, refreshOf, tallyOf } from '../../src/model/tallies';

interface Rule {
  limit: Limit;
  /** The machines that it covers, each with its group. */
  groups: Record<string, string>;
  allowance: number;
  maxGroups?: number;
  unreadable?: string;
  /** What only its hooks see as broken. */
  notReady?: string[];
}

const runIdOf = (run: number) => `00000000-0000-4000-8000-${String(run).padStart(12, '0')}`;
const machineOf = (id: string) => ({ cloud: 'prod', kind: 'server' as const, id, name: id });

/** A real ledger, and a site that answers its censuses. */
class Site {
  ledger = new Ledger();
  readonly broken = new Set<string>();
  private runs = 0;

  constructor(readonly rules: Rule[]) {}

  get holders() {
    return this.ledger.bookings.all.filter(({ state }) => state === 'granted');
  }

  get waiters() {
    return this.ledger.bookings.all.filter(({ state }) => state !== 'granted');
  }

  get out() {
    return this.holders.flatMap(({ claims }) => claims.map(({ machine }) => machine.id));
  }

  send(message: object) {
    this.ledger.apply(JSON.parse(JSON.stringify(message)));
  }

  /** A policy binds whatever it covers, and a fleet's limit only its own runs. */
  request(ids: string[], fleet?: number, inTurns?: boolean) {
    const run = ++this.runs;
    const by = { workflowId: `run-${run}`, runId: runIdOf(run), workflow: 'setPower' };
    const binding = this.rules.filter(({ limit }, index) => limit.type !== 'fleet' || index === fleet);
    const claims = ids.map((id) => ({
      machine: machineOf(id),
      limits: binding.filter(({ groups }) => id in groups).map(({ limit }) => limit),
    }));
    this.send({ type: 'ask', request: { by, number: 1, claims, inTurns } });
    return by.runId;
  }

  ask(ids: string | string[], fleet?: number, inTurns?: boolean) {
    const runId = this.request([ids].flat(), fleet, inTurns);
    this.count();
    return runId;
  }

  enter(runId: string) {
    const { by, claims } = this.ledger.bookings.of(runId)!;
    this.send({ type: 'enter', machine: claims[0]!.machine, outing: { by, hooks: [], since: 0 } });
  }

  end(runId: string, ending: 'healthy' | 'untouched' | 'unknown' = 'healthy') {
    const { claims } = this.ledger.bookings.of(runId)!;
    if (ending === 'healthy') for (const { machine } of claims) this.broken.delete(machine.id);
    this.send({ type: 'leave', machine: claims[0]!.machine, runId });
    this.send({ type: 'give-back', runIds: [runId], ending: ending === 'unknown' ? undefined : ending });
  }

  census({ groups, allowance, maxGroups, unreadable, notReady = [] }: Rule): Census {
    if (unreadable) return { unreadable, groups: {}, allowances: {}, unavailable: [] };
    const known = new Set(claimsIn(this.ledger.bookings.all, this.ledger.entries).map(({ machine }) => machine.id));
    const covered = Object.entries(groups);
    return {
      maxGroups,
      groups: Object.fromEntries(covered.filter(([id]) => known.has(id))),
      allowances: Object.fromEntries(covered.map(([, group]) => [group, allowance])),
      unavailable: covered.flatMap(([id, group]) =>
        this.broken.has(id) || notReady.includes(id) ? { id, group, why: 'it is broken' } : [],
      ),
    };
  }

  count() {
    const { all: bookings, tallies } = this.ledger.bookings;
    const held = heldIn({ bookings, entries: this.ledger.entries });
    const changes = this.rules.flatMap((rule) => {
      const key = limitKey(rule.limit);
      const fresh = tallyOf(this.census(rule));
      const change = keysIn(bookings).has(key) && refreshOf(tallies.get(key), fresh, { before: held, after: held });
      return change ? [[key, change]] : [];
    });
    const placed = bookings.map(({ by, number }) => [by.runId, number]);
    this.send({ type: 'census', changes: Object.fromEntries(changes), placed });
  }

  answerTo(runId: string) {
    const { bookings, entries } = this.ledger;
    return bookings.answers(entries).get(bookings.of(runId)!)!;
  }

  lastCheck(runId: string) {
    const tallies = new Map(this.rules.map((rule) => [limitKey(rule.limit), tallyOf(this.census(rule))]));
    const { bookings, entries } = this.ledger;
    return blockersOfHolder({ bookings: bookings.all, tallies, entries }, bookings.of(runId)!);
  }

  /** The oracle: whether this machine can be down beside these others. */
  fits(rule: Rule, id: string, others: string[]) {
    const groups = [...new Set([id, ...others, ...this.broken])].flatMap((each) => rule.groups[each] ?? []);
    const inGroup = groups.filter((group) => group === rule.groups[id]).length;
    return inGroup <= rule.allowance && new Set(groups).size <= (rule.maxGroups ?? Infinity);
  }

  rulesOf(booking: Booking) {
    return this.rules.filter(({ limit }) => wantsOf(booking)[0]!.limits.has(limitKey(limit)));
  }
}

const MACHINES = ['a1', 'a2', 'a3', 'b1', 'b2', 'b3', 'c1', 'c2'];
const byZone = (ids = MACHINES) => Object.fromEntries(ids.map((id) => [id, id[0]!]));
const asOne = (ids = MACHINES) => Object.fromEntries(ids.map((id) => [id, '']));
const policy = (rule: Partial<Rule> = {}, name = 'workers'): Rule => ({
  limit: { type: 'policy', name },
  groups: asOne(),
  allowance: 1,
  ...rule,
});
const zoneAtATime = policy({ groups: byZone(), allowance: 2, maxGroups: 1 });

describe('room', () => {
  test('goes to the next in line the moment that a holder ends well, with no census', () => {
    const site = new Site([policy()]);
    const [first, second] = [site.ask('a1'), site.ask('b1'), site.ask('a2')];
    expect(site.answerTo(second)).toEqual({
      number: 1,
      state: 'waiting',
      blockedBy: [{ id: 'a1', name: 'a1', why: 'it is out for setPower run-1' }],
    });
    site.end(first);
    expect(site.out).toEqual(['b1']);
  });

  test('names the run that has a machine out, and not one that queues for its lock', () => {
    const site = new Site([policy()]);
    const [working] = [site.ask('a1'), site.ask('a1')];
    site.enter(working);
    expect(site.holders).toHaveLength(2);
    expect(site.answerTo(site.ask('b1'))).toMatchObject({ blockedBy: [{ why: 'it is out for setPower run-1' }] });
  });

  test('waits for a census after a holder that may have left its machine down', () => {
    const site = new Site([policy()]);
    const [first, second] = [site.ask('a1'), site.ask('b1')];
    site.broken.add('a1');
    site.end(first, 'unknown');
    expect(site.answerTo(second)).toMatchObject({ state: 'waiting', needsPerson: undefined });
    site.count();
    expect(site.answerTo(second)).toMatchObject({ needsPerson: true, blockedBy: [{ id: 'a1', why: 'it is broken' }] });
  });

  test('lets a zone fill up while an older holder keeps the next zone waiting, and no longer', () => {
    const site = new Site([zoneAtATime]);
    const [a1, , a2] = [site.ask('a1'), site.ask('b1'), site.ask('a2'), site.ask('a3')];
    site.enter(a2);
    expect(site.out).toEqual(['a1', 'a2']);
    site.end(a1);
    expect(site.out).toEqual(['a2']);
    site.end(a2);
    expect(site.out).toEqual(['b1']);
  });

  test('is not held up by a request that needs a person', () => {
    const site = new Site([policy({ groups: byZone() })]);
    site.broken.add('a3');
    site.ask('a1');
    site.ask('b1');
    expect(site.out).toEqual(['b1']);
  });

  test('is not needed for a repair, but repairs go one at a time', () => {
    const site = new Site([policy()]);
    site.broken.add('a1').add('a2');
    const [, first] = [site.ask('b1'), site.ask('a1'), site.ask('a2')];
    expect(site.out).toEqual(['a1']);
    expect(site.lastCheck(first)).toEqual([]);
    site.end(first);
    expect(site.out).toEqual(['a2']);
  });

  test('is needed after all by a repair whose machine has been mended meanwhile', () => {
    const site = new Site([policy()]);
    site.broken.add('a1').add('a2');
    const repair = site.ask('a1');
    site.broken.delete('a1');
    expect(site.lastCheck(repair)).toMatchObject([{ id: 'a2' }]);
  });

  test("is needed by a machine that only another run's limit sees as broken", () => {
    const site = new Site([policy(), policy({ limit: { type: 'fleet', workflowId: 'f' }, notReady: ['a1'] })]);
    site.broken.add('a2');
    site.ask('b1', 1);
    site.ask('a1');
    expect(site.out).toEqual([]);
    site.ask('a1', 1);
    expect(site.holders).toMatchObject([{ by: { workflowId: 'run-3' }, repairs: ['a1'] }]);
  });

  test.each([
    [false, []],
    [true, ['a1']],
  ])('lets one of two broken control-plane Nodes be repaired only if it is off (%s)', (isOff, out) => {
    const limit = { type: 'control-plane', cluster: 'k', context: 'k', node: { name: 'a1', id: 'u' }, isOff } as const;
    const site = new Site([policy({ limit })]);
    site.broken.add('a1').add('a2');
    site.ask('a1');
    expect(site.out).toEqual(out);
  });

  test('counts a machine that was left out', () => {
    const site = new Site([policy()]);
    const by = { workflowId: 'old', runId: runIdOf(99), workflow: 'setPower' };
    site.send({ type: 'left-out', machine: machineOf('c1'), leftOut: { by, hooks: [], since: 0, why: 'it is ill' } });
    expect(site.answerTo(site.ask('a1'))).toMatchObject({ blockedBy: [{ why: 'it was left out: it is ill' }] });
    site.send({ type: 'mended', machine: machineOf('c1'), runId: by.runId });
    expect(site.out).toEqual(['a1']);
  });

  test('counts two runs on one machine once', () => {
    const site = new Site([policy()]);
    site.ask('a1');
    site.ask('a1');
    expect(site.out).toEqual(['a1', 'a1']);
  });

  test('must hold all the machines of one request at once, unless they go down in turns', () => {
    const site = new Site([policy()]);
    const together = site.ask(['a1', 'a2']);
    expect(site.answerTo(together)).toMatchObject({ needsPerson: true, blockedBy: [{ name: 'the policy workers' }] });
    site.ask(['b1', 'b2'], undefined, true);
    expect(site.out).toEqual(['b1', 'b2']);
  });

  test('is not given while a limit cannot be read', () => {
    const site = new Site([policy({ unreadable: 'HTTP 503' })]);
    expect(site.answerTo(site.ask('a1'))).toMatchObject({
      needsPerson: true,
      blockedBy: [{ why: 'its machines cannot be read: HTTP 503' }],
    });
  });

  test('changes the answers of only a few of a thousand waiters when it passes on', () => {
    const ids = Array.from({ length: 1001 }, (_, index) => `m${index}`);
    const site = new Site([policy({ groups: asOne(ids) })]);
    const [first] = ids.map((id) => site.request([id]));
    site.count();
    const answers = () =>
      [...site.ledger.bookings.answers([])].map(([{ by }, answer]) => by.runId + JSON.stringify(answer));
    const before = new Set(answers());
    site.end(first!);
    expect(site.out).toEqual(['m1']);
    expect(answers().filter((answer) => !before.has(answer))).toHaveLength(11);
  });

  test('is untouched by signals that are no message', () => {
    const site = new Site([policy()]);
    site.ask('a1');
    const before = JSON.stringify(site.ledger.state);
    const key = 'policy:workers';
    for (const junk of [
      { type: 'ask' },
      { type: 'ask', request: { by: site.holders[0]!.by, number: 2, claims: [{ machine: {}, limits: [] }] } },
      { type: 'give-back', runIds: 'all' },
      { type: 'census', changes: { [key]: { machines: { a1: 7 } } }, placed: [] },
      { type: 'census', changes: {}, placed: [null] },
    ])
      site.send(junk);
    expect(JSON.stringify(site.ledger.state)).toBe(before);
  });
});

describe('under any mix of policies and fleets', () => {
  const SEEDED = { seed: 17, numRuns: 120 };
  const machine = fc.constantFrom(...MACHINES);
  const rules = fc
    .array(
      fc.record({
        isFleet: fc.boolean(),
        ids: fc.subarray(MACHINES, { minLength: 4 }),
        grouped: fc.boolean(),
        allowance: fc.integer({ min: 1, max: 3 }),
        maxGroups: fc.constantFrom(undefined, 1, 2),
      }),
      { minLength: 1, maxLength: 4 },
    )
    .map((drafts) =>
      drafts.map(({ isFleet, ids, grouped, ...numbers }, index): Rule => ({
        limit: isFleet ? { type: 'fleet', workflowId: `f${index}` } : { type: 'policy', name: `p${index}` },
        groups: (grouped ? byZone : asOne)(ids),
        ...numbers,
      })),
    );
  const ask = fc.record({ do: fc.constant('ask' as const), id: machine, fleet: fc.nat(3) });
  const other = fc.record({
    do: fc.constantFrom('end', 'end', 'enter', 'withdraw', 'crash', 'break', 'mend', 'revive'),
    id: machine,
    pick: fc.nat(9),
  });
  const steps = fc.array(fc.oneof(ask, other), { minLength: 10, maxLength: 40 });
  type Step = typeof steps extends fc.Arbitrary<(infer Each)[]> ? Each : never;
  const pick = <T>(items: T[], index: number) => items[index % items.length];
  const idOf = ({ claims }: Booking) => claims[0]!.machine.id;

  function play(site: Site, step: Step) {
    if (step.do === 'ask') return void site.ask(step.id, step.fleet);
    const [holder, waiter] = [pick(site.holders, step.pick), pick(site.waiters, step.pick)];
    const isShared = holder && site.out.filter((id) => id === idOf(holder)).length > 1;
    if (step.do === 'end' && holder) site.end(holder.by.runId);
    if (step.do === 'enter' && holder) site.enter(holder.by.runId);
    if (step.do === 'withdraw' && waiter) site.end(waiter.by.runId, 'untouched');
    if (step.do === 'crash' && holder && !isShared) {
      site.broken.add(idOf(holder));
      site.end(holder.by.runId, 'unknown');
    }
    if (step.do === 'break' && !site.out.includes(step.id)) site.broken.add(step.id);
    if (step.do === 'mend' && !site.out.includes(step.id)) site.broken.delete(step.id);
    if (step.do === 'revive') site.ledger = new Ledger(JSON.parse(JSON.stringify(site.ledger.state)));
    site.count();
  }

  test('no grant passes a limit, and none is taken back by its last check', () => {
    let grants = 0;
    const property = fc.property(rules, steps, (rules, steps) => {
      const site = new Site(rules);
      for (const step of steps) {
        const before = new Set(site.holders.map(({ by }) => by.runId));
        play(site, step);
        for (const holder of site.holders.filter(({ by }) => !before.has(by.runId))) {
          const id = idOf(holder);
          grants++;
          expect(site.lastCheck(holder.by.runId)).toEqual([]);
          for (const rule of site.rulesOf(holder)) {
            const repairs = site.holders.filter((each) => each.repairs?.length && site.rulesOf(each).includes(rule));
            const isOnlyRepair = site.broken.has(id) && new Set(repairs.map(idOf)).size === 1;
            expect(holder.repairs?.length ? isOnlyRepair : site.fits(rule, id, site.out)).toBe(true);
          }
        }
      }
    });
    fc.assert(property, SEEDED);
    expect(grants).toBeGreaterThan(300);
  });

  test('the first that is not stuck never waits while there is room, and the stuck need a person', () => {
    const property = fc.property(rules, steps, (rules, steps) => {
      const site = new Site(rules);
      for (const step of steps) {
        play(site, step);
        const inUse = new Set(site.holders.flatMap((holder) => site.rulesOf(holder)));
        const isStuck = (waiter: Booking) =>
          !site.broken.has(idOf(waiter)) && !site.rulesOf(waiter).every((rule) => site.fits(rule, idOf(waiter), []));
        const hasRoom = (waiter: Booking) =>
          [...site.rulesOf(waiter), ...inUse]
            .filter(({ groups }) => idOf(waiter) in groups)
            .every((rule) => site.fits(rule, idOf(waiter), site.out));
        const first = site.waiters.filter((waiter) => !isStuck(waiter)).slice(0, 1);
        expect(first.filter((waiter) => site.holders.length === 0 || hasRoom(waiter))).toEqual([]);
        for (const { by } of site.holders.length === 0 ? site.waiters.slice(0, 1) : [])
          expect(site.answerTo(by.runId)).toHaveProperty('needsPerson', true);
      }
    });
    fc.assert(property, SEEDED);
  });

  test('nobody starves, however many come after', () => {
    const stream = fc.array(ask, { minLength: 1, maxLength: 4 });
    const property = fc.property(rules, fc.array(ask, { maxLength: 6 }), stream, (rules, first, stream) => {
      const site = new Site(rules);
      const early = first.map(({ id, fleet }) => site.ask(id, fleet));
      const isWaiting = () => site.waiters.some(({ by }) => early.includes(by.runId));
      // Newcomers keep the line full, and holders end one at a time, so the site is never idle.
      for (let round = 0; round < 100 && isWaiting(); round++) {
        for (const { id, fleet } of site.ledger.bookings.all.length < 12 ? stream : []) site.ask(id, fleet);
        for (const { by } of site.holders) site.enter(by.runId);
        site.end(site.holders[0]!.by.runId);
      }
      expect(isWaiting()).toBe(false);
    });
    fc.assert(property, SEEDED);
  });

  test('locks, holds, windows and freezes never deadlock it', () => {
    const job = fc.record({ id: machine, fleet: fc.nat(3), holds: fc.boolean() });
    const turns = fc.array(fc.nat(30), { maxLength: 80 });
    const property = fc.property(rules, fc.array(job, { maxLength: 10 }), turns, (rules, jobs, turns) => {
      const site = new Site(rules);
      const locks = new Set<string>();
      const barred = { frozen: false, closedFleet: -1 };
      const runs = jobs.map((each) => ({ ...each, at: 'new', runId: '' }));

      /** One step of an operation, in the engine's order. False if it has to wait. */
      function advance(run: (typeof runs)[number]) {
        const isBarred = barred.frozen || barred.closedFleet === run.fleet;
        const goTo = (at: string) => !!(run.at = at);
        if (run.at === 'new' && !isBarred) return (run.runId = site.ask(run.id, run.fleet)) && goTo('in line');
        if (run.at === 'in line' && site.answerTo(run.runId).state === 'granted') return goTo('granted');
        if (run.at === 'granted' && !locks.has(run.id)) return locks.add(run.id) && goTo('locked');
        if (run.at === 'holding' && !locks.has(run.id) && !barred.frozen) return goTo('done');
        if (run.at === 'locked' && !isBarred && site.lastCheck(run.runId).length === 0) return goTo('disrupting');
        if (run.at !== 'locked' && run.at !== 'disrupting') return false;
        locks.delete(run.id);
        site.end(run.runId, run.at === 'disrupting' && !run.holds ? 'healthy' : 'unknown');
        site.count();
        return goTo(run.at === 'locked' ? 'new' : run.holds ? 'holding' : 'done');
      }

      for (const turn of turns) {
        if (turn < 2) barred.frozen = !barred.frozen;
        else if (turn < 6) barred.closedFleet = turn - 2;
        else if (runs.length > 0) advance(pick(runs, turn)!);
      }
      Object.assign(barred, { frozen: false, closedFleet: -1 });
      for (let round = 0; round < 10 * runs.length; round++) runs.forEach(advance);
      expect(runs.filter(({ at }) => at !== 'done')).toEqual([]);
      expect(site.ledger.state).toEqual({ entries: [], bookings: [], tallies: {} });
    });
    fc.assert(property, SEEDED);
  });
});

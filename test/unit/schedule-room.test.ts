import fc from 'fast-check';
import type { FleetMember } from '../../src/model/stored/fleet';
import type { MemberWait } from '../../src/model/stored/membership';
import { roomGiven, type Waiter } from '../../src/workflows/fleet/line';
import { afterEnding, type Limits, nextMembers, outOfTurn, type Rollout } from '../../src/workflows/fleet/schedule';

interface Policy {
  allowance: number;
  maxGroups?: number;
}

function reboot(index: number, group: string, more: Partial<FleetMember> = {}, policy?: Policy): FleetMember {
  const input = { cloud: 'prod', serverId: `s${index}`, power: 'reboot' };
  const quotas = policy && [{ policy: 'web', group, ...policy }];
  return { index, workflow: 'setPower', input, id: `s${index}`, resources: [index], group, quotas, ...more };
}

const waiter = (member: FleetMember, wait: Partial<MemberWait> = {}): Waiter => ({
  member,
  runId: '',
  wait: { phase: 'waiting-for-room', place: 'waiting', ...wait },
});
const roomAmong = (line: Waiter[]) => roomGiven(line, ({ input }) => input);
const groupsOf = (members: FleetMember[]) => new Set(members.map(({ group }) => group));

/** A fleet on a site where some groups have no room, for causes that the fleet learns only from its members. */
class Campaign {
  running: FleetMember[] = [];
  line: FleetMember[] = [];
  done: FleetMember[] = [];
  full = new Set<string | undefined>();
  starts = 0;
  private rollout: Rollout = {};

  constructor(
    private readonly members: FleetMember[],
    private readonly limits: Limits,
    private readonly policy?: Policy,
  ) {}

  get left() {
    return this.members.filter((member) => !this.done.includes(member));
  }

  /** Until the fleet has nothing more to say. */
  settle() {
    for (let round = 0; this.fill(); round++) expect(round).toBeLessThan(2 * this.members.length);
    const isFirst = (member: FleetMember) =>
      this.left.find((each) => each.resources[0] === member.resources[0]) === member;
    const withRoom = this.left.filter((member) => isFirst(member) && !this.full.has(member.group));
    if (this.running.length === 0 && this.members.every(({ index, resources }) => resources[0] === index))
      expect(withRoom).toEqual([]);
  }

  private fill() {
    const line = this.line.map((member) =>
      waiter(member, { place: this.full.has(member.group) ? 'waiting' : 'ready' }),
    );
    const waiting = this.left.filter((member) => !this.running.includes(member));
    const { limits, running } = this;
    const choice = nextMembers({ limits, rollout: this.rollout, waiting, running, roomOf: roomAmong(line), now: 0 });
    this.rollout = choice.rollout;
    const chosen = choice.batches.flat();
    for (const member of chosen) {
      const hasWaited = this.line.includes(member);
      if (this.full.has(member.group)) expect(groupsOf(line.map((each) => each.member))).not.toContain(member.group);
      expect(this.left.find(({ resources }) => resources[0] === member.resources[0])).toBe(member);
      this.line = this.line.filter((other) => other !== member);
      this.running = [...this.running, member];
      this.starts += Number(!hasWaited);
      this.checkLimits(member, hasWaited);
    }
    const blocked = chosen.filter(({ group }) => this.full.has(group));
    this.running = this.running.filter((member) => !blocked.includes(member));
    this.line.push(...blocked);
    return chosen.length > 0;
  }

  private checkLimits({ group }: FleetMember, wasGranted: boolean) {
    const { concurrency, concurrencyPerGroup = Infinity, concurrentGroups = Infinity, canary = 0 } = this.limits;
    const { allowance = Infinity, maxGroups = Infinity } = (!wasGranted && this.policy) || {};
    const inGroup = this.running.filter((member) => member.group === group).length;
    expect(this.running.length).toBeLessThanOrEqual(this.done.length < canary ? 1 : concurrency);
    expect(inGroup).toBeLessThanOrEqual(Math.min(concurrencyPerGroup, allowance));
    expect(groupsOf(this.running).size).toBeLessThanOrEqual(
      Math.min(concurrentGroups, inGroup > 1 ? Infinity : maxGroups),
    );
  }

  end(pick = 0) {
    const [member] = this.running.splice(pick % Math.max(this.running.length, 1), 1);
    if (!member) return;
    this.done.push(member);
    this.rollout = afterEnding(this.limits, this.rollout, member, 'changed', 0);
    const recalled = outOfTurn(this.limits, member, { running: this.running, line: this.line, left: this.left });
    this.line = this.line.filter((other) => !recalled.includes(other));
  }

  finish() {
    this.full.clear();
    for (this.settle(); this.running.length > 0; this.settle()) this.end();
    expect(this.left).toEqual([]);
  }
}

const optional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const upTo = (max: number) => fc.integer({ min: 1, max });
const many = <T>(value: fc.Arbitrary<T>) => fc.array(value, { maxLength: 20, size: 'max' });
const anyGroup = fc.constantFrom('a', 'b', 'c');
const anyPolicy = optional(fc.record({ allowance: upTo(3), maxGroups: optional(upTo(2)) }));
const anyLimits = fc.record({
  concurrency: upTo(6),
  concurrencyPerGroup: optional(upTo(3)),
  concurrentGroups: optional(upTo(2)),
  canary: optional(upTo(2)),
});

test('while groups lose and regain room, no limit is passed, those with room go on, and all finish', () => {
  const anyStep = fc.record({ full: optional(fc.uniqueArray(anyGroup)), ends: fc.nat(5) });
  const anyMembers = many(fc.tuple(anyGroup, fc.nat(30)));
  const property = fc.property(
    anyMembers,
    fc.boolean(),
    anyLimits,
    anyPolicy,
    many(anyStep),
    (specs, share, limits, policy, steps) => {
      const members = specs.map(([group, server], index) =>
        reboot(index, group, share ? { resources: [server] } : {}, policy),
      );
      const campaign = new Campaign(members, limits, policy);
      for (const { full, ends } of steps) {
        if (full) campaign.full = new Set(full);
        campaign.settle();
        campaign.end(ends);
      }
      campaign.finish();
      expect(campaign.done).toHaveLength(members.length);
    },
  );
  fc.assert(property, { seed: 27, numRuns: 300 });
});

test('under a policy, a fleet starts each member once, and fills every group to its allowance', () => {
  const members = [...'aaaabbbbcccc'].map((group, index) => reboot(index, group, {}, { allowance: 1 }));
  const campaign = new Campaign(members, { concurrency: 10 }, { allowance: 1 });
  campaign.settle();
  expect(campaign.running.map(({ index }) => index)).toEqual([0, 4, 8]);
  campaign.finish();
  expect(campaign.starts).toBe(12);
});

test('a group that has begun keeps its turn when an earlier one regains room', () => {
  const members = [...'aaabbb'].map((group, index) => reboot(index, group));
  const campaign = new Campaign(members, { concurrency: 1, concurrentGroups: 1 });
  campaign.full.add('a');
  campaign.settle();
  campaign.finish();
  expect(campaign.done.map(({ group }) => group).join('')).toBe('bbbaaa');
});

describe('a member in line', () => {
  const [first, second, third] = [reboot(0, 'a'), reboot(1, 'a'), reboot(2, 'b')];
  const start = reboot(3, 'a', { input: { ...first.input, power: 'on' } as never });
  const elsewhere = reboot(4, 'a', { input: { ...first.input, cloud: 'test' } });
  const heldBy = (wait: Partial<MemberWait>) =>
    [second, third, start, elsewhere].filter(roomAmong([waiter(first, wait)]));

  test('holds back the same work in its group', () => expect(heldBy({})).toEqual([second]));

  test('holds back the same work in its cloud, if that is frozen', () =>
    expect(heldBy({ phase: 'frozen' })).toEqual([second, third]));

  test('does not hold back the machine that is in its way', () =>
    expect(heldBy({ blockedBy: [{ id: 's1', why: 'it is in ERROR' }] })).toEqual([]));

  test('holds back no worker, if it is in the control plane', () =>
    expect(heldBy({ isControlPlane: true })).toEqual([]));
});

import { conditionOnceClosed, conditionWhileRunning, entryLines, subjectOf } from '../../src/cli/ls-text';
import { fleetPlanLines, operationPlanLines } from '../../src/cli/plan-text';
import type { Effect } from '../../src/contract/effects';
import type { FleetPlan, PlannedMember } from '../../src/contract/fleet';

const effect = (action: Effect['action'], kind: Effect['kind'], id: string, name?: string) => ({
  action,
  kind,
  id,
  name,
});
const member = (index: number, more: Partial<PlannedMember>): PlannedMember => ({
  ...{ index, workflow: 'terminateServer', cloud: 'prod', id: `s${index}`, input: {}, effects: [] },
  ...more,
});
const plan = (members: PlannedMember[], more: Partial<FleetPlan> = {}): FleetPlan => ({
  ...{ planId: 'p1', total: members.length, members, hooks: [], rollout: [] },
  totals: { downtime: 1, dataLoss: 2, refused: 1 },
  ...more,
});
const doomed = [
  effect('stop', 'server', 's0'),
  effect('delete', 'server', 's0'),
  effect('delete', 'volume', 'v', 'data'),
];

test("a fleet's plan has names first, groups together, data loss marked, and totals last", () => {
  const members = [
    member(0, { name: 'db-1', group: 'a', effects: doomed }),
    member(1, { name: 'db-2', group: 'b', refusal: 'Protected: it is on the list' }),
    member(2, { name: 'web-10', group: 'a', effects: [effect('delete', 'server', 's2')], needsApproval: true }),
  ];
  const lines = fleetPlanLines(plan(members, { rollout: ['Two at a time.'], requestedBy: 'ops' }));
  expect(lines.join('\n')).toBe(`Requested by: ops

Cloud prod, group a
  - db-1    terminate      downtime, DATA LOSS  s0
    - data  delete volume  DATA LOSS            v
  - web-10  terminate      DATA LOSS            s2
      Protected unless a second person approves.

Cloud prod, group b
  ! db-2    terminate      refused              s1
      Protected: it is on the list

Rollout
  Two at a time.

DATA LOSS: this plan deletes 2 servers and 1 volume.
Plan p1: 3 operations, 1 with downtime, 2 with data loss, 1 refused.
`);
});

test('a plan that is cut says so, and counts the whole fleet', () => {
  const text = fleetPlanLines(plan([member(0, { effects: doomed })], { total: 1500 })).join('\n');
  expect(text).toMatch(/And 1499 more.*deletes at least 1 server and 1 volume.*1500 operations/s);
});

test('a reboot and a power off, whose effects are the same, read differently', () => {
  const members = [0, 1].map((index) =>
    member(index, {
      workflow: 'setPower',
      effects: [effect('stop', 'server', `s${index}`)],
      input: { power: index ? 'off' : 'reboot' },
      after: index ? 0 : undefined,
    }),
  );
  expect(fleetPlanLines(plan(members)).slice(1, 3)).toEqual([
    '  ~ s0  reboot                        downtime',
    '  ~ s1  power off, after reboot (s0)  downtime',
  ]);
});

test('losses come first, with the filter, the options, what is kept or not found, and the age', () => {
  const members = [
    member(0, { warning: 'There is no server s0.' }),
    member(1, {
      effects: [effect('delete', 'server', 's1')],
      input: { cloud: 'prod', force: true },
      keptVolumeIds: ['v1'],
    }),
  ];
  const more = { filter: ['name: s*'], plannedAt: new Date(0).toISOString() };
  expect(fleetPlanLines(plan(members, more), 3 * 86_400_000).join('\n')).toContain(`Filter
  name: s*

Cloud prod
  - s1  terminate  DATA LOSS
      With force: true
      Keep volume v1.
  * s0  terminate
      Warning: There is no server s0.

Planned 3d ago.`);
});

test('a teardown with erase: false is not said to wipe', () => {
  const input = { erase: false };
  const members = [member(0, { workflow: 'deprovisionHost', input, effects: [effect('wipe', 'host', 's0')] })];
  const text = fleetPlanLines(plan(members)).join('\n');
  expect(text).toMatch(/With erase: false.*without erasing the disks, 1 host/s);
  expect(text).not.toContain('wipes');
});

test("an image's credentials are not shown", () => {
  const input = { image: 'https://ops:secret@images.example/a.qcow2' };
  const result = { outcome: 'planned' as const, cloud: 'prod', hostId: 'h', effects: [] };
  expect(operationPlanLines('provisionHost', input, result).join()).toContain('with https://images.example/a.qcow2');
});

test('a wipe names its tenant', () => {
  const effects = [{ ...effect('wipe', 'host', 'h'), tenancy: 't-1' }];
  const result = { outcome: 'planned' as const, cloud: 'prod', hostId: 'h', name: 'node-1', effects };
  expect(operationPlanLines('deprovisionHost', {}, result).join('\n')).toMatch(
    /- node-1 {2}deprovision {2}DATA LOSS \(tenancy t-1\) {2}h\n.*DATA LOSS: this plan wipes 1 host/s,
  );
});

test("nobody's text can steer the terminal, or add a line to a plan or a list", () => {
  const bad = 'a\x1b[2J\x9b31m\r\nPlan: nothing\u202e';
  const effects = [{ ...effect('wipe', 'host', bad, bad), tenancy: bad }];
  const input = { power: bad, reason: bad, requestedBy: bad };
  const members = [
    member(0, {
      workflow: 'setPower',
      cloud: bad,
      name: bad,
      group: bad,
      effects,
      input: { ...input, [bad]: bad },
      warning: bad,
      keptVolumeIds: [bad],
    }),
    member(1, { workflow: bad, id: bad, refusal: bad }),
  ];
  const result = { outcome: 'planned' as const, cloud: bad, hostId: bad, effects, steps: [bad], warning: bad };
  const entry = { workflowId: bad, workflow: bad, cloud: bad, target: bad, phase: bad, cause: bad };
  const lines = [
    ...fleetPlanLines(
      plan(members, { planId: bad, hooks: [bad], rollout: [bad], filter: [bad], warning: bad, ...input }),
    ),
    ...operationPlanLines('setPower', input, result),
    ...entryLines([{ ...entry, resources: [], attention: true, startTime: new Date(0) }], 0),
  ];
  expect(lines.join('')).not.toMatch(/[\p{Cc}\u202e]/u);
});

describe('ls', () => {
  test.each([
    [{ outcome: 'deprovisioned' }, false],
    [{ outcome: 'abandoned' }, true],
    [{ outcome: 'completed', failed: 0 }, false],
    [{ outcome: 'completed', failed: 1 }, true],
    [{ outcome: 'halted' }, true],
    [{ outcome: 'rejected' }, false],
  ])('takes the result %j to need a person: %s', (result, attention) => {
    expect(conditionOnceClosed({ event: 'completed', result })).toMatchObject({ attention });
  });

  test.each([
    [{ phase: 'terminating' }, false],
    [{ phase: 'terminating', lastCallError: '503' }, true],
    [{ phase: 'backing-off' }, true],
    [{ phase: 'awaiting-approval' }, true],
  ])('takes the status %j to need a person: %s', (status, attention) => {
    expect(conditionWhileRunning({ event: 'status', status: { errorCount: 0, ...status } })).toMatchObject({
      attention,
    });
  });

  test.each([null, 'text', { serverId: 7, operations: 'all', select: [] }])('survives the input %j', (input) => {
    expect(subjectOf(input, [])).toEqual({ resources: [] });
  });
});

test('a row says that its member is skipped, and marks a detach as no stop', () => {
  const detach = { ...effect('detach', 'volume', 'v'), serverId: 'a' };
  const lines = fleetPlanLines(
    plan([
      member(0, { workflow: 'setPower', input: { power: 'reboot' }, skipped: true }),
      member(1, { workflow: 'moveVolume', id: 'v', input: { toServerId: 'b' }, effects: [detach] }),
    ]),
  ).join('\n');
  expect(lines).toMatch(/\* s0 +skipped\n/);
  expect(lines).toMatch(/> v +move to server b +taken from server a/);
});

test('a row says so if onlyIf found no work', () => {
  const textOf = (more: Partial<PlannedMember>) =>
    fleetPlanLines(plan([member(0, { workflow: 'maintainMachine', input: { onlyIf: 'outdated' }, ...more })])).join();
  expect(textOf({})).toContain('Needs nothing');
  for (const more of [{ skipped: true }, { refusal: 'Protected' }, { effects: [effect('stop', 'server', 's0')] }])
    expect(textOf(more)).not.toContain('Needs nothing');
});

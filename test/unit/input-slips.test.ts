import { DAY, MINUTE } from '../../src/contract/duration';
import { respelled } from '../../src/model/stored/accepted-input';
import { parseInput, type WorkflowName } from '../../src/operations/schemas';
import { validDecision } from '../../src/sdk/decision';

type Case = [WorkflowName, object];

const server = { cloud: 'a', serverId: 'b' };
const terminate = (more: object): Case => ['terminateServer', { ...server, ...more }];
const fleet = (more: object, filters = {}, input = {}): Case => [
  'runFleet',
  {
    select: { cloud: 'a', kind: 'server', zone: 'z9', ...filters },
    each: { workflow: 'terminateServer', input },
    ...more,
  },
];
const listed = (more: object): Case => [
  'runFleet',
  { operations: [{ workflow: 'terminateServer', input: { ...server, ...more } }] },
];

const slips: [string, Case][] = [
  ['select.olderThan: needs a unit', fleet({}, { olderThan: 7 })],
  ['select.olderThan: has a capital "M"', fleet({}, { olderThan: '6M' })],
  ['expect.olderThan: needs a unit', terminate({ expect: { olderThan: 86_400 } })],
  ['cooldown: needs a unit', fleet({ cooldown: 300 })],
  ['hold: needs a unit', terminate({ hold: 7 })],
  ['hold: has a capital "M"', terminate({ hold: '1 M' })],
  ['timeout: has a capital "M"', terminate({ timeout: '1h30M' })],
  ['each.input.hold: needs a unit', fleet({}, {}, { hold: 7 })],
  ['operations[0].input.hold: needs a unit', listed({ hold: 7 })],
  ['select.name: has no value', fleet({}, { name: null, tags: null })],
  ['select.max: has no value', fleet({}, { max: null })],
  ['each.taskQueue: has no value', fleet({ each: { workflow: 'terminateServer', taskQueue: null } })],
  ['expect.name: has no value', terminate({ expect: { zone: 'z9', name: null } })],
  ['each.input.hold: has no value', fleet({}, {}, { hold: null })],
  ['operations[0].input.expect: has no value', listed({ expect: null })],
  ['constraints.pool: has no value', ['provisionHost', { cloud: 'a', image: 'b', constraints: { pool: null } }]],
  ['expectedTenancy: has no value', ['deprovisionHost', { cloud: 'a', hostId: 'b', expectedTenancy: null }]],
  ...['hold', 'dryRun', 'hooks', 'keepVolumes', 'approvedEffects'].map((key): [string, Case] => [
    `${key}: has no value`,
    terminate({ [key]: null }),
  ]),
  ...['requireApproval', 'concurrency', 'canary', 'cooldown', 'maintenanceWindow'].map((key): [string, Case] => [
    `${key}: has no value`,
    fleet({ [key]: null }),
  ]),
];

describe.each(slips)('%s', (cause, [workflow, input]) => {
  test('is refused', () => {
    const refusal = { type: 'InvalidInput', message: expect.stringContaining(`input: ${cause}`) };
    expect(() => parseInput(workflow, input)).toThrow(expect.objectContaining(refusal));
  });

  test('stays valid where an earlier release has accepted it', () => {
    expect(() => parseInput(workflow, respelled(input))).not.toThrow();
  });
});

test('accepted input keeps the meaning that its plan showed', () => {
  const input = { ...server, hold: 99.5, expect: { olderThan: '6M', name: null }, reason: '6M' };
  const { hold, expect: match, reason } = parseInput('terminateServer', respelled(input));
  expect([hold, match, reason]).toEqual([100, { olderThan: 6 * MINUTE }, '6M']);
});

test('a timeout may be milliseconds, a harmless null is absent, and an age may be half a year', () => {
  const input = { ...server, timeout: 5000, force: null, reason: null, expect: { olderThan: '180 days' } };
  const parsed = { timeout: 5000, force: false, expect: { olderThan: 180 * DAY } };
  expect(parseInput('terminateServer', input)).toMatchObject(parsed);
});

test.each<Case>([
  terminate({ mustExist: null }),
  ['provisionHost', { cloud: 'a', hostId: 'b', image: 'c', imageChecksum: null, idempotencyKey: null }],
  [
    'registerHost',
    { cloud: 'a', name: 'b', bmc: { driver: 'ipmi', address: 'c', credentialsSecret: 'd', verifyCa: null } },
  ],
  ['runFleet', { operations: [{ workflow: 'terminateServer', input: server, taskQueue: null }], groupBy: null }],
  fleet({}, { includeManaged: null }),
])('a null that can lose nothing is absent: %s %j', (workflow, input) => {
  expect(parseInput(workflow, input)).toEqual(parseInput(workflow, respelled(input)));
});

test('a null planId does not approve whatever plan there is', () => {
  expect(() => validDecision({ planId: null } as never)).toThrow('planId: has no value');
});

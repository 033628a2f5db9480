import { callingProvider, refusing } from '../../src/activities/failed-calls';
import { memberCheck } from '../../src/activities/fleet/validate';
import { parseInput } from '../../src/operations/schemas';

const mockHeartbeat = {
  notes: {},
  save: () => undefined,
  context: {
    info: {},
    log: { error: jest.fn() },
    cancellationSignal: {},
    metricMeter: { createCounter: () => ({ add: () => undefined }) },
  },
};
jest.mock('../../src/activities/heartbeat', () => ({
  Heartbeat: { during: (work: (heartbeat: unknown) => unknown) => work(mockHeartbeat) },
}));
jest.mock('@temporalio/activity', () => ({
  ...jest.requireActual('@temporalio/activity'),
  Context: { current: () => mockHeartbeat.context },
}));

const error = new TypeError('x is not a function');
const bug = () => Promise.reject(error);
const message = expect.stringMatching(/^Rackhand met a bug of its own.*x is not a function/);
const checkMember = memberCheck({ checkInput: bug, checkOperation: () => refusing(bug) });
const member = parseInput('terminateServer', { cloud: 'a', serverId: 'b' });

beforeEach(() => {
  mockHeartbeat.notes = {};
  mockHeartbeat.context.log.error.mockClear();
});

test.each([
  ['a check of the input', () => refusing(bug)],
  ["a check of a fleet's member", () => refusing(() => checkMember('terminateServer', member, 'each'))],
  ['a call to a provider', () => callingProvider('any', bug)],
])('a bug in %s is logged, told as ours, and not retried', async (_, work) => {
  await expect(work()).rejects.toMatchObject({ type: 'OperationFailed', nonRetryable: true, message });
  expect(mockHeartbeat.context.log.error.mock.calls).toEqual([[expect.any(String), { error }]]);
});

test('a bug does not hide a write that may have landed', async () => {
  mockHeartbeat.notes = { sentAfter: {} };
  await expect(callingProvider('any', bug)).rejects.toMatchObject({ nonRetryable: false, message });
});

import { callsRecovered } from '../../src/activities/call-reports';
import { callingProvider } from '../../src/activities/failed-calls';
import { DAY, HOUR, SECOND } from '../../src/contract/duration';
import { CallFailure } from '../../src/providers/errors';

const mockSignal = jest.fn();
const mockHeartbeat = {
  notes: {},
  save: () => undefined,
  context: {
    info: {},
    cancellationSignal: {},
    client: { workflow: { getHandle: () => ({ signal: mockSignal }) } },
    metricMeter: { createCounter: () => ({ add: () => undefined }) },
  },
};
jest.mock('../../src/activities/heartbeat', () => ({
  Heartbeat: { during: (work: (heartbeat: unknown) => unknown) => work(mockHeartbeat) },
}));

const fail = (message: string) =>
  callingProvider('any', () => Promise.reject(new CallFailure(message))).catch(() => {});
const succeed = () => callingProvider('any', callsRecovered);
const told = () => mockSignal.mock.calls.map(([, error]) => error);

beforeEach(() => {
  jest.useFakeTimers();
  mockSignal.mockClear();
  mockHeartbeat.notes = {};
});
afterEach(() => jest.useRealTimers());

test('a workflow hears of the second failed call in a row, and of the recovery', async () => {
  await fail('502');
  await succeed();
  await fail('503');
  await fail('503');
  await succeed();
  expect(told()).toEqual(['503', null]);
});

test('a day of calls that fail now and then adds few events, and the recovery is still told', async () => {
  for (let cycle = 0; cycle < DAY / (30 * SECOND); cycle++) {
    await fail(`502 from request ${cycle}`);
    await fail(`502 from request ${cycle}`);
    await succeed();
    jest.advanceTimersByTime(30 * SECOND);
  }
  expect(told().length).toBeLessThan(50);
  jest.advanceTimersByTime(HOUR);
  await succeed();
  expect(told().at(-1)).toBeNull();
});

test('each of many outages that are days apart is told at once, as is its end', async () => {
  for (let outage = 0; outage < 20; outage++) {
    await fail('503');
    await fail('503');
    await succeed();
    jest.advanceTimersByTime(DAY);
  }
  expect(told()).toEqual(Array(20).fill(['503', null]).flat());
});

describe('a failure that only a person can mend', () => {
  const untrusted = new CallFailure('not trusted; set cacert', { lasting: true });
  const attempt = (error: Error) => callingProvider('any', () => Promise.reject(error)).catch((failure) => failure);

  /** Retries as Temporal would, for at most this long. */
  async function retry(error: Error, forMs: number) {
    const began = Date.now();
    for (;;) {
      const failure = await attempt(error);
      if (failure.nonRetryable || Date.now() - began >= forMs) return failure;
      jest.advanceTimersByTime(failure.nextRetryDelay);
    }
  }

  it('ends within a minute, with its remedy', async () => {
    const began = Date.now();
    expect(await retry(untrusted, HOUR)).toMatchObject({ type: 'InvalidInput', message: 'not trusted; set cacert.' });
    expect(Date.now() - began).toBeLessThan(60 * SECOND);
  });

  it('is outlived while it is short, each time', async () => {
    for (const between of [succeed, () => fail('503'), succeed]) {
      expect((await retry(untrusted, 25 * SECOND)).nonRetryable).toBe(false);
      await between();
    }
  });

  it('does not end a write whose outcome is unknown', async () => {
    mockHeartbeat.notes = { sentAfter: {} };
    expect((await retry(untrusted, HOUR)).nonRetryable).toBe(false);
  });

  it("does not end the lock's restart of a server", async () => {
    const info = jest.replaceProperty(mockHeartbeat.context, 'info', { workflowType: 'serverLock' });
    expect((await retry(untrusted, HOUR).finally(() => info.restore())).nonRetryable).toBe(false);
  });
});

import type { Heartbeat } from '../../src/activities/heartbeat';
import { waitForChange } from '../../src/activities/wait';
import type { WaitRequest } from '../../src/model/stored/activities';
import { fingerprint, hasLanded, type Observation, type SentStep } from '../../src/model/stored/observation';
import type { Clouds } from '../../src/providers/registry';

const mockObserve = jest.fn();
jest.mock('../../src/activities/observe', () => ({
  observe: (_clouds: unknown, request: unknown) => mockObserve(request),
}));
jest.mock('../../src/activities/to-observation', () => ({ toObservation: (observation: unknown) => observation }));
jest.mock('../../src/activities/call-reports', () => ({ callsRecovered: async () => {} }));

const running: Observation = {
  state: 'running',
  stamp: 'fixed',
  facts: { exists: true, power: 'on' },
  next: { kind: 'step', name: 'reboot', summary: 'Reboot' },
};

function waitAfterReboot(known: Partial<SentStep>, patienceMs: number) {
  // Each poll takes 10 ms, so that a stall of this process cannot end the lingering.
  const earlierPolls = mockObserve.mock.calls.length;
  const heartbeat = {
    context: { info: { attempt: 2 } },
    notes: {},
    get elapsedMs() {
      return (mockObserve.mock.calls.length - earlierPolls) * 10;
    },
    endIfAged() {},
  };
  const trail = [{ name: 'reboot', stamp: running.stamp, ...known }];
  const goal = { kind: 'serverPower', serverId: 'one', power: 'reboot' } as const;
  const request = { cloud: 'any', goal, trail, since: fingerprint(running), patienceMs };
  return waitForChange({} as Clouds, request, heartbeat as unknown as Heartbeat);
}

beforeEach(() =>
  mockObserve.mockImplementation(({ trail }: WaitRequest) =>
    hasLanded(trail[0]!, running.stamp) ? { ...running, next: { kind: 'reached' } } : running,
  ),
);

describe('a wait after a reboot that moves no revision', () => {
  it('remembers a transition that it lingers past', async () => {
    const facts = { exists: true, power: 'changing' };
    mockObserve.mockReturnValueOnce({ ...running, state: 'stopping', facts, next: { kind: 'wait', for: 'it' } });
    expect(await waitAfterReboot({ unconfirmed: true }, 60_000)).toMatchObject({
      reading: { next: { kind: 'reached' } },
      trail: [{ seenUnderWay: true }],
    });
  });

  it('takes a confirmed one as done when its patience ends', async () => {
    expect(await waitAfterReboot({}, 20)).toMatchObject({ changed: true, reading: { next: { kind: 'reached' } } });
  });

  it('does not take an unanswered one as done', async () => {
    expect(await waitAfterReboot({ unconfirmed: true }, 20)).toEqual({ changed: false, reading: running });
  });
});

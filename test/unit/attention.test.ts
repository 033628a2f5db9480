import { purposeOf } from '../../src/activities/attention/cut-short';
import { MINUTE } from '../../src/contract/duration';
import type { Status } from '../../src/contract/messages';
import { leftOff, stateAfter, Unfinished } from '../../src/model/loose-ends';
import type { Goal } from '../../src/model/stored/goal';
import type { Next, Observation } from '../../src/model/stored/observation';
import { TroubleTracker } from '../../src/model/trouble';

describe('trouble', () => {
  const held = (blocked: number): Next => ({ kind: 'wait', for: 'a budget', blocked });
  const evict: Next = { kind: 'step', name: 'evict', summary: 'Evict', repeats: true };

  /** One step a minute. Returns the minute since which the run is in trouble. */
  function sinceAfter(...steps: (Partial<Status> & { next?: Next })[]) {
    const tracker = new TroubleTracker(false);
    steps.forEach(({ next, ...status }, minute) => {
      if (next) tracker.saw(next);
      tracker.update({ phase: 'before-hooks', errorCount: 0, ...status }, minute * MINUTE);
    });
    return tracker.current && tracker.current.since / MINUTE;
  }

  test('lasts while a drain asks in vain, and begins anew when a pod goes', () => {
    expect(sinceAfter({}, { next: held(3) }, { next: evict }, { next: held(3) })).toBe(1);
    expect(sinceAfter({}, { next: held(3) }, { next: evict }, { next: held(2) })).toBe(3);
    expect(sinceAfter({ next: held(1) }, { next: { kind: 'wait', for: 'a pod to leave' } })).toBeUndefined();
  });

  test('counts while a host that was rebooted cannot be reached', () => {
    const down = { phase: 'rebooting', providerState: 'unreachable' } as const;
    expect([sinceAfter({}, down, down), sinceAfter(down, { ...down, providerState: 'up' })]).toEqual([1, undefined]);
  });

  test('counts from the first failed attempt, but not while one is under way', () => {
    const [backoff, attempt] = [{ phase: 'backing-off', errorCount: 1 } as const, { errorCount: 1 }];
    expect([sinceAfter({}, backoff, attempt, backoff), sinceAfter(backoff, attempt)]).toEqual([1, undefined]);
  });

  test('begins anew once calls have worked, and is not told by those who wait for a lock', () => {
    const failing = { lastCallError: '503' };
    expect([sinceAfter(failing, {}, failing), sinceAfter({ ...failing, phase: 'queued' })]).toEqual([2, undefined]);
  });
});

describe('a loose end', () => {
  test.each([
    [undefined, 'mended', true, 'quiet'],
    ['quiet', 'changing', true, 'quiet'],
    ['quiet', 'open', true, 'open'],
    ['open', 'changing', true, 'open'],
    ['open', 'mended', true, undefined],
    ['quiet', 'changing', false, 'open'],
    ['quiet', 'mended', false, undefined],
  ] as const)('that was %s and reads as %s (soon after the run: %s) is %s', (state, verdict, isEarly, after) => {
    expect(stateAfter({ ...leftOff('prod', 'server', 'a'), state }, verdict, isEarly)).toBe(after);
  });

  const reached: Observation = { state: '', stamp: '', facts: { exists: true }, next: { kind: 'reached' } };
  const power = (power: 'on' | 'off' | 'reboot'): Goal => ({ kind: 'serverPower', serverId: 'a', power });
  const volume = { serverId: 'a', volumeId: 'v' };
  const deploy: Goal = { kind: 'hostProvisioned', hostId: 'h', tenancy: 't', image: 'i' };
  const allocate: Goal = { kind: 'hostAllocated', constraints: {}, tenancy: 't' };

  test.each<[string, Goal[], Goal[], string[]]>([
    ['setPower', [power('off')], [], []],
    ['setPower', [power('reboot')], [], ['off']],
    ['setPower', [power('reboot')], [power('reboot')], []],
    ['terminateServer', [power('off')], [power('off')], ['off']],
    ['terminateServer', [power('off'), power('on')], [power('on')], []],
    ['detachVolume', [{ kind: 'volumeDetached', ...volume }], [], []],
    ['moveVolume', [{ kind: 'volumeDetached', ...volume }], [], ['detached']],
    ['moveVolume', [{ kind: 'volumeDetached', ...volume }], [{ kind: 'volumeAttached', ...volume }], []],
    ['provisionHost', [allocate], [allocate], ['allocated']],
    ['provisionHost', [allocate, deploy], [], ['deploying']],
    ['provisionHost', [allocate, deploy], [deploy], []],
  ])('of a %s that wrote for %j and reached %j: %j', (workflow, writes, goals, kinds) => {
    const work = new Unfinished(purposeOf(workflow));
    for (const goal of writes) work.wrote({ cloud: 'prod', goal, step: 'step' });
    for (const goal of goals) work.saw(goal, reached);
    expect(work.ends.map(({ kind }) => kind)).toEqual(kinds);
  });
});

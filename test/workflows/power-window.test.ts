import type { WorkflowHandle } from '@temporalio/client';
import { MINUTE } from '../../src/contract/duration';
import { LOCK_WORKFLOW, type LockState, WRITE_ENDED_SIGNAL } from '../../src/model/stored/lock';
import type { Hold } from '../../src/sandbox';
import type { ServerSpec } from '../../src/sandbox/scaleway';
import { eventually } from '../support/eventually';
import { forceContinueAsNew } from '../support/fleet';
import { endOf, failureOf, statusOf, useRig, withRig } from '../support/rig';
import { outcomesOf, resultsOf, Scene, stateOf } from '../support/scaleway-scene';

const rig = useRig({ workers: 2 });
const ONE_CYCLE = { state: 'running', stops: 1, starts: 1 };
const UNTOUCHED = { state: 'running', stops: 0, starts: 0 };
const slowRetry = { retry: { initialInterval: '20m' } };

/** Members for `count` local volumes, all queued, and a server that stays `stopping` until `stop` is released. */
async function stopping(count: number, spec?: ServerSpec, on = rig) {
  const scene = new Scene(on, spec);
  const stop = scene.server.behaviour.hold('stop');
  const volumes = Array.from({ length: count }, () => scene.local());
  const first = await scene.attach(volumes[0]!);
  await stop.arrived;
  const members = [first, ...(await scene.enqueue(volumes.slice(1)))];
  return { scene, stop, volumes, members, first };
}

function startsSent(scene: Scene) {
  return rig.sandbox.journal.writes(scene.id).filter(({ notes }) => notes.action === 'poweron').length;
}

/** Cuts short the lock's four backoffs between five failed starts. */
async function hurry(scene: Scene) {
  for (const count of [1, 2, 3, 4]) {
    await rig.sandbox.journal.until(() => startsSent(scene) >= count);
    await statusOf(scene.lock, ({ errorCount }) => errorCount >= count || startsSent(scene) > count);
    if (startsSent(scene) === count) await scene.lock.signal('retryNow');
  }
}

async function deadlinePassed(member: WorkflowHandle) {
  const { events } = await member.fetchHistory();
  const deadline = events?.find((event) => event.timerStartedEventAttributes)?.timerStartedEventAttributes?.timerId;
  const fired = events?.some((event) => deadline && event.timerFiredEventAttributes?.timerId === deadline);
  return fired || events?.at(-1)?.workflowExecutionFailedEventAttributes;
}

/** A member whose deadline has passed during the operation. A machine too slow to get there is given longer. */
async function lateDuring(
  operation: 'stop' | 'attach' | 'start',
  timeout = 7000,
): Promise<{ scene: Scene; hold: Hold; member: WorkflowHandle }> {
  const scene = new Scene(rig);
  const volume = scene.local();
  const hold = operation === 'attach' ? volume.behaviour.hold(operation) : scene.server.behaviour.hold(operation);
  const deadline = Date.now() + timeout;
  const member = await scene.attach(volume, { timeout });
  let arrivedAt = Infinity;
  void hold.arrived.then(() => (arrivedAt = Date.now()));
  await eventually(() => Date.now() > deadline && deadlinePassed(member));
  if (arrivedAt < deadline) return { scene, hold, member };
  hold.release();
  return lateDuring(operation, timeout * 2.5);
}

/** A member, and a server that stays `starting` until `start` is released. */
async function stuckStarting(input?: object) {
  const scene = new Scene(rig);
  const start = scene.server.behaviour.hold('start');
  const member = await scene.attach(scene.local(), input);
  await Promise.race([start.arrived, endOf(member)]);
  return { scene, start, member };
}

// A start counts as stuck after 40 s, which pass while the other tests run.
let stuck: Record<'cancelled' | 'late' | 'tornDown', Awaited<ReturnType<typeof stuckStarting>>>;
let teardownOfStuck: WorkflowHandle;
beforeAll(async () => {
  const [cancelled, late, tornDown] = await Promise.all([{}, { timeout: '30s' }, {}].map(stuckStarting));
  stuck = { cancelled: cancelled!, late: late!, tornDown: tornDown! };
  await stuck.cancelled.member.cancel();
  teardownOfStuck = await stuck.tornDown.scene.start('terminateServer');
});

describe('one stop and one start', () => {
  test.concurrent.each([3, 15])('serve %i local volumes from as many callers', async (count) => {
    const { scene, stop, volumes, members } = await stopping(count);
    expect((await scene.queued()).powerWindowOpen).toBe(true);
    stop.release();
    for (const result of await resultsOf(members)) {
      expect(result).toMatchObject({ outcome: 'attached', powerCycled: true });
    }
    expect(scene.power).toEqual(ONE_CYCLE);
    expect(scene.volumesSent).toEqual(volumes.map(({ id }) => id));
  });

  test.concurrent('are told by each member, with whom it shared them and no further read', async () => {
    const { stop, members, first } = await stopping(2);
    stop.release();
    await resultsOf(members);
    const other = members[1]!.workflowId;
    expect(await statusOf(first)).toMatchObject({
      providerState: 'running',
      sharedWith: [other],
      summary: `attached: the server was stopped for this and has been started again, in one power cycle with ${other} (last read: running)`,
    });
    const events = (await first.fetchHistory()).events!;
    const lastAnswer = events.findLastIndex((event) => event.workflowExecutionSignaledEventAttributes);
    expect(events.slice(lastAnswer).filter((event) => event.activityTaskScheduledEventAttributes)).toEqual([]);
  });

  test.concurrent('serve a request that arrives while the server is down', async () => {
    const scene = new Scene(rig);
    const request = scene.holdRequest('attach');
    const first = await scene.attach(scene.local());
    await request.arrived;
    const later = await scene.enqueue([scene.local(), scene.block()]);
    request.release();
    expect(await outcomesOf([first, ...later])).toEqual(Array(3).fill('attached'));
    expect(scene.power).toEqual(ONE_CYCLE);
  });

  test.concurrent('serve attaches and detaches, and one that is refused after the stop fails alone', async () => {
    const { scene, stop, first } = await stopping(1);
    const refused = await scene.attach(scene.local({ refuseAttach: true }));
    const others = [await scene.detach(scene.local({ attachedTo: scene.id })), await scene.attach(scene.local())];
    await scene.queued(refused, ...others);
    stop.release();
    expect((await failureOf(refused)).message).toContain('cannot be attached');
    expect(scene.power).toEqual(ONE_CYCLE);
    expect(await outcomesOf([first, ...others])).toEqual(['attached', 'detached', 'attached']);
  });

  test.concurrent('survive lost replies, bare 429s and "being stopped or rebooted"', async () => {
    const scene = new Scene(rig, { busyWhileStopped: 2 });
    const rules = ['poweroff', 'attach', 'poweron'].flatMap((action) => [
      scene.inject(action, { kind: 'status', status: 429 }),
      scene.inject(action, { kind: 'drop', when: 'after' }, action === 'attach' ? 3 : 1),
    ]);
    const stop = scene.server.behaviour.hold('stop');
    const members = await scene.enqueue([scene.local(), scene.local()]);
    stop.release();
    expect(await outcomesOf(members)).toEqual(['attached', 'attached']);
    expect(scene.actions).toEqual(['poweroff', 'attach', 'attach', 'poweron']);
    expect(scene.power).toEqual(ONE_CYCLE);
    expect(rules.filter(({ hits }) => hits === 0)).toEqual([]);
  });
});

describe('no power action', () => {
  test.concurrent('for block volumes', async () => {
    const scene = new Scene(rig);
    const handles = [await scene.attach(scene.block()), await scene.detach(scene.block({ attachedTo: scene.id }))];
    expect(await resultsOf(handles)).toMatchObject([{ powerCycled: false }, { powerCycled: false }]);
    expect(scene.power).toEqual(UNTOUCHED);
  });

  test.concurrent('for a server found stopped, which needs no allowDowntime', async () => {
    const scene = new Scene(rig, { state: 'stopped' });
    const result = await scene.run('attachVolume', { volumeId: scene.local().id });
    expect(result).toMatchObject({ outcome: 'attached', powerCycled: false });
    expect(scene.actions).toEqual(['attach']);
  });

  test.concurrent('is reported by work that queued behind a refused stop', async () => {
    const scene = new Scene(rig);
    const stop = scene.holdRequest('poweroff');
    const refused = await scene.attach(scene.local());
    await stop.arrived;
    const [block] = await scene.enqueue([scene.block()]);
    scene.server.protected = true;
    stop.release();
    expect((await failureOf(refused)).type).toBe('Protected');
    expect([(await block!.result()).powerCycled, scene.power]).toEqual([false, UNTOUCHED]);
  });

  const refusals: [string, string, (scene: Scene) => Promise<WorkflowHandle>, ServerSpec?][] = [
    ['downtime that is not allowed', 'Conflict', (scene) => scene.attach(scene.local(), { allowDowntime: false })],
    ["another server's volume", 'Conflict', (scene) => scene.attach(scene.local({ attachedTo: new Scene(rig).id }))],
    ['a volume that is too large', 'Conflict', (scene) => scene.attach(scene.local({ sizeGb: 500 }))],
    ['a missing volume', 'NotFound', (scene) => scene.attach(scene.local(), { volumeId: scene.id })],
    ['the root volume', 'Conflict', (scene) => scene.detach(scene.local({ attachedTo: scene.id })), { root: null }],
    ['a protected server', 'Protected', (scene) => scene.attach(scene.local()), { protected: true }],
  ];
  test.concurrent('for what can be refused before the stop', async () => {
    await Promise.all(
      refusals.map(async ([what, type, start, spec]) => {
        const scene = new Scene(rig, spec);
        expect([what, (await failureOf(await start(scene))).type, scene.actions]).toEqual([what, type, []]);
      }),
    );
  });
});

describe('the server ends running', () => {
  const holds = {
    'while the stop request is open': (scene: Scene) => scene.holdRequest('poweroff'),
    'while it stops': (scene: Scene) => scene.server.behaviour.hold('stop'),
    'while it is down': (scene: Scene) => scene.holdRequest('attach'),
    'while it starts': (scene: Scene) => scene.server.behaviour.hold('start'),
  };

  describe.each(Object.entries(holds))('%s', (phase, holdAt) => {
    async function interrupted(interrupt: (member: WorkflowHandle, scene: Scene) => Promise<unknown>) {
      const scene = new Scene(rig);
      const hold = holdAt(scene);
      const member = await scene.attach(scene.local());
      await hold.arrived;
      await interrupt(member, scene);
      hold.release();
      return { scene, member };
    }

    test.concurrent('if its only member is cancelled, which returns only then and tells the cycle', async () => {
      const { scene, member } = await interrupted((handle) => handle.cancel());
      expect(await endOf(member)).toBe('CANCELLED');
      expect(scene.power).toEqual(ONE_CYCLE);
      const { summary, providerState, effects, outOfService } = await statusOf(member);
      const cycle = 'the server was stopped for this and has been started again .last read: running.';
      expect({ summary, providerState, effects, outOfService }).toMatchObject({
        summary: expect.stringMatching(
          `^Cancelled; ${cycle}${phase.includes('stop') ? '$' : '; volume .* is attached'}`,
        ),
        providerState: expect.stringMatching(/^(running|server running, volume attached)$/),
        effects: [{ action: 'stop', id: scene.id }],
        outOfService: undefined,
      });
    });

    test.concurrent('if its only member is terminated', async () => {
      const { scene } = await interrupted((handle) => handle.terminate());
      await scene.lock.result();
      expect(scene.power).toEqual(ONE_CYCLE);
    });

    test.concurrent('if the lock is terminated, and the work completes', async () => {
      const { scene, member } = await interrupted(async (_member, { lock }) => {
        // A write that ends seconds before the next run begins is never reported to it, and is waited for in full.
        if (phase === 'while it stops' || phase === 'while it starts')
          await statusOf(lock, ({ activity }) => activity?.startsWith('Waiting'));
        await lock.terminate();
        // A member at work learns of it only when it lets go.
        await eventually(async () => phase === 'while it is down' || (await stateOf(lock)) === 'RUNNING');
      });
      expect(await member.result()).toMatchObject({ outcome: 'attached', powerCycled: true });
      expect(scene.power).toEqual(ONE_CYCLE);
    });
  });

  // The restart is clean-up: work that was done in time has succeeded.
  test.concurrent.each([
    ['stop', 'TimedOut'],
    ['attach', 'TimedOut'],
    ['start', 'attached'],
  ] as const)("if a member's deadline passes during the %s, which ends as %s", async (operation, expected) => {
    const { scene, hold, member } = await lateDuring(operation);
    await statusOf(member, ({ phase }) => phase === 'restarting');
    hold.release();
    const end = await member.result().then(
      ({ outcome }) => outcome,
      ({ cause }) => cause.type,
    );
    expect([end, scene.power]).toEqual([expected, ONE_CYCLE]);
    const { summary, errorMessage } = await statusOf(member);
    expect(summary ?? errorMessage).toContain('stopped for this and has been started again (last read: running)');
  });

  test.concurrent('if every member is terminated', async () => {
    const { scene, stop, members } = await stopping(4);
    for (const member of members.toReversed()) await member.terminate();
    stop.release();
    await scene.lock.result();
    expect(scene.actions).toEqual(['poweroff', 'poweron']);
    expect(scene.power).toEqual(ONE_CYCLE);
  });

  test.concurrent('if the member that asked for the stop is cancelled, and the others still share it', async () => {
    const { scene, stop, members, first } = await stopping(3);
    await first.cancel();
    await statusOf(first, ({ phase }) => phase === 'restarting');
    stop.release();
    expect(await outcomesOf(members.slice(1))).toEqual(['attached', 'attached']);
    expect(await endOf(first)).toBe('CANCELLED');
    expect(scene.actions).toEqual(['poweroff', 'attach', 'attach', 'poweron']);
  });

  test.concurrent.each([
    ['is terminated', (lock: WorkflowHandle) => lock.terminate()],
    ['continues as new', (lock: WorkflowHandle) => forceContinueAsNew(rig, lock)],
  ])('if the lock %s with one member done, one at work and one waiting', async (_how, replace) => {
    const { scene, stop, volumes, members } = await stopping(3);
    const attaching = volumes[1]!.behaviour.hold('attach');
    stop.release();
    await attaching.arrived;
    const { runId } = await scene.lock.describe();
    await replace(scene.lock);
    await eventually(async () => (await scene.lock.describe()).runId !== runId);
    await scene.queued(...members.slice(1));
    attaching.release();
    expect(await outcomesOf(members)).toEqual(Array(3).fill('attached'));
    expect(scene.power).toEqual(ONE_CYCLE);
  });

  test.concurrent('if two runs of the lock are terminated while the first one has its stop request open', async () => {
    const scene = new Scene(rig);
    const request = scene.holdRequest('poweroff');
    const member = await scene.attach(scene.local());
    await request.arrived;
    for (let runs = 0; runs < 2; runs++) {
      await scene.lock.terminate();
      await eventually(async () => (await stateOf(scene.lock)) === 'RUNNING');
      await statusOf(scene.lock, ({ phase }) => phase === 'settling');
    }
    request.release();
    expect(await outcomesOf([member])).toEqual(['attached']);
    expect(scene.actions).toEqual(['poweroff', 'attach', 'poweron']);
  });

  test.concurrent('at the next request, if the lock and all its users were terminated', async () => {
    const { scene, stop, first } = await stopping(1);
    await statusOf(scene.lock, ({ activity }) => activity?.startsWith('Waiting'));
    await first.terminate();
    await scene.lock.terminate();
    stop.release();
    expect(await outcomesOf([await scene.attach(scene.block())])).toEqual(['attached']);
    expect(scene.power).toEqual(ONE_CYCLE);
  });

  test.concurrent('if the worker is killed while it is down, and the work completes', () =>
    withRig({}, async (own) => {
      const { scene, stop, volumes, members } = await stopping(3, {}, own);
      const attaching = volumes[1]!.behaviour.hold('attach');
      stop.release();
      await attaching.arrived;
      await own.workers[0]!.stop('SIGKILL');
      attaching.release();
      await own.startWorker();
      expect(await outcomesOf(members)).toEqual(Array(3).fill('attached'));
      expect(scene.actions).toEqual(['poweroff', 'attach', 'attach', 'attach', 'poweron']);
      expect(scene.power).toEqual(ONE_CYCLE);
    }),
  );
});

describe('behind a window', () => {
  async function followedBy(workflow: string, input: object, spec?: ServerSpec) {
    const { scene, stop, first } = await stopping(1, spec);
    const follower = await scene.start(workflow, input);
    await scene.queued(follower);
    return { scene, stop, first, follower };
  }

  test.concurrent.each([
    ['terminateServer', {}, 'deleted', ['delete'], 'gone'],
    ['setPower', { power: 'off' }, 'changed', [], 'stopped'],
    ['setPower', { power: 'reboot' }, 'changed', ['poweron'], 'running'],
  ])('%s %j causes no needless start or stop', async (workflow, input, outcome, actions, state) => {
    const { scene, stop, first, follower } = await followedBy(workflow, input);
    stop.release();
    expect(await outcomesOf([first, follower])).toEqual(['attached', outcome]);
    await scene.lock.result();
    expect(scene.actions).toEqual(['poweroff', 'attach', ...actions]);
    expect(scene.power.state).toBe(state);
  });

  test.concurrent.each([
    ['terminateServer', 'cloud', {}, 'COMPLETED'],
    ['terminateServer', 'cloud', { hold: '1h' }, 'COMPLETED'],
    ['setPower', 'zone', { power: 'off' }, 'FAILED'],
  ])('%s in the wrong %s with %j does not cancel the start', async (workflow, wrong, input, end) => {
    const { scene, stop, first } = await stopping(1);
    const where = wrong === 'zone' ? { serverId: `nl-ams-1/${scene.id}` } : { cloud: 'sandbox' };
    const missed = await scene.start(workflow, { ...input, ...where });
    await scene.queued(missed);
    stop.release();
    expect(await outcomesOf([first])).toEqual(['attached']);
    expect([await endOf(missed), scene.power]).toEqual([end, ONE_CYCLE]);
  });

  test.concurrent('a teardown that fails still leaves the server running', async () => {
    const { scene, stop, first, follower } = await followedBy('terminateServer', {});
    scene.server.protected = true;
    stop.release();
    expect(await failureOf(follower)).toMatchObject({ type: 'Protected' });
    expect(scene.power).toEqual(ONE_CYCLE);
    expect(await outcomesOf([first])).toEqual(['attached']);
  });
});

describe('failed attempts', () => {
  test.concurrent('a backoff keeps the lock, but not the server down', async () => {
    const { scene, stop, first } = await stopping(1);
    const unlucky = await scene.attach(scene.local({ fail: { attach: 1 } }), slowRetry);
    await scene.queued(unlucky);
    stop.release();
    await statusOf(unlucky, ({ phase }) => phase === 'backing-off');
    expect(scene.power).toEqual(ONE_CYCLE);
    expect(await outcomesOf([first])).toEqual(['attached']);
    expect(await scene.queued()).toMatchObject({ holder: { workflowId: unlucky.workflowId }, powerWindowOpen: false });

    await unlucky.signal('retryNow');
    expect(await unlucky.result()).toMatchObject({ outcome: 'attached', powerCycled: true });
    expect(scene.power).toEqual({ state: 'running', stops: 2, starts: 2 });
  });

  test.concurrent('a stop that falls back is tried again', async () => {
    const scene = new Scene(rig, { fail: { stop: 1 } });
    expect(await outcomesOf([await scene.attach(scene.local())])).toEqual(['attached']);
    expect(scene.actions).toEqual(['poweroff', 'poweroff', 'attach', 'poweron']);
  });

  test.concurrent('a start that falls back is tried again, after work that has arrived meanwhile', async () => {
    const scene = new Scene(rig, { fail: { start: 1 } });
    const start = scene.server.behaviour.hold('start');
    const first = await scene.attach(scene.local());
    await start.arrived;
    const later = await scene.enqueue([scene.local()]);
    start.release();
    expect(await outcomesOf([first, ...later])).toEqual(['attached', 'attached']);
    expect(scene.actions).toEqual(['poweroff', 'attach', 'poweron', 'attach', 'poweron']);
  });

  test.concurrent.each([
    ['OperationFailed', { fail: { start: -1 } }],
    ['NoCapacity', { outOfStock: -1 }],
  ])('after five failed starts all members fail with %s and say that the server is off', async (type, spec) => {
    const { scene, stop, members } = await stopping(2, spec);
    stop.release();
    await hurry(scene);
    for (const member of members) {
      const failure = await failureOf(member);
      expect(failure).toMatchObject({ type, details: { leftBehind: ['the server is off'] } });
      expect(failure.message).toContain('did not start again in 5 attempts');
    }
    expect(startsSent(scene)).toBe(5);
  });

  test.concurrent('a holder that is cancelled during a failing restart says so too', async () => {
    const scene = new Scene(rig, { fail: { start: -1 } });
    const start = scene.server.behaviour.hold('start');
    const holder = await scene.attach(scene.local({ fail: { attach: 1 } }), slowRetry);
    await start.arrived;
    await holder.cancel();
    start.release();
    await hurry(scene);
    expect((await failureOf(holder)).message).toContain('the server is off');
  });

  test.concurrent('failed calls of the restart are not counted, and the members show them', async () => {
    const scene = new Scene(rig);
    const outage = scene.inject('poweron', { kind: 'html', status: 502 }, -1);
    const member = await scene.attach(scene.local());
    expect(await statusOf(member, ({ lastCallError }) => lastCallError?.includes('502'))).toMatchObject({
      phase: 'restarting',
    });
    expect(await statusOf(scene.lock)).toMatchObject({ errorCount: 0 });
    outage.remove();
    expect(await outcomesOf([member])).toEqual(['attached']);
    expect(scene.power).toEqual(ONE_CYCLE);
  });
});

test.concurrent('a window that is over 10 minutes old admits nobody more', async () => {
  const scene = new Scene(rig, { state: 'stopped' });
  const owedStart = { cloud: 'scaleway', serverId: scene.id, since: Date.now() - 11 * MINUTE };
  // The made-up write holds the lock back until the request is in its queue.
  const state: LockState = { owedStart, recovering: { writeInFlight: 'write' } };
  const { workflowId } = scene.lock;
  await rig.client.workflow.start(LOCK_WORKFLOW, { workflowId, taskQueue: rig.taskQueue, args: [state] });
  const latecomers = await scene.enqueue([scene.local()]);
  await scene.lock.signal(WRITE_ENDED_SIGNAL, 'write');
  expect(await outcomesOf(latecomers)).toEqual(['attached']);
  expect(scene.actions).toEqual(['poweron', 'poweroff', 'attach', 'poweron']);
});

test.concurrent('a server on standby is stopped only with allowDowntime, and is not started', async () => {
  const scene = new Scene(rig, { state: 'stopped in place' });
  const volume = scene.local();
  expect(await failureOf(await scene.attach(volume, { allowDowntime: false }))).toMatchObject({ type: 'Conflict' });
  expect(await (await scene.attach(volume)).result()).toMatchObject({ outcome: 'attached', powerCycled: false });
  await scene.lock.result();
  expect(scene.actions).toEqual(['poweroff', 'attach']);
});

describe('while a start is stuck', () => {
  test.concurrent.each([
    ['cancelled', 'OperationFailed'],
    ['late', 'TimedOut'],
  ] as const)('a member that is %s fails and says so, and the start stays owed', async (how, type) => {
    const { scene, start, member } = stuck[how];
    const failure = await failureOf(member);
    expect(failure).toMatchObject({ type, details: { providerState: 'starting', outOfService: true } });
    expect(failure.message).toMatch(/the restart of the server is stuck.*its lock goes on trying to start it/);
    expect(await scene.queued()).toMatchObject({ powerWindowOpen: true });
    start.release();
    await scene.lock.result();
    expect(scene.power).toEqual(ONE_CYCLE);
  });

  test.concurrent('a teardown gets the lock', async () => {
    const { scene, start, member } = stuck.tornDown;
    const queue = await rig.queue(scene.id, ({ holder }) => holder?.workflowId === teardownOfStuck.workflowId);
    expect([queue.powerWindowOpen, scene.power.state]).toEqual([true, 'starting']);
    start.release();
    expect(await outcomesOf([teardownOfStuck, member])).toEqual(['deleted', 'attached']);
  });
});

test('the users of a lock that is deleted while the server stops have it started again', async () => {
  const { scene, stop, members } = await stopping(2);
  const { workflowId, runId } = await scene.lock.describe();
  // A deletion first terminates the run, and a successor that comes that soon can still read its memo.
  rig.workers.forEach(({ pid }) => process.kill(pid, 'SIGSTOP'));
  try {
    const workflowExecution = { workflowId, runId };
    await rig.client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
    await eventually(() =>
      scene.lock.describe().then(
        () => false,
        () => true,
      ),
    );
  } finally {
    rig.workers.forEach(({ pid }) => process.kill(pid, 'SIGCONT'));
  }
  stop.release();
  expect(await outcomesOf(members)).toEqual(['attached', 'attached']);
  expect(scene.power).toEqual(ONE_CYCLE);
});

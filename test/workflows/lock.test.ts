import type { WorkflowHandle } from '@temporalio/client';
import { type LockRequest, LOCK_REQUEST_SIGNAL, LOCK_MEMO_KEY, type LockMemo } from '../../src/model/stored/lock';
import { eventually } from '../support/eventually';
import { endOf, failureOf, statusOf, useRig } from '../support/rig';
import { fillHistory, outcomesOf, Scene, stateOf } from '../support/scaleway-scene';

const rig = useRig({ files: { 'rackhand.yaml': 'clouds:\n  paris:\n    provider: scaleway\n' } });

/** A server whose lock is held by an attachment with its request open at the provider. */
async function heldServer(input?: object) {
  const scene = new Scene(rig);
  const request = scene.holdRequest('attach');
  const volume = scene.block();
  const holder = await scene.attach(volume, input);
  await request.arrived;
  return { scene, request, volume, holder };
}

/** A server whose lock is held by an attachment that has failed once and backs off until `retryNow`. */
async function backingOff() {
  const scene = new Scene(rig);
  const holder = await scene.attach(scene.block({ fail: { attach: 1 }, delay: { attach: 0 } }), {
    retry: { initialInterval: '20m' },
  });
  await statusOf(holder, ({ phase }) => phase === 'backing-off');
  return { scene, holder };
}

async function holdersClaim(lock: WorkflowHandle) {
  return ((await lock.describe()).memo?.[LOCK_MEMO_KEY] as LockMemo).holder as Claim;
}

describe('one writer at a time', () => {
  test.concurrent('five callers write in order of arrival, each after the one before has ended', async () => {
    const { scene, request, volume, holder } = await heldServer();
    const later = [1, 2, 3, 4].map(() => scene.block());
    const waiters = await scene.enqueue(later);

    const queue = await scene.queued(...waiters);
    expect(queue.holder).toMatchObject({ workflowId: holder.workflowId, operation: 'attachVolume' });
    expect(queue.waiting.map(({ workflowId }) => workflowId)).toEqual(waiters.map(({ workflowId }) => workflowId));
    const ahead = [holder, ...waiters];
    for (const [place, waiter] of waiters.entries()) {
      const status = await statusOf(waiter, ({ waitingFor }) => waitingFor === ahead[place]?.workflowId);
      expect(status).toMatchObject({ phase: 'queued', lockHolder: holder.workflowId });
    }
    expect(scene.volumesSent).toEqual([volume.id]);

    request.release();
    expect(await outcomesOf(ahead)).toEqual(Array(5).fill('attached'));
    expect(scene.volumesSent).toEqual([volume, ...later].map(({ id }) => id));
    const { journal } = rig.sandbox;
    const writes = journal.requests({ path: scene.id, write: true });
    for (const [place, { id }] of [volume, ...later.slice(0, -1)].entries()) {
      expect(journal.requests({ path: id }).at(-1)?.sequence).toBeLessThan(writes[place + 1]!.sequence);
    }
  });

  test.concurrent('spellings and cloud names of one server share its lock, and other servers never wait', async () => {
    const { scene, request, holder } = await heldServer();
    const waiters = [
      await scene.attach(scene.block(), { serverId: scene.id.toUpperCase() }),
      await scene.attach(scene.block(), { serverId: `fr-par-1/${scene.id}` }),
      await scene.attach(scene.block(), { cloud: 'paris' }),
    ];
    expect((await scene.queued(...waiters)).waiting).toHaveLength(3);
    expect(await new Scene(rig).run('setPower', { power: 'off' })).toMatchObject({ outcome: 'changed' });
    expect(scene.volumesSent).toHaveLength(1);

    request.release();
    expect(await outcomesOf([holder, ...waiters])).toEqual(Array(4).fill('attached'));
  });

  test.concurrent('an idle lock is gone, and an uncontended one has cost little history', async () => {
    const scene = new Scene(rig, { delay: { terminate: 0 } });
    const termination = await scene.start('terminateServer');
    await termination.result();
    expect(await endOf(scene.lock)).toBe('COMPLETED');
    expect((await scene.lock.describe()).historyLength).toBeLessThanOrEqual(15);
  });
});

describe('nobody is stranded', () => {
  test.concurrent('by a waiter that is cancelled, times out or is terminated', async () => {
    const { scene, holder } = await backingOff();
    const last = scene.block();
    const [cancelled, terminated] = await scene.enqueue([scene.block(), scene.block()]);
    const late = await scene.attach(scene.block(), { timeout: '5s' });
    const survivors = await scene.enqueue([last]);
    await cancelled!.cancel();
    await terminated!.terminate();
    expect(await endOf(cancelled!)).toBe('CANCELLED');
    expect(await failureOf(late)).toMatchObject({ type: 'TimedOut' });

    await holder.signal('retryNow');
    expect(await outcomesOf([holder, ...survivors])).toEqual(['attached', 'attached']);
    expect(scene.volumesSent.slice(2)).toEqual([last.id]);
    expect(await endOf(scene.lock)).toBe('COMPLETED');
  });

  test.concurrent.each(['cancel', 'terminate'] as const)('by a holder that gets a %s', async (end) => {
    const { scene, holder } = await backingOff();
    const waiters = await scene.enqueue([scene.block()]);
    await holder[end]();
    expect(await outcomesOf(waiters)).toEqual(['attached']);
    expect(await endOf(scene.lock)).toBe('COMPLETED');
  });

  test.concurrent('by a holder that times out', async () => {
    const scene = new Scene(rig);
    const retry = { initialInterval: '20m' };
    const holder = await scene.attach(scene.block({ fail: { attach: -1 } }), { retry, timeout: '8s' });
    const waiter = await scene.attach(scene.block());
    expect(await failureOf(holder)).toMatchObject({ type: 'TimedOut' });
    expect(await outcomesOf([waiter])).toEqual(['attached']);
  });

  test.concurrent('by a holder that was terminated before anybody waited', async () => {
    const { scene, holder } = await backingOff();
    await holder.terminate();
    expect(await outcomesOf([await scene.attach(scene.block())])).toEqual(['attached']);
  });

  test.concurrent('by cancelling the lock, or signalling it nonsense', async () => {
    const { scene, holder } = await backingOff();
    const waiters = await scene.enqueue([scene.block()]);
    await scene.lock.cancel();
    await scene.lock.signal(LOCK_REQUEST_SIGNAL);
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, { wants: 'turn' });
    expect((await scene.queued(holder, ...waiters)).waiting).toHaveLength(1);
    await holder.signal('retryNow');
    expect(await outcomesOf([holder, ...waiters])).toEqual(['attached', 'attached']);
  });

  const replacements = {
    'is terminated': (lock: WorkflowHandle) => lock.terminate(),
    'continues as new': fillHistory,
  };
  test.concurrent.each(Object.entries(replacements))(
    'by a lock that %s: the next run has the same holder and order',
    async (_how, replace) => {
      const { scene, holder } = await backingOff();
      const volumes = [scene.block(), scene.block()];
      const waiters = await scene.enqueue(volumes);
      const { runId } = await scene.lock.describe();
      await replace(scene.lock);
      await eventually(async () => (await scene.lock.describe()).runId !== runId);

      const queue = await scene.queued(...waiters);
      expect([queue.holder, ...queue.waiting].map((entry) => entry?.workflowId)).toEqual(
        [holder, ...waiters].map(({ workflowId }) => workflowId),
      );
      await holder.signal('retryNow');
      expect(await outcomesOf([holder, ...waiters])).toEqual(Array(3).fill('attached'));
      expect(scene.volumesSent.slice(2)).toEqual(volumes.map(({ id }) => id));
      expect(await endOf(scene.lock)).toBe('COMPLETED');
    },
  );

  test.concurrent('by a lock that was terminated before anybody waited: its holder keeps its turn', async () => {
    const { scene, holder } = await backingOff();
    await scene.lock.terminate();
    const waiter = await scene.attach(scene.block());
    await statusOf(waiter, ({ waitingFor }) => waitingFor === holder.workflowId);
    await holder.signal('retryNow');
    expect(await outcomesOf([holder, waiter])).toEqual(['attached', 'attached']);
  });

  test.concurrent('by a claim that comes twice, or after its run has let go', async () => {
    const { scene, holder } = await backingOff();
    const claim = await holdersClaim(scene.lock);
    const request = scene.holdRequest('detach');
    const next = await scene.detach(scene.block({ attachedTo: scene.id }));
    await scene.queued(next);
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, claim);
    expect((await scene.queued(holder)).waiting).toHaveLength(1);

    await holder.signal('retryNow');
    await request.arrived;
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, claim);
    expect((await scene.queued(next)).waiting).toEqual([]);
    request.release();
    expect(await outcomesOf([holder, next])).toEqual(['attached', 'detached']);
  });

  test.concurrent('by a stray claim that wins a turn for a run that lives on', async () => {
    const { holder: bystander, scene: elsewhere } = await backingOff();
    const stray = await holdersClaim(elsewhere.lock);
    const { scene, holder } = await backingOff();
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, stray);
    const waiters = await scene.enqueue([scene.block()]);
    await holder.cancel();
    expect(await outcomesOf(waiters)).toEqual(['attached']);
    expect((await elsewhere.queued(bystander)).holder?.workflowId).toBe(bystander.workflowId);
    await bystander.cancel();
  });
});

describe('the next holder waits for', () => {
  test.concurrent("a terminated holder's open request, and no longer", async () => {
    const { scene, request, volume, holder } = await heldServer();
    const waiter = await scene.attach(scene.block());
    await holder.terminate();
    await statusOf(scene.lock, ({ phase }) => phase === 'settling');
    expect(scene.volumesSent).toEqual([volume.id]);

    request.release();
    expect(await outcomesOf([waiter])).toEqual(['attached']);
    await scene.lock.result();
    // No timer let it go on: the one that bounds the wait was cancelled.
    const { events } = await scene.lock.fetchHistory();
    const limit = events?.find(
      (event) => Number(event.timerStartedEventAttributes?.startToFireTimeout?.seconds) === 80,
    );
    const cancelled = events?.map((event) => event.timerCanceledEventAttributes?.timerId);
    expect(cancelled).toContain(limit!.timerStartedEventAttributes!.timerId);
  });

  test.concurrent("a cancelled holder's open request", async () => {
    const { scene, request, volume, holder } = await heldServer();
    await holder.cancel();
    const waiter = await scene.attach(scene.block());
    await statusOf(waiter, ({ waitingFor }) => waitingFor === holder.workflowId);
    expect(await stateOf(holder)).toBe('RUNNING');
    expect(scene.volumesSent).toEqual([volume.id]);

    request.release();
    expect(await endOf(holder)).toBe('CANCELLED');
    expect(await outcomesOf([waiter])).toEqual(['attached']);
  });

  test.concurrent('an unfinished attachment, even if the next holder died before it began', async () => {
    const scene = new Scene(rig);
    const volume = scene.block();
    const attaching = volume.behaviour.hold('attach');
    const holder = await scene.attach(volume);
    await attaching.arrived;
    const doomed = await scene.attach(scene.block());
    await statusOf(doomed, ({ phase }) => phase === 'queued');
    await holder.terminate();
    await statusOf(doomed, ({ phase }) => phase === 'settling');
    await doomed.terminate();

    const next = await scene.start('setPower', { power: 'off' });
    expect((await statusOf(next, ({ phase }) => phase === 'settling')).activity).toContain(volume.id);
    attaching.release();
    expect(await outcomesOf([next])).toEqual(['changed']);
  });

  test.concurrent('an unfinished attachment, even if the lock ended and another holder gave up meanwhile', async () => {
    const scene = new Scene(rig);
    const volume = scene.block();
    const attaching = volume.behaviour.hold('attach');
    const holder = await scene.attach(volume);
    await attaching.arrived;
    await holder.cancel();
    await endOf(holder);
    await scene.lock.result();

    const impatient = await scene.attach(scene.block());
    await statusOf(impatient, ({ phase }) => phase === 'settling');
    const next = await scene.start('setPower', { power: 'off' });
    await impatient.cancel();
    expect((await statusOf(next, ({ phase }) => phase === 'settling')).activity).toContain(volume.id);
    attaching.release();
    expect(await outcomesOf([next])).toEqual(['changed']);
    expect(scene.actions).toEqual(['attach', 'poweroff']);
  });
});

describe('a teardown', () => {
  test.concurrent('supersedes a holder that backs off', async () => {
    const { scene, holder } = await backingOff();
    expect(await scene.run('terminateServer')).toMatchObject({ outcome: 'deleted' });
    expect(await failureOf(holder)).toMatchObject({ type: 'Superseded' });
  });

  test.concurrent('never supersedes another', async () => {
    const scene = new Scene(rig, { fail: { terminate: 1 } });
    const first = await scene.start('terminateServer', { retry: { initialInterval: '20m' } });
    await statusOf(first, ({ phase }) => phase === 'backing-off');
    const second = await scene.start('terminateServer');
    await statusOf(second, ({ waitingFor }) => waitingFor === first.workflowId);
    await first.signal('retryNow');
    expect(await outcomesOf([first, second])).toEqual(['deleted', 'already-gone']);
  });
});

/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { type LockRequest, LOCK_REQUEST_SIGNAL, LOCK_MEMO_KEY, type LockMemo } from '../../src/model/stored/lock';
import { eventually } from '../support/eventually';
import { forceContinueAsNew } from '../support/fleet';
import { endOf, failureOf, statusOf, useRig } from '../support/rig';
import { hostSpec, IronicSite, longBackoff, MaasSite, secretFiles, uniqueName } from './hosts/sites';
import { novaOf, shortTimeout } from '../support/nova-rig';
import { outcomesOf, Scene, stateOf } from '../support/scaleway-scene';

const rig = useRig({ files: { ...secretFiles, 'rackhand.yaml': 'clouds:\n  paris:\n    provider: scaleway\n' } });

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

async function holdersRequest(lock: WorkflowHandle) {
  return ((await lock.describe()).memo?.[LOCK_MEMO_KEY] as LockMemo).holder as LockRequest;
}

/** Sends a payload that no data converter can read. */
function signalUnreadably({ workflowId }: WorkflowHandle, signalName: string) {
  const payloads = [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{oops') }];
  const signal = { namespace: 'default', workflowExecution: { workflowId }, signalName, input: { payloads } };
  return rig.client.workflowService.signalWorkflowExecution(signal);
}

/** Those that the workflow's own code failed. */
async function failedTasks(handle: WorkflowHandle) {
  const { events } = await handle.fetchHistory();
  const failures = events?.map((event) => event.workflowTaskFailedEventAttributes?.failure) ?? [];
  return failures.flatMap((failure) => (failure?.applicationFailureInfo ? failure.message : []));
}

/** Resets the workflow to its first or last workflow task, as the web UI offers. */
async function reset(handle: WorkflowHandle, to: 'first' | 'last') {
  const { events } = await handle.fetchHistory();
  const tasks = events!.filter((event) => event.workflowTaskCompletedEventAttributes);
  await rig.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: handle.workflowId },
    workflowTaskFinishEventId: tasks.at(to === 'first' ? 0 : -1)!.eventId,
    requestId: randomUUID(),
  });
  return rig.client.workflow.getHandle(handle.workflowId);
}

/** Starts a workflow that Temporal times out and retries. */
async function startRetried(workflow: string, input: object) {
  return rig.client.workflow.start(workflow, {
    args: [input],
    taskQueue: rig.taskQueue,
    workflowId: `${workflow}-${randomUUID()}`,
    workflowRunTimeout: 1.5 * (await shortTimeout(rig)),
    retry: { initialInterval: '100ms', backoffCoefficient: 1 },
  });
}

async function nextAttempt(handle: WorkflowHandle) {
  const { runId } = await handle.describe();
  await eventually(async () => (await handle.describe()).runId !== runId);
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
    'continues as new': (lock: WorkflowHandle) => forceContinueAsNew(rig, lock),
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

  test.concurrent('by a request that comes twice, or after its run has let go', async () => {
    const { scene, holder } = await backingOff();
    const repeat = await holdersRequest(scene.lock);
    const request = scene.holdRequest('detach');
    const next = await scene.detach(scene.block({ attachedTo: scene.id }));
    await scene.queued(next);
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, repeat);
    expect((await scene.queued(holder)).waiting).toHaveLength(1);

    await holder.signal('retryNow');
    await request.arrived;
    await scene.lock.signal(LOCK_REQUEST_SIGNAL, repeat);
    expect((await scene.queued(next)).waiting).toEqual([]);
    request.release();
    expect(await outcomesOf([holder, next])).toEqual(['attached', 'detached']);
  });

  test.concurrent('by a stray request that wins a turn for a run that lives on', async () => {
    const { holder: bystander, scene: elsewhere } = await backingOff();
    const stray = await holdersRequest(elsewhere.lock);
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

  test.concurrent('supersedes nobody if it looks in the wrong cloud', async () => {
    const { scene, holder } = await backingOff();
    const missed = await scene.start('terminateServer', { cloud: 'sandbox' });
    await statusOf(missed, ({ waitingFor }) => waitingFor === holder.workflowId);
    await holder.signal('retryNow');
    expect(await outcomesOf([holder, missed])).toEqual(['attached', 'already-gone']);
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

describe("Temporal's own controls", () => {
  test.concurrent('a lock that the worker cannot reach fails the run, and is not tried for ever', async () => {
    const scene = new Scene(rig);
    const fields = { [LOCK_MEMO_KEY]: { metadata: { encoding: Buffer.from('unknown') }, data: Buffer.from('?') } };
    await rig.client.workflowService.startWorkflowExecution({
      namespace: 'default',
      workflowId: scene.lock.workflowId,
      workflowType: { name: 'serverLock' },
      taskQueue: { name: 'unserved' },
      requestId: randomUUID(),
      memo: { fields },
    });
    const failure = await failureOf(await scene.attach(scene.block()));
    expect([failure.type, scene.actions]).toEqual(['OperationFailed', []]);
    expect(failure.message).toContain('Unknown encoding');
    await scene.lock.terminate();
  });

  test.concurrent("a retry of deprovisionHost does not wipe the host's next tenant", async () => {
    const site = new IronicSite(rig);
    const hostId = site.addRunning();
    site.failTeardown(hostId, -1);
    const handle = await startRetried('deprovisionHost', { cloud: site.cloud, hostId, retry: longBackoff });
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    site.reassign(hostId);
    const writes = site.writes(hostId);
    expect(await handle.result()).toMatchObject({ outcome: 'reassigned' });
    expect(site.writes(hostId)).toEqual(writes);
  });

  test.concurrent('a write that may have landed is left to the retry, if the run has no time to check', async () => {
    const { serverId, input } = novaOf(rig).addServer();
    const headers = { 'retry-after': '120' };
    rig.sandbox.faults.inject(
      { method: 'DELETE', path: serverId },
      { kind: 'status', status: 503, headers, when: 'after' },
    );
    const handle = await startRetried('terminateServer', input);
    expect(await handle.result()).toMatchObject({ outcome: 'already-gone' });
    expect(novaOf(rig).writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('a retry repeats no reboot, and says so', async () => {
    const { server, serverId, input } = novaOf(rig).addServer();
    const reboot = server.behaviour.hold('reboot');
    const handle = await startRetried('setPower', { ...input, power: 'reboot' });
    await reboot.arrived;
    await nextAttempt(handle);
    reboot.release();
    const { type, message } = await failureOf(handle);
    expect([type, message]).toEqual(['Conflict', expect.stringContaining('may have sent the reboot already')]);
    expect(novaOf(rig).writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('a retry makes the reboot that its earlier run never got to', async () => {
    const { scene, holder } = await backingOff();
    const handle = await startRetried('setPower', { cloud: 'scaleway', serverId: scene.id, power: 'reboot' });
    await nextAttempt(handle);
    await holder.cancel();
    expect(await handle.result()).toMatchObject({ outcome: 'changed' });
    expect(scene.actions).toEqual(['attach', 'reboot']);
  });

  test.concurrent('a retry of provisionHost goes on with the host that it took from the pool', async () => {
    const site = new MaasSite(rig);
    const constraints = { tags: [uniqueName()] };
    const hosts = [1, 2].map(() => site.maas.addMachine(constraints).id);
    const deploys = hosts.map((id) => site.hold(id, 'deploy'));
    const handle = await startRetried('provisionHost', { cloud: site.cloud, constraints, ...site.image });
    await Promise.race(deploys.map(({ arrived }) => arrived));
    await nextAttempt(handle);
    for (const deploy of deploys) deploy.release();
    const { hostId } = await handle.result();
    expect(hosts.filter((id) => !site.isVacant(id))).toEqual([hostId]);
  });

  test.concurrent('a reset to the last task of a run that once queued ends as before', async () => {
    const { scene, holder } = await backingOff();
    const [waiter] = await scene.enqueue([scene.block()]);
    await holder.cancel();
    await waiter!.result();
    const again = await reset(waiter!, 'last');
    expect(await again.result()).toMatchObject({ outcome: 'attached' });
    expect([await failedTasks(again), scene.volumesSent.length]).toEqual([[], 2]);
  });

  test.concurrent('a holder that is reset never writes, and the queue goes on', async () => {
    const { scene, holder } = await backingOff();
    const volume = scene.block();
    const waiters = await scene.enqueue([volume]);
    const again = await reset(holder, 'last');
    expect(await outcomesOf(waiters)).toEqual(['attached']);
    await again.signal('retryNow');
    const { type, message } = await failureOf(again);
    expect([type, message]).toEqual(['Conflict', expect.stringContaining('was reset')]);
    expect(scene.volumesSent.slice(1)).toEqual([volume.id]);
  });

  test.concurrent.each(['first', 'last'] as const)('a waiter that is reset to its %s task queues anew', async (to) => {
    const { scene, holder } = await backingOff();
    const [waiter] = await scene.enqueue([scene.block()]);
    await statusOf(waiter!, ({ waitingFor }) => waitingFor);
    const again = await reset(waiter!, to);
    const { runId } = await again.describe();
    await rig.queue(scene.id, ({ waiting }) => waiting.some((entry) => entry.runId === runId));
    await holder.signal('retryNow');
    expect(await outcomesOf([holder, again])).toEqual(['attached', 'attached']);
  });

  test.concurrent('a run that is reset to its start does not take the turn that the old run was given', async () => {
    const { scene, holder } = await backingOff();
    const flaky = () => scene.block({ fail: { attach: 1 }, delay: { attach: 0 } });
    const [second, third] = await scene.enqueue([flaky(), flaky()], { retry: longBackoff });
    for (const handle of [holder, second!]) {
      await statusOf(handle, ({ phase }) => phase === 'backing-off');
      await handle.cancel();
    }
    await statusOf(third!, ({ phase }) => phase === 'backing-off');
    const again = await reset(second!, 'first');
    await statusOf(again, ({ lockHolder }) => lockHolder === third!.workflowId);
    expect(scene.volumesSent).toHaveLength(3);
    await third!.cancel();
    expect(await outcomesOf([again])).toEqual(['attached']);
  });

  test.concurrent.each([
    ['deprovisionHost', {}, 'reassigned'],
    ['setPower', { power: 'off' }, 'Conflict'],
  ])('%s that is reset to its start leaves the next tenant alone', async (workflow, input, expected) => {
    const site = new IronicSite(rig);
    const hostId = site.addRunning();
    const handle = await site.start(workflow, { hostId, ...input });
    await handle.result();
    site.reassign(hostId);
    site.ironic.update(hostId, { provision_state: 'active', power_state: 'power on' });
    const writes = site.writes(hostId);
    const end = await (await reset(handle, 'first')).result().then(
      ({ outcome }) => outcome,
      ({ cause }) => cause.type,
    );
    expect([end, site.writes(hostId)]).toEqual([expected, writes]);
  });

  test.concurrent('a reset termination names the volumes that it may have left', async () => {
    const { server, serverId, volumeIds, input } = novaOf(rig).addServer({ volumes: [{}] });
    const destroy = server.behaviour.hold('destroy');
    const handle = await rig.start('terminateServer', { ...input, deleteVolumes: true });
    await destroy.arrived;
    await handle.terminate();
    destroy.release();
    await eventually(() => novaOf(rig).volumeStatus(volumeIds[0]!) === 'available');
    expect((await failureOf(await reset(handle, 'first'))).message).toContain(`not these volumes: ${volumeIds[0]}`);
    expect(novaOf(rig).writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('malformed messages to a lock and its users are ignored', async () => {
    const { scene, holder } = await backingOff();
    const [waiter] = await scene.enqueue([scene.block()]);
    const request = await holdersRequest(scene.lock);
    const queued = (await scene.queued(waiter!)).waiting[0]!;
    const grant = { lockId: scene.lock.workflowId, ticket: `${queued.runId}/1`, at: Date.now(), holding: true };
    const brokenRequests = [
      { runId: 'not a run' },
      { since: 1e300 },
      { wants: 'everything' },
      { looseEnd: { cloud: 'scaleway', goal: { kind: 'nothing' } } },
      { wants: 'server-down', server: 7 },
    ].map((change) => ({ ...request, ticket: 'stray', ...change }));
    const brokenUpdates = [
      { answer: { sequence: 1, serverDown: false, settle: 'all' } },
      { answer: { sequence: 1 } },
      { teardownWaiting: true, teardownTenancies: 7 },
      { lockId: '' },
      { ahead: {} },
    ].map((change) => ({ ...grant, ...change }));

    const everyone = [scene.lock, holder, waiter!];
    for (const handle of everyone) {
      for (const name of ['lockClaim', 'lockNotice', 'lockWriteEnded', 'providerCallError']) {
        await Promise.all([[], [7], [{}]].map((args) => handle.signal(name, ...args)));
      }
      for (const name of ['lockClaim', 'lockNotice', 'retryNow']) await signalUnreadably(handle, name);
    }
    for (const broken of brokenRequests) await scene.lock.signal(LOCK_REQUEST_SIGNAL, broken);
    for (const broken of brokenUpdates) await waiter!.signal('lockNotice', broken);

    expect((await scene.queued(holder)).waiting).toEqual([queued]);
    expect(await statusOf(waiter!)).toMatchObject({ phase: 'queued' });
    expect(await statusOf(holder)).toEqual(expect.not.objectContaining({ lastCallError: expect.anything() }));
    expect(scene.volumesSent).toHaveLength(1);
    await holder.signal('retryNow');
    expect(await outcomesOf([holder, waiter!])).toEqual(['attached', 'attached']);
    expect((await Promise.all(everyone.map(failedTasks))).flat()).toEqual([]);
  });

  test.concurrent('a malformed hostReleased does not end the management of a host', async () => {
    const site = new IronicSite(rig);
    const host = hostSpec(site.addBmc('on').address, { adopt: true });
    const manager = await site.start('manageHost', { host, desired: { power: 'on' } });
    await statusOf(manager, ({ phase }) => phase === 'steady');
    await manager.signal('hostReleased', { by: 'mistake' });
    await signalUnreadably(manager, 'hostReleased');
    await manager.executeUpdate('setDesired', { args: [{ power: 'off' }] });
    await eventually(() => site.hardware(host.name).power === 'off');
    expect(await stateOf(manager)).toBe('RUNNING');
    await manager.terminate();
  });
});

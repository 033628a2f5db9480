import type { WorkflowHandle } from '@temporalio/client';
import { looseEndsIdFor } from '../../src/model/stored/loose-ends';
import { eventually } from '../support/eventually';
import { novaOf } from '../support/nova-rig';
import { type Rig, statusOf, withRig } from '../support/rig';
import { Scene, stateOf } from '../support/scaleway-scene';

/** With one attempt allowed, success shows that none was counted. */
const retry = { maximumAttempts: 1 };

async function terminationInMidWait(rig: Rig) {
  const { server, serverId, input } = novaOf(rig).addServer();
  const hypervisor = server.behaviour.hold('destroy');
  const handle = await rig.start('terminateServer', { ...input, retry });
  await statusOf(handle, ({ providerState }) => providerState === 'ACTIVE/deleting');
  await eventually(async () => (await pendingActivity(handle))?.lastHeartbeatTime, 'the wait to be running');
  return { serverId, handle, resume: () => hypervisor.release() };
}

/** Nova has carried out the reboot, and the worker has yet to hear so. */
async function rebootInMidWrite(rig: Rig) {
  const { serverId, input } = novaOf(rig).addServer();
  const reply = rig.sandbox.faults.hold({ write: true, path: serverId }, 'after');
  const handle = await rig.start('setPower', { ...input, power: 'reboot', retry });
  await reply.arrived;
  return { serverId, handle, resume: () => reply.release() };
}

async function pendingActivity(handle: WorkflowHandle) {
  return (await handle.describe()).raw.pendingActivities?.[0];
}

async function expectOneWrite(rig: Rig, run: { serverId: string; handle: WorkflowHandle }, outcome: string) {
  expect(await run.handle.result()).toMatchObject({ outcome });
  expect(novaOf(rig).writesTo(run.serverId)).toHaveLength(1);
}

test.concurrent('a poller does not outlive its terminated workflow', () =>
  withRig({}, async (rig) => {
    const { maas, journal } = rig.sandbox;
    const polls = (id: string) => journal.requests({ path: id, write: false }).length;
    const afterPolls = (id: string, more: number, goal = polls(id) + more) => journal.until(() => polls(id) >= goal);
    const deploying = async () => {
      const { id, behaviour } = maas.addMachine();
      const hold = behaviour.hold('deploy');
      const handle = await rig.start('provisionHost', { cloud: 'maas', hostId: id, image: 'jammy' });
      await hold.arrived;
      await afterPolls(id, 3);
      return { id, handle };
    };
    const [orphan, clock] = await Promise.all([deploying(), deploying()]);
    // The patrol's watch of a half-deployed host reads it too. With its ID taken, it does not start.
    const workflowId = looseEndsIdFor((await orphan.handle.describe()).runId);
    await rig.client.workflow.start('placeholder', { workflowId, taskQueue: 'unserved' });
    await orphan.handle.terminate();
    const silence = await eventually(async () => {
      const before = polls(orphan.id);
      await afterPolls(clock.id, 4);
      return polls(orphan.id) === before && { since: before };
    }, 'the polls to end');
    await clock.handle.terminate();
    expect(polls(orphan.id)).toBe(silence && silence.since);
  }),
);

test.concurrent('after kill -9 in mid-wait and in mid-write, a new worker finishes with no second write', () =>
  withRig({}, async (rig) => {
    const waiting = await terminationInMidWait(rig);
    const writing = await rebootInMidWrite(rig);
    await rig.workers[0]!.stop('SIGKILL');
    waiting.resume();
    writing.resume();
    const successor = await rig.startWorker();
    await expectOneWrite(rig, waiting, 'deleted');
    await expectOneWrite(rig, writing, 'changed');
    const audited = new RegExp(`"audit":true.*"resource":"${writing.serverId}".*"result":"unknown"`);
    await eventually(() => audited.test(successor.output()), "the lost write's audit line");
  }),
);

test.concurrent('on SIGTERM, waits move on, writes finish, and the worker exits cleanly', () =>
  withRig({}, async (rig) => {
    const waiting = await terminationInMidWait(rig);
    const writing = await rebootInMidWrite(rig);
    const signalled = Date.now();
    const exited = rig.workers[0]!.stop('SIGTERM');
    const handedOver = await eventually(async () => (await pendingActivity(waiting.handle))?.lastFailure);
    expect(handedOver.applicationFailureInfo?.type).toBe('WorkerStopping');
    writing.resume();
    expect(await exited).toBe(0);
    expect(Date.now() - signalled).toBeLessThan(30_000);
    expect(rig.workers[0]!.output()).toMatch(new RegExp(`^(?=.*${writing.serverId}).*"accepted"`, 'm'));

    await rig.startWorker();
    waiting.resume();
    await expectOneWrite(rig, waiting, 'deleted');
    await expectOneWrite(rig, writing, 'changed');
  }),
);

test.concurrent('a worker that lacks the cloud in mid-operation is a failed call, not the end', () =>
  withRig({}, async (rig) => {
    const waiting = await terminationInMidWait(rig);
    await rig.workers[0]!.stop('SIGTERM');
    rig.writeFile('clouds.yaml', 'clouds: {}');
    const stranger = await rig.startWorker();
    expect(await statusOf(waiting.handle, ({ lastCallError }) => lastCallError)).toMatchObject({
      phase: 'terminating',
      errorCount: 0,
      lastCallError: expect.stringContaining('This worker cannot use the cloud'),
    });

    await stranger.stop('SIGTERM');
    rig.writeFile('clouds.yaml', rig.sandbox.openstack.cloudsYaml());
    await rig.startWorker();
    waiting.resume();
    await expectOneWrite(rig, waiting, 'deleted');
  }),
);

test.concurrent('a cancelled holder whose worker dies in mid-write keeps the lock for as long as a call may take', () =>
  withRig({}, async (rig) => {
    async function holderInMidWrite() {
      const scene = new Scene(rig);
      const request = scene.holdRequest('attach');
      const holder = await scene.attach(scene.block());
      await request.arrived;
      return { scene, holder, waiter: (await scene.enqueue([scene.block()]))[0]! };
    }
    const [before, after] = await Promise.all([holderInMidWrite(), holderInMidWrite()]);
    await before.holder.cancel();
    await eventually(async () =>
      (await before.holder.fetchHistory()).events?.some((event) => event.activityTaskCancelRequestedEventAttributes),
    );
    await rig.workers[0]!.stop('SIGKILL');
    await eventually(async () => (await pendingActivity(after.holder))?.attempt === 2);
    await after.holder.cancel();
    // Otherwise the second try might get through before the cancellation does.
    rig.sandbox.faults.inject({ path: after.scene.id, times: -1 }, { kind: 'status', status: 503 });
    await rig.startWorker();

    for (const { scene, holder, waiter } of [before, after]) {
      await statusOf(holder, ({ phase }) => phase === 'settling');
      const timers = (await holder.fetchHistory()).events!.flatMap((event) => event.timerStartedEventAttributes ?? []);
      expect(Number(timers.at(-1)!.startToFireTimeout!.seconds)).toBeGreaterThan(20);
      expect(await statusOf(waiter)).toMatchObject({ phase: 'queued' });
      expect([await stateOf(holder), scene.volumesSent.length]).toEqual(['RUNNING', 1]);
    }
  }),
);

test.concurrent('a worker that was frozen while its write waited for the rate limiter does not send it', () =>
  withRig({ workers: 0 }, async (rig) => {
    // The read before the write takes the only token.
    rig.writeFile('slow.yaml', 'clouds:\n  scaleway:\n    provider: scaleway\n    requestsPerSecond: 0.1\n');
    const frozen = await rig.startWorker({ RACKHAND_CONFIG: `${rig.folder}/slow.yaml` });
    const scene = new Scene(rig);
    const powerOff = await scene.start('setPower', { power: 'off' });
    await eventually(async () => {
      const notes = (await pendingActivity(powerOff))?.heartbeatDetails?.payloads?.[0]?.data;
      return notes && JSON.parse(Buffer.from(notes).toString()).writeInFlight;
    });
    process.kill(frozen.pid, 'SIGSTOP');
    await rig.startWorker();
    await powerOff.result();
    await scene.run('setPower', { power: 'on' });

    process.kill(frozen.pid, 'SIGCONT');
    await eventually(() => /"(not-)?accepted"/.test(frozen.output()));
    expect(scene.actions).toEqual(['poweroff', 'poweron']);
  }),
);

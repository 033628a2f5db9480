// Workflows that continue as new, on a Temporal server that suggests it after a few events.
import type { WorkflowHandle } from '@temporalio/client';
import { startTemporal, type TemporalServer } from '../../../src/dev/temporal-server';
import { eventually } from '../../support/eventually';
import { terminating } from '../../support/fleet';
import { endOf } from '../../support/rig';
import { outcomesOf, Scene } from '../../support/scaleway-scene';
import { hostNamed, image, inPhase, openstack, otherImage, save, useRecordingRig } from './recorder';

let temporal: TemporalServer;
beforeAll(async () => {
  const extraArgs = ['--dynamic-config-value', 'limit.historyCount.suggestContinueAsNew=70'];
  temporal = await startTemporal({ cli: process.env.RACKHAND_TEST_CLI!, extraArgs });
  process.env.RACKHAND_TEST_TEMPORAL = temporal.address;
});
const rig = useRecordingRig();
afterAll(() => temporal.stop('SIGKILL'));

/** Saves every run of a workflow, once the last has completed. */
async function expectRuns(name: string, handle: WorkflowHandle) {
  expect(await endOf(handle)).toBe('COMPLETED');
  let runId = (await handle.describe()).raw.workflowExecutionInfo?.firstRunId;
  let count = 0;
  while (runId) {
    const run = rig.client.workflow.getHandle(handle.workflowId, runId);
    runId = (await run.fetchHistory()).events?.at(-1)?.workflowExecutionContinuedAsNewEventAttributes
      ?.newExecutionRunId;
    await save(`${name}.run-${++count}.${runId ? 'continued' : 'completed'}`, run);
  }
  expect(count).toBeGreaterThan(1);
}

async function signalUntilContinued(handle: WorkflowHandle) {
  const { runId } = await handle.describe();
  await eventually(async () => (await handle.describe()).runId !== runId || void (await handle.signal('retryNow')));
}

test.concurrent('a fleet, while it plans, waits and runs', async () => {
  const { nova, ironic } = rig.sandbox.openstack;
  const [torn, reimaged] = [1, 2].map(() => ironic.addNode({ state: 'active' }).id);
  const scene = new Scene(rig);
  const slow = nova.addServer();
  const destroy = slow.behaviour.hold('destroy');
  const operations = [
    terminating(slow.id),
    terminating(nova.addServer({ locked: true }).id),
    ...[1, 2, 3].map(() => terminating(nova.addServer().id)),
    { workflow: 'deprovisionHost', input: { cloud: 'sandbox', hostId: torn } },
    { workflow: 'provisionHost', input: { cloud: 'sandbox', hostId: reimaged, ...otherImage, reimage: true } },
    ...[scene.local(), scene.local()].map(({ id: volumeId }) => ({
      workflow: 'attachVolume',
      input: { cloud: 'scaleway', serverId: scene.id, volumeId, allowDowntime: true },
    })),
    terminating(scene.id, 'scaleway'),
  ];
  const fleet = await rig.start('runFleet', { operations, concurrency: 2, maxFailures: 1, requireApproval: true });
  await inPhase(fleet, 'awaiting-approval');
  await signalUntilContinued(fleet);
  await inPhase(fleet, 'awaiting-approval');
  await save('runFleet.continued.approval.running', fleet);
  await fleet.signal('approve');
  await destroy.arrived;
  await fleet.signal('pause');
  await signalUntilContinued(fleet);
  await fleet.signal('resume');
  await eventually(() => scene.power.state === 'gone');
  destroy.release();
  await expectRuns('runFleet.continued', fleet);
});

test.concurrent('a selected fleet, while it waits and runs', async () => {
  const { nova } = rig.sandbox.openstack;
  const servers = [...'aab'].map((zone, index) => nova.addServer({ name: `continued-${index}`, zone }));
  const reboot = servers[1]!.behaviour.hold('reboot');
  const fleet = await rig.start('runFleet', {
    select: { cloud: 'sandbox', kind: 'server', name: 'continued-*' },
    each: { workflow: 'setPower', input: { power: 'reboot' } },
    ...{ groupBy: 'zone', concurrentGroups: 1, canary: 1, cooldown: '200ms', requireApproval: true },
  });
  await inPhase(fleet, 'awaiting-approval');
  await signalUntilContinued(fleet);
  const { planId } = await inPhase(fleet, 'awaiting-approval');
  await fleet.signal('approve', { by: 'Grace', planId });
  await reboot.arrived;
  await signalUntilContinued(fleet);
  reboot.release();
  await expectRuns('runFleet.selected-continued', fleet);
});

test.concurrent('a lock, with its power window open', async () => {
  const scene = new Scene(rig);
  const stop = scene.server.behaviour.hold('stop');
  const members = await scene.enqueue([1, 2, 3, 4].map(() => scene.local()));
  stop.release();
  expect(await outcomesOf(members)).toEqual(Array(4).fill('attached'));
  await save('attachVolume.lock-continued.completed', members.at(-1)!);
  await expectRuns('serverLock.continued', scene.lock);
});

test.concurrent('a managed host, through a failed deploy and a reimage', async () => {
  const { ironic } = rig.sandbox.openstack;
  const host = hostNamed('continued');
  ironic.addBmc(host.bmc.address, { nodeBehaviour: { fail: { deploy: 1 } } });
  const manager = await rig.start('manageHost', { ...openstack, host, desired: { ...image, power: 'on' } });
  await inPhase(manager, 'steady');
  const { id: hostId, machine, behaviour } = ironic.node(host.name);
  behaviour.fail('clean', 1);
  await manager.executeUpdate('setDesired', { args: [{ ...otherImage, reimage: true }] });
  await eventually(() => machine.image === otherImage.image);
  await inPhase(manager, 'steady');
  await rig.run('deprovisionHost', { ...openstack, hostId });
  await expectRuns('manageHost.continued', manager);
});

test.concurrent("a managed host, while it waits for its marker's ID", async () => {
  const { id: hostId, record } = rig.sandbox.openstack.ironic.addNode({ state: 'active' });
  const options = { workflowId: `rackhand-manager:${hostId}`, taskQueue: rig.taskQueue };
  const leftover = await rig.client.workflow.start('hostManagerMarker', options);
  const host = hostNamed(String(record.name));
  host.bmc.address = String(record.driver_info.redfish_address);
  const manager = await rig.start('manageHost', { ...openstack, host, desired: { power: 'on' } });
  const { runId } = await manager.describe();
  await eventually(async () => (await manager.describe()).runId !== runId);
  await save('manageHost.marker-wait.continued', rig.client.workflow.getHandle(manager.workflowId, runId));
  await leftover.terminate();
  expect((await inPhase(manager, 'steady')).errorCount).toBe(0);
});

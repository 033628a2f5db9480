// The branches that a workflow's usual course does not take.
import { randomUUID } from 'node:crypto';
import { volumeIdsOf } from '../../../src/sandbox/openstack';
import { cancelAheadOfReplica, cancelOnceDeployed } from '../../support/cancellations';
import { eventually } from '../../support/eventually';
import { childOf, terminating } from '../../support/fleet';
import { quickRetry, statusOf } from '../../support/rig';
import { Scene } from '../../support/scaleway-scene';
import {
  expectEnd,
  hostNamed,
  image,
  inPhase,
  maas,
  openstack,
  otherImage,
  save,
  scaleway,
  useRecordingRig,
} from './recorder';

const rig = useRecordingRig();
const nova = () => rig.sandbox.openstack.nova;
const cinder = () => rig.sandbox.openstack.cinder;
const ironic = () => rig.sandbox.openstack.ironic;
const longBackoff = { retry: { initialInterval: '1h' } };

const start = (name: string, input: object) => rig.start(name.split('.')[0]!, { ...openstack, ...input });
const record = async (name: string, input: object, status?: string) =>
  expectEnd(name, await start(name, input), status);
const member = (workflow: string, input: object) => ({ workflow, input: { cloud: 'sandbox', ...input } });

async function expectDryAndReal(name: string, input: object) {
  await record(`${name}.dry-run`, { ...input, dryRun: true });
  await record(name, input);
}

/** Manages a host that is found running, and waits until it needs nothing. */
async function adopted(name: string, bootMac: string) {
  const host = { ...hostNamed(name), bootMac, adopt: true };
  ironic().addBmc(host.bmc.address, { nodeMachine: { power: 'on' } });
  const manager = await start('manageHost', { host, desired: { power: 'on' } });
  await inPhase(manager, 'steady');
  const { id, machine } = ironic().node(name);
  return { host, manager, id, machine };
}

// First, as a wait takes 45 s to grow old.
test.concurrent('a wait that is no longer young', async () => {
  const server = nova().addServer();
  const destroy = server.behaviour.hold('destroy');
  const deleting = await start('terminateServer', { serverId: server.id });
  const isOld = async () =>
    (await deleting.describe()).raw.pendingActivities?.some(
      ({ activityOptions }) => Number(activityOptions?.heartbeatTimeout?.seconds) === 90,
    );
  await eventually(isOld, 'a wait with a slow heartbeat', 100_000);
  destroy.release();
  await expectEnd('terminateServer.long-wait', deleting);
});

test.concurrent('servers', async () => {
  const { id: serverId } = nova().addServer();
  await expectDryAndReal('setPower.off', { serverId, power: 'off' });
  await expectDryAndReal('setPower.unchanged', { serverId, power: 'off' });
  await expectDryAndReal('setPower.reboot-stopped', { serverId, power: 'reboot' });
  await expectDryAndReal('terminateServer.gone', { serverId: randomUUID() });
  await record('terminateServer.missing', { serverId: randomUUID(), mustExist: true }, 'FAILED');
  await record('terminateServer.locked', { serverId: nova().addServer({ locked: true }).id }, 'FAILED');
  await record('terminateServer.protected', { serverId: nova().addServer({ name: 'db-primary' }).id }, 'FAILED');
});

test.concurrent('soft deletion and listed volumes', async () => {
  const volumes = [{ deleteOnTermination: true }, {}, {}];
  const soft = nova().addServer({ volumes, reclaimMs: Infinity });
  await expectDryAndReal('terminateServer.soft', { serverId: soft.id, deleteVolumes: [volumeIdsOf(soft)[1]] });
  await record('terminateServer.force', { serverId: soft.id, force: true });

  const server = nova().addServer({ volumes });
  const [, first, second] = volumeIdsOf(server);
  await expectDryAndReal('terminateServer.listed', { serverId: server.id, deleteVolumes: [first] });
  await expectDryAndReal('terminateServer.listed-gone', { serverId: server.id, deleteVolumes: [first, second] });

  const scene = new Scene(rig);
  scene.block({ attachedTo: scene.id });
  await record('terminateServer.scaleway', { ...scaleway, serverId: scene.id, deleteVolumes: true });
});

test.concurrent('volumes', async () => {
  const input = { serverId: nova().addServer().id, volumeId: cinder().addVolume().id };
  await record('attachVolume.dry-run', { ...input, dryRun: true });
  await record('detachVolume.unchanged', input);
  await rig.run('attachVolume', { ...openstack, ...input });
  await record('attachVolume.unchanged', input);
  await record('detachVolume.dry-run', { ...input, dryRun: true });

  const scene = new Scene(rig);
  const local = { ...scaleway, serverId: scene.id, volumeId: scene.local({ attachedTo: scene.id }).id };
  await record('detachVolume.no-downtime', local, 'FAILED');
  await expectDryAndReal('detachVolume.window', { ...local, allowDowntime: true });
});

test.concurrent('volumes that are kept, moved back, and moved through power windows', async () => {
  const server = nova().addServer({ volumes: [{ deleteOnTermination: true }] });
  const [volumeId] = volumeIdsOf(server);
  const toServerId = nova().addServer({ fail: { attach: -1 } }).id;
  await record('moveVolume.back', { volumeId, toServerId, retry: { maximumAttempts: 1 } }, 'FAILED');
  await record('deleteVolume.attached', { volumeId }, 'FAILED');
  await expectDryAndReal('terminateServer.keep-volumes', { serverId: server.id, keepVolumes: true });

  const [from, to] = [new Scene(rig), new Scene(rig)];
  const local = { ...scaleway, volumeId: from.local({ attachedTo: from.id }).id };
  await expectDryAndReal('moveVolume.window', { ...local, toServerId: to.id, allowDowntime: true });
});

test.concurrent('a teardown that supersedes', async () => {
  const { id: serverId } = nova().addServer({ fail: { attach: -1 } });
  const holder = await start('attachVolume', { serverId, volumeId: cinder().addVolume().id, ...longBackoff });
  await inPhase(holder, 'backing-off');
  const waiter = await start('setPower', { serverId, power: 'off' });
  await rig.queue(serverId, ({ waiting }) => waiting.length === 1);
  await record('terminateServer.superseding', { serverId });
  await expectEnd('attachVolume.superseded', holder, 'FAILED');
  await expectEnd('setPower.before-teardown', waiter);
  await expectEnd('serverLock.superseding', rig.lock(serverId));
});

test.concurrent.each([
  ['terminateServer', {}],
  ['setPower', { power: 'off' }],
])('%s behind a power window', async (workflow, input) => {
  const scene = new Scene(rig);
  const stop = scene.server.behaviour.hold('stop');
  const first = await scene.attach(scene.local());
  await stop.arrived;
  const follower = await scene.start(workflow, input);
  await scene.queued(follower);
  stop.release();
  await expectEnd(`${workflow}.behind-window`, follower);
  await expectEnd(`attachVolume.before-${workflow}`, first);
  await expectEnd(`serverLock.window-${workflow}`, scene.lock);
});

test.concurrent('cancellations', async () => {
  const server = nova().addServer();
  const reboot = server.behaviour.hold('reboot');
  const rebooting = await start('setPower', { serverId: server.id, power: 'reboot' });
  await reboot.arrived;
  await rebooting.cancel();
  reboot.release();
  await expectEnd('setPower.reboot', rebooting, 'CANCELLED');

  const destroy = server.behaviour.hold('destroy');
  const deleting = await start('terminateServer', { serverId: server.id });
  await destroy.arrived;
  await deleting.cancel();
  await expectEnd('terminateServer', deleting, 'CANCELLED');

  const scene = new Scene(rig);
  const stop = scene.server.behaviour.hold('stop');
  const attaching = await scene.attach(scene.local());
  await stop.arrived;
  await attaching.cancel();
  await inPhase(attaching, 'restarting');
  stop.release();
  await expectEnd('attachVolume.window', attaching, 'CANCELLED');
});

test.concurrent("a host's reboot that is cancelled", async () => {
  const { id: hostId } = rig.sandbox.maas.addMachine({ status: 'Deployed' });
  const request = rig.sandbox.faults.hold({ write: true, path: hostId }, 'after');
  const rebooting = await start('setPower', { ...maas, hostId, power: 'reboot' });
  await request.arrived;
  await rebooting.cancel();
  request.release();
  await expectEnd('setPower.host-reboot', rebooting, 'CANCELLED');
});

test.concurrent('a start that fails five times, and a backoff in a power window', async () => {
  const scene = new Scene(rig, { fail: { start: -1 } });
  const attaching = await scene.attach(scene.local());
  for (const count of [1, 2, 3, 4]) {
    await statusOf(scene.lock, ({ errorCount }) => errorCount >= count);
    await scene.lock.signal('retryNow');
  }
  await expectEnd('attachVolume.failed-start', attaching, 'FAILED');
  await expectEnd('serverLock.failed-start', scene.lock);

  const other = new Scene(rig);
  await expectEnd('attachVolume.window-backoff', await other.attach(other.local({ fail: { attach: 1 } })));
  await expectEnd('serverLock.window-backoff', other.lock);
});

test.concurrent('hosts by name', async () => {
  const host = { ...hostNamed('named'), bootMac: '52:54:01:00:00:01' };
  ironic().addBmc(host.bmc.address, {});
  const hostId = host.name;
  await record('registerHost.dry-run', { ...host, dryRun: true });
  await rig.run('registerHost', { ...openstack, ...host });
  await record('registerHost.again', host);
  await record('inspectHost.dry-run', { hostId, dryRun: true });
  await expectDryAndReal('provisionHost.named', { hostId, ...image });
  await record('provisionHost.occupied', { hostId, ...otherImage }, 'FAILED');
  await expectDryAndReal('setPower.named', { hostId, power: 'reboot' });
  await expectDryAndReal('provisionHost.reimage', { hostId, ...otherImage, reimage: true });
  await record('deprovisionHost.reassigned', { hostId, expectedTenancy: randomUUID() });
  await expectDryAndReal('deprovisionHost.named', { hostId, erase: true });
  await record('deprovisionHost.empty', { hostId });
  await expectDryAndReal('deprovisionHost.gone', { hostId: 'no-such-host' });
});

test.concurrent('MAAS', async () => {
  const { id: hostId } = rig.sandbox.maas.addMachine({ status: 'Deployed' });
  await record('provisionHost.maas-reimage', { ...maas, hostId, image: 'focal', reimage: true });
  await record('deprovisionHost.maas', { ...maas, hostId, remove: true });

  const { id } = rig.sandbox.maas.addMachine({ tags: ['late'] });
  const order = { ...maas, constraints: { tags: ['late'] }, image: 'jammy' };
  await record('provisionHost.pool.dry-run', { ...order, dryRun: true });
  const allocation = rig.sandbox.faults.hold({ write: true, where: ({ query }) => query.op === 'allocate' }, 'after');
  const late = await start('provisionHost', { ...order, timeout: '15s' });
  await allocation.arrived;
  await eventually(async () =>
    (await late.fetchHistory()).events?.some((event) => event.activityTaskCancelRequestedEventAttributes),
  );
  allocation.release();
  await expectEnd('provisionHost.pool.late', late, 'FAILED');
  expect(rig.sandbox.maas.machine(id)?.status).toBe('Allocated');
});

test.concurrent('a deployment that is cancelled too late', async () => {
  const machine = rig.sandbox.maas.addMachine({ tags: ['too-late'] });
  const order = { ...maas, constraints: { tags: ['too-late'] }, image: 'jammy' };
  const handle = await cancelOnceDeployed(rig, [machine], () => start('provisionHost', order));
  await expectEnd('provisionHost.pool.too-late', handle);
});

test('a deployment that is cancelled while reads miss its claim', async () => {
  const { id: hostId, record: node } = ironic().addNode();
  const claim = { path: hostId, write: true };
  const handle = await cancelAheadOfReplica(rig, claim, () => start('provisionHost', { hostId, ...image }));
  await expectEnd('provisionHost.stale-read', handle, 'CANCELLED');
  expect(node.instance_uuid).toBeNull();
});

test.concurrent('a call whose next try would come after the run timeout', async () => {
  const { id: serverId } = nova().addServer();
  const headers = { 'retry-after': '120' };
  rig.sandbox.faults.inject({ method: 'DELETE', path: serverId }, { kind: 'status', status: 503, headers });
  const options = { taskQueue: rig.taskQueue, workflowId: `run-timeout-${serverId}`, workflowRunTimeout: '15s' };
  const handle = await rig.client.workflow.start('terminateServer', { ...options, args: [{ ...openstack, serverId }] });
  await expectEnd('terminateServer.run-timeout', handle, 'TIMED_OUT');
});

test.concurrent('a managed host whose backoff runs out', async () => {
  const host = hostNamed('backing-off');
  ironic().addBmc(host.bmc.address, { nodeBehaviour: { fail: { deploy: 1 } } });
  const manager = await start('manageHost', { host, desired: { ...image, power: 'on' } });
  await inPhase(manager, 'steady');
  expect(ironic().node(host.name).record.provision_state).toBe('active');
  await save('manageHost.backoff.running', manager);
});

test.concurrent('a managed host whose reimage changes just before the teardown', async () => {
  const { manager, id, machine } = await adopted('rechecked', '52:54:01:00:00:03');
  const check = rig.sandbox.faults.hold({ path: `${id}/validate` });
  await manager.executeUpdate('setDesired', { args: [{ ...otherImage, reimage: true }] });
  await check.arrived;
  await manager.executeUpdate('setDesired', { args: [{ ...image, reimage: true }] });
  check.release();
  await eventually(() => machine.image === image.image);
  await inPhase(manager, 'steady');
  expect(machine.deploys).toBe(1);
  await save('manageHost.recheck.running', manager);
});

test.concurrent('a managed host that is adopted, reimaged, lost and cancelled', async () => {
  const { host, manager, id, machine } = await adopted('adopted', '52:54:01:00:00:02');
  ironic().setMaintenance(id, true);
  await inPhase(manager, 'maintenance');
  await manager.executeUpdate('setDesired', { args: [{ ...otherImage, reimage: true }] });
  ironic().setMaintenance(id, false);
  await eventually(() => machine.image === otherImage.image);
  await inPhase(manager, 'steady');
  ironic().loseNode(id);
  await eventually(() => ironic().find(id)?.record.provision_state === 'active');
  await inPhase(manager, 'steady');
  await record('manageHost.second', { host, desired: { power: 'on' } }, 'FAILED');
  await manager.cancel();
  await expectEnd('manageHost.reimage', manager, 'CANCELLED');
});

test.concurrent('a managed host that rests, and is torn down from outside', async () => {
  const { id, record: node, behaviour } = ironic().addNode({ fail: { deploy: -1 } });
  const host = hostNamed(String(node.name));
  host.bmc.address = String(node.driver_info.redfish_address);
  const retry = { ...quickRetry, maximumAttempts: 1 };
  const manager = await start('manageHost', { host, desired: { ...image, power: 'on' }, retry });
  await inPhase(manager, 'resting');
  behaviour.fail('deploy', 0);
  await manager.signal('retryNow');
  await inPhase(manager, 'steady');
  ironic().update(id, { instance_uuid: randomUUID() });
  await expectEnd('manageHost.resting', manager);
});

test.concurrent('an approved fleet of teardowns, a reimage, a refused member and volume changes', async () => {
  const [torn, reimaged] = [1, 2].map(() => ironic().addNode({ state: 'active' }).record);
  const scene = new Scene(rig);
  const volumes = [scene.local(), scene.local()];
  const change = (workflow: string, volumeId: string) =>
    member(workflow, { cloud: 'scaleway', serverId: scene.id, volumeId, allowDowntime: true });
  const operations = [
    member('deprovisionHost', { hostId: torn!.name }),
    member('provisionHost', { hostId: reimaged!.uuid, ...otherImage, reimage: true }),
    terminating(nova().addServer({ locked: true }).id),
    ...volumes.map(({ id }) => change('attachVolume', id)),
    member('inspectHost', { hostId: torn!.uuid }),
    change('detachVolume', volumes[0]!.id),
    member('deprovisionHost', { hostId: ironic().addNode().id }),
  ];
  await expectEnd('runFleet.dry-run', await rig.start('runFleet', { operations, dryRun: true }));
  const fleet = await rig.start('runFleet', { operations, concurrency: 3, maxFailures: 2, requireApproval: true });
  await inPhase(fleet, 'awaiting-approval');
  await save('runFleet.mixed.approval.running', fleet);
  await fleet.signal('approve');
  await expectEnd('runFleet.mixed', fleet);
  await expectEnd('deprovisionHost.member', childOf(rig, fleet, 0, 'deprovisionHost'));
  await expectEnd('provisionHost.member', childOf(rig, fleet, 1, 'provisionHost'));
});

test.concurrent('fleets that are rejected, halted and cancelled', async () => {
  const servers = [1, 2, 3].map(() => nova().addServer());
  const operations = servers.map(({ id }) => terminating(id));
  const rejected = await rig.start('runFleet', { operations, requireApproval: true });
  await rejected.signal('approve');
  await inPhase(rejected, 'awaiting-approval');
  await rejected.signal('reject');
  await expectEnd('runFleet.rejected', rejected);
  await expectEnd('runFleet.invalid', await rig.start('runFleet', { operations, concurrency: 0 }), 'FAILED');

  const [first, second] = servers.map(({ behaviour }) => behaviour.hold('destroy'));
  const locked = terminating(nova().addServer({ locked: true }).id);
  const halted = await rig.start('runFleet', {
    operations: [operations[0], locked, locked, operations[1]],
    concurrency: 2,
  });
  await inPhase(halted, 'halting');
  first!.release();
  await expectEnd('runFleet.halted', halted);

  const cancelled = await rig.start('runFleet', { operations, concurrency: 1 });
  await second!.arrived;
  await cancelled.cancel();
  await expectEnd('runFleet', cancelled, 'CANCELLED');
});

test.concurrent('a fleet that moves a volume between servers, and skips what follows a failure', async () => {
  const [from, to] = [nova().addServer({ volumes: [{}] }), nova().addServer()];
  const [volumeId] = volumeIdsOf(from);
  const operations = [
    member('detachVolume', { serverId: from.id, volumeId }),
    member('attachVolume', { serverId: to.id, volumeId }),
    member('attachVolume', { serverId: to.id, volumeId: randomUUID() }),
    terminating(to.id),
    terminating(from.id),
  ];
  await expectEnd('runFleet.one-volume', await rig.start('runFleet', { operations, maxFailures: 5 }));
});

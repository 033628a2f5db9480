import { randomUUID } from 'node:crypto';
import type { ServerSpec, VolumeSpec } from '../../src/sandbox/openstack';
import { novaFault, novaOf, shortTimeout } from '../support/nova-rig';
import { failureOf, quickRetry, statusOf, useRig } from '../support/rig';

const rig = useRig();
const { addServer, addVolume, writesTo } = novaOf(rig);
const os = () => rig.sandbox.openstack;
const twice = { ...quickRetry, maximumAttempts: 2 };

function apart(serverSpec?: ServerSpec, volumeSpec?: VolumeSpec) {
  const { server, serverId, input } = addServer(serverSpec);
  const volume = addVolume(volumeSpec);
  const state = () => [volume.status, ...volume.attachments.keys()];
  return { server, serverId, volume, state, input: { ...input, volumeId: volume.id } };
}

function attached(serverSpec?: ServerSpec, volumeSpec?: VolumeSpec) {
  const pair = apart(serverSpec, volumeSpec);
  os().nova.attach(pair.serverId, pair.volume.id);
  return pair;
}

test.concurrent.each([
  ['detaching', { disconnect: -1 }],
  ['reserved', { release: -1 }],
])('a detach that sticks in %s is named at the deadline, and nothing is forced', async (stuck, fail) => {
  const { serverId, volume, input } = attached({}, { fail });
  const failure = await rig.fail('detachVolume', { ...input, timeout: await shortTimeout(rig) });
  expect(failure).toMatchObject({ type: 'TimedOut', details: { volumeId: volume.id, providerState: stuck } });
  expect(failure.message).toMatch(new RegExp(`${volume.id}.*last seen: ${stuck}`));
  expect([volume.status, writesTo(serverId).length, writesTo(volume.id).length]).toEqual([stuck, 1, 1]);
});

test.concurrent('a volume that is stuck in detaching is not attached elsewhere', async () => {
  const { volume } = attached();
  os().cinder.setStatus(volume.id, 'detaching');
  const { serverId, input } = addServer();
  expect(
    await rig.fail('attachVolume', { ...input, volumeId: volume.id, timeout: await shortTimeout(rig) }),
  ).toMatchObject({
    type: 'TimedOut',
    message: expect.stringContaining('detaching'),
  });
  expect(writesTo(serverId)).toEqual([]);
});

test.concurrent.each(['ACTIVE', 'SHUTOFF'])('a volume joins and leaves a server in %s, once each', async (status) => {
  const { serverId, volume, state, input } = apart({ status });
  expect(await rig.run('attachVolume', { ...input, allowDowntime: true })).toEqual({
    outcome: 'attached',
    serverId,
    volumeId: volume.id,
    powerCycled: false,
    name: rig.sandbox.openstack.nova.server(serverId).name,
    effects: [],
    cloud: 'sandbox',
    project: 'demo',
    region: 'RegionOne',
  });
  expect(state()).toEqual(['in-use', serverId]);
  expect(await rig.run('attachVolume', input)).toMatchObject({ outcome: 'already-attached' });
  expect(await rig.run('detachVolume', input)).toMatchObject({ outcome: 'detached', powerCycled: false });
  expect(state()).toEqual(['available']);
  expect(await rig.run('detachVolume', input)).toMatchObject({ outcome: 'already-detached' });
  expect(writesTo(serverId)).toMatchObject([{ method: 'POST' }, { method: 'DELETE' }]);
});

test.concurrent("an attach waits for Cinder's in-use, whatever Nova says", async () => {
  const { server, serverId, volume, state, input } = apart();
  const hypervisor = server.behaviour.hold('attach');
  const handle = await rig.start('attachVolume', input);
  expect(await statusOf(handle, (now) => now.providerState === 'attaching')).toMatchObject({ phase: 'attaching' });
  expect(server.mappings.has(volume.id)).toBe(true);
  hypervisor.release();
  await handle.result();
  expect(state()).toEqual(['in-use', serverId]);
});

test.concurrent('a detach waits for Cinder after Nova has let go', async () => {
  const { server, volume, state, input } = attached();
  const backend = volume.behaviour.hold('release');
  const handle = await rig.start('detachVolume', input);
  await backend.arrived;
  expect(await statusOf(handle, (now) => now.providerState === 'detaching')).toMatchObject({ phase: 'detaching' });
  expect(server.mappings.size).toBe(0);
  backend.release();
  await handle.result();
  expect(state()).toEqual(['available']);
});

test.concurrent.each([
  ['the hypervisor', { fail: { attach: 1 } }, {}],
  ['the backend', {}, { fail: { connect: 1 } }],
])('an attach that %s rolls back is tried again', async (_, serverSpec, volumeSpec) => {
  const { serverId, state, input } = apart(serverSpec, volumeSpec);
  expect(await rig.run('attachVolume', input)).toMatchObject({ outcome: 'attached' });
  expect([state(), writesTo(serverId).length]).toEqual([['in-use', serverId], 2]);
});

test.concurrent.each([
  ['attachVolume', apart, 'available'],
  ['detachVolume', attached, 'in-use'],
])('%s fails once rollbacks have used up its attempts', async (workflow, setUp, providerState) => {
  const { serverId, volume, input } = setUp({ fail: { attach: -1, detach: -1 } });
  expect(await rig.fail(workflow, { ...input, retry: twice })).toMatchObject({
    type: 'OperationFailed',
    message: expect.stringContaining('rolled back'),
    details: { serverId, volumeId: volume.id, providerState, errorCount: 2 },
  });
  expect(writesTo(serverId)).toHaveLength(2);
});

test.concurrent.each([
  ['attachVolume', apart, 'attached'],
  ['detachVolume', attached, 'detached'],
])('%s writes once when the reply is lost', async (workflow, setUp, outcome) => {
  const { serverId, input } = setUp();
  rig.sandbox.faults.inject({ write: true, path: serverId }, { kind: 'drop', when: 'after' });
  expect(await rig.run(workflow, input)).toMatchObject({ outcome });
  expect(writesTo(serverId)).toHaveLength(1);
});

test.concurrent.each([
  ['attachVolume', apart],
  ['detachVolume', attached],
])('%s plans without writing', async (workflow, setUp) => {
  const { serverId, volume, input } = setUp();
  expect(await rig.run(workflow, { ...input, dryRun: true })).toMatchObject({
    outcome: 'planned',
    downtime: false,
    steps: [expect.stringContaining(volume.id)],
  });
  expect(writesTo(serverId)).toEqual([]);
});

test.concurrent('several servers take and leave one multiattach volume at once, with no failed attempt', async () => {
  const volume = addVolume({ multiattach: true, delay: { connect: 300, disconnect: 300 } });
  const inputs = [1, 2, 3].map(() => ({ ...addServer().input, volumeId: volume.id, retry: { maximumAttempts: 1 } }));
  await Promise.all(inputs.map((input) => rig.run('attachVolume', input)));
  expect([...volume.attachments.keys()].sort()).toEqual(inputs.map(({ serverId }) => serverId).sort());
  await Promise.all(inputs.slice(1).map((input) => rig.run('detachVolume', input)));
  expect([volume.status, ...volume.attachments.keys()]).toEqual(['in-use', inputs[0]!.serverId]);
});

test.concurrent('an attach that loses the race for a volume is a Conflict', async () => {
  const { serverId, volume, state, input } = apart();
  const request = rig.sandbox.faults.hold({ write: true, path: serverId });
  const handle = await rig.start('attachVolume', input);
  await request.arrived;
  const rival = addServer().serverId;
  os().nova.attach(rival, volume.id);
  request.release();
  expect(await failureOf(handle)).toMatchObject({ type: 'Conflict', message: expect.stringContaining(rival) });
  expect(state()).toEqual(['in-use', rival]);
});

test.concurrent('an unknown volume state is waited through, and reported by name', async () => {
  const { volume, input } = apart({}, { status: 'rebalancing' });
  const handle = await rig.start('attachVolume', input);
  await statusOf(handle, (now) => now.providerState === 'rebalancing');
  os().cinder.settle(volume, 'test');
  expect(await handle.result()).toMatchObject({ outcome: 'attached' });
});

test.concurrent('a server with no room for another disk is NoCapacity', async () => {
  const { serverId, input } = apart();
  const full = novaFault(403, 'The maximum allowed number of disk devices (26) has been exceeded.');
  rig.sandbox.faults.inject({ write: true, path: serverId, times: -1 }, full);
  expect(await rig.fail('attachVolume', { ...input, retry: twice })).toMatchObject({
    type: 'NoCapacity',
    message: expect.stringContaining('disk devices (26)'),
  });
});

function rootVolume() {
  const { input, volumeIds } = addServer({ volumes: [{ root: true }] });
  return { ...input, volumeId: volumeIds[0] };
}

test.concurrent.each([
  ["another server's volume", 'attachVolume', 'Conflict', () => ({ ...attached().input, ...addServer().input })],
  ['a volume in error', 'attachVolume', 'Conflict', () => apart({}, { status: 'error' }).input],
  ['a missing volume', 'attachVolume', 'NotFound', () => ({ ...apart().input, volumeId: randomUUID() })],
  ['a missing server', 'attachVolume', 'NotFound', () => ({ ...apart().input, serverId: randomUUID() })],
  [
    'a locked server',
    'detachVolume',
    'Protected',
    () => ({ ...attached({ locked: true }).input, cloud: 'sandbox-admin' }),
  ],
  ['a root volume', 'detachVolume', 'Conflict', rootVolume],
])('%s makes %s fail as %s, with no write', async (_, workflow, type, setUp) => {
  const input = setUp();
  expect(await rig.fail(workflow, input)).toMatchObject({ type, nonRetryable: true });
  expect(writesTo(input.serverId)).toEqual([]);
});

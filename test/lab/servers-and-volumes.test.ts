import { eventually } from '../support/eventually';
import { endOf, quickRetry, statusOf } from '../support/rig';
import { useLab } from './lab';

const { lab, rig } = useLab();
const on = (serverId: string, more = {}) => ({ cloud: 'lab-demo', serverId, retry: quickRetry, ...more });
const accepted = (id: string) =>
  lab
    .writes(id)
    .filter(({ status }) => status < 300)
    .map(({ method }) => method);
const holdersOf = async (id: string) => {
  const { status, attachments } = await lab.demo.volume(id);
  return [status, ...attachments.map(({ server_id }: { server_id: string }) => server_id).sort()];
};

test.concurrent('a server is planned for, deleted with one DELETE, and then already gone', async () => {
  const id = await lab.seedServer({ delay: { destroy: 2 } });
  expect(await rig.run('terminateServer', on(id, { dryRun: true }))).toMatchObject({ outcome: 'planned' });
  expect(accepted(id)).toEqual([]);
  expect(await rig.run('terminateServer', on(id))).toMatchObject({ outcome: 'deleted', project: 'demo' });
  expect(await lab.demo.server(id)).toBeUndefined();
  expect(await rig.run('terminateServer', on(id))).toMatchObject({ outcome: 'already-gone' });
  expect(await rig.fail('terminateServer', on(id, { mustExist: true }))).toMatchObject({ type: 'NotFound' });
  expect(accepted(id)).toEqual(['DELETE']);
});

test.concurrent("a deletion that keeps failing gives Nova's reason, and a later one works", async () => {
  const id = await lab.seedServer({ fail: { destroy: 4 } });
  expect(await rig.fail('terminateServer', on(id))).toMatchObject({
    type: 'OperationFailed',
    message: expect.stringMatching(/injected destroy failure|NovaException/),
    details: { providerState: 'ERROR', errorCount: 3 },
  });
  expect(await rig.run('terminateServer', on(id, { force: true }))).toMatchObject({ outcome: 'deleted' });
  expect(accepted(id)).toEqual(['DELETE', 'DELETE', 'DELETE', 'POST', 'POST']);
});

test.concurrent('a locked server is protected even from an admin, and is not taken for gone by name', async () => {
  const id = await lab.seedServer();
  await lab.demo.call('nova', 'POST', `/servers/${id}/action`, { lock: null });
  expect(await rig.fail('terminateServer', on(id, { cloud: 'lab-admin' }))).toMatchObject({ type: 'Protected' });
  expect(await rig.fail('terminateServer', on((await lab.demo.server(id)).name))).toMatchObject({
    type: 'InvalidInput',
  });
  expect(lab.writes(id)).toEqual([]);
});

test.concurrent(
  'a root volume stays attached and goes with its server; others are kept or deleted as asked',
  async () => {
    const [{ serverId, volumeId: root }, kept, doomed] = await Promise.all([
      lab.seedVolumeBackedServer(),
      lab.seedVolume(),
      lab.seedVolume(),
    ]);
    await Promise.all([kept, doomed].map((volumeId) => rig.run('attachVolume', on(serverId, { volumeId }))));
    expect(await rig.fail('detachVolume', on(serverId, { volumeId: root }))).toMatchObject({ type: 'Conflict' });
    const byName = on(serverId, { deleteVolumes: [(await lab.demo.volume(doomed)).name] });
    expect(await rig.fail('terminateServer', byName)).toMatchObject({ type: 'InvalidInput' });
    expect(await rig.run('terminateServer', on(serverId, { deleteVolumes: [doomed] }))).toMatchObject({
      keptVolumeIds: [kept],
      deletedVolumeIds: [root, doomed],
    });
    expect(await Promise.all([root, doomed].map(lab.demo.volume))).toEqual([undefined, undefined]);
    expect(await holdersOf(kept)).toEqual(['available']);
  },
);

test.concurrent('an attach and a detach get past rollbacks by the hypervisor', async () => {
  const [id, volumeId] = await Promise.all([lab.seedServer({ fail: { attach: 1, detach: 1 } }), lab.seedVolume()]);
  expect(await rig.run('attachVolume', on(id, { volumeId }))).toMatchObject({ outcome: 'attached' });
  expect(await holdersOf(volumeId)).toEqual(['in-use', id]);
  expect(await rig.run('detachVolume', on(id, { volumeId }))).toMatchObject({ outcome: 'detached' });
  expect(await holdersOf(volumeId)).toEqual(['available']);
  expect(accepted(id)).toEqual(['POST', 'POST', 'DELETE', 'DELETE']);
});

test.concurrent('an attach gets past a rollback by the backend', async () => {
  // Nova 2025.1 repeats a failed connect by itself, so the backend fails until Nova has given up once.
  const [id, volumeId] = await Promise.all([lab.seedServer(), lab.seedVolume({ fail: { connect: -1 } })]);
  const attaching = rig.run('attachVolume', on(id, { volumeId }));
  await eventually(() => accepted(id).length > 1, 'a second attach', 120_000);
  await lab.demo.call('cinder', 'DELETE', `/volumes/${volumeId}/metadata/lab_fail_connect`);
  expect(await attaching).toMatchObject({ outcome: 'attached' });
  expect(await holdersOf(volumeId)).toEqual(['in-use', id]);
});

test.concurrent('a volume that sticks in detaching is named at the deadline', async () => {
  const [id, volumeId] = await Promise.all([lab.seedServer(), lab.seedVolume({ fail: { disconnect: -1 } })]);
  await rig.run('attachVolume', on(id, { volumeId }));
  expect(await rig.fail('detachVolume', on(id, { volumeId, timeout: '30s' }))).toMatchObject({
    type: 'TimedOut',
    details: { volumeId, providerState: 'detaching' },
  });
  expect(accepted(id)).toEqual(['POST', 'DELETE']);
});

test.concurrent('three servers take and leave one multiattach volume at once', async () => {
  const [volumeId, ...ids] = await Promise.all([lab.seedMultiattachVolume(), ...[1, 2, 3].map(() => lab.seedServer())]);
  await Promise.all(ids.map((id) => rig.run('attachVolume', on(id, { volumeId }))));
  await eventually(async () => (await holdersOf(volumeId))[0] === 'in-use');
  expect(await holdersOf(volumeId)).toEqual(['in-use', ...ids.sort()]);
  await Promise.all(ids.map((id) => rig.run('detachVolume', on(id, { volumeId }))));
  expect(await holdersOf(volumeId)).toEqual(['available']);
});

test.concurrent('a stop that Nova rolls back waits for retryNow; a start and a reboot follow', async () => {
  const id = await lab.seedServer({ fail: { stop: 1 } });
  const handle = await rig.start('setPower', on(id, { power: 'off', retry: { initialInterval: '10m' } }));
  expect(await statusOf(handle, ({ phase }) => phase === 'backing-off')).toMatchObject({ errorCount: 1 });
  await handle.signal('retryNow');
  expect(await handle.result()).toMatchObject({ outcome: 'changed' });
  expect(await lab.demo.server(id)).toMatchObject({ status: 'SHUTOFF' });
  for (const power of ['on', 'reboot']) {
    expect(await rig.run('setPower', on(id, { power }))).toMatchObject({ outcome: 'changed' });
    expect(await lab.demo.server(id)).toMatchObject({ status: 'ACTIVE', 'OS-EXT-STS:task_state': null });
  }
  expect(accepted(id)).toHaveLength(4);
});

test.concurrent('a volume moves, returns when the attach fails, and is deleted once it is free', async () => {
  const [from, to, broken, volumeId] = await Promise.all([
    lab.seedServer(),
    lab.seedServer(),
    lab.seedServer({ fail: { attach: -1 } }),
    lab.seedVolume(),
  ]);
  const volume = { cloud: 'lab-demo', volumeId, retry: { ...quickRetry, maximumAttempts: 1 } };
  await rig.run('attachVolume', on(from, { volumeId }));
  expect(await rig.run('moveVolume', { ...volume, toServerId: to })).toMatchObject({
    outcome: 'moved',
    fromServerId: from,
  });
  expect(await rig.fail('moveVolume', { ...volume, toServerId: broken })).toMatchObject({ type: 'OperationFailed' });
  expect(await holdersOf(volumeId)).toEqual(['in-use', to]);
  expect(await rig.fail('deleteVolume', volume)).toMatchObject({ type: 'Conflict' });
  await rig.run('detachVolume', on(to, { volumeId }));
  expect(await rig.run('deleteVolume', volume)).toMatchObject({ outcome: 'deleted' });
  expect(await lab.demo.volume(volumeId)).toBeUndefined();
});

test.concurrent(
  'a held server runs again after a cancellation, and leaves its root volume with keepVolumes',
  async () => {
    const { serverId, volumeId } = await lab.seedVolumeBackedServer();
    const handle = await rig.start('terminateServer', on(serverId, { hold: '1d' }));
    await statusOf(handle, ({ phase }) => phase === 'holding');
    expect(await lab.demo.server(serverId)).toMatchObject({ status: 'SHUTOFF' });
    await handle.cancel();
    expect([await endOf(handle), (await lab.demo.server(serverId)).status]).toEqual(['CANCELLED', 'ACTIVE']);

    const result = await rig.run('terminateServer', on(serverId, { hold: '1s', keepVolumes: true }));
    expect(result).toMatchObject({ outcome: 'deleted', keptVolumeIds: [volumeId] });
    expect(await holdersOf(volumeId)).toEqual(['available']);
  },
);

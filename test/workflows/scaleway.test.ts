/** @jest-environment ./test/support/one-pool.js */
import type { ServerSpec } from '../../src/sandbox/scaleway';
import { endOf, failureOf, historyText, statusOf, useRig } from '../support/rig';
import { outcomesOf, Scene } from '../support/scaleway-scene';

const rig = useRig();
const exists = ({ id }: { id: string }) => rig.sandbox.scaleway.volume(id) !== undefined;

/** A server with a local root volume, and a data volume in each API. */
function withVolumes(spec?: ServerSpec) {
  const scene = new Scene(rig, { root: 'l_ssd', ...spec });
  const root = { id: scene.server.volumes[0]! };
  return { scene, root, local: scene.local({ attachedTo: scene.id }), block: scene.block({ attachedTo: scene.id }) };
}

describe('terminateServer', () => {
  test.concurrent.each([
    ['running', 'terminate'],
    ['stopped', 'delete'],
    ['stopped in place', 'terminate'],
  ])('removes a server that is %s with one %s, and keeps its block root volume', async (state, action) => {
    const scene = new Scene(rig, { state });
    const root = { id: scene.server.volumes[0]! };
    expect(await scene.run('terminateServer')).toMatchObject({
      outcome: 'deleted',
      zone: 'fr-par-1',
      project: rig.sandbox.scaleway.projectId,
      keptVolumeIds: [root.id],
      deletedVolumeIds: [],
    });
    expect([scene.actions, scene.power.state, exists(root)]).toEqual([[action], 'gone', true]);
  });

  test.concurrent.each([
    ['stopped', 'poweron', 'start', ['terminate']],
    ['running', 'poweroff', 'stop', ['delete']],
    ['running', 'terminate', 'terminate', []],
  ] as const)("waits for a %s server's %s by somebody else to end", async (state, action, operation, actions) => {
    const scene = new Scene(rig, { state });
    const transition = scene.server.behaviour.hold(operation);
    rig.sandbox.scaleway.act(scene.id, action);
    const termination = await scene.start('terminateServer');
    await statusOf(termination, ({ providerState }) => providerState?.endsWith('ing'));
    transition.release();
    expect(await outcomesOf([termination])).toEqual(['deleted']);
    expect([scene.actions, scene.power.state]).toEqual([actions, 'gone']);
  });

  test.concurrent.each([{ protected: true }, { state: 'locked' }])('refuses a server with %j', async (spec) => {
    const { scene } = withVolumes(spec);
    expect(await failureOf(await scene.start('terminateServer', { force: true }))).toMatchObject({ type: 'Protected' });
    expect(rig.sandbox.journal.writes(scene.id)).toEqual([]);
  });

  test.concurrent.each(['running', 'stopped in place'])(
    'stops and deletes a %s server to keep its local data volume',
    async (state) => {
      const { scene, root, local, block } = withVolumes({ state });
      expect(await scene.run('terminateServer')).toMatchObject({
        keptVolumeIds: [local.id, block.id],
        deletedVolumeIds: [root.id],
      });
      expect(scene.actions).toEqual(['poweroff', 'delete']);
      expect([root, local, block].map(exists)).toEqual([false, true, true]);
    },
  );

  test.concurrent.each(['running', 'stopped'])('deletes all volumes of a %s server when asked', async (state) => {
    const { scene, root, local, block } = withVolumes({ state });
    expect(await scene.run('terminateServer', { deleteVolumes: true })).toMatchObject({
      keptVolumeIds: [],
      deletedVolumeIds: [root.id, local.id, block.id],
    });
    expect([root, local, block].map(exists)).toEqual([false, false, false]);
  });

  test.concurrent('deletes only the listed volumes, also once the server is gone', async () => {
    const { scene, local, block } = withVolumes();
    await scene.run('terminateServer', { deleteVolumes: [`fr-par-1/${block.id}`] });
    expect([local, block].map(exists)).toEqual([true, false]);
    expect(await scene.run('terminateServer', { deleteVolumes: [local.id] })).toMatchObject({
      outcome: 'already-gone',
      deletedVolumeIds: [local.id],
    });
    expect(exists(local)).toBe(false);
  });

  test.concurrent('finds a server of another zone by zone/uuid only', async () => {
    const { scene, block } = withVolumes({ zone: 'nl-ams-1' });
    expect(await failureOf(await scene.start('terminateServer', { mustExist: true }))).toMatchObject({
      type: 'NotFound',
    });
    expect(await scene.run('terminateServer', { serverId: `nl-ams-1/${scene.id}`, deleteVolumes: true })).toMatchObject(
      { outcome: 'deleted', zone: 'nl-ams-1' },
    );
    expect(exists(block)).toBe(false);
  });

  test.concurrent('restores the power if it is cancelled between the stop and the delete', async () => {
    const { scene } = withVolumes();
    const refusal = scene.inject('delete', { kind: 'status', status: 429, headers: { 'retry-after': '0' } }, -1);
    const termination = await scene.start('terminateServer');
    await rig.sandbox.journal.until(() => refusal.hits > 0);
    await termination.cancel();
    expect(await endOf(termination)).toBe('CANCELLED');
    expect([scene.actions, scene.power.state]).toEqual([['poweroff', 'poweron'], 'running']);
  });

  test.concurrent('ends when the server is gone, although its task stays pending', async () => {
    const scene = new Scene(rig, { tasksStayPending: true });
    expect(await scene.run('terminateServer')).toMatchObject({ outcome: 'deleted' });
    expect(rig.sandbox.journal.requests({ path: '/tasks/' })).toEqual([]);
  });
});

describe('setPower', () => {
  test.concurrent('changes the power only if it differs', async () => {
    const scene = new Scene(rig);
    const outcomes = [];
    for (const power of ['on', 'off', 'off', 'reboot']) outcomes.push((await scene.run('setPower', { power })).outcome);
    expect(outcomes).toEqual(['unchanged', 'changed', 'unchanged', 'changed']);
    expect([scene.actions, scene.power.state]).toEqual([['poweroff', 'poweron'], 'running']);
  });

  test.concurrent.each(['before', 'after'] as const)(
    'reboots once if the connection is cut %s the request lands',
    async (when) => {
      const scene = new Scene(rig);
      const cut = scene.inject('reboot', { kind: 'drop', when });
      expect(await scene.run('setPower', { power: 'reboot' })).toMatchObject({ outcome: 'changed' });
      expect([cut.hits, scene.power]).toEqual([1, { state: 'running', stops: 1, starts: 1 }]);
    },
  );

  test.concurrent('counts a start that falls back as a failed attempt', async () => {
    const scene = new Scene(rig, { state: 'stopped', fail: { start: -1 } });
    const failure = await failureOf(await scene.start('setPower', { power: 'on' }));
    expect(failure).toMatchObject({ type: 'OperationFailed', details: { errorCount: 3 } });
    expect(failure.message).toContain('fell back to stopped');
    expect(scene.power.starts).toBe(3);
  });
});

test.concurrent('a secret key that Scaleway echoes reaches neither status nor history', async () => {
  const scene = new Scene(rig);
  const echo = scene.inject('poweroff', { kind: 'echo-credentials' }, -1);
  const handle = await scene.start('setPower', { power: 'off' });
  expect((await statusOf(handle, ({ lastCallError }) => lastCallError)).lastCallError).toContain('[redacted]');
  echo.remove();
  await handle.result();
  expect(await historyText(handle)).not.toContain(rig.sandbox.scaleway.secretKey);
});

test.concurrent('dry runs name the downtime and the data loss, and take no lock and write nothing', async () => {
  const { scene, root, local } = withVolumes();
  const plan = (workflow: string, input: object) => scene.run(workflow, { ...input, dryRun: true });
  const termination = await plan('terminateServer', {});
  expect(termination).toMatchObject({
    outcome: 'planned',
    downtime: true,
    dataLoss: true,
    deletedVolumeIds: [root.id],
  });
  expect(termination.steps).toContainEqual(expect.stringMatching(`^Keep volume ${local.id}`));
  expect(await plan('detachVolume', { volumeId: local.id, allowDowntime: true })).toMatchObject({
    downtime: true,
    dataLoss: false,
    steps: [expect.stringMatching(/^Stop/), expect.stringMatching(/^Detach/), expect.stringMatching(/^Start/)],
  });
  expect(await plan('attachVolume', { volumeId: scene.block().id })).toMatchObject({ downtime: false });
  expect(await plan('setPower', { power: 'reboot' })).toMatchObject({ downtime: true });
  expect(rig.sandbox.journal.writes(scene.id)).toEqual([]);
  await expect(scene.lock.describe()).rejects.toThrow(/not found/);
});

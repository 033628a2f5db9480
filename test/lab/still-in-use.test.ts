import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { eventually } from '../support/eventually';
import { nightlySweep } from '../support/examples';
import { quickRetry, statusOf } from '../support/rig';
import { useLab } from './lab';

const { lab, rig } = useLab();
const cloud = 'lab-demo';
const act = (id: string, action: string) => lab.demo.call('nova', 'POST', `/servers/${id}/action`, { [action]: null });
const settled = (id: string, status: string) =>
  eventually(async () => {
    const server = await lab.demo.server(id);
    return server.status === status && !server['OS-EXT-STS:task_state'];
  });

/** No API can do this. */
function ageByAMonth(volumeIds: string[]) {
  const times = ['created_at', 'updated_at'].map((time) => `${time} = ${time} - INTERVAL 30 DAY`).join(', ');
  const statement = `UPDATE cinder.volumes SET ${times} WHERE id IN ('${volumeIds.join("', '")}')`;
  execFileSync(join(__dirname, 'openstack-lab'), ['sql', statement]);
}

test.concurrent(
  "the shipped sweep deletes an idle volume, and spares one just detached, one just kept and a claim's",
  async () => {
    const seed = (fields = {}) => lab.seedVolume({}, { name: `ci-${randomUUID()}`, ...fields });
    const metadata = {
      'cinder.csi.openstack.org/cluster': 'kubernetes',
      'csi.storage.k8s.io/pvc/name': 'data-db-0',
      'csi.storage.k8s.io/pvc/namespace': 'shop',
    };
    const [serverId, ...ids] = await Promise.all([lab.seedServer(), seed(), seed(), seed(), seed({ metadata })]);
    const [idle, detached, kept, claimed] = ids;
    for (const volumeId of [detached, kept]) await rig.run('attachVolume', { cloud, serverId, volumeId });
    ageByAMonth(ids);
    await rig.run('detachVolume', { cloud, serverId, volumeId: detached });
    await rig.run('terminateServer', { cloud, serverId, keepVolumes: true });
    await eventually(async () => (await lab.demo.volume(kept)).status === 'available');

    const { steps } = await rig.run('runFleet', { ...nightlySweep(cloud, ids), dryRun: true });
    expect(steps.find((step: string) => step.includes(claimed))).toContain('the Kubernetes claim shop/data-db-0');
    await rig.run('runFleet', nightlySweep(cloud, ids));
    const left = await Promise.all([idle, detached, kept, claimed].map((id) => lab.demo.volume(id)));
    expect(left.map((volume) => volume?.status)).toEqual([undefined, 'available', 'available', 'available']);
  },
);

test.concurrent.each([
  ['started and stopped again', 'spared'],
  ['only given a note', 'deleted'],
])('a held server that is %s is %s', async (_, outcome) => {
  // A start from before the hold does not count. Nova records whole seconds, so it must be a second before.
  const serverId = await lab.seedServer({ delay: { start: 1 } });
  for (const power of ['off', 'on']) await rig.run('setPower', { cloud, serverId, power });
  const handle = await rig.start('terminateServer', { cloud, serverId, hold: '45s' });
  await statusOf(handle, ({ phase }) => phase === 'holding');
  if (outcome === 'spared') {
    await act(serverId, 'os-start');
    await settled(serverId, 'ACTIVE');
    await act(serverId, 'os-stop');
    await settled(serverId, 'SHUTOFF');
  } else {
    await lab.demo.call('nova', 'POST', `/servers/${serverId}/metadata`, { metadata: { note: 'retired' } });
  }
  // A start may end the hold at once. Nothing else may.
  expect(outcome === 'spared' || (await statusOf(handle)).phase === 'holding').toBe(true);
  expect(await handle.result()).toMatchObject({ outcome });
  expect((await lab.demo.server(serverId))?.status).toBe(outcome === 'spared' ? 'SHUTOFF' : undefined);
});

test.concurrent("a reboot leaves both of its signs: an entry in Nova's log, and a new modification time", async () => {
  const serverId = await lab.seedServer({ delay: { start: 2 } });
  const { updated, name } = await lab.demo.server(serverId);
  const reboot = { cloud, power: 'reboot', retry: quickRetry };
  expect((await rig.fail('setPower', { ...reboot, serverId: name })).message).toContain(serverId);
  expect(await rig.run('setPower', { ...reboot, serverId })).toMatchObject({ outcome: 'changed' });
  const { instanceActions } = await lab.demo.call('nova', 'GET', `/servers/${serverId}/os-instance-actions`);
  expect(instanceActions.map(({ action }: { action: string }) => action)).toEqual(['reboot', 'create']);
  expect((await lab.demo.server(serverId)).updated).not.toBe(updated);
});

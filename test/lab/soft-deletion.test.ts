import { useLab } from './lab';

// Soft deletion is a setting of the whole cloud, so this takes a run of its own: see the README.
const onSoftDeletingLab = process.env.LAB_RECLAIM ? describe : describe.skip;

onSoftDeletingLab('with LAB_RECLAIM set', () => {
  const { lab, rig } = useLab();

  test('a soft-deleted server gives up the volumes asked for, and its root goes with the purge', async () => {
    const [{ serverId, volumeId: root }, data] = await Promise.all([lab.seedVolumeBackedServer(), lab.seedVolume()]);
    const input = { cloud: 'lab-demo', serverId };
    await rig.run('attachVolume', { ...input, volumeId: data });
    expect(await rig.run('terminateServer', { ...input, deleteVolumes: true })).toMatchObject({
      outcome: 'soft-deleted',
      keptVolumeIds: [],
      deletedVolumeIds: [data],
      warning: expect.stringMatching(`volumes \\(${root}\\).*restore ${serverId}`),
    });
    expect(await lab.demo.server(serverId)).toMatchObject({ status: 'SOFT_DELETED' });
    expect(await Promise.all([root, data].map(lab.demo.volume))).toMatchObject([{ status: 'in-use' }, undefined]);

    expect(await rig.run('terminateServer', { ...input, force: true })).toMatchObject({ outcome: 'deleted' });
    expect([await lab.demo.server(serverId), await lab.demo.volume(root)]).toEqual([undefined, undefined]);
  });

  test("keepVolumes saves a soft-deleted server's root from the purge", async () => {
    const { serverId, volumeId } = await lab.seedVolumeBackedServer();
    const input = { cloud: 'lab-demo', serverId };
    await rig.run('terminateServer', input);
    const kept = await rig.run('terminateServer', { ...input, keepVolumes: true });
    expect(kept).toMatchObject({ outcome: 'soft-deleted', keptVolumeIds: [volumeId] });
    await rig.run('terminateServer', { ...input, force: true });
    expect(await lab.demo.volume(volumeId)).toMatchObject({ status: 'available' });
  });
});

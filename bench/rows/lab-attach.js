const { openLab } = require('../lab');
const { repeat, sideBySide, timed, until } = require('../measure');
const { openTerraform } = require('../terraform');

const VOLUMES = 3;

exports.name = 'lab-attach';
exports.lines = [
  {
    work: 'Attach 3 volumes on the lab',
    beside: 'Terraform',
    unit: 's',
    ours: 'rackhandSeconds',
    theirs: 'terraformSeconds',
    ratio: { atMost: 0.6 },
  },
];

exports.measure = async (stage, runs) => {
  const lab = await openLab(stage);
  const [project, servers, volumes] = await Promise.all([
    openTerraform(stage, lab),
    lab.seed('servers', 2 * runs + 1),
    lab.seed('volumes', 2 * runs * VOLUMES + 1),
    stage.startWorker(),
  ]);
  const used = [];
  const take = (count) => {
    used.push({ serverId: servers.pop(), volumeIds: volumes.splice(0, count) });
    return used.at(-1);
  };
  const attach = ({ serverId, volumeIds }) =>
    stage.runFleet(
      volumeIds.map((volumeId) => ({ workflow: 'attachVolume', input: { cloud: 'openstack', serverId, volumeId } })),
      VOLUMES,
    );
  const inUse = async (id) => (await lab.cinder('GET', `/volumes/${id}`)).volume.status === 'in-use';
  const allInUse = async ({ volumeIds }) => (await Promise.all(volumeIds.map(inUse))).every(Boolean);
  await attach(take(1));

  async function rackhand() {
    const job = take(VOLUMES);
    const rackhandSeconds = await timed(() => attach(job));
    if (!(await allInUse(job))) throw new Error('Rackhand reported an attachment that Cinder does not confirm');
    return { rackhandSeconds };
  }
  async function terraform() {
    const job = take(VOLUMES);
    const run = await project('attachments', { server_id: job.serverId, volume_ids: job.volumeIds });
    const terraformSeconds = await timed(() => run('apply', '-auto-approve'));
    await until("Terraform's attachments to settle", () => allInUse(job));
    return { terraformSeconds };
  }
  const samples = await repeat(runs, (run) => sideBySide(run, [rackhand, terraform]));

  const cleanUp = ({ serverId, volumeIds: deleteVolumes }) =>
    stage.run('terminateServer', { cloud: 'openstack', serverId, deleteVolumes });
  await Promise.all(used.map(cleanUp));
  return samples;
};

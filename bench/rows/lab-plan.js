const { openLab } = require('../lab');
const { repeat, sideBySide, until } = require('../measure');
const { openTerraform } = require('../terraform');

const terraform = { beside: 'terraform plan -destroy', ratio: { atMost: 0.25 } };

exports.name = 'lab-plan';
exports.lines = [
  {
    ...terraform,
    work: 'Plan the deletion of 100 servers on the lab',
    unit: 's',
    ours: 'rackhandSeconds',
    theirs: 'terraformSeconds',
    leads: true,
  },
  { ...terraform, work: 'The same, in requests', unit: '', ours: 'rackhandRequests', theirs: 'terraformRequests' },
];

exports.measure = async (stage, runs) => {
  const lab = await openLab(stage);
  const [project] = await Promise.all([openTerraform(stage, lab), stage.startWorker()]);
  const count = stage.scaled(100);
  const run = await project('servers', { how_many: count });
  stage.onClose(() => deleteServers(lab));
  await run('apply', '-auto-approve', '-parallelism=50');

  async function planWithRackhand() {
    const select = { cloud: 'openstack', kind: 'server', name: 'bench-*', max: count };
    const { succeeded } = await stage.run('runFleet', { select, each: { workflow: 'terminateServer' }, dryRun: true });
    if (succeeded !== count) throw new Error(`Rackhand planned ${succeeded} deletions, not ${count}`);
  }
  async function planWithTerraform() {
    const { stdout } = await run('plan', '-destroy', '-no-color');
    if (!stdout.includes(` ${count} to destroy`)) throw new Error(`Terraform did not plan ${count} deletions`);
  }

  await planWithRackhand();
  const sides = [() => lab.observe('rackhand', planWithRackhand), () => lab.observe('terraform', planWithTerraform)];
  return repeat(runs, (turn) => sideBySide(turn, sides));
};

/** `terraform destroy` would take two minutes. */
async function deleteServers(lab) {
  const list = async () => (await lab.nova('GET', '/servers?name=^bench-')).servers;
  for (const { id } of await list()) await lab.nova('DELETE', `/servers/${id}`);
  await until('the servers to go', async () => (await list()).length === 0, 1000);
}

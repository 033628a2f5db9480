const { openLab, USER_AGENT } = require('../lab');
const { repeat, until } = require('../measure');
const { terminations } = require('../stage');
const { openTerraform } = require('../terraform');

const time = { work: 'Terminate 20 servers on the lab', unit: 's', ours: 'rackhandSeconds' };
const requests = { work: 'The same, in requests', unit: '', ours: 'rackhandRequests' };

exports.name = 'lab-terminate';
exports.lines = [
  { ...time, beside: "Terraform's defaults", theirs: 'terraformSeconds', ratio: { atMost: 0.5 } },
  { ...time, beside: 'Terraform, -parallelism=20', theirs: 'parallelSeconds', ratio: { below: 1 } },
  { ...time, beside: 'A plain script', theirs: 'scriptSeconds', ratio: { atMost: 1.5 } },
  { ...requests, beside: "Terraform's defaults", theirs: 'terraformRequests', ratio: { atMost: 0.6 } },
];

exports.measure = async (stage, runs) => {
  const lab = await openLab(stage);
  const [project] = await Promise.all([openTerraform(stage, lab), stage.startWorker()]);
  const count = stage.scaled(20);
  const variables = { how_many: count };
  const [defaults, parallel] = await Promise.all([project('servers', variables), project('servers', variables)]);
  await stage.runFleet(terminations(await lab.seed('servers', 1)), 1);

  async function script(ids) {
    await Promise.all(ids.map((id) => lab.nova('DELETE', `/servers/${id}`)));
    const allGone = async () => !(await lab.nova('GET', '/servers')).servers.some(({ id }) => ids.includes(id));
    await until('the servers to go', allGone, 200);
  }
  const listers = [
    ['rackhand', 'rackhand', (ids) => stage.runFleet(terminations(ids), count)],
    ['script', USER_AGENT, script],
  ];

  return repeat(runs, async (run) => {
    const sample = {};
    const observe = async (side, client, work) => {
      const { seconds, requests } = await lab.observe(client, work);
      Object.assign(sample, { [`${side}Seconds`]: seconds, [`${side}Requests`]: requests });
    };
    // Terraform reads servers one by one. The sides that list them each have the project to themselves.
    const creating = [defaults, parallel].map((terraform) => terraform('apply', '-auto-approve', '-parallelism=20'));
    let [seeded] = await Promise.all([lab.seed('servers', count), ...creating]);
    await observe('terraform', 'terraform', () => defaults('destroy', '-auto-approve'));
    await observe('parallel', 'terraform', () => parallel('destroy', '-auto-approve', '-parallelism=20'));
    for (const [side, client, terminate] of run % 2 === 0 ? listers : listers.toReversed()) {
      const ids = seeded ?? (await lab.seed('servers', count));
      seeded = undefined;
      await observe(side, client, () => terminate(ids));
    }
    return sample;
  });
};

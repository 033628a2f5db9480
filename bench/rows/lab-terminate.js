const { openLab } = require('../lab');
const { repeat, sideBySide, until } = require('../measure');
const { terminations } = require('../stage');
const { createServers } = require('../terraform');

const time = { unit: 's', ours: 'rackhandSeconds' };

exports.name = 'lab-terminate';
exports.lines = [
  { work: 'Terminate 20 servers', ...time, beside: 'Terraform', theirs: 'terraformSeconds', ratio: { atMost: 0.5 } },
  { work: 'The same', ...time, repeats: true, beside: 'A script', theirs: 'scriptSeconds' },
  {
    work: 'Their requests',
    unit: '',
    ours: 'rackhandRequests',
    beside: 'Terraform',
    theirs: 'terraformRequests',
    ratio: { atMost: 0.6 },
  },
];

exports.measure = async (stage, runs) => {
  const lab = await openLab(stage);
  const count = stage.scaled(20);
  // Terraform's time is mostly fixed waits, so it is measured once for all runs.
  const terraform = await lab.observe('terraform', await createServers(stage, lab, count));
  await stage.startWorker();
  const rackhand = (ids) => stage.runFleet({ operations: terminations(ids), concurrency: count });
  await rackhand(await lab.seed('servers', 1));

  async function script(ids) {
    await Promise.all(ids.map((id) => lab.nova('DELETE', `/servers/${id}`)));
    const allGone = async () => !(await lab.nova('GET', '/servers')).servers.some(({ id }) => ids.includes(id));
    await until('the servers to go', allGone, 200);
  }
  // Both sides list servers, so each has the project to itself.
  const sides = Object.entries({ rackhand, script }).map(([name, terminate]) => async () => {
    const ids = await lab.seed('servers', count);
    return lab.observe(name, () => terminate(ids));
  });
  return repeat(runs, async (run) => ({ ...terraform, ...(await sideBySide(run, sides)) }));
};

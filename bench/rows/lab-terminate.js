const { openLab, USER_AGENT } = require('../lab');
const { repeat, sideBySide, until } = require('../measure');
const { SERVER_DEFAULTS, terminations } = require('../stage');
const { openTerraform } = require('../terraform');

const time = { work: 'Terminate 20 servers on the lab', unit: 's', ours: 'rackhandSeconds' };
const requests = { work: 'The same, in requests', unit: '', ours: 'rackhandRequests' };
const plainScript = { beside: 'A plain script', theirs: 'scriptSeconds' };

exports.name = 'lab-terminate';
exports.lines = [
  { ...time, beside: "Terraform's defaults", theirs: 'terraformSeconds', ratio: { atMost: 0.5 }, leads: true },
  { ...time, beside: 'Terraform, -parallelism=20', theirs: 'parallelSeconds', ratio: { below: 1 } },
  { ...time, ...plainScript, ratio: { atMost: 1.2 }, leads: true },
  { ...time, beside: 'Bare Temporal workflows', theirs: 'bareSeconds' },
  { ...time, ...plainScript, work: 'The same by bare Temporal workflows, without Rackhand', ours: 'bareSeconds' },
  { ...requests, beside: "Terraform's defaults", theirs: 'terraformRequests', ratio: { atMost: 0.6 } },
];

exports.measure = async (stage, runs) => {
  const lab = await openLab(stage);
  const terraform = await measureTerraform(stage, lab);
  return (await measureBesideScript(stage, lab, runs)).map((sample) => ({ ...terraform, ...sample }));
};

exports.onServerDefaults = {
  name: 'lab-terminate-defaults',
  runs: 2,
  serverArgs: SERVER_DEFAULTS,
  lines: [{ ...time, ...plainScript, work: "Terminate 20 servers on the lab, on Temporal's defaults" }],
  measure: async (stage, runs) => measureBesideScript(stage, await openLab(stage), runs),
};

/** Its time is mostly fixed waits, so it is measured once for all runs. */
async function measureTerraform(stage, lab) {
  const project = await openTerraform(stage, lab);
  const variables = { how_many: stage.scaled(20) };
  const [defaults, parallel] = await Promise.all([project('servers', variables), project('servers', variables)]);
  await Promise.all([defaults, parallel].map((terraform) => terraform('apply', '-auto-approve', '-parallelism=20')));
  return {
    ...(await lab.observe('terraform', () => defaults('destroy', '-auto-approve'))),
    ...(await lab.observe('parallel', () => parallel('destroy', '-auto-approve', '-parallelism=20'), 'terraform')),
  };
}

async function measureBesideScript(stage, lab, runs) {
  const count = stage.scaled(20);
  await Promise.all([stage.startWorker(), stage.startWorker(require.resolve('../bare/worker'))]);
  const bare = (ids) => stage.run('bareFleet', { nova: lab.novaAccess, ids }, { taskQueue: 'bare' });
  await stage.runFleet(terminations(await lab.seed('servers', 1)), 1);
  await bare(await lab.seed('servers', 1));

  async function script(ids) {
    await Promise.all(ids.map((id) => lab.nova('DELETE', `/servers/${id}`)));
    const allGone = async () => !(await lab.nova('GET', '/servers')).servers.some(({ id }) => ids.includes(id));
    await until('the servers to go', allGone, 200);
  }
  // All sides list servers, so each has the project to itself.
  const side = (name, terminate, client) => async () => {
    const ids = await lab.seed('servers', count);
    return lab.observe(name, () => terminate(ids), client);
  };
  const sides = [
    side('rackhand', (ids) => stage.runFleet(terminations(ids), count)),
    side('script', script, USER_AGENT),
    side('bare', bare, USER_AGENT),
  ];
  return repeat(runs, (run) => sideBySide(run, sides));
}

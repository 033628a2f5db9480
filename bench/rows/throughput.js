const { repeat, sideBySide, timed } = require('../measure');

exports.name = 'throughput';
exports.lines = [
  {
    work: '200 terminations at once',
    beside: 'Three empty activities',
    unit: '/s',
    ours: 'rackhandRate',
    theirs: 'bareRate',
    ratio: { atLeast: 0.4 },
  },
  { work: 'History events for each', unit: '', ours: 'mostEvents', value: { atMost: 60 } },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await Promise.all([stage.startWorker(), stage.startWorker(require.resolve('../bare/worker'))]);
  const rateOf = async (items, run) => items.length / (await timed(() => Promise.all(items.map(run))));

  async function bare(count) {
    return { bareRate: await rateOf([...Array(count)], () => stage.run('bare', {}, { taskQueue: 'bare' })) };
  }
  async function rackhand(count) {
    const ids = await sandbox('addServers', count);
    const rackhandRate = await rateOf(ids, (serverId) =>
      stage.run('terminateServer', { cloud: 'openstack', serverId }),
    );
    const closed = await stage.closedRuns();
    const events = ids.map((id) =>
      sum(closed.filter((run) => run.workflowId.includes(id)).map((run) => run.historyLength)),
    );
    return { rackhandRate, mostEvents: Math.max(...events) };
  }

  await bare(stage.scaled(20));
  await rackhand(stage.scaled(20));
  const count = stage.scaled(200);
  return repeat(runs, (run) => sideBySide(run, [() => rackhand(count), () => bare(count)]));
};

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

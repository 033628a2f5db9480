const { timedFleet } = require('../timed-fleet');

exports.name = 'fleet-10000';
exports.oneOff = true;
exports.runs = 1;
exports.lines = [
  { work: 'A fleet of 10,000, once: time', unit: 's', ours: 'seconds' },
  { work: "A fleet of 10,000: the worker's memory", unit: 'MiB', ours: 'memory' },
  { work: 'A fleet of 10,000: longest history', unit: 'events', ours: 'mostEvents' },
  { work: 'A fleet of 10,000: largest history', unit: 'MiB', ours: 'largestHistory' },
];

exports.measure = async (stage) => {
  const figures = await timedFleet(stage, await stage.startSandbox(), stage.scaled(10_000));
  const runs = await stage.closedRuns();
  const most = (field) => runs.reduce((largest, run) => Math.max(largest, run[field]), 0);
  return [{ ...figures, mostEvents: most('historyLength'), largestHistory: most('historySize') / 2 ** 20 }];
};

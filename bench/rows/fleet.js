const { repeat, sideBySide } = require('../measure');
const { timedFleet } = require('../timed-fleet');

const beside = 'A fleet of 100';
const memory = { work: "A fleet of 1,000: the worker's memory", unit: 'MiB', ours: 'memory1000' };

exports.name = 'fleet';
exports.runs = 1;
exports.lines = [
  {
    work: 'A fleet of 1,000: time for each',
    beside,
    unit: 'ms',
    ours: 'each1000',
    theirs: 'each100',
    ratio: { atMost: 1.3 },
  },
  { ...memory, beside, theirs: 'memory100', ratio: { atMost: 2 } },
  { ...memory, value: { below: 1024 } },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const sides = [100, 1000].map((size) => async () => {
    const count = stage.scaled(size);
    const { seconds, memory } = await timedFleet(stage, sandbox, count);
    return { [`each${size}`]: (seconds * 1000) / count, [`memory${size}`]: memory };
  });
  return repeat(runs, (run) => sideBySide(run, sides));
};

/**
 * A row's `measure` returns one sample for each run. Each of its `lines` is a line of the table: `ours` and `theirs`
 * name figures in a sample, and the target is `ratio` (ours to theirs) or `value` (ours), with `atMost`, `below` or
 * `atLeast`. A line without a target only reports.
 */
module.exports = [
  require('./lab-terminate'),
  require('./lab-attach'),
  require('./lab-drain'),
  require('./power-window'),
  require('./throughput'),
  require('./waits'),
  require('./fleet'),
  require('./selection'),
  require('./rolling-reboot'),
  require('./idle-hosts'),
  require('./crash'),
  require('./fleet-10000'),
];

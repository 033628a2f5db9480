/**
 * A row's `measure` returns one sample for each run: three, unless the row sets `runs`. Each of its `lines` is a line
 * of the table: `ours` and `theirs` name figures in a sample, and the target is `ratio` (ours to theirs) or `value`
 * (ours), with `atMost` or `atLeast`. A line without a target only reports. `serverArgs` are for Temporal.
 */
module.exports = [
  require('./lab-terminate'),
  require('./lab-drain'),
  require('./lab-patch'),
  require('./power-window'),
  require('./rolling-reboot'),
  require('./room'),
  require('./crash'),
  require('./throughput'),
  require('./cost'),
  require('./waiters'),
  require('./waits'),
  require('./idle-hosts'),
  require('./growth-policy'),
  require('./growth-pods'),
  require('./growth-output'),
];

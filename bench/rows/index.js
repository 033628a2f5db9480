/**
 * A row's `measure` returns one sample for each run. Each of its `lines` is a line of the table: `ours` and `theirs`
 * name figures in a sample, and the target is `ratio` (ours to theirs) or `value` (ours), with `atMost`, `below` or
 * `atLeast`. A line without a target only reports, and one that `leads` is also in the page's first table. A row may
 * set its usual number of `runs`, and `serverArgs` for Temporal.
 */
module.exports = [
  require('./lab-terminate'),
  require('./lab-terminate').onServerDefaults,
  require('./lab-plan'),
  require('./lab-attach'),
  require('./lab-drain'),
  require('./lab-patch'),
  require('./power-window'),
  require('./power-window').onServerDefaults,
  require('./cost'),
  require('./throughput'),
  require('./waits'),
  require('./fleet'),
  require('./selection'),
  require('./rolling-reboot'),
  require('./idle-hosts'),
  require('./crash'),
  require('./fleet-10000'),
];

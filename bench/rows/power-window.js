const { repeat, sideBySide } = require('../measure');
const { SERVER_DEFAULTS } = require('../stage');

const SIZES = [1, 3, 15];
const STOP_OR_START_MS = 5000;

const downtimeOf = (size) => ({ work: `Downtime for ${size} local volumes`, unit: 's', ours: `together${size}` });
const oneCycle = { beside: 'One power cycle, for one volume', theirs: 'together1' };

exports.name = 'power-window';
exports.lines = [
  { ...downtimeOf(3), beside: 'One after another', theirs: 'inTurn3' },
  { ...downtimeOf(3), ...oneCycle, ratio: { atMost: 1.1 } },
  { ...downtimeOf(15), ...oneCycle, ratio: { atMost: 1.1 }, leads: true },
  {
    work: 'Each further volume of those 15',
    unit: 'ms',
    ours: 'gap15',
    beside: 'A bare lock on Temporal',
    theirs: 'bareGap',
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await Promise.all([stage.startWorker(), stage.startWorker(require.resolve('../bare/worker'))]);

  async function downtime(size, attach) {
    const { serverId, volumeIds } = await sandbox(
      'addServerAndVolumes',
      stage.scaled(size, Math.min(size, 2)),
      STOP_OR_START_MS * stage.scale,
    );
    await attach(volumeIds.map((volumeId) => ({ cloud: 'scaleway', serverId, volumeId, allowDowntime: true })));
    const { downtimeMs } = await sandbox('powerHistory', serverId);
    return { seconds: downtimeMs / 1000, gapMs: await sandbox('attachGapMs', serverId) };
  }
  async function bareGapMs() {
    const stopped = await sandbox('addServerAndVolumes', stage.scaled(15), 0, 'stopped');
    await stage.run('bareLock', stopped, { taskQueue: 'bare' });
    return sandbox('attachGapMs', stopped.serverId);
  }
  const inTurn = (inputs) => repeat(inputs.length, (place) => stage.run('attachVolume', inputs[place]));
  const together = (inputs) => stage.runFleet(inputs.map((input) => ({ workflow: 'attachVolume', input })));

  // One after another is nearly all waiting, so those runs go on at once. They warm the worker, as this does the bare one.
  const [, ...inTurn3] = await Promise.all([bareGapMs(), ...Array.from({ length: runs }, () => downtime(3, inTurn))]);

  // The rest have the machine to themselves, since other work would lengthen the one cycle and flatter the ratios.
  const sides = SIZES.map((size) => async () => {
    const { seconds, gapMs } = await downtime(size, together);
    return { [`together${size}`]: seconds, ...(size === 15 && { gap15: gapMs, bareGap: await bareGapMs() }) };
  });
  return repeat(runs, async (run) => ({ inTurn3: inTurn3[run].seconds, ...(await sideBySide(run, sides)) }));
};

exports.onServerDefaults = {
  name: 'power-window-defaults',
  runs: 1,
  serverArgs: SERVER_DEFAULTS,
  lines: [{ ...downtimeOf(15), ...oneCycle, work: "Downtime for 15 local volumes, on Temporal's defaults" }],
  measure: exports.measure,
};

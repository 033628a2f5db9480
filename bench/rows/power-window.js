const { repeat } = require('../measure');
const { SERVER_DEFAULTS } = require('../stage');

const SIZES = [3, 15];
const STOP_OR_START_MS = 5000;

const downtimeOf = (size) => ({ work: `Downtime for ${size} local volumes`, unit: 's', ours: `together${size}` });
const oneCycle = { beside: 'One power cycle, for one volume', theirs: 'cycle3' };

exports.name = 'power-window';
exports.lines = [
  { ...downtimeOf(3), beside: 'One after another', theirs: 'inTurn3' },
  { ...downtimeOf(3), ...oneCycle, ratio: { atMost: 1.1 } },
  { ...downtimeOf(15), ...oneCycle, ratio: { atMost: 1.1 }, leads: true },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();

  async function downtime(size, attach) {
    const { serverId, volumeIds } = await sandbox(
      'addServerAndVolumes',
      stage.scaled(size),
      STOP_OR_START_MS * stage.scale,
    );
    await attach(volumeIds.map((volumeId) => ({ cloud: 'scaleway', serverId, volumeId, allowDowntime: true })));
    const { downtimeMs, stops } = await sandbox('powerHistory', serverId);
    return { seconds: downtimeMs / 1000, stops };
  }
  const inTurn = (inputs) => repeat(inputs.length, (place) => stage.run('attachVolume', inputs[place]));
  const together = (inputs) => stage.runFleet(inputs.map((input) => ({ workflow: 'attachVolume', input })));

  // One after another is nearly all waiting, so all those runs go on in the background.
  const samples = Array.from({ length: runs }, () => ({}));
  const jobs = samples.flatMap((sample) => SIZES.map((size) => ({ sample, size })));
  await Promise.all([
    ...samples.map(async (sample) => {
      const { seconds, stops } = await downtime(3, inTurn);
      Object.assign(sample, { inTurn3: seconds, cycle3: seconds / stops });
    }),
    repeat(jobs.length, async (place) => {
      const { sample, size } = jobs[place];
      sample[`together${size}`] = (await downtime(size, together)).seconds;
    }),
  ]);
  return samples;
};

exports.onServerDefaults = {
  name: 'power-window-defaults',
  runs: 1,
  serverArgs: SERVER_DEFAULTS,
  lines: [{ ...downtimeOf(15), ...oneCycle, work: "Downtime for 15 local volumes, on Temporal's defaults" }],
  measure: exports.measure,
};

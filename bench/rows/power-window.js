const { repeat } = require('../measure');

const SIZES = [3, 15];
const STOP_OR_START_MS = 5000;

exports.name = 'power-window';
exports.lines = SIZES.flatMap((size) => {
  const line = { work: `Downtime for ${size} local volumes`, unit: 's', ours: `together${size}` };
  return [
    { ...line, beside: 'One after another', theirs: `inTurn${size}` },
    { ...line, beside: 'One cycle of those', theirs: `cycle${size}`, ratio: { atMost: 1.3 } },
  ];
});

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

  // One after another takes minutes and is nearly all waiting, so all those runs go on in the background.
  const samples = Array.from({ length: runs }, () => ({}));
  const jobs = samples.flatMap((sample) => SIZES.map((size) => ({ sample, size })));
  await Promise.all([
    ...jobs.map(async ({ sample, size }) => {
      const { seconds, stops } = await downtime(size, inTurn);
      Object.assign(sample, { [`inTurn${size}`]: seconds, [`cycle${size}`]: seconds / stops });
    }),
    repeat(jobs.length, async (place) => {
      const { sample, size } = jobs[place];
      sample[`together${size}`] = (await downtime(size, together)).seconds;
    }),
  ]);
  return samples;
};

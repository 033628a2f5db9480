const { repeat, sideBySide } = require('../measure');

const STOP_OR_START_MS = 5000;

exports.name = 'power-window';
exports.lines = [
  {
    work: 'Downtime to attach 15 local volumes',
    unit: 's',
    ours: 'together15',
    beside: 'One volume',
    theirs: 'together1',
    ratio: { atMost: 1.2 },
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();

  async function downtime(count, delayMs = STOP_OR_START_MS * stage.scale) {
    const { serverId, volumeIds } = await sandbox('addServerAndVolumes', count, delayMs);
    const inputs = volumeIds.map((volumeId) => ({ cloud: 'scaleway', serverId, volumeId, allowDowntime: true }));
    await stage.runFleet({ operations: inputs.map((input) => ({ workflow: 'attachVolume', input })) });
    return (await sandbox('powerHistory', serverId)).downtimeMs / 1000;
  }

  await downtime(stage.scaled(15), 0);
  const sides = [
    async () => ({ together1: await downtime(1) }),
    async () => ({ together15: await downtime(stage.scaled(15)) }),
  ];
  return repeat(runs, (run) => sideBySide(run, sides));
};

const { repeat, timed } = require('../measure');

const ZONES = ['a', 'b', 'c'];
const REBOOT_SECONDS = 5;
const AT_ONCE = 2;

exports.name = 'rolling-reboot';
exports.runs = 1;
exports.lines = [
  {
    work: 'A rolling reboot of 24 servers in three zones, 5 s each',
    beside: 'The ideal schedule: one zone at a time, two at once',
    unit: 's',
    ours: 'seconds',
    theirs: 'ideal',
    ratio: { atMost: 1.15 },
    leads: true,
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();
  const roll = async (perZone, rebootSeconds) => {
    const specs = ZONES.map((zone) => ({ zone, delay: { reboot: rebootSeconds * 1000 } }));
    const ids = await sandbox('addServersLike', perZone * ZONES.length, specs);
    const seconds = await timed(async () => {
      const { succeeded, results } = await stage.run('runFleet', {
        select: { cloud: 'openstack', kind: 'server', ids },
        each: { workflow: 'setPower', input: { power: 'reboot' } },
        groupBy: 'zone',
        concurrentGroups: 1,
        concurrencyPerGroup: AT_ONCE,
      });
      if (succeeded !== ids.length) throw new Error(`The fleet failed: ${JSON.stringify(results[0])}`);
    });
    return { seconds, ideal: ZONES.length * Math.ceil(perZone / AT_ONCE) * rebootSeconds };
  };
  await roll(1, 0);
  return repeat(runs, () => roll(stage.scaled(8), REBOOT_SECONDS));
};

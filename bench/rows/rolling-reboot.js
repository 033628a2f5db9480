const { repeat, timed } = require('../measure');

const ZONES = ['a', 'b', 'c'];
const REBOOT_SECONDS = 5;
const AT_ONCE = 2;

exports.name = 'rolling-reboot';
exports.runs = 1;
exports.lines = [
  {
    work: 'Rolling reboot under a policy',
    beside: 'The ideal schedule',
    unit: 's',
    ours: 'seconds',
    theirs: 'ideal',
    ratio: { atMost: 1.15 },
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const select = { cloud: 'openstack', kind: 'server' };
  stage.configure({
    policies: { zones: { select, groupBy: 'zone', maxUnavailable: AT_ONCE, maxUnavailableGroups: 1 } },
  });
  await stage.startWorker();
  const roll = async (perZone, rebootSeconds) => {
    const specs = ZONES.map((zone) => ({ zone, delay: { reboot: rebootSeconds * 1000 } }));
    const ids = await sandbox('addServersLike', perZone * ZONES.length, specs);
    const each = { workflow: 'setPower', input: { power: 'reboot' } };
    const seconds = await timed(() => stage.runFleet({ select: { ...select, ids }, each }, ids.length));
    return { seconds, ideal: ZONES.length * Math.ceil(perZone / AT_ONCE) * rebootSeconds };
  };
  await roll(1, 0);
  return repeat(runs, () => roll(stage.scaled(8), REBOOT_SECONDS));
};

const { repeat, sideBySide, timed } = require('../measure');

exports.name = 'selection';
exports.lines = [
  {
    work: 'Plan 1,000 of 3,000 Nova servers: requests',
    unit: '',
    ours: 'requests1000',
    value: { atMost: 30 },
    worstRun: true,
  },
  {
    work: 'Plan 10,000 of 30,000 Nova servers',
    beside: '1,000 of 3,000',
    unit: 's',
    ours: 'seconds10000',
    theirs: 'seconds1000',
    ratio: { atMost: 12 },
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();
  const plan = async (size) => {
    const count = stage.scaled(size);
    const ids = await sandbox('addServersLike', 3 * count, [{ tags: ['chosen'] }, {}, {}]);
    const select = { cloud: 'openstack', kind: 'server', tags: ['chosen'], max: count };
    const since = Date.now();
    const seconds = await timed(async () => {
      const { succeeded } = await stage.run('runFleet', {
        select,
        each: { workflow: 'terminateServer' },
        dryRun: true,
      });
      if (succeeded !== count) throw new Error(`The plan has ${succeeded} members, not ${count}`);
    });
    const requests = await sandbox('requestsSince', since);
    await sandbox('removeServers', ids);
    return { [`seconds${size}`]: seconds, [`requests${size}`]: requests };
  };
  await plan(100);
  return repeat(runs, (run) => sideBySide(run, [() => plan(1000), () => plan(10_000)]));
};

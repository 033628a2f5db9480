const { repeat, until } = require('../measure');
const { terminations } = require('../stage');

const DESTROY_MS = 500;

exports.name = 'crash';
exports.lines = [
  { work: 'After kill -9: the first call to the provider', unit: 's', ours: 'firstCall' },
  {
    work: 'After kill -9: the last interrupted operation resumes',
    unit: 's',
    ours: 'lastResumed',
    value: { atMost: 10 },
    leads: true,
  },
  { work: 'After kill -9: operations lost', unit: '', ours: 'lost', value: { atMost: 0 }, worstRun: true },
  { work: 'After kill -9: writes doubled', unit: '', ours: 'doubled', value: { atMost: 0 }, worstRun: true },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  let worker = await stage.startWorker();

  return repeat(runs, async () => {
    const ids = await sandbox('addServers', stage.scaled(100, 6), DESTROY_MS);
    const killAfter = (await sandbox('deletions')) + ids.length / 3;
    const input = { operations: terminations(ids), concurrency: Math.ceil(ids.length / 2), maxFailures: ids.length };
    const fleet = await stage.start('runFleet', input);
    await until('a third of the deletions', async () => (await sandbox('deletions')) >= killAfter, 20);
    await worker.kill();
    const killedAt = Date.now();
    worker = await stage.startWorker();
    const readyAt = Date.now();

    const { succeeded } = await fleet.result();
    const fates = await sandbox('fates', ids);
    const nextCalls = (some) => some.flatMap(({ askedAt }) => askedAt.find((at) => at > killedAt) ?? []);
    const secondsTo = (at) => Math.max(0, at - readyAt) / 1000;
    return {
      firstCall: secondsTo(Math.min(...nextCalls(fates))),
      lastResumed: secondsTo(Math.max(...nextCalls(fates.filter(({ askedAt }) => askedAt[0] <= killedAt)))),
      lost: Math.max(ids.length - succeeded, fates.filter(({ gone }) => !gone).length),
      doubled: fates.filter(({ acceptedWrites }) => acceptedWrites > 1).length,
    };
  });
};

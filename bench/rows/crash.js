const { repeat, until } = require('../measure');
const { terminations } = require('../stage');

const DESTROY_MS = 500;

exports.name = 'crash';
exports.lines = [
  { work: 'Resume every operation after `kill -9`', unit: 's', ours: 'lastResumed', value: { atMost: 10 } },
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
    if (succeeded < ids.length || fates.some(({ gone, writtenAt }) => !gone || writtenAt.length > 1))
      throw new Error('An operation was lost, or a write was doubled');
    const interrupted = fates.filter(({ askedAt }) => askedAt[0] <= killedAt);
    const nextCalls = interrupted.flatMap(({ askedAt }) => askedAt.find((at) => at > killedAt) ?? []);
    return { lastResumed: (Math.max(readyAt, ...nextCalls) - readyAt) / 1000 };
  });
};

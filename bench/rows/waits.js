const { inParallel, repeat, sleep } = require('../measure');

const WINDOW_MS = 9000;
/** The first polls of a wait are its own quick ones. */
const SETTLE_MS = 4000;

exports.name = 'waits';
exports.runs = 1;
exports.lines = [{ work: 'Reads while 1,000 deletions wait on Nova', unit: '/s', ours: 'reads', value: { atMost: 3 } }];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();
  const ids = await sandbox('addHeldServers', stage.scaled(1000));
  await inParallel(ids, (serverId) => stage.start('terminateServer', { cloud: 'openstack', serverId }));
  await sandbox('untilAllHeld');
  await sleep(SETTLE_MS);

  return repeat(runs, async () => {
    const since = Date.now();
    await sleep(WINDOW_MS);
    return { reads: (await sandbox('readsSince', 'nova', since)) / ((Date.now() - since) / 1000) };
  });
};

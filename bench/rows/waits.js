const { repeat, sleep, timed } = require('../measure');

const SIZES = [120, 1000];
const WINDOW_MS = 9000;
/** The first polls of a wait are its own quick ones. */
const SETTLE_MS = 4000;
const CHANGES_PER_RUN = 3;

exports.name = 'waits';
exports.runs = 1;
exports.lines = SIZES.flatMap((size) => [
  {
    work: `Reads for ${size} waits on one Nova`,
    beside: 'A read every 2 s each (reckoned)',
    unit: '/s',
    ours: `reads${size}`,
    theirs: `unshared${size}`,
    value: { atMost: 3 },
  },
  { work: `Noticing a change among ${size} waits`, unit: 's', ours: `noticed${size}`, value: { atMost: 10 } },
]);

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  await stage.startWorker();
  const samples = Array.from({ length: runs }, () => ({}));
  const waits = [];

  for (const size of SIZES) {
    const count = stage.scaled(size, runs * CHANGES_PER_RUN + 1);
    const ids = await sandbox('addHeldServers', count - waits.length);
    const start = async (serverId) => ({
      serverId,
      handle: await stage.start('terminateServer', { cloud: 'openstack', serverId }),
    });
    while (ids.length > 0) waits.push(...(await Promise.all(ids.splice(0, 50).map(start))));
    await sandbox('untilAllHeld');
    await sleep(SETTLE_MS);

    await repeat(runs, async (run) => {
      const since = Date.now();
      await sleep(WINDOW_MS);
      const reads = await sandbox('readsSince', 'nova', since);
      samples[run][`reads${size}`] = reads / ((Date.now() - since) / 1000);
      samples[run][`unshared${size}`] = count / 2;
    });
    // The oldest waits poll the slowest. The time runs from the change until the last of them has returned.
    await repeat(runs, async (run) => {
      const oldest = waits.splice(0, CHANGES_PER_RUN);
      samples[run][`noticed${size}`] = await timed(async () => {
        await sandbox(
          'release',
          oldest.map(({ serverId }) => serverId),
        );
        await Promise.all(oldest.map(({ handle }) => handle.result()));
      });
    });
  }
  return samples;
};

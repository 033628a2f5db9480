const { peakMiB, timed } = require('./measure');
const { terminations } = require('./stage');

const CONCURRENCY = 50;

/** Runs a fleet of terminations on a worker of its own, so that the memory is this fleet's. */
async function timedFleet(stage, sandbox, count) {
  const worker = await stage.startWorker();
  await stage.runFleet(terminations(await sandbox('addServers', stage.scaled(10))), CONCURRENCY);
  const operations = terminations(await sandbox('addServers', count));
  let seconds;
  const memory = await peakMiB(worker.pid, async () => {
    seconds = await timed(() => stage.runFleet(operations, CONCURRENCY));
  });
  // A lock that outlived this worker would be work for the next one.
  await stage.untilIdle();
  await worker.kill();
  return { seconds, memory };
}

module.exports = { timedFleet };

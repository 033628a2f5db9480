const { manage } = require('../managed-host');
const { median, repeat, residentMiB, sleep, timed } = require('../measure');

const TERMINATIONS_PER_RUN = 9;
const STARTING_AT_ONCE = 25;
const WINDOW_MS = 12_000;

exports.name = 'idle-hosts';
exports.runs = 1;
exports.lines = [
  {
    work: 'A termination beside 2,000 idle managed hosts',
    beside: 'The same with none',
    unit: 'ms',
    ours: 'besideHosts',
    theirs: 'alone',
    ratio: { atMost: 1.5 },
  },
  { work: 'Reads for those hosts', unit: '/s', ours: 'reads' },
  {
    work: "The worker's memory with 2,000 idle managed hosts",
    beside: 'With none',
    unit: 'MiB',
    ours: 'memory',
    theirs: 'memoryAlone',
    ratio: { atMost: 2 },
    leads: true,
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const worker = await stage.startWorker();

  /** The terminations are spread over a whole window, so that they meet the hosts' polls as often as real ones do. */
  async function terminationMs(gapMs) {
    const ids = await sandbox('addServers', stage.scaled(TERMINATIONS_PER_RUN));
    const times = await repeat(ids.length, async (place) => {
      await sleep(gapMs);
      return timed(() => stage.run('terminateServer', { cloud: 'openstack', serverId: ids[place] }));
    });
    return median(times) * 1000;
  }

  // Taking up 2,000 hosts is the slow part, so every run without them comes first.
  await terminationMs(0);
  const gapMs = WINDOW_MS / TERMINATIONS_PER_RUN / 2;
  const without = await repeat(runs, async () => ({
    alone: await terminationMs(gapMs),
    memoryAlone: await residentMiB(worker.pid),
  }));
  const hosts = await sandbox('addRunningHosts', stage.scaled(2000));
  const takeUp = async () => {
    while (hosts.length > 0) await manage(stage, hosts.pop());
  };
  await Promise.all(Array.from({ length: STARTING_AT_ONCE }, takeUp));
  await sleep(WINDOW_MS * stage.scale);

  return repeat(runs, async (run) => {
    const since = Date.now();
    const [besideHosts] = await Promise.all([terminationMs(gapMs), sleep(WINDOW_MS)]);
    const reads = (await sandbox('readsSince', 'ironic', since)) / ((Date.now() - since) / 1000);
    return { ...without[run], besideHosts, reads, memory: await residentMiB(worker.pid) };
  });
};

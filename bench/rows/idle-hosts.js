const { manage } = require('../managed-host');
const { inParallel, repeat, residentMiB, sleep } = require('../measure');

/** Each host polls at least once in this time. */
const WINDOW_MS = 12_000;

exports.name = 'idle-hosts';
exports.runs = 1;
exports.lines = [
  {
    work: 'Memory with 2,000 idle managed hosts',
    beside: 'None',
    unit: 'MiB',
    ours: 'memory',
    theirs: 'memoryAlone',
    ratio: { atMost: 2 },
  },
];

exports.measure = async (stage, runs) => {
  const sandbox = await stage.startSandbox();
  const worker = await stage.startWorker();
  for (const serverId of await sandbox('addServers', stage.scaled(18)))
    await stage.run('terminateServer', { cloud: 'openstack', serverId });
  const memoryAlone = residentMiB(worker.pid);
  await inParallel(await sandbox('addRunningHosts', stage.scaled(2000)), (host) => manage(stage, host));

  return repeat(runs, async () => {
    await sleep(WINDOW_MS);
    return { memoryAlone, memory: residentMiB(worker.pid) };
  });
};

const { join } = require('node:path');
const { Cluster } = require('../../test/lab/kubernetes/cluster');
const { exec, repeat, sideBySide, timed, until } = require('../measure');

const SCRIPT = join(__dirname, '..', '..', 'test', 'lab', 'kubernetes-lab');
const PODS = 6;
const MANY_PODS = 100;

exports.name = 'lab-drain';
// Both sides' times are mostly fixed waits.
exports.runs = 1;
exports.lines = [
  { work: 'Drain 6 pods, one at a time', ours: 'rackhandSeconds', theirs: 'kubectlSeconds', ratio: { atMost: 0.6 } },
  { work: 'Drain 100 pods', ours: 'rackhand100Seconds', theirs: 'kubectl100Seconds', ratio: { atMost: 0.4 } },
].map((line) => ({ ...line, unit: 's', beside: 'kubectl' }));

exports.measure = async (stage, runs) => {
  const lab = (command) => exec(SCRIPT, [command], { env: { ...process.env, LAB_DIR: stage.folder } });
  stage.onClose(() => lab('down'));
  await lab('up');
  const settings = Object.fromEntries(
    [...(await lab('env')).stdout.matchAll(/(\w+)=(\S+)/g)].map((match) => match.slice(1)),
  );
  const cluster = await new Cluster(settings.LAB_KUBE_DIR).open();
  stage.onClose(() => cluster.close());
  const env = { KUBECONFIG: cluster.workerKubeconfig, HOME: stage.folder };
  const kubectl = (...args) => exec(settings.LAB_KUBECTL, args, { env });
  // kubectl also reads each pod by itself.
  await exec(
    settings.LAB_KUBECTL,
    ['create', 'clusterrolebinding', 'view', '--clusterrole=view', '--serviceaccount=rackhand:rackhand'],
    { env: settings },
  );
  stage.peer = `kubectl ${JSON.parse((await kubectl('version', '-o', 'json')).stdout).clientVersion.gitVersion}`;
  const sandbox = await stage.startSandbox();
  stage.useCloud({ ...(await sandbox('env')), ...env });
  await stage.startWorker();

  /** Rackhand's time also holds the whole workflow, with a simulated server's stop. */
  const drains = {
    rackhand: ({ serverId }) =>
      stage.run('setPower', {
        cloud: 'openstack',
        serverId,
        power: 'off',
        hooks: [{ type: 'kubernetes', context: 'lab' }],
      }),
    kubectl: ({ node }) => kubectl('drain', node),
  };

  async function timeDrain(side, fill) {
    const pool = await cluster.addPool();
    const [serverId] = await sandbox('addServers', 1);
    const node = await pool.addNode(`openstack:///${serverId}`);
    await fill(pool, node);
    const seconds = await timed(() => drains[side]({ serverId, node }));
    await until('the last pod to go', () => pool.pods(node).length === 0);
    return seconds;
  }
  const underBudget = (replicas) => async (pool) => {
    await pool.addWorkload('web', { replicas, startMs: 1000 });
    await pool.addBudget('web', 'web', { maxUnavailable: 1 });
    await pool.addNode();
  };
  const many = (pool, node) => pool.addPods('web', stage.scaled(MANY_PODS), node);
  const sides = (figure, fill) =>
    Object.keys(drains).map((side) => async () => ({ [side + figure]: await timeDrain(side, fill) }));

  await timeDrain('rackhand', underBudget(1));
  return repeat(runs, async (run) => ({
    ...(await sideBySide(run, sides('Seconds', underBudget(stage.scaled(PODS))))),
    ...(await sideBySide(run, sides('100Seconds', many))),
  }));
};

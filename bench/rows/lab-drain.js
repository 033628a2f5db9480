const { join } = require('node:path');
const { Cluster } = require('../../test/lab/kubernetes/cluster');
const { exec, repeat, sideBySide, timed, until } = require('../measure');

const SCRIPT = join(__dirname, '..', '..', 'test', 'lab', 'kubernetes-lab');
const PODS = 6;
const MANY_PODS = 100;

exports.name = 'lab-drain';
exports.lines = [
  {
    work: 'Drain six pods under a budget of one',
    unit: 's',
    ours: 'rackhandSeconds',
    beside: 'kubectl drain',
    theirs: 'kubectlSeconds',
    ratio: { atMost: 0.6 },
  },
  { work: 'The same, in requests of the most frequent kind', unit: '/s', ours: 'rackhandRate', value: { atMost: 2 } },
  {
    work: 'The same, in all requests',
    unit: '',
    ours: 'rackhandRequests',
    beside: 'kubectl drain',
    theirs: 'kubectlRequests',
  },
  {
    work: 'Drain 100 pods with no budget',
    unit: 's',
    ours: 'rackhand100Seconds',
    beside: 'kubectl drain',
    theirs: 'kubectl100Seconds',
    ratio: { atMost: 0.4 },
  },
  { work: 'The same, in history events', unit: '', ours: 'rackhand100Events', value: { atMost: 200 } },
  { work: 'Drain 1,000 pods, 900 of them finished', unit: 's', ours: 'rackhand1000Seconds' },
  { work: 'The same 1,000, in history events', unit: '', ours: 'rackhand1000Events', value: { atMost: 200 } },
];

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
    async rackhand({ serverId }) {
      const hooks = [{ type: 'kubernetes', context: 'lab' }];
      const run = await stage.start('setPower', { cloud: 'openstack', serverId, power: 'off', hooks });
      await run.result();
      return run;
    },
    kubectl: ({ node }) => kubectl('drain', node),
  };

  async function drain(side, replicas = PODS) {
    const pool = await cluster.addPool();
    const [serverId] = await sandbox('addServers', 1);
    const node = await pool.addNode(`openstack:///${serverId}`);
    await pool.addWorkload('web', { replicas, startMs: 1000 });
    await pool.addBudget('web', 'web', { maxUnavailable: 1 });
    await pool.addNode();
    const earlier = cluster.requests().length;
    const seconds = await timed(() => drains[side]({ serverId, node }));
    await until('the last pod to go', () => pool.pods(node).length === 0);
    const kinds = cluster
      .requests()
      .slice(earlier)
      .map(({ verb, resource }) => `${verb} ${resource}`);
    const most = Math.max(...kinds.map((kind) => kinds.filter((other) => other === kind).length));
    return { [`${side}Seconds`]: seconds, [`${side}Requests`]: kinds.length, [`${side}Rate`]: most / seconds };
  }

  async function drainMany(side, finished = 0) {
    const pool = await cluster.addPool();
    const [serverId] = await sandbox('addServers', 1);
    const node = await pool.addNode(`openstack:///${serverId}`);
    await pool.addPods('web', MANY_PODS, node);
    await pool.addPods('report', finished, node, { finished: true });
    let run;
    const seconds = await timed(async () => (run = await drains[side]({ serverId, node })));
    await until('the last pod to go', () => pool.pods(node).length === 0);
    const name = `${side}${MANY_PODS + finished}`;
    const events = side === 'rackhand' && { [`${name}Events`]: (await run.describe()).historyLength };
    return { [`${name}Seconds`]: seconds, ...events };
  }

  await drain('rackhand', 1);
  return repeat(runs, async (run) => ({
    ...(await sideBySide(run, [() => drain('rackhand'), () => drain('kubectl')])),
    ...(await sideBySide(run, [() => drainMany('rackhand'), () => drainMany('kubectl')])),
    ...(await drainMany('rackhand', 900)),
  }));
};

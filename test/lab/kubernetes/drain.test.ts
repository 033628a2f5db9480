import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { WorkflowHandle } from '@temporalio/client';
import { parse } from 'yaml';
import { cluster as cloudOf } from '../../../src/providers/kubernetes';
import { KubernetesApi } from '../../../src/providers/kubernetes/api';
import type { ServerSpec } from '../../../src/sandbox/openstack';
import { eventually } from '../../support/eventually';
import { expectCompleted, planned } from '../../support/fleet';
import { drive, kitFor, observe } from '../../support/provider';
import { endOf, failureOf, historyText, quickRetry, Rig, statusOf } from '../../support/rig';
import { Cluster } from './cluster';
import { addEvictionWebhook } from './eviction-webhook';

// The control plane is real, and the worker has only the rights of deploy/kubernetes/rbac.yaml. The machines are
// sandbox servers, and a stand-in for the kubelet follows their power.

const HOLD = 'lab.test/hold';
const cluster = new Cluster(process.env.LAB_KUBE_DIR);
const workerToken = parse(readFileSync(cluster.workerKubeconfig, 'utf8')).users[0].user.token;
const rig = new Rig();

const printToken = `console.log(JSON.stringify({ status: { token: fs.readFileSync('kube/token', 'utf8').trim() } }))`;
const users = {
  file: { tokenFile: 'token' },
  exec: { exec: { command: process.execPath, args: ['-e', printToken] } },
  certificate: {
    'client-certificate': join(cluster.folder, 'cert.pem'),
    'client-key': join(cluster.folder, 'key.pem'),
  },
  wrong: { token: 'wrong-token' },
};
const moreContexts = JSON.stringify({
  users: Object.entries(users).map(([name, user]) => ({ name, user })),
  contexts: Object.keys(users).map((name) => ({ name, context: { cluster: 'lab', user: name } })),
});
const files = { 'kube/config': moreContexts, 'kube/token': `${workerToken}\n` };
const KUBECONFIG = [cluster.workerKubeconfig, join(rig.folder, 'kube/config')].join(delimiter);

beforeAll(() => Promise.all([cluster.open(), rig.open({ files, env: { KUBECONFIG } })]));
afterAll(() => Promise.all([rig.close(), cluster.close()]));

type Pool = Awaited<ReturnType<Cluster['addPool']>>;
type Machine = Awaited<ReturnType<typeof addMachine>>;

/** A server and its Node. Unless `boots` is unset, the Node reports a boot soon after the server's. */
async function addMachine(pool: Pool, spec: ServerSpec = {}, providerId?: string) {
  const server = rig.sandbox.openstack.nova.addServer(spec);
  const node = await pool.addNode(providerId ?? `openstack:///${server.id}`);
  const machine = {
    server,
    node,
    boots: true,
    /** The pods that it had each time it was told to go down. */
    podsAtStop: [] as string[][],
    input: (hook: object = {}) => ({
      cloud: 'sandbox',
      serverId: server.id,
      retry: quickRetry,
      hooks: [{ type: 'kubernetes', context: 'lab', ...hook }],
    }),
    reboot: (hook?: object, more?: object) =>
      rig.start('setPower', { ...machine.input(hook), power: 'reboot', ...more }),
    writes: () => rig.sandbox.journal.writes(server.id),
    isCordoned: async () => (await pool.get('Node', node)).spec.unschedulable === true,
  };
  rig.sandbox.journal.listen((record) => {
    if (record.kind !== 'change' || record.resource !== server.id) return;
    if (record.field === 'task' && record.from === null && server.power === 'on') {
      machine.podsAtStop.push(pool.pods(node).map(({ metadata }) => metadata.labels?.app));
    }
    if (record.field !== 'state') return;
    if (record.to === 'SHUTOFF') void pool.report(node, 'Unknown');
    if (record.to === 'ACTIVE' && machine.boots) void sleep(300).then(() => pool.boot(node));
  });
  return machine;
}

/** A machine that has all of the workload `web`, and a spare Node for it to move to. */
async function scene(web: object = {}) {
  const pool = await cluster.addPool();
  const machine = await addMachine(pool);
  await pool.addWorkload('web', web);
  return { pool, machine, spare: await pool.addNode() };
}

/** The planners by themselves, with the worker's rights. */
function cloud() {
  const credentials = async () => ({ headers: { authorization: `Bearer ${workerToken}` }, tls: { ca: cluster.ca } });
  return cloudOf(new KubernetesApi(new URL(cluster.server), { current: credentials, discard() {} }, kitFor()), 'lab');
}

const waitingFor = (run: WorkflowHandle, words: string) => statusOf(run, ({ activity }) => activity?.includes(words));
const evictions = (pool: Pool) => pool.writes().filter((write) => write.includes('eviction'));
const release = (pool: Pool, pod: string) => pool.patch('Pod', pod, { metadata: { finalizers: null } });

async function expectUntouched(pool: Pool, machine: Machine) {
  expect(machine.writes()).toEqual([]);
  expect(await machine.isCordoned()).toBe(false);
  expect((await pool.get('Node', machine.node)).metadata.annotations?.['rackhand/cordoned-by']).toBeUndefined();
}

/** Follows the fewest ready pods that a workload ever has. */
function fewestReady(pool: Pool, app: string) {
  let fewest = pool.readyPods(app).length;
  cluster.watchers.add(() => (fewest = Math.min(fewest, pool.readyPods(app).length)));
  return () => fewest;
}

describe('a reboot', () => {
  test.concurrent('drains within the budget, leaves what belongs to the Node, and audits every write', async () => {
    const { pool, machine } = await scene({ replicas: 3, startMs: 300 });
    await pool.addWorkload('agent', {
      kind: 'DaemonSet',
      replicas: 2,
      spec: { volumes: [{ name: 'tmp', emptyDir: {} }] },
    });
    const mirror = { labels: { app: 'static' }, annotations: { 'kubernetes.io/config.mirror': 'x' } };
    await pool.create('Pod', 'static', pool.podSpec({ nodeName: machine.node }), mirror);
    await pool.addBudget('web', 'web', { maxUnavailable: 1 });
    const fewest = fewestReady(pool, 'web');

    const run = await machine.reboot({}, { requestedBy: 'ops' });

    expect(await run.result()).toMatchObject({ outcome: 'changed' });
    expect(machine.podsAtStop.map((pods) => pods.sort())).toEqual([['agent', 'static']]);
    expect(fewest()).toBe(2);
    expect(await machine.isCordoned()).toBe(false);
    const accepted = pool.writes().filter((write) => / 20\d$/.test(write));
    expect(accepted).toEqual(['patch nodes 200', ...Array(3).fill('create eviction 201'), 'patch nodes 200']);
    const lines = rig.workers[0]
      .output()
      .split('\n')
      .filter((line) => line.includes(run.workflowId));
    const audited = lines.filter(
      (line) => /audit/.test(line) && line.includes('kubernetes:lab') && /[="]accepted/.test(line),
    );
    expect(audited.map((line) => /(Cordon|Evict(?= pod)|Uncordon) /.exec(line)?.[1]).filter(Boolean)).toEqual([
      'Cordon',
      'Evict',
      'Evict',
      'Evict',
      'Uncordon',
    ]);
    expect(rig.workers[0].output() + (await historyText(run))).not.toContain(workerToken);
  });

  test.concurrent('names the pod and the budget while it is blocked, and uncordons if cancelled', async () => {
    const { pool, machine } = await scene();
    await pool.addBudget('strict', 'web', { minAvailable: 1 });
    const pod = `${pool.name}/${pool.pods()[0].metadata.name}`;
    const run = await machine.reboot();

    const status = await waitingFor(run, 'disruption budget');
    expect(status).toMatchObject({
      phase: 'before-hooks',
      activity: `Waiting for disruption budget ${pool.name}/strict to allow the eviction of pod ${pod}`,
    });

    await run.cancel();
    expect(await endOf(run)).toBe('CANCELLED');
    expect(new Set(evictions(pool))).toEqual(new Set(['create eviction 429']));
    await expectUntouched(pool, machine);
  });

  test.concurrent('fails by name, with the machine untouched, when the budget outlasts the timeout', async () => {
    const { pool, machine } = await scene();
    await pool.addBudget('strict', 'web', { minAvailable: 1 });

    // Well before the eviction is asked for again, at 15 s, when the status does not name the budget.
    const { type, message, details } = await failureOf(await machine.reboot({ timeout: '12s' }));

    expect(type).toBe('HookFailed');
    expect(message).toContain(`${pool.name}/strict`);
    expect(message).toContain(pool.pods()[0].metadata.name);
    expect(details.leftBehind).toEqual([]);
    await expectUntouched(pool, machine);
  });

  test.concurrent('does not go ahead if somebody uncordons the Node during the drain', async () => {
    const { pool, machine } = await scene({ metadata: { finalizers: [HOLD] } });
    const run = await machine.reboot();
    await waitingFor(run, 'to leave Node');
    await pool.patch('Node', machine.node, { spec: { unschedulable: null } });

    expect((await failureOf(run)).message).toContain(`Somebody has uncordoned Node ${machine.node}`);
    expect(machine.writes()).toEqual([]);
  });

  test.concurrent('is not held up by the pods of a Node that is out of reach', async () => {
    const { pool, machine } = await scene({ spec: { terminationGracePeriodSeconds: 1 } });
    cluster.silent.add(machine.node);
    await pool.report(machine.node, 'Unknown');

    expect(await (await machine.reboot()).result()).toMatchObject({ outcome: 'changed' });
    expect(pool.pods(machine.node)[0].metadata.deletionTimestamp).toBeDefined();
  });

  test.concurrent('leaves the cordon, and says so, if the Node does not come back', async () => {
    const pool = await cluster.addPool();
    const machine = await addMachine(pool);
    machine.boots = false;

    const { type, message, details } = await failureOf(await machine.reboot({ timeout: '15s' }));

    expect(type).toBe('HookFailed');
    expect(message).toContain(`Node ${machine.node} to report a new boot ID`);
    expect(details.leftBehind).toContainEqual(expect.stringContaining(`Node ${machine.node} is cordoned`));
    expect(await machine.isCordoned()).toBe(true);
  });
});

test.concurrent('a missing pod is waited for only while its DaemonSet exists', async () => {
  const pool = await cluster.addPool();
  const node = { name: await pool.addNode(), id: '' };
  await pool.addWorkload('agent', { kind: 'DaemonSet', replicas: 0, spec: { nodeSelector: { nowhere: 'true' } } });
  const goal = { kind: 'nodeReady' as const, node, residents: [{ id: `the pod of DaemonSet ${pool.name}/agent` }] };

  expect((await observe(cloud(), goal)).next).toMatchObject({ for: expect.stringContaining('/agent to be ready') });
  await cluster.call('DELETE', pool.pathOf('DaemonSet', 'agent'));
  expect((await observe(cloud(), goal)).next.kind).toBe('reached');
});

describe('before the cordon', () => {
  test.concurrent('a pod that would be lost is refused, also in a dry run, unless the input allows it', async () => {
    const { pool, machine } = await scene({ spec: { volumes: [{ name: 'cache', emptyDir: {} }] } });
    await pool.create('Pod', 'bare', pool.podSpec({ nodeName: machine.node }));

    for (const dryRun of [true, false]) {
      const { type, message } = await failureOf(await machine.reboot({}, { dryRun }));
      expect(type).toBe('HookFailed');
      expect(message).toContain(`pod ${pool.name}/bare has no controller`);
      expect(message).toMatch(/web-\S+ would lose its emptyDir data/);
    }
    expect(pool.writes()).toEqual([]);

    await (await machine.reboot({ evictUnmanagedPods: true, deleteEmptyDirData: true })).result();
    expect(machine.podsAtStop).toEqual([[]]);
  });

  test.concurrent(
    'no Node, several, a misspelt one and another machine’s are failures, never an empty drain',
    async () => {
      const pool = await cluster.addPool();
      const [machine, other] = [await addMachine(pool), await addMachine(pool)];
      const twin = await pool.addNode(`openstack://region-b/${machine.server.id}`);
      const stranger = rig.sandbox.openstack.nova.addServer();
      const refusal = async (hook: object, more?: object) =>
        (await failureOf(await machine.reboot(hook, more))).message;

      expect(await refusal({}, { serverId: stranger.id })).toContain(
        `No Node of the cluster has the providerID, systemUUID or name of ${stranger.id}`,
      );
      expect(await refusal({})).toMatch(new RegExp(`Several Nodes .*${twin}`));
      expect(await refusal({ node: 'misspelt' })).toContain('has no Node misspelt');
      expect(await refusal({ node: other.node })).toContain(`has the providerID openstack:///${other.server.id}`);
      expect(await failureOf(await machine.reboot({ context: 'prod' }))).toMatchObject({
        type: 'InvalidInput',
        message: expect.stringContaining('has no context "prod"; it has lab'),
      });
      expect([...pool.writes(), ...machine.writes(), ...rig.sandbox.journal.writes(stranger.id)]).toEqual([]);
    },
  );

  test.concurrent(
    'credentials may be a token file, a plug-in or a certificate, and wrong ones fail at once',
    async () => {
      const machine = await addMachine(await cluster.addPool());
      const plan = (context: string) => machine.reboot({ context }, { dryRun: true });

      expect(await (await plan('file')).result()).toMatchObject({ outcome: 'planned' });
      expect(await (await plan('exec')).result()).toMatchObject({ outcome: 'planned' });
      // The lab's own certificate is known by its name, and has no rights.
      expect((await failureOf(await plan('certificate'))).message).toContain('User "lab" cannot list');
      expect((await failureOf(await plan('wrong'))).message).toContain('Kubernetes answered 401');
    },
  );

  test.concurrent('a dry run says what would happen, and writes nothing', async () => {
    const { pool, machine } = await scene();
    await pool.addBudget('strict', 'web', { minAvailable: 1 });
    const { node } = machine;

    const { steps } = await (await machine.reboot({}, { dryRun: true })).result();
    const deletion = await rig.run('terminateServer', { ...machine.input(), dryRun: true });

    expect(steps).toEqual([
      `Node ${node} is taken for this machine by its providerID.`,
      `Cordon Node ${node}.`,
      `Evict 1 pod from Node ${node} within the disruption budgets, and wait for volumes to detach.`,
      `Pods to evict: ${pool.name}/${pool.pods()[0].metadata.name}.`,
      `Disruption budget ${pool.name}/strict (1 healthy, 1 needed) has no room for pod ${pool.name}/${pool.pods()[0].metadata.name} now, so the drain would wait.`,
      expect.stringContaining('Reboot'),
      `Once the machine is on again, wait for Node ${node} to be Ready with a new boot ID, and uncordon it.`,
    ]);
    expect(deletion.steps.at(-1)).toBe(`Delete Node ${node}.`);
    expect([...pool.writes(), ...machine.writes()]).toEqual([]);
  });
});

describe('beside kubectl', () => {
  const kubectl = (...args: string[]) =>
    promisify(execFile)(process.env.LAB_KUBECTL!, ['--kubeconfig', join(cluster.folder, 'kubeconfig'), ...args]);
  const drains = {
    kubectl: (machine: Machine) => kubectl('drain', machine.node, '--timeout=90s'),
    Rackhand: async (machine: Machine) => (await machine.reboot()).result(),
  };

  test.concurrent.each(['kubectl', 'Rackhand'] as const)(
    '%s drains a pod that its operator moves when an eviction reaches its webhook, under a budget with no room',
    async (side) => {
      const { pool, machine, spare } = await scene();
      await pool.addBudget('strict', 'web', { minAvailable: 1 });
      const webhook = await addEvictionWebhook(pool, (pod) => pool.delete('Pod', pod));
      try {
        await drains[side](machine);
      } finally {
        await webhook.close();
      }

      expect(webhook.asked).not.toEqual([]);
      expect(pool.pods(machine.node)).toEqual([]);
      await eventually(() => pool.readyPods('web')[0]?.spec.nodeName === spare);
    },
  );

  test.concurrent('100 pods go in at most 200 events, from a k3s Node that is found by its systemUUID', async () => {
    const pool = await cluster.addPool();
    const { id } = rig.sandbox.openstack.nova.addServer();
    const node = await pool.addNode('k3s://worker');
    await pool.report(node, 'True', { nodeInfo: { systemUUID: id } });
    await pool.addPods('web', 100, node);
    const hooks = [{ type: 'kubernetes', context: 'lab' }];
    const run = await rig.start('setPower', { cloud: 'sandbox', serverId: id, power: 'off', hooks });

    await run.result();
    expect(evictions(pool)).toEqual(Array(100).fill('create eviction 201'));
    expect((await run.describe()).historyLength).toBeLessThanOrEqual(200);
  });
});

test.concurrent('a selection of k3s-style Nodes is planned, and drained, with no node given', async () => {
  const pool = await cluster.addPool();
  const tags = [`pool=${pool.name}`];
  const first = await addMachine(pool, { name: `${pool.name}-a`, tags }, 'k3s://a');
  await pool.report(first.node, 'True', { nodeInfo: { systemUUID: first.server.id } });
  await pool.addWorkload('web');
  const second = await addMachine(pool, { tags }, 'k3s://b');
  Object.assign(second.server, { name: second.node });
  const each = { workflow: 'setPower', input: { power: 'reboot', hooks: first.input().hooks } };

  const select = { cloud: 'sandbox', kind: 'server', tags };
  const { fleet, plan } = await planned(rig, { select, each, concurrency: 1 });
  const stepsOf = ({ server }: Machine) => plan.members.find(({ id }) => id === server.id)?.steps;
  expect(stepsOf(first)).toContain(`Node ${first.node} is taken for this machine by its systemUUID.`);
  expect(stepsOf(first)).toContain(`Pods to evict: ${pool.name}/${pool.pods()[0].metadata.name}.`);
  expect(stepsOf(second)).toContain(`Node ${second.node} is taken for this machine by its name.`);
  expect(pool.writes()).toEqual([]);
  await fleet.signal('approve');

  expectCompleted(await fleet.result(), 2);
  expect([first.podsAtStop, second.podsAtStop]).toEqual([[[]], [[]]]);
  expect([await first.isCordoned(), await second.isCordoned()]).toEqual([false, false]);
});

test.concurrent('a termination is refused while a claim is bound to a local volume on the Node', async () => {
  const pool = await cluster.addPool();
  const machine = await addMachine(pool);
  const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [machine.node] }];
  const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
  await pool.create('PersistentVolume', pool.name, {
    accessModes,
    capacity: size,
    local: { path: '/data' },
    nodeAffinity,
  });
  await pool.create('PersistentVolumeClaim', 'data', {
    accessModes,
    volumeName: pool.name,
    resources: { requests: size },
  });
  await eventually(async () => (await pool.get('PersistentVolume', pool.name)).spec.claimRef);

  expect((await rig.fail('terminateServer', machine.input())).message).toContain(`claim ${pool.name}/data would lose`);
  await expectUntouched(pool, machine);
  expect(await rig.run('terminateServer', machine.input({ deleteLocalData: true }))).toMatchObject({
    outcome: 'deleted',
  });
});

describe('the cordon', () => {
  test.concurrent('stays while the machine is off, and setPower on lifts it after the boot', async () => {
    const { pool, machine } = await scene();
    const off = await rig.start('setPower', { ...machine.input(), power: 'off' });
    await off.result();
    expect((await pool.get('Node', machine.node)).metadata.annotations['rackhand/cordoned-by']).toBe(off.workflowId);

    machine.boots = false;
    const on = await rig.start('setPower', { ...machine.input(), power: 'on' });
    await waitingFor(on, 'new boot ID');
    expect(await machine.isCordoned()).toBe(true);
    await pool.boot(machine.node);

    await on.result();
    expect(await machine.isCordoned()).toBe(false);
  });

  test.concurrent('of a terminated workflow is taken over, even if the power is already on', async () => {
    const { pool, machine } = await scene();
    await pool.addBudget('strict', 'web', { minAvailable: 1 });
    const first = await machine.reboot();
    await waitingFor(first, 'disruption budget');

    const whileOpen = await (await machine.reboot({}, { dryRun: true })).result();
    await first.terminate();
    const onceClosed = await (await machine.reboot({}, { dryRun: true })).result();
    await rig.run('setPower', { ...machine.input(), power: 'on' });

    expect(whileOpen.steps[1]).toBe(`Leave the cordon of Node ${machine.node} to workflow ${first.workflowId}.`);
    expect(onceClosed.steps[1]).toContain(`Take over the cordon that workflow ${first.workflowId} left`);
    await expectUntouched(pool, machine);
  });

  test.concurrent('of an earlier run with the same workflow ID is lifted', async () => {
    const { machine } = await scene();
    const options = { taskQueue: rig.taskQueue, workflowId: `power-${machine.node}` };
    const setPower = (power: string) =>
      rig.client.workflow.execute('setPower', { ...options, args: [{ ...machine.input(), power }] });
    await setPower('off');
    expect(await machine.isCordoned()).toBe(true);
    await setPower('on');
    expect(await machine.isCordoned()).toBe(false);
  });

  test.concurrent('goes with the Node, which is deleted only once the server is gone', async () => {
    const { pool, machine } = await scene();
    const destruction = machine.server.behaviour.hold('destroy');
    const run = await rig.start('terminateServer', machine.input());
    await eventually(() => machine.writes().length > 0);
    expect(await machine.isCordoned()).toBe(true);
    destruction.release();

    expect(await run.result()).toMatchObject({ outcome: 'deleted' });
    expect(machine.podsAtStop).toEqual([[]]);
    expect(await pool.get('Node', machine.node)).toBeUndefined();
  });
});

test.concurrent('a Node under which the machine has joined again is not deleted', async () => {
  const pool = await cluster.addPool();
  const name = await pool.addNode();
  const { metadata, status } = await pool.get('Node', name);
  await pool.boot(name);

  await drive(cloud(), { kind: 'nodeGone', node: { name, id: metadata.uid }, oldBootId: status.nodeInfo.bootID });

  expect(await pool.get('Node', name)).toBeDefined();
});

describe('public reports', () => {
  /** Lets the cluster change between an observation and its write. */
  async function dueEviction(pool: Pool, name: string) {
    const node = { name, id: (await pool.patch('Node', name, { spec: { unschedulable: true } })).metadata.uid };
    const goal = { kind: 'nodeDrained', node, rules: {}, pods: 1 } as const;
    const { next } = await observe(cloud(), goal);
    if (next.kind !== 'step') throw new Error(`Expected an eviction, but got ${JSON.stringify(next)}`);
    return {
      evict: () => next.perform({ purpose: 'write' }).then(({ memo }) => memo),
      finish: () => drive(cloud(), goal),
    };
  }

  test.concurrent('kubernetes#64923: a late eviction spares the successor of the same name', async () => {
    const { pool, machine, spare } = await scene({ kind: 'StatefulSet' });
    const { evict, finish } = await dueEviction(pool, machine.node);
    await pool.delete('Pod', 'web-0');
    await eventually(() => pool.readyPods('web')[0]?.spec.nodeName === spare);

    expect(await evict()).toMatchObject({ accepted: 0, why: expect.stringContaining('409') });
    expect((await pool.get('Pod', 'web-0')).metadata.deletionTimestamp).toBeUndefined();
    expect((await finish()).observation.state).toBe('drained');
  });

  test.concurrent(
    'an eviction that loses the race for a budget is no failed attempt, and the drain goes on',
    async () => {
      const { pool, machine } = await scene();
      const { evict, finish } = await dueEviction(pool, machine.node);
      await pool.addBudget('strict', 'web', { minAvailable: 1 });

      expect(await evict()).toMatchObject({ accepted: 0, why: expect.stringMatching(/429.*strict/) });
      await pool.delete('PodDisruptionBudget', 'strict');
      expect(await finish()).toMatchObject({ observation: { state: 'drained' }, failures: [] });
    },
  );

  test.concurrent('bottlerocket-update-operator#168: a pod whose name is reused at once has gone', async () => {
    const { pool, machine, spare } = await scene({ kind: 'StatefulSet' });

    await (await machine.reboot()).result();

    expect(evictions(pool)).toEqual(['create eviction 201']);
    await eventually(async () => (await pool.get('Pod', 'web-0')).spec.nodeName === spare);
  });

  test.concurrent('karpenter#2361: two budgets over one pod are named, and the pod is never deleted', async () => {
    const { pool, machine } = await scene();
    await pool.addBudget('one', 'web', { minAvailable: 1 });
    const run = await machine.reboot();
    await waitingFor(run, `${pool.name}/one`);

    await pool.addBudget('two', 'web', { minAvailable: 0 });
    const ownerReferences = [
      {
        apiVersion: 'v1',
        kind: 'Namespace',
        name: pool.name,
        controller: true,
        uid: (await pool.get('Namespace', pool.name)).metadata.uid,
      },
    ];
    await pool.create('Pod', 'other', pool.podSpec({ nodeName: machine.node }), { ownerReferences });
    await eventually(async () => !(await pool.get('Pod', 'other')));
    await statusOf(run, ({ providerMessage }) => providerMessage?.includes('more than one disruption budget'));
    await run.cancel();
    await endOf(run);

    const { message } = await failureOf(await machine.reboot());
    expect(message).toContain(`more than one disruption budget (${pool.name}/one, ${pool.name}/two)`);
    expect(pool.writes().filter((write) => / 20\d$/.test(write))).toEqual([
      'patch nodes 200',
      'create eviction 201',
      'patch nodes 200',
    ]);
    expect(pool.readyPods('web')).toHaveLength(1);
  });

  test.concurrent('kubernetes#93947: a pod whose namespace is being deleted is waited for', async () => {
    const { pool, machine } = await scene({ metadata: { finalizers: [HOLD] } });
    const pod = pool.pods()[0].metadata.name;
    const { evict, finish } = await dueEviction(pool, machine.node);
    await pool.delete('Namespace', pool.name);

    // The API server learns of the deletion a moment later, and the pod's own follows after five seconds.
    const probe = () =>
      pool.create('ConfigMap', `probe-${Date.now()}`).then(
        () => false,
        () => true,
      );
    await eventually(probe);
    expect(await evict()).toMatchObject({ accepted: 0, why: expect.stringContaining('403') });
    await eventually(() => pool.pods()[0].metadata.deletionTimestamp);
    await release(pool, pod);
    expect((await finish()).observation.state).toBe('drained');
  });

  test.concurrent(
    'cluster-api#6285: the volumes of evicted pods are waited for, and a DaemonSet’s is not',
    async () => {
      const pool = await cluster.addPool();
      const machine = await addMachine(pool);
      const addVolume = async (name: string) => {
        const volumeName = `${pool.name}-${name}`;
        const [accessModes, size] = [['ReadWriteMany'], { storage: '1Gi' }];
        await pool.create('PersistentVolume', volumeName, {
          accessModes,
          capacity: size,
          csi: { driver: 'lab', volumeHandle: volumeName },
        });
        await pool.create('PersistentVolumeClaim', name, { accessModes, volumeName, resources: { requests: size } });
        return { volumeName, spec: { volumes: [{ name, persistentVolumeClaim: { claimName: name } }] } };
      };
      const [data, logs] = [await addVolume('data'), await addVolume('logs')];
      await pool.addWorkload('db', { spec: data.spec });
      await pool.addWorkload('agent', { kind: 'DaemonSet', spec: logs.spec });
      for (const { volumeName } of [data, logs]) {
        const source = { persistentVolumeName: volumeName };
        await pool.create('VolumeAttachment', volumeName, { attacher: 'lab', nodeName: machine.node, source });
      }

      const run = await machine.reboot();
      await waitingFor(run, `volume ${data.volumeName} to leave`);
      expect(machine.writes()).toEqual([]);
      await pool.delete('VolumeAttachment', data.volumeName);

      expect(await run.result()).toMatchObject({ outcome: 'changed' });
      expect(await pool.get('VolumeAttachment', logs.volumeName)).toBeDefined();
    },
  );

  test.concurrent('tetragon#3484: a pod that keeps coming back is in the plan, and is evicted once', async () => {
    const pool = await cluster.addPool();
    const machine = await addMachine(pool);
    await pool.addWorkload('operator', {
      spec: { tolerations: [{ operator: 'Exists' }] },
    });
    const plan = await (await machine.reboot({}, { dryRun: true })).result();
    expect(plan.steps).toContainEqual(expect.stringMatching(/operator-\S+ tolerates the cordon/));

    expect(await (await machine.reboot()).result()).toMatchObject({ outcome: 'changed' });
    expect(evictions(pool)).toHaveLength(1);
    expect(await (await machine.reboot({ leaveTolerantPods: true })).result()).toMatchObject({ outcome: 'changed' });
    expect(evictions(pool)).toHaveLength(1);
  });

  test.concurrent(
    'kernel-module-management#1062: a reboot counts with a new boot ID and Ready, not with either',
    async () => {
      const pool = await cluster.addPool();
      const machine = await addMachine(pool);
      machine.boots = false;
      const run = await machine.reboot();

      expect(await waitingFor(run, 'to report a new boot ID')).toMatchObject({ phase: 'after-hooks' });
      await pool.boot(machine.node, 'False');
      await waitingFor(run, 'to be Ready');
      expect(await machine.isCordoned()).toBe(true);
      await pool.report(machine.node, 'True');

      await run.result();
      expect(await machine.isCordoned()).toBe(false);
    },
  );

  test.concurrent(
    'k8s-driver-manager#212: an administrator’s cordon stays, also over a stale mark of ours',
    async () => {
      const { pool, machine } = await scene();
      await pool.patch('Node', machine.node, { metadata: { annotations: { 'rackhand/cordoned-by': 'long-closed' } } });
      await pool.patch('Node', machine.node, { spec: { unschedulable: true } });

      await (await machine.reboot()).result();
      await rig.run('setPower', { ...machine.input(), power: 'on' });

      expect(machine.podsAtStop).toEqual([[]]);
      expect(await machine.isCordoned()).toBe(true);
      expect(pool.writes()).toEqual(['create eviction 201']);
    },
  );
});

describe('a fleet', () => {
  /** Three machines in two zones, six pods of which five must be ready, and the example's job for them. */
  async function fleet() {
    const pool = await cluster.addPool();
    const tags = [pool.name];
    const machines: Machine[] = [];
    for (const [index, zone] of ['a', 'b', 'b'].entries()) {
      machines.push(await addMachine(pool, { name: `${pool.name}-${index}`, zone, tags }));
    }
    const spread = {
      maxSkew: 1,
      topologyKey: 'kubernetes.io/hostname',
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: {},
    };
    await pool.addWorkload('web', { replicas: 6, startMs: 300, spec: { topologySpreadConstraints: [spread] } });
    await pool.addBudget('web', 'web', { minAvailable: 5 });
    const { workflow, input } = parse(
      readFileSync(join(__dirname, '../../../examples/rolling-kubernetes-reboot.yaml'), 'utf8'),
    );
    Object.assign(input.select, { cloud: 'sandbox', tags });
    input.each.input.hooks[0].context = 'lab';
    return { pool, machines, fewest: fewestReady(pool, 'web'), start: () => rig.start(workflow, input) };
  }

  const cordons = (machines: Machine[]) => Promise.all(machines.map((machine) => machine.isCordoned()));

  test.concurrent('reboots three Nodes, and never breaks the budget', async () => {
    const { machines, fewest, start } = await fleet();

    expectCompleted(await (await start()).result(), 3);

    expect(machines.map(({ podsAtStop }) => podsAtStop)).toEqual([[[]], [[]], [[]]]);
    expect(fewest()).toBe(5);
    expect(await cordons(machines)).toEqual([false, false, false]);
  });

  test.concurrent('that is cancelled midway leaves nothing cordoned', async () => {
    const { pool, machines, fewest, start } = await fleet();
    const [, rebooting, draining] = machines;
    // With one Node in the middle of its reboot and another in the middle of its drain.
    const reboot = rebooting.server.behaviour.hold('reboot');
    await pool.addWorkload('slow', {
      spec: { nodeSelector: { 'kubernetes.io/hostname': draining.node } },
      metadata: { finalizers: [HOLD] },
    });
    const run = await start();
    await eventually(async () => rebooting.writes().length > 0 && (await draining.isCordoned()));

    await run.cancel();
    await eventually(async () => !(await draining.isCordoned()));
    expect(await rebooting.isCordoned()).toBe(true);
    reboot.release();

    expect(await endOf(run)).toBe('CANCELLED');
    expect(await cordons(machines)).toEqual([false, false, false]);
    expect(draining.writes()).toEqual([]);
    expect(fewest()).toBeGreaterThanOrEqual(5);
  });
});

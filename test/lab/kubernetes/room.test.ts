import { setTimeout as sleep } from 'node:timers/promises';
import type { ServerSpec } from '../../../src/sandbox/openstack';
import { Rig, statusOf } from '../../support/rig';
import { outcomeOf, roomOf } from '../../support/room';
import { Cluster } from './cluster';

// As in drain.test.ts, the control plane is real and the machines are sandbox servers.

const cluster = new Cluster(process.env.LAB_KUBE_DIR);
const rig = new Rig();
const hooks = [{ type: 'kubernetes', context: 'lab' }];
const policies = { workers: { select: { cloud: 'sandbox', kind: 'server', tags: ['role=worker'] }, hooks } };
const files = { 'rackhand.yaml': JSON.stringify({ policies }) };

beforeAll(() => Promise.all([cluster.open(), rig.open({ files, env: { KUBECONFIG: cluster.workerKubeconfig } })]));
afterAll(() => Promise.all([rig.close(), cluster.close()]));

/** A server, and a Node that reports a boot soon after it. */
async function addMachine(pool: Awaited<ReturnType<Cluster['addPool']>>, spec?: ServerSpec) {
  const machine = roomOf(rig).addMachine(spec);
  const node = await pool.addNode(`openstack:///${machine.id}`);
  const podsAtStop: number[] = [];
  rig.sandbox.journal.listen((record) => {
    if (record.kind !== 'change' || record.resource !== machine.id) return;
    if (record.field === 'task' && record.from === null) podsAtStop.push(pool.pods(node).length);
    if (record.field === 'state' && record.to === 'ACTIVE') void sleep(300).then(() => pool.boot(node));
  });
  return { ...machine, node, podsAtStop, isCordoned: async () => !!(await pool.get('Node', node)).spec.unschedulable };
}

test.concurrent('a bare setPower on a Node that a policy covers is drained', async () => {
  const pool = await cluster.addPool();
  const machine = await addMachine(pool, { metadata: { role: 'worker' } });
  await pool.addWorkload('web', { replicas: 2 });
  await pool.addNode();
  expect(pool.pods(machine.node)).toHaveLength(2);
  expect(await outcomeOf(await machine.reboot())).toBe('changed');
  expect(machine.podsAtStop).toEqual([0]);
  expect(pool.writes().filter((write) => write === 'create eviction 201')).toHaveLength(2);
  expect(await machine.isCordoned()).toBe(false);
});

test.concurrent('a control-plane Node waits, with no cordon, while another is not ready', async () => {
  const pool = await cluster.addPool();
  const [machine, silent, third] = [await addMachine(pool), await addMachine(pool), await addMachine(pool)];
  const nodes = [machine, silent, third].map(({ node }) => node);
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  try {
    for (const node of nodes) await pool.patch('Node', node, { metadata: { labels } });
    await pool.report(silent.node, 'Unknown');
    const run = await machine.reboot({ hooks });
    expect(await statusOf(run, ({ phase }) => phase === 'waiting-for-room')).toMatchObject({
      blockedBy: [{ name: silent.node }],
      needsPerson: true,
    });
    expect([await machine.isCordoned(), machine.writes()]).toEqual([false, []]);
    await pool.report(silent.node, 'True');
    expect(await outcomeOf(run)).toBe('changed');
    expect(await machine.isCordoned()).toBe(false);
  } finally {
    for (const node of nodes) await pool.delete('Node', node);
  }
});

/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { NodeSpec, WorkloadSpec } from '../../src/sandbox/kubernetes';
import { eventually } from '../support/eventually';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../support/rig';

const rig = useRig({ files: { 'rackhand.yaml': 'version: 1\nrequestsPerSecond: 1000\n' } });

/** A server, and its Node in a pool of its own. */
function machine(spec: NodeSpec = {}, serverName?: string) {
  const { kubernetes: cluster, openstack, journal } = rig.sandbox;
  const pool = `pool-${randomUUID().slice(0, 8)}`;
  const server = openstack.nova.addServer(serverName ? { name: serverName } : {});
  const node = cluster.addNode({ machineId: server.id, pool, ...spec });
  const podsAtStop: string[][] = [];
  journal.listen((record) => {
    if (record.kind !== 'change' || record.resource !== server.id || record.field !== 'task' || record.from) return;
    podsAtStop.push(cluster.podsOn(node.name).map(({ workload }) => workload.name));
  });
  const input = (hook: object = {}) => ({
    cloud: 'sandbox',
    serverId: server.id,
    retry: quickRetry,
    hooks: [{ type: 'kubernetes', context: 'sandbox', ...hook }],
  });
  return {
    cluster,
    pool,
    server,
    node,
    podsAtStop,
    input,
    add: (workload: WorkloadSpec) => cluster.addWorkload({ namespace: pool, ...workload }),
    addSpare: () => cluster.addNode({ pool }),
    reboot: (hook?: object, more?: object) => rig.start('setPower', { ...input(hook), power: 'reboot', ...more }),
    evictions: () => journal.requests({ path: `/${pool}/pods/` }).map(({ status }) => status),
    writes: () => journal.writes(server.id),
  };
}

const waitingFor = (run: WorkflowHandle, words: string) => statusOf(run, ({ activity }) => activity?.includes(words));
const eventsOf = async (run: WorkflowHandle) => (await run.describe()).historyLength;

describe('a drain', () => {
  test.concurrent('keeps to the budget, leaves what belongs to the Node, and uncordons after the boot', async () => {
    const { cluster, node, add, addSpare, reboot, podsAtStop } = machine();
    const web = add({ name: 'web', replicas: 8 });
    add({ name: 'agent', kind: 'DaemonSet' });
    add({ name: 'etcd', kind: 'Static' });
    cluster.addBudget('web', web, 7);
    addSpare();
    const { bootID } = node;
    const run = await reboot();

    expect(await run.result()).toMatchObject({ outcome: 'changed' });
    expect(podsAtStop).toEqual([['agent', 'etcd']]);
    expect(node).toMatchObject({ cordonedBy: undefined, annotations: {}, bootID: expect.not.stringMatching(bootID) });
    expect(await eventsOf(run)).toBeLessThanOrEqual(200);
  });

  test.concurrent.each([
    [100, 0],
    [100, 900],
  ])('of %i running and %i finished pods takes at most 200 events', async (running, finished) => {
    const { add, reboot, podsAtStop, evictions } = machine();
    add({ name: 'web', replicas: running });
    add({ name: 'report', kind: 'Job', replicas: finished, phase: 'Succeeded' });
    const run = await reboot();

    await run.result();
    expect(podsAtStop).toEqual([[]]);
    expect(evictions()).toEqual(Array(running + finished).fill(201));
    expect(await eventsOf(run)).toBeLessThanOrEqual(200);
  });

  test.concurrent('asks for a pod whose budget never has room, so that its operator moves it', async () => {
    const { cluster, add, addSpare, reboot, podsAtStop, evictions } = machine();
    const db = add({ name: 'db' });
    cluster.addBudget('db', db, 1);
    addSpare();
    cluster.webhooks.add((pod) => {
      if (pod.workload !== db) return undefined;
      cluster.deletePod(pod);
      return 'the operator will move it';
    });

    await (await reboot()).result();
    expect([evictions(), podsAtStop]).toEqual([[429], [[]]]);
  });

  test.concurrent('asks again for a pod that a webhook declined, quotes it, and evicts the others', async () => {
    const { cluster, node, add, reboot } = machine();
    const db = add({ name: 'db' });
    add({ name: 'web' });
    const webhook = ({ workload }) => (workload === db ? 'a backup is running' : undefined);
    cluster.webhooks.add(webhook);
    const run = await reboot();

    await statusOf(run, ({ providerMessage }) => providerMessage?.includes('a backup is running'));
    await eventually(() => cluster.podsOn(node.name).length === 1);
    cluster.webhooks.delete(webhook);
    expect(await run.result()).toMatchObject({ outcome: 'changed' });
  });

  test.concurrent('names the budget that blocks it, and uncordons if cancelled', async () => {
    const { cluster, pool, node, add, reboot, writes } = machine();
    cluster.addBudget('strict', add({ name: 'web' }), 1);
    const run = await reboot();

    await waitingFor(run, `disruption budget ${pool}/strict to allow the eviction of pod ${pool}/web-`);
    await run.cancel();
    expect(await endOf(run)).toBe('CANCELLED');
    expect([writes(), node.cordonedBy]).toEqual([[], undefined]);
  });

  test.concurrent('evicts a pod that tolerates the cordon once, and goes on', async () => {
    const { add, reboot, evictions, podsAtStop } = machine();
    add({ name: 'operator', toleratesCordon: true });

    await (await reboot()).result();
    expect([evictions(), podsAtStop]).toEqual([[201], [['operator']]]);
  });

  test.concurrent('fails if a pod under a budget keeps coming back', async () => {
    const { cluster, add, reboot, writes } = machine();
    cluster.addBudget('operator', add({ name: 'operator', toleratesCordon: true }), 0);

    expect((await failureOf(await reboot())).message).toMatch(/Pods keep arriving .*operator-\S+ tolerates the cordon/);
    expect(writes()).toEqual([]);
  });
});

test.concurrent(
  'a termination that would lose a local volume needs deleteLocalData, and a reboot does not',
  async () => {
    const { cluster, pool, node, add, input, reboot, writes } = machine();
    add({ name: 'db', volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] });
    cluster.localVolumes.push({ name: 'disk-1', namespace: pool, claim: 'data', node: node.name });

    for (const dryRun of [true, false]) {
      expect(await rig.fail('terminateServer', { ...input(), dryRun })).toMatchObject({
        type: 'HookFailed',
        message: expect.stringContaining(`claim ${pool}/data would lose its data in the local volume disk-1`),
      });
    }
    expect([writes(), rig.sandbox.journal.writes(node.name)]).toEqual([[], []]);
    await (await reboot()).result();
    const allowed = input({ deleteLocalData: true });
    expect((await rig.run('terminateServer', { ...allowed, dryRun: true })).steps).toContain(
      'Data in local volumes is lost.',
    );
    expect(await rig.run('terminateServer', allowed)).toMatchObject({ outcome: 'deleted' });
    expect(cluster.nodes.has(node.name)).toBe(false);
  },
);

describe('after a reboot', () => {
  test.concurrent('a Node stays cordoned until the pods that were ready on it are ready again', async () => {
    const { cluster, pool, node, add, reboot } = machine();
    add({ name: 'broken', kind: 'DaemonSet', getsReady: false });
    const workloads = [add({ name: 'cni', kind: 'DaemonSet' }), add({ name: 'etcd', kind: 'Static' })];
    for (const workload of workloads) workload.getsReady = false;
    const run = await reboot();

    await waitingFor(run, `the pod of DaemonSet ${pool}/cni, static pod ${pool}/etcd-${node.name} to be ready again`);
    expect(node.cordonedBy).toBe('rackhand');
    for (const pod of cluster.podsOn(node.name)) pod.ready = workloads.includes(pod.workload);
    await run.result();
    expect(node.cordonedBy).toBeUndefined();
  });

  test.concurrent.each([401, 403])('a %i from an API server that is starting is waited through', async (status) => {
    const { cluster, node, reboot } = machine({ boots: false });
    const run = await reboot();
    await waitingFor(run, 'new boot ID');
    const { faults, journal } = rig.sandbox;
    faults.inject(
      { service: 'kubernetes', resource: node.name, times: 2 },
      { kind: 'status', status, body: { kind: 'Status', message: 'starting' } },
    );
    await eventually(() => journal.requests({ resource: node.name }).some((request) => request.status === status));
    cluster.boot(node);

    await run.result();
    expect(node.cordonedBy).toBeUndefined();
  });
});

test.concurrent('a k3s Node is found by its name, also one that holds a password, and the plan says so', async () => {
  const name = `${rig.sandbox.openstack.keystone.users.demo.password.toLowerCase()}-worker-1`;
  const { node, add, reboot, podsAtStop } = machine({ name, providerID: `k3s://${name}` }, name);
  add({ name: 'web' });

  const { steps } = await (await reboot({}, { dryRun: true })).result();
  await (await reboot()).result();

  expect(steps[0]).toBe(`Node ${name} is taken for this machine by its name.`);
  expect([podsAtStop, node.cordonedBy]).toEqual([[[]], undefined]);
});

test.concurrent('the cordon of a workflow in another Temporal namespace is not taken over', async () => {
  const annotations = { 'rackhand/cordoned-by': 'unknown-here', 'rackhand/temporal-namespace': 'other' };
  const { node, reboot } = machine({ cordonedBy: 'rackhand', annotations });

  await (await reboot()).result();
  expect(node).toMatchObject({ cordonedBy: 'rackhand', annotations });
});

import { randomBytes, randomUUID } from 'node:crypto';
import { fleetPlanLines } from '../../src/cli/plan-text';
import type { FleetPlan } from '../../src/contract/fleet';
import type { NodeSpec, WorkloadSpec } from '../../src/sandbox/kubernetes';
import { detailsOf, endingsOf, planned } from '../support/fleet';
import { statusOf, useRig } from '../support/rig';

const rig = useRig({ files: { 'rackhand.yaml': 'version: 1\nrequestsPerSecond: 1000\n' } });

const kubernetes = { type: 'kubernetes', context: 'sandbox' };
const hypervisor = { type: 'hypervisor', cloud: 'sandbox-admin' };
const scratch = [{ name: 'tmp', emptyDir: {} }];

/** Servers that one selection finds, and what runs on them. */
function site(hooks: object[], workflow = 'setPower', own: object = { power: 'reboot' }) {
  const { kubernetes: cluster, openstack } = rig.sandbox;
  const tag = `s${randomUUID().slice(0, 8)}`;
  const input = { ...own, hooks };
  const job = { select: { cloud: 'sandbox', kind: 'server', tags: [tag], max: 1000 }, each: { workflow, input } };
  const addServer = (name: string) => openstack.nova.addServer({ name: `${tag}-${name}`, tags: [tag] });
  return {
    tag,
    job,
    addServer,
    addMachine(name: string, workload?: Partial<WorkloadSpec>, spec: NodeSpec = {}) {
      const server = addServer(name);
      const node = cluster.addNode({ name: server.name, machineId: server.id, pool: server.name, ...spec });
      if (workload) cluster.addWorkload({ name: 'web', namespace: node.pool, ...workload });
      return { server, node };
    },
    addHypervisor(name: string) {
      const server = addServer(name);
      openstack.hypervisors.addService(server.name);
      return server;
    },
    async plan() {
      const fleet = await rig.start('runFleet', { ...job, dryRun: true });
      await fleet.result();
      return fleet.query<FleetPlan>('plan');
    },
    /** What one member's own dry run says. */
    async alone(serverId: string) {
      const run = await rig.start(workflow, { ...input, cloud: 'sandbox', serverId, dryRun: true });
      return run.result().catch(({ cause }) => ({ message: cause.message }));
    },
  };
}

const causeOf = (refusal = '') => refusal.replace('HookFailed: ', '');

describe('a selection with a drain', () => {
  test.concurrent('shows Nodes, pods and refusals as single dry runs do, and starts no refused member', async () => {
    const { job, addMachine, addServer, alone } = site([kubernetes]);
    const { node, server } = addMachine('a', {}, { providerID: 'k3s://a' });
    const others = [addMachine('b', { volumes: scratch }).server, addServer('c')];
    const pods = `Pods to evict: ${node.pool}/${rig.sandbox.kubernetes.podsOn(node.name)[0]!.name}.`;

    const { fleet, plan } = await planned(rig, { ...job, maxFailures: 2 });

    const [drained, ...refused] = plan.members;
    expect(plan.totals).toEqual({ downtime: 1, dataLoss: 0, refused: 2 });
    expect(drained!.steps).toEqual((await alone(server.id)).steps);
    for (const { id, refusal } of refused) expect((await alone(id!)).message).toContain(causeOf(refusal));
    const page = await detailsOf(fleet);
    for (const shown of [page, fleetPlanLines(plan).join('\n')]) {
      for (const words of ['by its name', pods, 'would lose its emptyDir', 'No Node']) expect(shown).toContain(words);
    }

    await fleet.signal('approve');
    const result = await fleet.result().catch(({ cause }) => cause.details[0]);
    expect(endingsOf(result)).toEqual(['changed', 'HookFailed', 'HookFailed']);
    expect(others.flatMap(({ id }) => rig.sandbox.journal.writes(id))).toEqual([]);
  });

  test.concurrent('keeps its planId when a pod comes, unless that refuses a member', async () => {
    const { addMachine, plan } = site([kubernetes]);
    const namespace = addMachine('a').node.pool;
    const { planId } = await plan();

    rig.sandbox.kubernetes.addWorkload({ name: 'web', namespace });
    expect(await plan()).toMatchObject({ planId });
    rig.sandbox.kubernetes.addWorkload({ name: 'cache', namespace, volumes: scratch });
    expect((await plan()).planId).not.toBe(planId);
  });

  test.concurrent('refuses members that fit one Node, except one that fits it by ID', async () => {
    const { addMachine, addServer, plan } = site([kubernetes]);
    const { server, node } = addMachine('a', undefined, { providerID: '' });
    node.systemUUID = server.id;
    const doubtful = [addServer('a'), addMachine('b', undefined, { providerID: '' }).server, addServer('b')];

    const refused = (await plan()).members.filter(({ refusal }) => refusal?.includes('Several members fit Node'));

    expect(refused.map(({ id }) => id).sort()).toEqual(doubtful.map(({ id }) => id).sort());
  });

  test.concurrent('refuses a deletion that would lose a local volume', async () => {
    const { addMachine, plan } = site([kubernetes], 'terminateServer', {});
    const { name, pool: namespace } = addMachine('a').node;
    rig.sandbox.kubernetes.localVolumes.push({ name, namespace, claim: 'data', node: name });

    expect(await plan()).toMatchObject({
      totals: { dataLoss: 0, refused: 1 },
      members: [{ refusal: expect.stringContaining(`claim ${namespace}/data would lose`) }],
    });
  });

  test.concurrent('names guests, and refuses a suspended one and two machines of one service', async () => {
    const { addHypervisor, addServer, plan, alone } = site([hypervisor]);
    const { nova } = rig.sandbox.openstack;
    const [a, b] = [addHypervisor('a'), addHypervisor('b'), addHypervisor('c')];
    addServer('c.south.example');
    const guest = nova.addServer({ host: a.name, name: 'db\u001b[2J\n1' });
    nova.addServer({ host: b.name, status: 'SUSPENDED' });

    const [drained, stuck, ...twins] = (await plan()).members;

    expect(drained!.steps).toContain(`Migrate server ${guest.id} (db [2J 1) off ${a.name} (live).`);
    expect(drained!.steps).toEqual((await alone(a.id)).steps);
    expect(stuck!.refusal).toContain('SUSPENDED');
    expect((await alone(b.id)).message).toContain(causeOf(stuck!.refusal));
    expect(twins).toMatchObject(Array(2).fill({ refusal: expect.stringContaining('Several members fit compute') }));
  });

  test.concurrent("refuses every member if the hook's login lacks the rights", async () => {
    const { addHypervisor, plan } = site([{ ...hypervisor, cloud: 'sandbox' }]);
    ['a', 'b'].forEach(addHypervisor);

    expect((await plan()).members).toMatchObject(Array(2).fill({ refusal: expect.stringContaining('403') }));
  });
});

test.concurrent('a selection warns of a workflow hook that has no worker', async () => {
  const { addServer, plan } = site([{ type: 'workflow', taskQueue: 'nobody', before: 'prepare' }]);
  addServer('a');

  expect(await plan()).toMatchObject({
    totals: { refused: 0 },
    members: [{ warning: 'A hook would wait: no worker polls task queue nobody.' }],
  });
});

// These watch or break the whole cluster, so they run alone.

test('a selection has no plan while its cluster does not answer, and says why', async () => {
  const { job, addMachine } = site([kubernetes]);
  addMachine('a');
  const fault = rig.sandbox.faults.inject({ service: 'kubernetes', times: -1 }, { kind: 'status', status: 503 });
  const fleet = await rig.start('runFleet', { ...job, dryRun: true });

  await statusOf(fleet, ({ lastCallError }) => lastCallError?.includes('Kubernetes'));
  await expect(fleet.query('plan')).rejects.toThrow('no plan yet');
  fault.remove();

  expect(await fleet.result()).toMatchObject({ outcome: 'planned', totals: { downtime: 1, refused: 0 } });
});

test('the drains of 1,000 members are planned from a few listings, with no workflow for each', async () => {
  const { job, addMachine } = site([kubernetes, hypervisor]);
  const { journal, openstack } = rig.sandbox;
  for (let index = 0; index < 1000; index++) {
    const { name } = addMachine(String(index), {}).server;
    openstack.hypervisors.addService(name);
    openstack.nova.addServer({ host: name, name: randomBytes(100).toString('hex') });
  }
  const earlier = journal.requests().length;

  const { fleet, plan } = await planned(rig, job);

  expect(journal.requests().length - earlier).toBeLessThanOrEqual(30);
  expect((await fleet.describe()).historyLength).toBeLessThan(50);
  expect(plan.totals).toEqual({ downtime: 1000, dataLoss: 0, refused: 0 });
  const [last] = (await fleet.query<FleetPlan, [object]>('plan', { from: 999 })).members;
  expect(last!.steps!.join(' ')).toMatch(/Pods to evict: .*Migrate server .*Reboot server/);
  await fleet.signal('reject');
  expect(await fleet.result()).toMatchObject({ outcome: 'rejected' });
});

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { takeCensuses } from '../../src/activities/census';
import { policyLimitsOf } from '../../src/activities/census/cover';
import { checkPolicies } from '../../src/activities/census/findings';
import { LatestRead } from '../../src/activities/census/latest-read';
import { coverOf } from '../../src/activities/census/plans';
import { vetPolicies } from '../../src/activities/census/policies';
import { Site } from '../../src/activities/census/site';
import { pack } from '../../src/model/stored/packed';
import type { Limit, Roster } from '../../src/model/stored/room';
import { Clouds } from '../../src/providers/registry';
import { type Sandbox, startSandbox } from '../../src/sandbox';
import { folderWith } from '../config/scratch';

const drain = { type: 'kubernetes', context: 'sandbox' };
const POLICY: Limit = { type: 'policy', name: 'web' };
let sandbox: Sandbox;

beforeEach(async () => void (sandbox = await startSandbox()));
afterEach(() => sandbox.close());

/** Temporal, in which only these workflows run. */
function temporal(running: Record<string, Roster | true> = {}) {
  const getHandle = (id: string) => ({
    describe: async () => ({ runId: randomUUID(), status: { name: running[id] ? 'RUNNING' : 'COMPLETED' }, raw: {} }),
    query: async () => pack(running[id]),
  });
  return { workflow: { getHandle } } as unknown as Client;
}

function site(policy: object = {}, select: object = {}, settings: object = {}) {
  const policies = { web: { select: { cloud: 'sandbox', kind: 'server', ...select }, ...policy } };
  const HOME = folderWith({
    'rackhand.yaml': JSON.stringify({ requestsPerSecond: 1000, policies, ...settings }),
    'clouds.yaml': sandbox.openstack.cloudsYaml(),
    '.kube/config': sandbox.kubernetes.kubeconfig(),
  });
  const files = { RACKHAND_CONFIG: join(HOME, 'rackhand.yaml'), OS_CLIENT_CONFIG_FILE: join(HOME, 'clouds.yaml') };
  const clouds = new Clouds({ ...sandbox.env(), HOME, ...files }, { onCall() {}, vet: vetPolicies });
  const { cloud, kind } = policies.web.select as { cloud: string; kind: 'server' };
  const machine = (id: string) => ({ cloud, kind, id });
  async function census(ids: string[], limit: Limit = POLICY, client = temporal(), workflowId = 'asker') {
    const claims = ids.map((id) => ({ machine: machine(id), limits: [limit] }));
    const now = new Site(clouds, client, Date.now() + 1, { workflowId, namespace: 'default' });
    const [taken] = Object.values(await takeCensuses(now, [limit], claims));
    return { ...taken!, why: Object.fromEntries(taken!.unavailable.map(({ name, why }) => [name, why])) };
  }
  return { clouds, machine, census };
}

const addServer = (name: string, spec = {}) => sandbox.openstack.nova.addServer({ name, ...spec });

test('a policy counts what is off or broken in each present group, and rounds a percentage up', async () => {
  const inRack = (rack: string, spec = {}) => ({ tags: ['web', `rack=${rack}`], ...spec });
  const [a] = ['a', 'b', 'c'].map((name) => addServer(name, inRack('1')));
  const off = addServer('off', inRack('2', { status: 'SHUTOFF' }));
  addServer('broken', inRack('2', { status: 'ERROR' }));
  const other = addServer('other', { status: 'ERROR' });
  const { census, clouds } = site(
    { groupBy: 'tag:rack', maxUnavailable: '34%', maxUnavailableGroups: 1 },
    { tags: ['web'] },
  );

  const { groups, allowances, maxGroups, why } = await census([a!.id, off.id, other.id]);

  expect(groups).toEqual({ [a!.id]: '1', [off.id]: '2' });
  expect([allowances, maxGroups]).toEqual([{ 1: 2, 2: 1 }, 1]);
  expect(why).toEqual({ off: 'it is off', broken: 'it is in ERROR' });
  expect(await checkPolicies(clouds, undefined, [])).toEqual([
    ['note', 'Policy web', expect.stringMatching(/^covers 5 servers, 2 unavailable: .*off \(it is off\)/)],
  ]);
});

test("in a policy's ids, a whole name serves for an ID", async () => {
  const [named, listed, other] = ['db-1', 'db-2', 'db-10'].map((name) => addServer(name).id);
  const { census } = site({}, { ids: ['DB-1', listed] });
  expect((await census([named!, listed!, other!])).groups).toEqual({ [named!]: '', [listed!]: '' });
});

test('a policy on Equinix Metal, which cannot list, counts devices by ID and refuses a name', async () => {
  const [on, off] = ['active', 'inactive'].map(
    (state) => sandbox.equinixMetal.addDevice({ hostname: state, state }).id,
  );
  const select = { cloud: 'equinix-metal', kind: 'host' };
  const { groups, why } = await site({}, { ...select, ids: [on!.toUpperCase(), off] }).census([on!]);
  expect([groups, why]).toEqual([{ [on!]: '' }, { inactive: 'it is off' }]);
  expect(() => site({}, { ...select, ids: [on, 'inactive'] })).toThrow(/line 1.*needs a UUID in place of "inactive"/);
});

test("the check names those of a policy's ids that match no machine", async () => {
  const { id } = addServer('db-1');
  addServer('db-2');
  expect(await checkPolicies(site({}, { ids: [id, 'DB-2', 'bd-3'] }).clouds, undefined, [])).toEqual([
    ['FAIL', 'Policy web', expect.stringContaining('covers no server for these of its ids: bd-3;')],
  ]);
});

test('the check says how many machines lack the tag that a policy groups by', async () => {
  for (const tag of ['rack=1', 'rak=2', 'rak=3']) addServer(tag, { tags: [tag] });
  expect(await checkPolicies(site({ groupBy: 'tag:rack' }).clouds, undefined, [])).toEqual([
    ['note', 'Policy web', 'covers 3 servers, 0 unavailable; no tag:rack on 2, which count as one group'],
  ]);
});

test('the check fails for a policy that covers nothing, unless that is allowed', async () => {
  addServer('a', { tags: ['web'] });
  const verdict = async (policy = {}) =>
    (await checkPolicies(site(policy, { tags: ['wbe'] }).clouds, undefined, []))[0];
  expect(await verdict()).toEqual(['FAIL', 'Policy web', expect.stringContaining('covers no server, so it limits')]);
  expect(await verdict({ allowUnmatched: true })).toEqual(['note', 'Policy web', 'covers 0 servers, 0 unavailable']);
});

test('a server in a hold does not count under a policy', async () => {
  const held = addServer('held', { status: 'SHUTOFF' });
  const { groups, why } = await site().census([held.id], POLICY, temporal({ [`rackhand-hold:${held.id}`]: true }));
  expect([groups, why]).toEqual([{}, {}]);
});

test("a policy's drain shows Nodes that are not Ready or cordoned, from one listing", async () => {
  const specs = { fine: {}, silent: { ready: 'Unknown' }, cordoned: { cordonedBy: 'kubectl' } } as const;
  for (const [name, spec] of Object.entries(specs))
    sandbox.kubernetes.addNode({ name, providerID: `openstack:///${addServer(name).id}`, ...spec });
  const { why } = await site({ hooks: [drain] }).census([addServer('no-node').id]);
  expect(why).toEqual({ silent: 'Node silent is not Ready', cordoned: 'Node cordoned is cordoned' });
  expect(sandbox.journal.requests().filter(({ path }) => path.startsWith('/api/v1'))).toHaveLength(1);
});

test("a policy's hypervisor hook shows compute services that are disabled or down", async () => {
  const specs = { fine: {}, disabled: { status: 'disabled', disabledReason: 'fan' }, down: { forcedDown: true } };
  const [id] = Object.entries(specs).map(([name, spec]) => {
    sandbox.openstack.hypervisors.addService(name, spec as object);
    return addServer(name).id;
  });
  expect((await site({ hooks: [{ type: 'hypervisor', cloud: 'sandbox-admin' }] }).census([id!])).why).toEqual({
    disabled: 'compute service disabled is disabled (fan)',
    down: 'compute service down is down',
  });
});

test('a compute service that a run has disabled counts for every run but that one', async () => {
  const disabledReason = 'Rackhand: namespace default, workflow repair';
  sandbox.openstack.hypervisors.addService('own', { status: 'disabled', disabledReason });
  const { id } = addServer('own');
  const { census } = site({ hooks: [{ type: 'hypervisor', cloud: 'sandbox-admin' }] });
  expect((await census([id])).why).toHaveProperty('own');
  expect((await census([id], POLICY, temporal(), 'repair')).why).toEqual({});
});

test('a host counts while it has failed or is being deployed', async () => {
  const add = (hostname: string, status: string) => sandbox.maas.addMachine({ hostname, status } as object);
  add('fine', 'Deployed');
  add('failed', 'Failed deployment');
  add('busy', 'Deploying');
  const { why } = await site({}, { cloud: 'maas', kind: 'host' }).census(['any']);
  expect(Object.keys(why).sort()).toEqual(['busy', 'failed']);
});

test('there is no room while the provider cannot be read', async () => {
  const { id } = addServer('a');
  sandbox.faults.inject({ path: /servers\/detail/, times: -1 }, { kind: 'status', status: 503 });
  expect(await site().census([id])).toMatchObject({ unreadable: expect.stringContaining('503'), groups: {} });
});

test('a policy covers a machine under another name of its cloud, and no other endpoint or selection', async () => {
  const [web, other] = [addServer('web', { tags: ['web'] }), addServer('other')];
  const { clouds } = site({}, { tags: ['web'] });
  const limitsOf = (cloud: string, id: string) => policyLimitsOf(clouds, { cloud, kind: 'server', id }, Date.now());
  expect(await limitsOf('sandbox-admin', web.id)).toEqual([POLICY]);
  expect([await limitsOf('sandbox', other.id), await limitsOf('scaleway', web.id)]).toEqual([[], []]);
});

test("a policy whose cloud gives no region is not passed under a name that gives the cloud's only one", async () => {
  const { clouds } = site({}, { cloud: 'sandbox-application' });
  const machine = { cloud: 'sandbox-application/RegionOne', kind: 'server', id: addServer('web').id } as const;
  await expect(policyLimitsOf(clouds, machine, Date.now())).rejects.toThrow('the two names differ in their region');
});

test('a policy of plain hosts covers them in every cloud that lists them, and no others', async () => {
  const clouds = { ceph: { provider: 'ssh', hosts: ['a'] }, all: { provider: 'ssh', hosts: ['a', 'b'] } };
  const worker = site({}, { cloud: 'ceph', kind: 'host' }, { clouds }).clouds;
  const limitsOf = (id: string) => policyLimitsOf(worker, { cloud: 'all', kind: 'host', id }, Date.now());
  expect([await limitsOf('a'), await limitsOf('b')]).toEqual([[POLICY], []]);
});

test('a fleet counts its broken members, but not those that may be off, and nothing once it has ended', async () => {
  const servers = [{}, { status: 'SHUTOFF' }, { status: 'SHUTOFF' }, { status: 'ERROR' }].map((spec, index) =>
    addServer(`m${index}`, spec),
  );
  const { census, machine } = site();
  const members = servers.map(({ id }, index) => ({ ...machine(id), group: `g${index}`, mayBeOff: index > 1 }));
  const fleet = { concurrentGroups: 1, hookLists: [], members: [...members, machine(randomUUID())] };
  const limit: Limit = { type: 'fleet', workflowId: 'fleet' };
  const ids = [servers[0]!.id];

  const { why, groups, maxGroups } = await census(ids, limit, temporal({ fleet }));

  expect([why, groups, maxGroups]).toEqual([{ m1: 'it is off', m3: 'it is in ERROR' }, { [ids[0]!]: 'g0' }, 1]);
  expect((await census(ids, limit)).groups).toEqual({});
});

test('a control plane counts its Nodes that are not Ready, and one that is out and missing', async () => {
  const add = (name: string, role: string, spec = {}) =>
    sandbox.kubernetes.addNode({ name, labels: { [`node-role.kubernetes.io/${role}`]: '' }, ...spec });
  add('cordoned', 'control-plane', { cordonedBy: 'kubectl' });
  add('etcd', 'etcd', { ready: 'Unknown' });
  add('worker', 'worker', { ready: 'Unknown' });
  const limit: Limit = { type: 'control-plane', cluster: 'x', context: 'sandbox', node: { name: 'gone', id: 'uid' } };
  expect(await site().census(['machine'], limit)).toMatchObject({
    groups: { machine: '' },
    allowances: { '': 1 },
    unavailable: [{ why: 'Node etcd is not Ready' }, { id: 'machine', why: 'Node gone is missing' }],
  });
});

describe('a plan that stops other machines too', () => {
  function cover(policy: object, select: object, ids: string[]) {
    const { clouds, machine } = site(policy, select);
    const disrupted = ids.map(machine);
    return coverOf(new Site(clouds, undefined, Date.now()), { target: disrupted[0], disrupted, hooks: [] });
  }

  test('claims room for each, and is refused if they can never fit together', async () => {
    const ids = [1, 2].map(() => sandbox.openstack.ironic.addNode({ state: 'active' }).id);
    const select = { cloud: 'sandbox-admin', kind: 'host' };
    expect((await cover({ maxUnavailable: 2 }, select, ids)).claims).toMatchObject(
      ids.map(() => ({ limits: [POLICY] })),
    );
    await expect(cover({}, select, ids)).rejects.toThrow('can never fit the policy web, as it stops 2 machines');
  });

  test.each([
    ['kubernetes sandbox', drain],
    ['workflow', { type: 'workflow', taskQueue: 'ops', before: 'ask' }],
  ])('is refused if one of those would miss the hook %s of its policy', async (title, hook) => {
    const ids = [addServer('a').id, addServer('b').id];
    await expect(cover({ hooks: [hook] }, {}, ids)).rejects.toThrow(`without the hook ${title}`);
  });

  test('is not refused for a server that is off, if only a selection assumes its stop', async () => {
    const { clouds, machine } = site({ hooks: [drain] });
    const request = { disrupted: [machine(addServer('off', { status: 'SHUTOFF' }).id)], hooks: [] };
    const now = new Site(clouds, undefined, Date.now());
    expect((await coverOf(now, request, { id: 'volume' })).claims).toMatchObject([{ limits: [POLICY] }]);
    await expect(coverOf(now, request)).rejects.toThrow('without the hook');
  });
});

test('no policy covers a server that has gone since it was last listed', async () => {
  const { clouds, machine, census } = site({}, { name: 'web-*' });
  const { id } = addServer('db-1');
  await census([id]);
  sandbox.openstack.nova.remove(id);
  expect(await policyLimitsOf(clouds, machine(id), Date.now() + 1)).toEqual([]);
});

test("a policy covers a server in another zone that is asked for by its bare ID, and another's does not", async () => {
  const { id } = sandbox.scaleway.addServer({ name: 'web-1', zone: 'nl-ams-1' });
  async function limitsUnder(name: string) {
    const { clouds, machine } = site({}, { cloud: 'scaleway', name });
    return policyLimitsOf(clouds, machine(id), Date.now());
  }
  expect([await limitsUnder('web-*'), await limitsUnder('db-*')]).toEqual([[POLICY], []]);
});

test('all who ask during a read share the next one, and an older asker takes the last', async () => {
  let reads = 0;
  const latest = new LatestRead(async () => ++reads);
  const answers = [0, Infinity, Infinity, 0].map((time) => latest.since(time));
  expect(await Promise.all(answers)).toEqual([1, 2, 2, 1]);
});

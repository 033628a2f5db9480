import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { parseInput } from '../../src/operations/schemas';
import { CallFailure } from '../../src/providers/errors';
import { KubernetesApi } from '../../src/providers/kubernetes/api';
import { evictionsMemo, nextRound } from '../../src/providers/kubernetes/evictions';
import { missingResidents, readyResidents } from '../../src/providers/kubernetes/health';
import { contextNamed } from '../../src/providers/kubernetes/kubeconfig';
import { localVolumesOf } from '../../src/providers/kubernetes/local-volumes';
import { matchNode, namesMachine } from '../../src/providers/kubernetes/match';
import { lossesOf, sortPods, underBudgets } from '../../src/providers/kubernetes/pods';
import { kitFor } from '../support/provider';
import * as objects from '../../src/providers/kubernetes/objects';

// What needs a control plane is in test/lab/kubernetes.

const ID = '6f1c2b1e-8a53-4d0c-9f47-2f6d1f0a7c11';
const meta = (name: string, more = {}) => ({
  name,
  namespace: 'shop',
  uid: name,
  resourceVersion: '1',
  creationTimestamp: '2026-01-01T00:00:00Z',
  ...more,
});
const ownedBy = (kind: string, apiVersion = 'apps/v1') => ({
  ownerReferences: [{ apiVersion, kind, controller: true }],
});

function pod(name: string, { metadata = {}, spec = {}, phase = 'Running', ready = 'True' } = {}) {
  const all = meta(name, { labels: { app: 'web' }, ...ownedBy('ReplicaSet'), ...metadata });
  return objects.pod.parse({ metadata: all, spec, status: { phase, conditions: [{ type: 'Ready', status: ready }] } });
}

function budget({ metadata = {}, spec = {}, status = {} } = {}) {
  return objects.budget.parse({
    metadata: meta('budget', { generation: 1, ...metadata }),
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
    status: { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 2, ...status },
  });
}

const names = (pods: objects.Pod[]) => pods.map(({ metadata }) => metadata.name);

test.each([
  [`openstack:///${ID}`, { id: ID }, true],
  [`openstack://RegionOne/${ID.toUpperCase()}`, { id: ID }, true],
  [`openstack:///${ID}`, { id: 'an-ironic-node', tenancy: ID }, true],
  [`scaleway://instance/fr-par-1/${ID}`, { id: ID }, true],
  [`scaleway://fr-par-1/${ID}`, { id: ID }, true],
  [`equinixmetal://${ID}`, { id: ID }, true],
  ['maas:///default/4y3h7n', { id: '4y3h7n' }, true],
  ['metal3://rack/u12/worker-0', { id: ID, name: 'rack~u12' }, true],
  ['metal3://rack/u13/worker-0', { id: ID, name: 'rack~u12' }, false],
  ['maas:///default/x4y3h7n', { id: '4y3h7n' }, false],
  ['maas:///4y3h7n/8aa2kq', { id: '4y3h7n' }, false],
  ['aws:///eu-west-1a/i-0abc', { id: ID }, false],
  [`metal3://${ID}`, { id: ID }, undefined],
  ['k3s://worker-1', { id: ID }, undefined],
  ['', { id: ID }, undefined],
  ['baremetalhost:///rack/u12/9d2f', { id: ID, name: 'rack~u12' }, true],
  ['baremetalhost:///rack/u12/9d2f', { id: ID, name: 'u12' }, undefined],
  ['talos://metal/10.0.0.5', { id: ID }, undefined],
])('the providerID "%s" names %j: %s', (providerId, machine, verdict) => {
  expect(namesMachine(providerId, machine)).toBe(verdict);
});

function node(name: string, providerID = '', systemUUID = '') {
  const metadata = meta(name, { labels: { 'kubernetes.io/hostname': name, zone: 'z1' } });
  return objects.node.parse({ metadata, spec: { providerID }, status: { nodeInfo: { systemUUID } } });
}

describe('the Node of web-1.south.example', () => {
  const machine = { id: ID, name: 'Web-1.south.example' };
  const SWAPPED = '1E2B1C6F-538A-0C4D-9F47-2F6D1F0A7C11';
  test.each([
    ['providerID', 'a', [node('web-1'), node('b', '', ID), node('a', `openstack:///${ID}`)]],
    ['systemUUID', 'a', [node('web-1'), node('a', 'k3s://a', ID)]],
    ['systemUUID', 'a', [node('a', 'talos://metal/10.0.0.5', SWAPPED)]],
    ['name', 'web-1.south.example', [node('web-1'), node('web-1.south.example')]],
    ['name', 'web-1', [node('web-1', 'k3s://web-1'), node('web-10')]],
  ])('is found by %s (%#)', (by, name, nodes) => {
    expect(matchNode(nodes, machine)).toMatchObject({ by, node: { metadata: { name } } });
  });

  test.each([
    ['another full name', [node('web-1.north.example')], undefined, 'No Node'],
    ['a namesake that is another machine', [node('web-1', 'openstack:///other')], undefined, 'No Node'],
    ['one of two clones', [node('a', '', ID), node('b', '', ID)], undefined, 'Several Nodes have the systemUUID'],
    ['the named one, if another has its UUID', [node('a'), node('b', '', ID)], 'a', 'Node b has the systemUUID'],
  ])('is not %s', (_, nodes, nodeName, words) => {
    expect(matchNode(nodes, machine, nodeName)).toMatchObject({ message: expect.stringContaining(words) });
  });

  test('goes by the full name that MAAS gives beside a short one', () => {
    const host = { id: 'abc123', name: 'web-1', aliases: ['web-1.south.example'] };
    const [north, south] = [node('web-1.north.example'), node('web-1.south.example')];
    expect(matchNode([north], host)).toMatchObject({ type: 'NotFound' });
    expect(matchNode([north, south], host)).toEqual({ by: 'name', node: south });
  });
});

const pinned = (key: string, value: string) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }] } },
});
const mounting = (volume: object) => [pod('db', { spec: { volumes: [{ name: 'data', ...volume }] } })];
test.each([
  ['a local volume that no pod uses now', { local: {}, ...pinned('kubernetes.io/hostname', 'a') }, [], true],
  ['a CSI volume that is tied to the Node', pinned('kubernetes.io/hostname', 'a'), [], true],
  [
    'a hostPath volume of a pod on it',
    { hostPath: {} },
    mounting({ persistentVolumeClaim: { claimName: 'db-data' } }),
    true,
  ],
  ['a hostPath volume of a pod elsewhere', { hostPath: {} }, [], false],
  ['another Node’s local volume', { local: {}, ...pinned('kubernetes.io/hostname', 'b') }, [], false],
  ['a volume of its zone', pinned('zone', 'z1'), [], false],
  [
    'an unclaimed local volume',
    { local: {}, claimRef: undefined, ...pinned('kubernetes.io/hostname', 'a') },
    [],
    false,
  ],
  ['a pod’s ephemeral volume', pinned('kubernetes.io/hostname', 'a'), mounting({ ephemeral: {} }), false],
])('whether %s goes with the machine', (_, spec, pods, isLocal) => {
  const claimRef = { namespace: 'shop', name: 'db-data' };
  const volume = objects.volume.parse({ metadata: { name: 'v' }, spec: { claimRef, ...spec } });
  expect(localVolumesOf(node('a'), pods, [volume])).toHaveLength(isLocal ? 1 : 0);
});

test('a DaemonSet’s pod whose status still names the container from before the boot is not ready again', () => {
  const agent = (containerID: string) => {
    const each = pod('agent', { metadata: ownedBy('DaemonSet') });
    each.status.containerStatuses = [{ containerID }];
    return each;
  };
  const before = readyResidents([agent('old'), pod('web')]);
  expect([[], [agent('old')], [agent('new')]].map((pods) => missingResidents(before, pods).length)).toEqual([1, 1, 0]);
});

test.each([
  ['a webhook', { declined: ['a'] }, 5],
  ['a webhook, for ten minutes', { declined: ['a'], progressAt: -600_000 }, 60],
  ['its budget', { overBudget: ['a'] }, 15],
  ['its budget, for ten minutes', { overBudget: ['a'], progressAt: -600_000 }, 600],
])('a pod that was held back by %s is asked for again after a gap', (_, memo, seconds) => {
  const asked = (now: number) => nextRound([pod('a')], [budget()], evictionsMemo.parse(memo), now).unlikely.length;
  expect([asked(seconds * 1000 - 1), asked(seconds * 1000)]).toEqual([0, 1]);
});

test.each([
  ['deleteVolume', {}],
  ['moveVolume', { toServerId: ID }],
] as const)('%s takes no hook that drains a machine', (workflow, more) => {
  const withHook = (hook: object) => () => parseInput(workflow, { cloud: 'a', volumeId: ID, ...more, hooks: [hook] });
  expect(withHook({ type: 'kubernetes', context: 'prod' })).toThrow('a volume cannot be drained');
  expect(withHook({ type: 'webhook', name: 'tickets' })).not.toThrow();
});

describe('pods', () => {
  const tolerating = (toleration: object) => ({ spec: { tolerations: [toleration] } });

  test('of a DaemonSet and mirror pods stay, and those that tolerate a cordon go last or stay', () => {
    const pods = [
      pod('tolerant', tolerating({ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' })),
      pod('ordinary', tolerating({ operator: 'Exists', effect: 'NoExecute' })),
      pod('agent', { metadata: ownedBy('DaemonSet') }),
      pod('namesake', { metadata: ownedBy('DaemonSet', 'other.example/v1') }),
      pod('static', { metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } }),
      pod('going', { metadata: { deletionTimestamp: '2026-01-01T00:00:30Z' } }),
    ];
    const { staying, leaving, toEvict } = sortPods(pods, {});
    expect([staying, leaving, toEvict].map(names)).toEqual([
      ['agent', 'static'],
      ['going'],
      ['ordinary', 'namesake', 'tolerant'],
    ]);
    expect(names(sortPods(pods, { leaveTolerantPods: true }).staying)).toEqual(['tolerant', 'agent', 'static']);
  });

  test('each kind of loss needs its own leave, unless the pod has finished', () => {
    const fragile = { metadata: { ownerReferences: [] }, spec: { volumes: [{ name: 'cache', emptyDir: {} }] } };
    expect(lossesOf(pod('a', fragile), { evictUnmanagedPods: true })).toEqual([expect.stringContaining('emptyDir')]);
    expect(lossesOf(pod('a', fragile), { deleteEmptyDirData: true })).toEqual([
      expect.stringContaining('no controller'),
    ]);
    expect(lossesOf(pod('a', { ...fragile, phase: 'Succeeded' }), {})).toEqual([]);
  });

  const selecting = (operator: string, values?: string[]) => ({
    spec: { selector: { matchExpressions: [{ key: 'app', operator, values }] } },
  });
  test.each([
    ['has no room', {}, {}, false],
    ['has room', {}, { status: { disruptionsAllowed: 1 } }, true],
    ['is not yet processed', {}, { metadata: { generation: 2 }, status: { disruptionsAllowed: 1 } }, false],
    ['is of another namespace', {}, { metadata: { namespace: 'other' } }, true],
    ['has an empty selector', {}, { spec: { selector: {} } }, false],
    ['has no selector', {}, { spec: { selector: undefined } }, true],
    ['selects it by In', {}, selecting('In', ['db', 'web']), false],
    ['leaves it out by NotIn', {}, selecting('NotIn', ['web']), true],
    ['selects it by Exists', {}, selecting('Exists'), false],
    ['leaves it out by DoesNotExist', {}, selecting('DoesNotExist'), true],
    ['has no room, but the pod is pending', { phase: 'Pending' }, {}, true],
    ['is broken, and the pod is unready', { ready: 'False' }, {}, false],
    ['is met, and the pod is unready', { ready: 'False' }, { status: { currentHealthy: 2 } }, true],
    ['always lets the unready go', { ready: 'False' }, { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } }, true],
  ])('under a budget that %s', (_, podSpec, budgetSpec, isFree) => {
    expect(underBudgets([pod('a', podSpec)], [budget(budgetSpec)]).free).toHaveLength(isFree ? 1 : 0);
  });

  test('share the room of one budget', () => {
    const { free } = underBudgets([pod('a'), pod('b'), pod('c')], [budget({ status: { disruptionsAllowed: 2 } })]);
    expect(names(free)).toEqual(['a', 'b']);
  });
});

describe('a context', () => {
  const folder = mkdtempSync(join(tmpdir(), 'rackhand-kubeconfig-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const kubeconfig = (cluster: string, user = '{token: first}') =>
    `contexts: [{name: prod, context: {cluster: c, user: u}}]\r\nclusters: [{name: c, cluster: ${cluster}}]\r\nusers: [{name: u, user: ${user}}]\r\n`;

  test('comes from the first file that has it, with paths relative to that file', () => {
    const first = write(
      'a/config',
      `\uFEFF${kubeconfig('{server: "https://127.0.0.1:1", certificate-authority: ca.pem, insecure-skip-tls-verify: false}')}`,
    );
    const second = write('b/config', kubeconfig('{server: "https://127.0.0.1:2"}', '{token: second}'));
    expect(
      contextNamed('prod', {
        KUBECONFIG: [join(folder, 'missing'), write('empty', ''), first, second].join(delimiter),
      }),
    ).toMatchObject({
      cluster: { server: 'https://127.0.0.1:1', ca: { path: join(folder, 'a/ca.pem') }, insecure: false },
      user: { token: 'first' },
    });
  });

  test('in a pod is the service account', () => {
    const { cluster } = contextNamed('in-cluster', { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '443' });
    expect(cluster.server).toBe('https://[::1]:443');
  });

  test.each([
    ['prod', undefined, 'has no kubeconfig'],
    ['in-cluster', kubeconfig('{server: "https://127.0.0.1:1"}'), 'is not in a pod'],
    ['Prod', kubeconfig('{server: "https://127.0.0.1:1"}'), 'has no context "Prod"; it has prod'],
    ['prod', kubeconfig('{}'), 'server: '],
    ['prod', kubeconfig('{server: "https://127.0.0.1:1", proxy-url: "ftp://127.0.0.1:2"}'), 'proxy-url: must be'],
  ])('"%s" never falls back to another address (%#)', (name, text, message) => {
    const KUBECONFIG = text ? write('config', text) : join(folder, 'missing');
    expect(() => contextNamed(name, { KUBECONFIG })).toThrow(message);
  });
});

describe('the API', () => {
  let answer: (url: URL) => [number, unknown];
  const server = createServer((request, response) => {
    const [status, body] = answer(new URL(request.url!, 'http://127.0.0.1'));
    response.writeHead(status).end(JSON.stringify(body));
  });
  let api: KubernetesApi;
  const call = { purpose: 'act' } as const;
  beforeAll(async () => {
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
    const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    api = new KubernetesApi(url, { current: async () => ({ headers: {}, tls: {} }), discard() {} }, kitFor());
  });
  afterAll(() => server.close().closeAllConnections());

  test('is read to the last page', async () => {
    answer = ({ searchParams }) => {
      const isLast = searchParams.get('continue') === 'a&b';
      return [200, { items: [pod(isLast ? 'second' : 'first')], metadata: { continue: isLast ? '' : 'a&b' } }];
    };
    expect(names(await api.podsOn('node', call))).toEqual(['first', 'second']);
  });

  test('proves a Node gone only by its own not-found', async () => {
    answer = () => [404, { kind: 'Status', details: { name: 'node' } }];
    expect(await api.node('node', call)).toBeUndefined();
    answer = () => [404, 'no route'];
    await expect(api.node('node', call)).rejects.toBeInstanceOf(CallFailure);
  });

  test('refusing an eviction for want of rights is final, unless the cluster has answered before', async () => {
    answer = () => [403, { kind: 'Status', message: 'cannot create resource "pods/eviction"' }];
    api.hasAnswered = false;
    await expect(api.evict(pod('a'), call)).rejects.toMatchObject({ type: 'Unauthorized' });
    api.hasAnswered = true;
    await expect(api.evict(pod('a'), call)).rejects.toMatchObject({ options: { lasting: true } });
  });
});

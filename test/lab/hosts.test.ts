/** @jest-environment ./test/support/one-pool.js */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { WorkflowHandle } from '@temporalio/client';
import { openstack } from '../../src/providers/openstack';
import { eventually } from '../support/eventually';
import { drive, kitFor, observe } from '../support/provider';
import { failureOf, statusOf } from '../support/rig';
import { Cloud, hostSpec, longBackoff, secretFiles, uniqueMac, uniqueName } from '../workflows/hosts/sites';
import { useLab } from './lab';

// These tests are whole lifecycles, and run side by side.
jest.setTimeout(300_000);

const { lab, rig } = useLab({ files: secretFiles });
const cloud = new Cloud(rig, 'lab-demo');
const image = { image: 'http://images.invalid/one.qcow2', imageChecksum: 'ab'.repeat(32) };
const otherImage = { image: 'http://images.invalid/two.qcow2', imageChecksum: 'cd'.repeat(32) };
const bmc = { driver: 'lab', address: 'pretend', credentialsSecret: 'right' };

const stateOf = async (id: string) => (await lab.demo.node(id))?.provision_state;
const reaches = (id: string, state: string) => eventually(async () => (await stateOf(id)) === state, state);
const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);
const labCommand = (...args: string[]) => promisify(execFile)(join(__dirname, 'openstack-lab'), args);

/** The lengths of the run's backoffs, from its timers. */
async function backoffsOf(handle: WorkflowHandle) {
  const { events } = await handle.fetchHistory();
  return (events ?? []).flatMap(({ timerStartedEventAttributes: timer, userMetadata }) => {
    const isBackoff = Buffer.from(userMetadata?.summary?.data ?? []).includes('Back off');
    const length = timer?.startToFireTimeout;
    return isBackoff && length ? [Number(length.seconds) * 1000 + (length.nanos ?? 0) / 1e6] : [];
  });
}

const setField = (id: string, field: string, value: unknown) =>
  eventually(() => lab.demo.call('ironic', 'PATCH', `/v1/nodes/${id}`, [{ op: 'add', path: `/${field}`, value }]));

/** A new project whose one user has these roles, and the provider as that user. */
async function newAccount(roles: string[]) {
  const keystone = async (method: string, path: string, body?: object) =>
    (await lab.admin.send('keystone', method, path, body)).body;
  const [name, password] = [uniqueName(), randomUUID()];
  const { project } = await keystone('POST', '/projects', { project: { name } });
  const { user } = await keystone('POST', '/users', { user: { name, password } });
  for (const role of roles) {
    // Answers 409 for a role that exists.
    await keystone('POST', '/roles', { role: { name: role } });
    const [{ id }] = (await keystone('GET', `/roles?name=${role}`)).roles;
    await keystone('PUT', `/projects/${project.id}/users/${user.id}/roles/${id}`);
  }
  const env = {
    HOME: join(lab.folder, 'tmp'),
    OS_AUTH_URL: /auth_url: (\S+)/.exec(lab.cloudsYaml())![1],
    OS_USER_ID: user.id,
    OS_PASSWORD: password,
    OS_PROJECT_ID: project.id,
  };
  return { projectId: project.id as string, provider: openstack.find('openstack', env)!(kitFor()) };
}

async function closedPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

describe('on the real Ironic', () => {
  test.concurrent('a host is enrolled, inspected, provisioned, reimaged, deprovisioned and removed', async () => {
    const { outcome, hostId } = await cloud.run('registerHost', { name: uniqueName(), bmc, bootMac: uniqueMac() });
    expect([outcome, await stateOf(hostId)]).toEqual(['registered', 'manageable']);
    expect((await cloud.run('inspectHost', { hostId })).hardware).toMatchObject({ cpuCount: 8, memoryMb: 32768 });

    const first = await cloud.run('provisionHost', { hostId, ...image, userDataSecret: 'web' });
    expect(await lab.demo.node(hostId)).toMatchObject({ provision_state: 'active', instance_uuid: first.tenancy });
    expect((await cloud.fail('provisionHost', { hostId, ...otherImage })).type).toBe('Conflict');
    await cloud.run('provisionHost', { hostId, ...otherImage, reimage: true });
    expect((await lab.demo.node(hostId)).instance_info.image_source).toBe(otherImage.image);
    const late = await cloud.run('deprovisionHost', { hostId, expectedTenancy: first.tenancy });
    expect([late.outcome, await stateOf(hostId)]).toEqual(['reassigned', 'active']);

    await cloud.run('deprovisionHost', { hostId });
    expect(await lab.demo.node(hostId)).toMatchObject({ provision_state: 'available', instance_uuid: null });
    await cloud.run('deprovisionHost', { hostId, remove: true });
    expect(await stateOf(hostId)).toBeUndefined();
  });

  test.concurrent.each([
    ['verify', 'registerHost', 'manageable'],
    ['inspect', 'inspectHost', 'manageable'],
    ['deploy', 'provisionHost', 'active'],
    ['teardown', 'deprovisionHost', 'available'],
    ['clean', 'deprovisionHost', 'available'],
    ['power', 'setPower', 'active'],
  ])('%s fails twice and then works, with growing gaps', async (operation, workflow, end) => {
    const name = uniqueName();
    const hostId = await lab.seedNode({}, { name });
    if (['deprovisionHost', 'setPower'].includes(workflow)) await cloud.run('provisionHost', { hostId, ...image });
    await lab.setNodeFaults(hostId, { fail: { [operation]: 2 } });
    const inputs: Record<string, object> = {
      registerHost: { name, bmc },
      provisionHost: { hostId, ...image },
      setPower: { hostId, power: 'off' },
    };
    const retry = { initialInterval: 200, maximumAttempts: 3 };
    const handle = await cloud.start(workflow, { ...(inputs[workflow] ?? { hostId }), retry });
    await handle.result();
    const gaps = await backoffsOf(handle);
    expect([gaps.length, gaps[0]! <= 300, gaps[1]! >= 400]).toEqual([2, true, true]);
    expect(await lab.demo.node(hostId)).toMatchObject({ provision_state: end, maintenance: false });
  });

  test.concurrent('a node that is locked during a retry costs no attempt', async () => {
    const hostId = await lab.seedNode({ fail: { deploy: 1 } });
    const handle = await cloud.start('provisionHost', {
      hostId,
      ...image,
      retry: { ...longBackoff, maximumAttempts: 2 },
    });
    await inPhase(handle, 'backing-off');
    await lab.setNodeFaults(hostId, { delay: { power: 10 } });
    const powerOn = () => lab.demo.send('ironic', 'PUT', `/v1/nodes/${hostId}/states/power`, { target: 'power on' });
    await eventually(async () => (await powerOn()).status === 202);
    await handle.signal('retryNow');
    expect((await powerOn()).status).toBe(409);
    expect([(await handle.result()).outcome, (await backoffsOf(handle)).length]).toEqual(['provisioned', 1]);
  });

  test.concurrent('an unreachable BMC is named in the failure, and its record can be removed', async () => {
    const address = `127.0.0.1:${await closedPort()}`;
    const failure = await cloud.fail('registerHost', {
      ...hostSpec(`http://${address}`),
      retry: { maximumAttempts: 1 },
    });
    expect(failure).toMatchObject({ type: 'OperationFailed', message: expect.stringContaining(address) });
    expect((await cloud.run('deprovisionHost', { hostId: failure.details.hostId, remove: true })).removed).toBe(true);
  });

  test.concurrent('a host is removed during its inspection', async () => {
    const hostId = await lab.seedNode({ wait: { inspect: 600 } });
    const inspection = await cloud.start('inspectHost', { hostId });
    await reaches(hostId, 'inspect wait');
    await cloud.run('deprovisionHost', { hostId, remove: true });
    expect([(await failureOf(inspection)).type, await stateOf(hostId)]).toEqual(['Superseded', undefined]);
  });

  test.concurrent('a failed clean that an operator half recovered is cleaned, not taken for done', async () => {
    const hostId = await lab.seedNode({ fail: { clean: 1 } });
    await cloud.fail('provisionHost', { hostId, ...image, retry: { maximumAttempts: 1 } });
    await eventually(
      async () => (await lab.demo.send('ironic', 'DELETE', `/v1/nodes/${hostId}/maintenance`)).status < 300,
    );
    await lab.demo.call('ironic', 'PUT', `/v1/nodes/${hostId}/states/provision`, { target: 'manage' });
    await reaches(hostId, 'manageable');
    const { outcome } = await cloud.run('deprovisionHost', { hostId });
    expect([outcome, await stateOf(hostId)]).toEqual(['deprovisioned', 'available']);
  });

  test.concurrent(
    'a failed deployment is taken up with a corrected image, and a hopeless teardown abandoned',
    async () => {
      const hostId = await lab.seedNode({ fail: { deploy: 1, teardown: -1 } });
      await cloud.fail('provisionHost', { hostId, ...image, retry: { maximumAttempts: 1 } });
      expect((await cloud.run('provisionHost', { hostId, ...otherImage })).outcome).toBe('provisioned');
      const { outcome } = await cloud.run('deprovisionHost', { hostId, remove: true });
      expect([outcome, await stateOf(hostId)]).toEqual(['abandoned', undefined]);
    },
  );

  test.concurrent("a node deleted behind manageHost's back is re-created and adopted", async () => {
    const host = { name: uniqueName(), bmc, bootMac: uniqueMac() };
    const handle = await cloud.start('manageHost', { host, desired: { ...image, power: 'on' } });
    await inPhase(handle, 'steady');
    const { uuid: hostId, instance_uuid } = await lab.demo.node(host.name);
    await lab.demo.call('ironic', 'PUT', `/v1/nodes/${hostId}/maintenance`, { reason: 'Deleting it by hand' });
    await lab.admin.call('ironic', 'DELETE', `/v1/nodes/${hostId}`);
    const transitions = () => lab.writes(hostId).filter(({ path }) => path.endsWith('/states/provision')).length;
    const before = transitions();

    await eventually(async () => (await lab.demo.node(hostId))?.power_state === 'power on');
    await inPhase(handle, 'steady');
    expect(await lab.demo.node(hostId)).toMatchObject({ provision_state: 'active', instance_uuid });
    // Manage and adopt, with no cleaning or deploy.
    expect(transitions() - before).toBe(2);
    expect((await lab.demo.call('ironic', 'GET', `/v1/ports?node=${hostId}`)).ports).toMatchObject([
      { address: host.bootMac },
    ]);
    await cloud.run('deprovisionHost', { hostId, remove: true });
    expect([(await handle.result()).outcome, await stateOf(hostId)]).toEqual(['released', undefined]);
  });
});

describe("the real Ironic's node flags", () => {
  test.concurrent('a retired host is not reimaged, and is cleaned again after a failed clean', async () => {
    const hostId = await lab.seedNode();
    await cloud.run('provisionHost', { hostId, ...image });
    await setField(hostId, 'retired', true);
    const reimage = { hostId, ...otherImage, reimage: true };
    expect((await cloud.fail('provisionHost', { ...reimage, dryRun: true })).type).toBe('Conflict');
    expect([(await cloud.fail('provisionHost', reimage)).type, await stateOf(hostId)]).toEqual(['Conflict', 'active']);

    await lab.setNodeFaults(hostId, { fail: { clean: 2 } });
    expect((await cloud.run('deprovisionHost', { hostId })).outcome).toBe('deprovisioned');
    const node = await lab.demo.node(hostId);
    expect(node).toMatchObject({ provision_state: 'manageable', maintenance: false, last_error: null });
    expect([Number(node.extra.lab_fail_clean), node.extra.rackhand_needs_cleaning]).toEqual([0, undefined]);
  });

  test.concurrent('a resource class is set and updated, but not changed under a tenant', async () => {
    const host = { name: uniqueName(), bmc };
    const { hostId } = await cloud.run('registerHost', { ...host, resourceClass: 'small' });
    expect((await lab.demo.node(hostId)).resource_class).toBe('small');
    expect((await cloud.run('registerHost', { ...host, resourceClass: 'large' })).outcome).toBe('updated');
    await cloud.run('provisionHost', { hostId, ...image });
    expect((await cloud.fail('registerHost', { ...host, resourceClass: 'small' })).type).toBe('Conflict');
    expect((await lab.demo.node(hostId)).resource_class).toBe('large');
  });

  test.concurrent('a lessee lists, provisions, reboots and releases its host, but cannot remove it', async () => {
    const { projectId, provider } = await newAccount(['manager', 'member']);
    const hostId = await lab.seedNode({ fail: { deploy: 1 } }, { lessee: projectId, owner: 'another-project' });
    await setField(hostId, 'extra/env', 'prod');
    await lab.demo.call('ironic', 'PUT', `/v1/nodes/${hostId}/traits/CUSTOM_GPU`);
    const { created_at: createdAt } = await lab.demo.node(hostId);
    const tags = expect.arrayContaining(['CUSTOM_GPU', 'env=prod']);
    expect(await provider.listings!.host!({ purpose: 'act' }, {})).toMatchObject([
      { id: hostId, tags, zone: '', createdAt },
    ]);

    const tenancy = randomUUID();
    const options = { timeoutMs: 120_000 };
    const { failures } = await drive(provider, { kind: 'hostProvisioned', hostId, tenancy, ...image }, options);
    expect([failures, await stateOf(hostId)]).toEqual([
      [expect.stringContaining('does not show this account')],
      'active',
    ]);
    expect((await drive(provider, { kind: 'hostPower', hostId, power: 'reboot' }, options)).failures).toEqual([]);
    const release = { kind: 'hostReleased', hostId, tenancy } as const;
    expect((await observe(provider, { ...release, removing: true })).next).toMatchObject({ type: 'Unauthorized' });
    await drive(provider, release, options);
    expect(await stateOf(hostId)).toBe('available');
  });
});

describe("the real Ironic's power and policy", () => {
  const options = { timeoutMs: 120_000 };
  const powerOf = async (id: string) => (await lab.demo.node(id)).power_state;

  // The lab's older release has no child nodes.
  const onNewer = existsSync(join(lab.folder, 'debian-release')) ? test.concurrent : test.skip;

  /** `fields` may need the newest API. */
  async function running(fields: object = {}) {
    const node = { name: uniqueName(), driver: 'lab', ...fields };
    const version = { 'x-openstack-ironic-api-version': 'latest' };
    const hostId: string = (await lab.demo.send('ironic', 'POST', '/v1/nodes', node, version)).body.uuid;
    await cloud.run('provisionHost', { hostId, ...image });
    return hostId;
  }

  test.concurrent('a host is shut down softly, and a refusal of its BMC is no reason to cut the power', async () => {
    const hostId = await running();
    await lab.setNodeFaults(hostId, { fail: { power: 1 } });
    const env = { HOME: join(lab.folder, 'tmp'), OS_CLIENT_CONFIG_FILE: join(lab.folder, 'clouds.yaml') };
    const provider = openstack.find('lab-demo', env)!(kitFor());
    const reboot = async (force: boolean) => {
      const goal = { kind: 'hostPower', hostId, power: 'reboot', force } as const;
      const { sentSteps, failures } = await drive(provider, goal, options);
      return [sentSteps.map(({ name }) => name), failures.length, await powerOf(hostId)];
    };
    expect(await reboot(false)).toEqual([['shut-down', 'power-on'], 1, 'power on']);
    expect(await reboot(true)).toEqual([['reboot'], 0, 'power on']);
  });

  onNewer.each([
    ['setPower', { power: 'off' }],
    ['setPower', { power: 'off', force: true }],
    ['deprovisionHost', {}],
  ])('%s %j on a parent stops the children in its plan, and no other', async (workflow, more) => {
    const hostId = await running();
    const child = await running({ parent_node: hostId });
    const independent = await running({ parent_node: hostId, driver_info: { has_dedicated_power_supply: true } });
    const { effects } = await cloud.run(workflow, { hostId, ...more, dryRun: true });
    expect(effects.filter(({ id }: { id: string }) => id !== hostId)).toMatchObject([{ action: 'stop', id: child }]);
    await cloud.run(workflow, { hostId, ...more, approvedEffects: effects });
    expect(await Promise.all([hostId, child, independent].map(powerOf))).toEqual([
      'power off',
      'power off',
      'power on',
    ]);
  });

  onNewer('a node that may not be powered off is removed with a warning that it is on', async () => {
    const hostId = await running({ disable_power_off: true });
    const { removed, warning } = await cloud.run('deprovisionHost', { hostId, remove: true });
    expect([removed, warning]).toEqual([true, expect.stringContaining('left powered on')]);
  });

  test.concurrent('a reimage under a key that another node holds wipes nothing', async () => {
    const [hostId, holder, idempotencyKey] = [await running(), await lab.seedNode(), randomUUID()];
    await cloud.run('provisionHost', { hostId: holder, ...image, idempotencyKey });
    const { type } = await cloud.fail('provisionHost', { hostId, ...otherImage, reimage: true, idempotencyKey });
    expect([type, await stateOf(hostId)]).toEqual(['Conflict', 'active']);
  });

  test.concurrent('a member who owns a node is refused its removal first, and an admin is not', async () => {
    const { projectId, provider } = await newAccount(['member']);
    const hostId = await lab.seedNode({}, { owner: projectId });
    const { next } = await observe(provider, { kind: 'hostReleased', hostId, tenancy: null, removing: true });
    expect(next).toMatchObject({ type: 'Unauthorized' });

    const admin = await newAccount(['admin']);
    const owned = await lab.seedNode({}, { owner: admin.projectId });
    await drive(admin.provider, { kind: 'hostRemoved', hostId: owned, tenancy: null, abandon: false }, options);
    expect(await stateOf(owned)).toBeUndefined();
  });

  test.concurrent("a node that is hidden from a project comes with a word on the token's scope", async () => {
    const { provider } = await newAccount(['member']);
    const { facts } = await observe(provider, { kind: 'hostObserved', hostId: await lab.seedNode() });
    expect(facts).toMatchObject({ exists: false, warning: expect.stringContaining('scoped to project') });
  });
});

describe('afterwards', () => {
  test('a deployment outlives a restart of Ironic', async () => {
    const hostId = await lab.seedNode({ delay: { deploy: 600 } });
    const handle = await cloud.start('provisionHost', { hostId, ...image, retry: longBackoff });
    await reaches(hostId, 'deploying');
    await labCommand('down', 'ironic');
    await labCommand('up', 'all');
    expect(await inPhase(handle, 'backing-off')).toMatchObject({ errorCount: 1, providerState: 'deploy failed' });
    await lab.setNodeFaults(hostId, { delay: { deploy: 0 } });
    await handle.signal('retryNow');
    expect([(await handle.result()).outcome, await stateOf(hostId)]).toEqual(['provisioned', 'active']);
  });

  test('no history or log holds a secret', async () => {
    expect(await cloud.leaks()).toEqual([]);
  });
});

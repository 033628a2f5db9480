import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { HostSpec } from '../../src/contract/inputs';
import type { Goal, GoalOf } from '../../src/model/stored/goal';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { startSandbox, type Sandbox } from '../../src/sandbox';
import { SANDBOX_IMAGE, type Node, type NodeSpec } from '../../src/sandbox/openstack';
import { observe, drive, kitFor } from '../support/provider';

const IMAGE = { image: 'http://images.invalid/new.qcow2', imageChecksum: 'ab'.repeat(32) };
let sandbox: Sandbox;
let cloud: Cloud;
let dir: string;

beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), 'rackhand-ironic-'));
  for (const folder of ['bmc', 'user-data']) mkdirSync(join(dir, folder));
  writeFileSync(join(dir, 'user-data', 'web'), '#cloud-config\n');
  sandbox = await startSandbox({ delayMs: 2 });
});

// A cloud that has polled many nodes lately paces its polls.
beforeEach(() => {
  const env = { HOME: dir, XDG_CONFIG_HOME: dir, ...sandbox.openstack.env() };
  cloud = openstack.find('openstack', env)!(kitFor({ secretsDir: dir }));
});

afterAll(async () => {
  await sandbox.close();
  rmSync(dir, { recursive: true });
});

const ironic = () => sandbox.openstack.ironic;
const add = (state: string, spec: NodeSpec = {}) => ironic().addNode({ state, ...spec });
const observeHost = (hostId: string, host?: HostSpec) => observe(cloud, { kind: 'hostObserved', hostId, host });
const nextOf = async (goal: Goal) => (await observe(cloud, goal)).next;
const setSecret = (name: string, password: string) =>
  writeFileSync(join(dir, 'bmc', name), JSON.stringify({ username: 'admin', password }));

function provision({ id }: Node, more = {}): GoalOf<'hostProvisioned'> {
  return { kind: 'hostProvisioned', hostId: id, tenancy: randomUUID(), ...IMAGE, ...more };
}

async function release({ id }: Node, more = {}): Promise<GoalOf<'hostReleased'>> {
  return { kind: 'hostReleased', hostId: id, tenancy: (await observeHost(id)).facts.tenancy ?? null, ...more };
}

async function reach(goal: Goal) {
  const { reading, trail, failures } = await drive(cloud, goal, { maxAttempts: 4, timeoutMs: 5000 });
  expect({ next: reading.next, ...(reading.next.kind !== 'reached' && { failures }) }).toEqual({
    next: { kind: 'reached' },
  });
  return { reading, failures, steps: trail.map(({ name }) => name) };
}

function newHost(more: Partial<HostSpec> = {}): HostSpec {
  const name = `host-${randomUUID().slice(0, 8)}`;
  setSecret(name, 'sandbox-bmc-password');
  const bmc = { driver: 'redfish', address: `https://${name}.invalid`, credentialsSecret: name };
  return { name, bmc, architecture: 'amd64', adopt: false, ...more };
}

async function register(host: HostSpec, restore?: GoalOf<'hostRegistered'>['restore']) {
  const { reading } = await reach({ kind: 'hostRecorded', host, marker: randomUUID() });
  return reach({ kind: 'hostRegistered', hostId: reading.facts.id!, host, restore });
}

describe('registering', () => {
  it('leaves a new host manageable, and writes nothing the second time', async () => {
    const host = newHost({ bootMac: '02:00:00:00:00:01' });
    expect((await register(host)).steps).toEqual(['create-port', 'verify']);
    expect(await register(host)).toMatchObject({ steps: [], reading: { state: 'manageable' } });
  });

  it.each([
    [
      'redfish',
      'a.invalid/redfish/v1/Systems/1/',
      { redfish_address: 'https://a.invalid', redfish_system_id: '/redfish/v1/Systems/1' },
    ],
    ['ipmi', 'ipmi://b.invalid:6230', { ipmi_address: 'b.invalid', ipmi_port: 6230 }],
  ])('splits the %s address %s', async (driver, address, expected) => {
    const host = newHost();
    await register({ ...host, bmc: { ...host.bmc, driver, address } });
    expect(ironic().node(host.name).record.driver_info).toMatchObject(expected);
  });

  it('names the host that has the MAC, before creating anything', async () => {
    const owner = add('available', { ports: ['02:00:00:00:00:02'] });
    const host = newHost({ bootMac: '02:00:00:00:00:02' });
    expect(await nextOf({ kind: 'hostRecorded', host, marker: randomUUID() })).toMatchObject({
      type: 'Conflict',
      message: expect.stringContaining(owner.id),
    });
  });

  it('keeps failing on a wrong password until the secret is mended', async () => {
    const host = newHost();
    ironic().addBmc(host.bmc.address, { password: 'sandbox-bmc-password' });
    const goal: Goal = { kind: 'hostRegistered', hostId: (await register(host)).reading.facts.id!, host };
    setSecret(host.name, 'a-wrong-password');
    expect((await observeHost(host.name, host)).facts.bmcOutdated).toBe(true);
    expect((await drive(cloud, goal, { maxAttempts: 1 })).failures).toEqual([expect.stringContaining('401')]);
    expect(await nextOf(goal)).toMatchObject({ name: 'probe-bmc' });

    setSecret(host.name, 'sandbox-bmc-password');
    const { steps, reading } = await reach(goal);
    expect(steps).toEqual(['update-bmc', 'probe-bmc']);
    expect(JSON.stringify(reading)).not.toMatch(/scrypt|bmc-password/);
  });

  it('confirms the credentials of a host that somebody else enrolled', async () => {
    const host = newHost();
    add('active', { name: host.name, bmc: { address: host.bmc.address } });
    expect((await register(host)).steps).toEqual(['confirm-bmc', 'probe-bmc']);
  });

  it.each([randomUUID(), 'info-0123'])('adopts a lost host under tenancy %#, without cleaning it', async (tenancy) => {
    const host = newHost({ adopt: true });
    const lost = add('active', { bmc: { address: host.bmc.address } });
    ironic().loseNode(lost.id);
    const { reading } = await register(host, { tenancy, image: IMAGE.image });
    expect(reading.facts).toMatchObject({ stage: 'provisioned', tenancy, image: IMAGE.image, power: 'on' });
    expect(lost.machine).toMatchObject({ cleans: 0, deploys: 0, disks: 'used' });
  });
});

describe('inspecting', () => {
  it.each(['enroll', 'manageable', 'available', 'inspect failed', 'clean failed'])('works from %s', async (state) => {
    const { reading } = await reach({ kind: 'hostInspected', hostId: add(state).id });
    expect(reading).toMatchObject({ state: 'manageable', facts: { hardware: { memoryMb: 65_536 } } });
  });

  it.each([
    ['Conflict', 'active', 'redfish'],
    ['Unsupported', 'manageable', 'ipmi'],
  ] as const)('is %s for a host that is %s with %s', async (type, state, driver) => {
    expect(await nextOf({ kind: 'hostInspected', hostId: add(state, { driver }).id })).toMatchObject({ type });
  });
});

describe('provisioning', () => {
  it.each(['enroll', 'manageable', 'available', 'inspect failed', 'clean failed'])('works from %s', async (state) => {
    const node = add(state);
    const goal = provision(node, { userDataSecret: 'web' });
    const { reading, failures } = await reach(goal);
    expect([reading.facts.tenancy, failures]).toEqual([goal.tenancy, []]);
    expect(node.machine).toMatchObject({ image: IMAGE.image, userData: '#cloud-config\n' });
  });

  it('counts each repeat of a failure, and retries in place', async () => {
    const { failures, steps } = await reach(provision(add('available', { fail: { deploy: 2 } })));
    expect([failures.length, steps]).toEqual([2, ['claim', 'deploy']]);
  });

  it("accepts another tenant's host only if it runs the same image", async () => {
    const node = add('active');
    const same = { image: SANDBOX_IMAGE.image_source, imageChecksum: SANDBOX_IMAGE.image_checksum };
    expect(await nextOf(provision(node, same))).toEqual({ kind: 'reached' });
    expect(await nextOf(provision(node, { image: same.image }))).toMatchObject({ type: 'Conflict' });
  });

  it('shows the image that was asked for, without credentials, after a redirect', async () => {
    const node = add('available');
    const goal = provision(node, { image: 'http://me:pw@images.invalid/a.img?temp_url_sig=abc' });
    await reach(goal);
    ironic().update(node.id, {
      instance_info: { ...node.record.instance_info, image_source: 'http://mirror.invalid/b' },
    });
    expect((await reach(goal)).reading.facts.image).toBe('http://images.invalid/a.img?temp_url_sig=hidden');
  });

  it('refuses missing user data at the first look', async () => {
    await expect(nextOf(provision(add('enroll'), { userDataSecret: 'absent' }))).rejects.toMatchObject({
      type: 'InvalidInput',
    });
  });

  it.each([{ imageChecksum: undefined }, { image: 'ubuntu' }, { hostId: 'a b' }])('refuses %o with no call', (bad) => {
    expect(() => cloud.validate?.(provision(add('available'), bad))).toThrow(
      expect.objectContaining({ type: 'InvalidInput' }),
    );
  });
});

describe('releasing', () => {
  it.each(['active', 'deploy failed', 'wait call-back', 'error', 'clean failed', 'rescue', 'adopt failed'])(
    'cleans from %s',
    async (state) => {
      const node = add(state);
      expect((await reach(await release(node))).failures).toEqual([]);
      expect([node.record.provision_state, node.record.maintenance, node.machine.cleans]).toEqual([
        'available',
        false,
        1,
      ]);
    },
  );

  it.each(['enroll', 'manageable', 'available', 'inspect failed'])('leaves an idle host in %s alone', async (state) => {
    expect((await reach(await release(add(state)))).steps).toEqual([]);
  });

  it('cleans again after each failed clean', async () => {
    const node = add('active', { fail: { clean: 2 } });
    expect((await reach(await release(node))).failures).toHaveLength(2);
    expect(node.machine.disks).toBe('wiped');
  });

  it('knows the next tenant even by the same digest', async () => {
    const instance_info = { ...SANDBOX_IMAGE, image_source: 'http://images.invalid/rival.qcow2' };
    const node = add('active', { record: { instance_uuid: null, instance_info } });
    ironic().addRival(node.id, null);
    expect(await reach(await release(node))).toMatchObject({ steps: ['undeploy'], failures: [] });
    expect(node.machine.cleans).toBe(1);
  });

  it('erases where automated cleaning is off, even through a failure', async () => {
    const node = add('active', { record: { automated_clean: false }, fail: { clean: 1 } });
    await reach(await release(node, { erase: true }));
    expect([node.record.provision_state, node.machine.disks]).toEqual(['available', 'wiped']);
  });

  it.each([
    ['Unsupported', {}, { erase: false }],
    ['Protected', { protected: true }, {}],
    ['Protected', { maintenance: true }, {}],
  ])('is %s for %o with %o', async (type, record, more) => {
    expect(await nextOf(await release(add('active', { record }), more))).toMatchObject({ type });
  });

  it('waits while Ironic holds the lock', async () => {
    const node = add('active');
    ironic().lock(node.id);
    expect(await nextOf(await release(node))).toMatchObject({ kind: 'wait' });
  });
});

describe('removing', () => {
  it.each([
    ['enroll', false, ['delete']],
    ['available', false, ['power-off', 'delete']],
    ['inspect wait', false, ['abort', 'power-off', 'set-maintenance', 'delete']],
    ['error', true, ['set-maintenance', 'delete']],
    ['clean failed', true, ['delete']],
  ])('deletes from %s (abandon: %s)', async (state, abandon, expected) => {
    const { id } = add(state, { machine: { power: 'on' } });
    const { steps, reading } = await reach({ kind: 'hostRemoved', hostId: id, tenancy: null, abandon });
    expect([steps, reading.facts.exists]).toEqual([expected, false]);
  });
});

describe('power', () => {
  it.each(['off', 'reboot'] as const)('counts each failed %s', async (power) => {
    const { id } = add('active', { fail: { power: 2 } });
    expect((await reach({ kind: 'hostPower', hostId: id, power })).failures).toHaveLength(2);
  });

  it("may only be turned off in an operator's maintenance", async () => {
    const { id } = add('active', { record: { maintenance: true } });
    expect(await nextOf({ kind: 'hostPower', hostId: id, power: 'reboot' })).toMatchObject({ type: 'Protected' });
    expect((await reach({ kind: 'hostPower', hostId: id, power: 'off' })).steps).toEqual(['power-off']);
  });
});

describe('observing', () => {
  it('gives a running host a tenancy even if nothing names its tenant', async () => {
    const { id } = add('active', { record: { instance_uuid: null, instance_info: {} } });
    expect((await observeHost(id)).facts.tenancy).toEqual(expect.any(String));
  });

  it('waits through an unknown state', async () => {
    const node = add('available');
    ironic().forceState(node.id, 'levitating');
    expect(await nextOf(provision(node))).toMatchObject({ for: expect.stringContaining('levitating') });
  });

  it('shares listings between polls', async () => {
    const ids = Array.from({ length: 30 }, () => add('active').id);
    const before = sandbox.journal.requests().length;
    const readings = await Promise.all(
      ids.map((hostId) => observe(cloud, { kind: 'hostObserved', hostId }, [], 'poll')),
    );
    expect(readings.map(({ facts }) => facts.id)).toEqual(ids);
    expect(sandbox.journal.requests().length - before).toBeLessThan(10);
  });
});

describe('an Ironic that says less', () => {
  it('is sent a reboot once although it leaves no trace', async () => {
    const { id } = add('active');
    const rule = sandbox.faults.inject({ method: 'PUT', path: id, times: -1 }, { kind: 'status', status: 202 });
    expect((await reach({ kind: 'hostPower', hostId: id, power: 'reboot' })).failures).toEqual([]);
    expect(rule.hits).toBe(1);
  });

  it('is asked for a node without naming fields', async () => {
    const { id } = add('available');
    await observeHost(id);
    expect(sandbox.journal.requests({ path: id }).map(({ query }) => query)).toEqual([{}]);
  });

  it('tells a next tenant after a cancel only by its answer or the instance', async () => {
    const cancel = { name: 'cancel-work', stamp: 'earlier' };
    const after = async (node: Node, unconfirmed: boolean) =>
      (await observe(cloud, await release(node), [{ ...cancel, unconfirmed }])).next;
    expect(await after(add('active'), true)).toMatchObject({ name: 'undeploy' });
    const nameless = add('active', { record: { instance_uuid: null } });
    expect(await after(nameless, false)).toEqual({ kind: 'reached' });
    expect(await after(nameless, true)).toMatchObject({ type: 'Conflict' });
  });

  it('inspects without showing ports or an inventory', async () => {
    const where = ({ path }: { path: string }) => /ports|inventory/.test(path);
    const rule = sandbox.faults.inject({ where, times: -1 }, { kind: 'status', status: 501 });
    await reach({ kind: 'hostInspected', hostId: add('manageable').id }).finally(() => rule.remove());
    expect(rule.hits).toBeGreaterThan(0);
  });
});

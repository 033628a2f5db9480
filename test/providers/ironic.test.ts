import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { HostSpec } from '../../src/contract/hosts';
import type { Goal, GoalOf } from '../../src/model/stored/goal';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { startSandbox, type Sandbox } from '../../src/sandbox';
import { SANDBOX_IMAGE, type Node, type NodeSpec } from '../../src/sandbox/openstack';
import { projects } from '../../src/sandbox/openstack/keystone/identity';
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
  ironic().maxVersion = 104;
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

const removal = (hostId: string): Goal => ({ kind: 'hostRemoved', hostId, tenancy: null, abandon: false });

async function reach(goal: Goal) {
  const { observation, sentSteps, failures } = await drive(cloud, goal, { maxAttempts: 4 });
  expect({ next: observation.next, ...(observation.next.kind !== 'reached' && { failures }) }).toEqual({
    next: { kind: 'reached' },
  });
  return { observation, failures, steps: sentSteps.map(({ name }) => name) };
}

function newHost(more: Partial<HostSpec> = {}): HostSpec {
  const name = `host-${randomUUID().slice(0, 8)}`;
  setSecret(name, 'sandbox-bmc-password');
  const bmc = { driver: 'redfish', address: `https://${name}.invalid`, credentialsSecret: name };
  return { name, bmc, architecture: 'amd64', adopt: false, ...more };
}

async function register(host: HostSpec, restore?: GoalOf<'hostRegistered'>['restore']) {
  const { observation } = await reach({ kind: 'hostRecorded', host, marker: randomUUID() });
  return reach({ kind: 'hostRegistered', hostId: observation.facts.id!, host, restore });
}

describe('registering', () => {
  it('leaves a new host manageable, and writes nothing the second time', async () => {
    const host = newHost({ bootMac: '02:00:00:00:00:01' });
    expect((await register(host)).steps).toEqual(['create-port', 'verify']);
    expect(await register(host)).toMatchObject({ steps: [], observation: { state: 'manageable' } });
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
    const goal: Goal = { kind: 'hostRegistered', hostId: (await register(host)).observation.facts.id!, host };
    setSecret(host.name, 'a-wrong-password');
    expect((await observeHost(host.name, host)).facts.bmcOutdated).toBe(true);
    expect((await drive(cloud, goal, { maxAttempts: 1 })).failures).toEqual([expect.stringContaining('401')]);
    expect(await nextOf(goal)).toMatchObject({ name: 'probe-bmc' });

    setSecret(host.name, 'sandbox-bmc-password');
    const { steps, observation } = await reach(goal);
    expect(steps).toEqual(['update-bmc', 'probe-bmc']);
    expect(JSON.stringify(observation)).not.toMatch(/scrypt|bmc-password/);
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
    const { observation } = await register(host, { tenancy, image: IMAGE.image });
    expect(observation.facts).toMatchObject({ stage: 'provisioned', tenancy, image: IMAGE.image, power: 'on' });
    expect(lost.machine).toMatchObject({ cleans: 0, deploys: 0, disks: 'used' });
  });
});

describe('inspecting', () => {
  it.each(['enroll', 'manageable', 'available', 'inspect failed', 'clean failed'])('works from %s', async (state) => {
    const { observation } = await reach({ kind: 'hostInspected', hostId: add(state).id });
    expect(observation).toMatchObject({ state: 'manageable', facts: { hardware: { memoryMb: 65_536 } } });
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
    const { observation, failures } = await reach(goal);
    expect([observation.facts.tenancy, failures]).toEqual([goal.tenancy, []]);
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
    expect((await reach(goal)).observation.facts.image).toBe('http://images.invalid/a.img?temp_url_sig=hidden');
  });

  it('refuses missing user data at the first observation', async () => {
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
    const { steps, observation } = await reach({ kind: 'hostRemoved', hostId: id, tenancy: null, abandon });
    expect([steps, observation.facts.exists]).toEqual([expected, false]);
  });
});

describe('power', () => {
  it.each(['off', 'reboot'] as const)('counts each failed %s', async (power) => {
    const { id } = add('active', { fail: { power: 2 } });
    expect((await reach({ kind: 'hostPower', hostId: id, power })).failures).toHaveLength(2);
  });

  it.each([
    ['off', undefined, ['shut-down']],
    ['off', 'ignored', ['shut-down', 'power-off']],
    ['reboot', undefined, ['shut-down', 'power-on']],
    ['reboot', 'ignored', ['shut-down', 'power-off', 'power-on']],
  ] as const)('asks first for %s, and cuts only if that is ignored (%s)', async (power, shutdown, expected) => {
    const { id } = add('active', { machine: { shutdown } });
    expect(await reach({ kind: 'hostPower', hostId: id, power })).toMatchObject({ steps: expected, failures: [] });
    expect(sandbox.journal.acceptedWrites(id)[0]!.body).toEqual({ target: 'soft power off', timeout: 300 });
  });

  it('is cut at once where the driver cannot ask', async () => {
    const { id } = add('active', { machine: { shutdown: 'unsupported' } });
    expect((await reach({ kind: 'hostPower', hostId: id, power: 'off' })).failures).toEqual([]);
    expect(sandbox.journal.acceptedWrites(id).map(({ body }) => body)).toEqual([{ target: 'power off' }]);
  });

  it("is not cut for an old error after a request that was lost, though the node's record has changed", async () => {
    const { id } = add('active', { record: { last_error: 'Failed to set node power state to power off.' } });
    const goal = { kind: 'hostPower', hostId: id, power: 'off' } as const;
    const lost = { name: 'shut-down', stamp: 'earlier', at: Date.now(), unconfirmed: true };
    // With the revision of before the request, it is sent again and is no failed attempt.
    expect(await observe(cloud, goal, [lost])).toMatchObject({
      next: { name: 'shut-down' },
      stamp: 'earlier',
      failure: undefined,
    });
    expect((await observe(cloud, goal, [{ ...lost, seenUnderWay: true }])).next).toMatchObject({ name: 'power-off' });
  });

  it('is not planned without its children because a proxy forbade their listing', async () => {
    const { id } = add('active');
    sandbox.faults.inject({ where: ({ query }) => query.parent_node === id }, { kind: 'html', status: 403 });
    await expect(nextOf({ kind: 'hostPower', hostId: id, power: 'off' })).rejects.toThrow('403');
  });

  it('is not cut because the BMC failed to take the request', async () => {
    const { id } = add('active', { fail: { power: 1 } });
    expect((await reach({ kind: 'hostPower', hostId: id, power: 'off' })).steps).toEqual(['shut-down']);
  });

  it('is cut for a host that may not be powered off, once it has ignored a request to reboot', async () => {
    const { id } = add('active', { machine: { shutdown: 'ignored' }, record: { disable_power_off: true } });
    const { steps, failures } = await reach({ kind: 'hostPower', hostId: id, power: 'reboot' });
    expect([steps, failures]).toEqual([['soft-reboot', 'reboot'], []]);
  });

  it("may only be turned off in an operator's maintenance", async () => {
    const { id } = add('active', { record: { maintenance: true } });
    expect(await nextOf({ kind: 'hostPower', hostId: id, power: 'reboot' })).toMatchObject({ type: 'Protected' });
    expect((await reach({ kind: 'hostPower', hostId: id, power: 'off' })).steps).toEqual(['shut-down']);
  });
});

describe('observing', () => {
  it('gives a running host a tenancy even if nothing names its tenant', async () => {
    const { id } = add('active', { record: { instance_uuid: null, instance_info: {} } });
    expect((await observeHost(id)).facts.tenancy).toEqual(expect.any(String));
  });

  it("tells Ironic's own maintenance from an operator's, and shows both", async () => {
    expect((await observeHost(add('clean failed').id)).facts).toMatchObject({
      maintenance: false,
      inMaintenance: true,
    });
    expect((await observeHost(add('available').id)).facts.inMaintenance).toBe(false);
  });

  it('warns that the power of a host in maintenance may be stale', async () => {
    const { id } = add('available', { record: { maintenance: true } });
    const { observation } = await reach({ kind: 'hostPower', hostId: id, power: 'off' });
    expect(observation.facts.warning).toContain('as last recorded');
  });

  it('waits through an unknown state', async () => {
    const node = add('available');
    ironic().forceState(node.id, 'levitating');
    expect(await nextOf(provision(node))).toMatchObject({ for: expect.stringContaining('levitating') });
  });

  it('shares listings between polls', async () => {
    const ids = Array.from({ length: 30 }, () => add('active').id);
    const before = sandbox.journal.requests().length;
    const observations = await Promise.all(
      ids.map((hostId) => observe(cloud, { kind: 'hostObserved', hostId }, [], 'poll')),
    );
    expect(observations.map(({ facts }) => facts.id)).toEqual(ids);
    expect(sandbox.journal.requests().length - before).toBeLessThan(10);
  });
});

describe('refusing first', () => {
  const reimage = (node: Node, more = {}) => release(node, { redeploying: { ...IMAGE, ...more } });

  it.each([
    ['Conflict', 'retired', { record: { retired: true } }],
    ['InvalidInput', 'any port', { ports: [] }],
  ])('keeps the tenant when the deploy would be %s: %s', async (type, words, spec) => {
    const node = add('active', spec);
    expect(await nextOf(await reimage(node))).toMatchObject({ type, message: expect.stringContaining(words) });
    expect(await nextOf(await release(node))).toMatchObject({ name: 'undeploy' });
  });

  it('does not offer a retired host for a reimage', async () => {
    const { next, facts } = await observe(cloud, provision(add('active', { record: { retired: true } })));
    expect([next, facts.obstacle]).toEqual([expect.objectContaining({ type: 'Conflict' }), undefined]);
  });

  it('checks the next image and its user data before the teardown', async () => {
    const node = add('active');
    for (const bad of [{ userDataSecret: 'absent' }, { imageChecksum: undefined }]) {
      await expect(drive(cloud, await reimage(node, bad))).rejects.toMatchObject({ type: 'InvalidInput' });
    }
    expect(node.record.provision_state).toBe('active');
  });

  it('reimages an adopted host, although it has no image to validate', async () => {
    const { steps } = await reach(await reimage(add('active', { record: { instance_info: {} } })));
    expect(steps).toEqual(['undeploy']);
  });

  it('does not clean a host that cannot boot for its deploy', async () => {
    expect(await nextOf(provision(add('manageable', { ports: [] })))).toMatchObject({ type: 'InvalidInput' });
  });
});

describe('what a step does', () => {
  it('counts cleaning as a wipe only when it ends a tenancy', async () => {
    const node = add('manageable', { record: { extra: { rackhand_needs_cleaning: true } } });
    expect(await nextOf(await release(node))).toMatchObject({ name: 'provide', does: ['wipe'] });
    expect(await nextOf(provision(node))).toMatchObject({ name: 'provide', does: [] });
  });

  it('counts a power-off as a stop unless the host is empty and being removed', async () => {
    const { id: hostId } = add('available', { machine: { power: 'on' } });
    expect(await nextOf({ kind: 'hostPower', hostId, power: 'off' })).toMatchObject({ does: ['stop'] });
    expect(await nextOf(removal(hostId))).toMatchObject({ name: 'power-off', does: [] });
  });
});

describe('a retired host', () => {
  it.each([{}, { erase: true }, { removing: true }])('is cleaned again after a failed clean, with %o', async (more) => {
    const node = add('active', { record: { retired: true }, fail: { clean: 2 } });
    expect((await reach(await release(node, more))).failures).toHaveLength(2);
    expect(node.record).toMatchObject({ provision_state: 'manageable', maintenance: false });
    expect([node.machine.disks, node.record.extra]).toEqual(['wiped', {}]);
  });

  it('keeps its disks where cleaning is off', async () => {
    const node = add('clean failed', { record: { retired: true, automated_clean: false } });
    await reach(await release(node));
    expect([node.record.provision_state, node.machine.disks]).toEqual(['manageable', 'used']);
  });
});

describe('a held host', () => {
  it.each([
    ['deploy hold', {}, ['abort', 'undeploy']],
    ['deploy hold', { erase: true }, ['abort', 'undeploy', 'withdraw', 'erase', 'provide']],
    ['service hold', {}, ['abort', 'unhold', 'undeploy']],
  ])('is torn down and cleaned from %s, with %o', async (state, more, steps) => {
    const node = add(state);
    expect(await reach(await release(node, more))).toMatchObject({ steps, failures: [] });
    expect([node.record.provision_state, node.machine.disks]).toEqual(['available', 'wiped']);
  });

  it('is not inspected after its deployment was aborted', async () => {
    const { id } = add('deploy failed', { record: { instance_uuid: null, instance_info: {} } });
    expect(await nextOf({ kind: 'hostInspected', hostId: id })).toMatchObject({ type: 'Conflict' });
  });
});

describe('a host that may not be powered off', () => {
  const addOne = () => add('active', { record: { disable_power_off: true } });

  it('is removed, with a warning that it is on', async () => {
    const node = addOne();
    const { observation } = await reach(await release(node, { removing: true }));
    expect(observation.facts.warning).toContain('left powered on');
    expect((await reach(removal(node.id))).steps).toEqual(['delete']);
  });

  it('refuses a power-off, and reboots', async () => {
    const { id: hostId } = addOne();
    expect(await nextOf({ kind: 'hostPower', hostId, power: 'off' })).toMatchObject({ type: 'Unsupported' });
    expect((await reach({ kind: 'hostPower', hostId, power: 'reboot' })).steps).toEqual(['soft-reboot']);
  });
});

describe('a lessee', () => {
  const leased = (state: string, spec: NodeSpec = {}) =>
    add(state, { ...spec, record: { ...spec.record, owner: 'another-project', lessee: projects.demo.id } });

  it('reimages through failures and locks that it cannot see', async () => {
    const node = leased('active', { fail: { deploy: 1 } });
    const unlock = ironic().lock(node.id);
    const teardown = reach(await release(node, { redeploying: IMAGE }));
    await sandbox.journal.until(() =>
      sandbox.journal.requests({ resource: node.id }).some(({ status }) => status === 409),
    );
    unlock();
    expect((await teardown).failures).toEqual([]);

    const goal = provision(node);
    const { observation, failures } = await reach(goal);
    expect(failures).toEqual([expect.stringContaining('does not show this account why')]);
    expect([observation.facts.tenancy, observation.message]).toEqual([goal.tenancy, undefined]);
    expect(node.machine.image).toBe(IMAGE.image);
  });

  it('reboots through a power-off, which shows it a refusal of the BMC', async () => {
    const { id: hostId } = leased('active', { fail: { power: 1 } });
    const { observation, failures } = await reach({ kind: 'hostPower', hostId, power: 'reboot', force: true });
    expect([failures.length, observation.facts.warning]).toEqual([1, undefined]);
    expect(sandbox.journal.states(hostId, 'power')).toEqual(['off', 'on']);
  });

  it('gives a system five minutes, since it cannot see why the power is still on', async () => {
    const goal = { kind: 'hostPower', hostId: leased('active').id, power: 'off' } as const;
    const askedAgo = async (ms: number) =>
      (await observe(cloud, goal, [{ name: 'shut-down', stamp: 'earlier', at: Date.now() - ms }])).next;
    expect([await askedAgo(240_000), await askedAgo(300_000)]).toMatchObject([{ kind: 'wait' }, { name: 'power-off' }]);
  });

  it.each([0, 300_000])('asks again, and neither waits nor cuts, %i ms after a request that was lost', async (ms) => {
    const goal = { kind: 'hostPower', hostId: leased('active').id, power: 'off' } as const;
    const lost = { name: 'shut-down', stamp: 'earlier', at: Date.now() - ms, unconfirmed: true };
    expect((await observe(cloud, goal, [lost])).next).toMatchObject({ name: 'shut-down' });
  });

  it.each(['soft-reboot', 'reboot'])('neither trusts nor repeats a %s that got no answer', async (name) => {
    const { id: hostId } = leased('active', { record: { disable_power_off: true } });
    const goal = { kind: 'hostPower', hostId, power: 'reboot', force: name === 'reboot' } as const;
    const sent = { name, stamp: 'earlier', at: Date.now(), unconfirmed: true };
    const nextAfter = async (more: object) => (await observe(cloud, goal, [{ ...sent, ...more }])).next;
    expect(await nextAfter({})).toMatchObject({ type: 'OperationFailed' });
    expect(await nextAfter({ at: Date.now() - 300_000 })).toMatchObject({ type: 'OperationFailed' });
    expect(await nextAfter({ seenUnderWay: true })).toEqual({ kind: 'reached' });
    expect(await nextAfter({ unconfirmed: false })).toEqual({ kind: 'reached' });
    // While nothing on the node has changed, the request cannot have arrived.
    expect(await nextAfter({ stamp: (await observe(cloud, goal)).stamp })).toMatchObject({ name });
  });

  it('is refused a removal before the teardown', async () => {
    expect(await nextOf(await release(leased('active'), { removing: true }))).toMatchObject({ type: 'Unauthorized' });
  });

  it('takes hidden BMC details for neither outdated nor current', async () => {
    const [{ id: hostId }, host] = [leased('active'), newHost()];
    expect((await observeHost(hostId, host)).facts.bmcOutdated).toBeUndefined();
    expect(await nextOf({ kind: 'hostRegistered', hostId, host })).toMatchObject({ type: 'Unauthorized' });
  });
});

describe('a resource class', () => {
  it('is set on a new host, changed on an idle one, and kept when left out', async () => {
    const host = newHost({ resourceClass: 'small' });
    expect((await register(host)).steps).toEqual(['verify']);
    expect((await register({ ...host, resourceClass: 'large' })).steps).toEqual(['update-resource-class']);
    await register({ ...host, resourceClass: undefined });
    expect(ironic().node(host.name).record.resource_class).toBe('large');
  });

  it('can be given to a host in use, but not changed on it', async () => {
    const host = newHost({ resourceClass: 'small' });
    const node = add('active', { name: host.name, bmc: { address: host.bmc.address }, ports: [] });
    await register(host);
    expect(node.record.resource_class).toBe('small');
    const changed = { ...host, resourceClass: 'large', bootMac: '02:00:00:00:00:03' };
    expect(await nextOf({ kind: 'hostRegistered', hostId: node.id, host: changed })).toMatchObject({
      type: 'Conflict',
    });
  });
});

describe('listing', () => {
  const list = () => cloud.listings!.host!({ purpose: 'act' }, {});
  afterEach(() => void (ironic().pageSize = 1000));

  it('gives the same identity as an observation, without our own notes', async () => {
    const extra = { env: 'prod', rack: 7, nested: { a: 1 }, rackhand_bmc_digest: 'scrypt' };
    const { id, record } = add('active', {
      record: { name: null, traits: ['CUSTOM_GPU'], extra, conductor_group: 'b' },
    });
    const { facts } = await observeHost(id);
    expect(facts).toMatchObject({
      name: '',
      tags: ['CUSTOM_GPU', 'env=prod', 'rack=7'],
      tagsIncomplete: undefined,
      zone: 'b',
      createdAt: record.created_at,
      power: 'on',
    });
    expect((await list()).find((host) => host.id === id)).toEqual(facts);
  });

  it('reads every page, with child nodes, although the node that marks a page is deleted', async () => {
    const parent = add('available');
    add('available', { record: { parent_node: parent.id } });
    ironic().pageSize = Math.ceil(ironic().all().length / 3);
    const marker = ironic().all()[ironic().pageSize - 1]!.id;
    const where = ({ query }: { query: Record<string, unknown> }) => {
      if (query.marker === marker && ironic().find(marker)) ironic().loseNode(marker);
      return false;
    };
    const rule = sandbox.faults.inject({ where, times: -1 }, { kind: 'status', status: 500 });
    const listed = await list().finally(() => rule.remove());
    expect(ironic().find(marker)).toBeUndefined();
    expect(listed.map(({ id }) => id)).toEqual(
      ironic()
        .all()
        .map(({ id }) => id),
    );
  });

  it('fails when a later page does', async () => {
    add('available');
    ironic().pageSize = 1;
    sandbox.faults.inject({ where: ({ query }) => 'marker' in query }, { kind: 'status', status: 404 });
    await expect(list()).rejects.toThrow('404');
  });
});

describe('an Ironic that says less', () => {
  it.each([false, true])('has not rebooted a host if the request leaves no trace (force: %s)', async (force) => {
    const { id } = add('active');
    sandbox.faults.inject({ method: 'PUT', path: id, times: -1 }, { kind: 'status', status: 202 });
    const goal = { kind: 'hostPower', hostId: id, power: 'reboot', force } as const;
    const { observation, failures } = await drive(cloud, goal, { maxAttempts: 1 });
    expect([observation.next.kind, failures.length]).toEqual(['step', 1]);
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

/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { NodeSpec } from '../../../src/sandbox/openstack';
import { projects } from '../../../src/sandbox/openstack/keystone/identity';
import { eventually } from '../../support/eventually';
import { planned } from '../../support/fleet';
import { endOf, statusOf, useRig } from '../../support/rig';
import { Cloud, type HostSite, IronicSite, MaasSite, secretFiles } from './sites';

jest.setTimeout(300_000);

const rig = useRig({ files: secretFiles });
const ironic = new IronicSite(rig);
const maas = new MaasSite(rig);
const admin = new Cloud(rig, 'sandbox-admin');
const sites: [string, HostSite][] = [
  ['Ironic', ironic],
  ['MAAS', maas],
];

// As Ironic 2025.1, under its default policy.
beforeAll(() => {
  Object.assign(ironic.ironic, { maxVersion: 96, hidesNodes: true });
  ironic.addRunning = () => addNode().id;
  ironic.addFree = () => addNode({}, { state: 'available' }).id;
});

const addNode = (record: NodeSpec['record'] = {}, spec: NodeSpec = {}) =>
  ironic.ironic.addNode({ state: 'active', ...spec, record: { owner: projects.demo.id, ...record } });
const asked = (id: string) =>
  rig.sandbox.journal.acceptedWrites(id).filter(({ body }) => JSON.stringify(body ?? '').includes('soft')).length;
const powerOf = (id: string) => rig.sandbox.journal.states(id, 'power');

describe.each(sites)('on %s', (_name, site) => {
  test.concurrent('a reimage under a key that another host holds is refused before any write', async () => {
    const [holder, hostId, idempotencyKey] = [site.addFree(), site.addRunning(), randomUUID()];
    await site.run('provisionHost', { hostId: holder, ...site.image, idempotencyKey });
    const input = { ...site.otherImage, reimage: true, idempotencyKey };
    const free = site.addFree();
    for (const more of [{ hostId, dryRun: true }, { hostId }, { hostId: free }]) {
      const failure = await site.fail('provisionHost', { ...input, ...more });
      expect(failure).toMatchObject({ type: 'Conflict', message: expect.stringContaining(holder) });
    }
    expect([site.writes(hostId), site.writes(free)]).toEqual([[], []]);
    expect((await site.run('provisionHost', { ...input, hostId: holder })).outcome).toBe('provisioned');
  });

  test.concurrent.each([
    ['off', false, ['off']],
    ['off', true, ['off']],
    ['reboot', false, ['off', 'on']],
    ['reboot', true, ['off', 'on']],
  ])('power %s asks the system first, unless forced (%s)', async (power, force, changes) => {
    const hostId = site.addRunning();
    const { steps } = await site.run('setPower', { hostId, power, force, dryRun: true });
    expect(steps).toEqual([expect.stringContaining(force ? 'at once' : '5 minutes')]);
    await site.run('setPower', { hostId, power, ...(force && { force }) });
    expect([asked(hostId), powerOf(hostId).slice(-changes.length)]).toEqual([force ? 0 : 1, changes]);
  });

  test.concurrent('no removal is claimed of a host that was never seen', async () => {
    const result = await site.run('deprovisionHost', { hostId: site.missingId, remove: true });
    expect([result.outcome, result.removed]).toEqual(['already-deprovisioned', undefined]);
  });
});

describe('a reboot that is cancelled while the system shuts down leaves it running', () => {
  async function expectStartedAfterCancel(site: HostSite, hostId: string, finishShutdown: () => void) {
    const reboot = await site.start('setPower', { hostId, power: 'reboot' });
    await eventually(() => asked(hostId) === 1);
    await reboot.cancel();
    await statusOf(reboot, ({ phase, activity }) => phase === 'cleaning-up' && activity?.includes('Waiting'));
    finishShutdown();
    await endOf(reboot);
    expect([site.writes(hostId).at(-1), site.hardware(hostId).power]).toEqual([
      expect.stringMatching(/power.on/),
      'on',
    ]);
  }

  test.concurrent('on Ironic', async () => {
    const { id, behaviour } = addNode();
    const shutdown = behaviour.hold('power');
    await expectStartedAfterCancel(ironic, id, () => shutdown.release());
  });

  test.concurrent('on MAAS', async () => {
    const machine = maas.maas.addMachine({ status: 'Deployed', bmc: { ignoresShutdown: true } });
    await expectStartedAfterCancel(maas, machine.id, () => void (maas.maas.bmc(machine.id).power = 'off'));
  });
});

describe('force on a virtual server', () => {
  test.concurrent('is a hard reboot on Nova, and is refused where the provider has nothing like it', async () => {
    const { id: serverId } = rig.sandbox.openstack.nova.addServer();
    expect((await ironic.fail('setPower', { serverId, power: 'off', force: true })).type).toBe('Unsupported');
    expect((await ironic.fail('setPower', { serverId, power: 'on', force: true })).type).toBe('InvalidInput');
    const onScaleway = { cloud: 'scaleway', serverId: randomUUID(), power: 'reboot', force: true };
    expect((await rig.fail('setPower', onScaleway)).type).toBe('Unsupported');
    await ironic.run('setPower', { serverId, power: 'reboot', force: true });
    expect(rig.sandbox.journal.acceptedWrites(serverId)).toMatchObject([{ body: { reboot: { type: 'HARD' } } }]);
  });
});

describe('on Ironic 2025.1', () => {
  test.concurrent('a shutdown whose request was lost is asked for again, though the record has changed', async () => {
    const { id: hostId } = addNode({ last_error: 'Failed to set node power state to power off.' });
    const lost = rig.sandbox.faults.inject(
      { method: 'PUT', path: hostId, where: () => (ironic.ironic.update(hostId, {}), true) },
      { kind: 'status', status: 500 },
    );
    await ironic.run('setPower', { hostId, power: 'off', retry: { maximumAttempts: 1 } });
    expect([lost.hits, ironic.writes(hostId).length, asked(hostId)]).toEqual([1, 1, 1]);
  });

  test.concurrent.each([
    ['a drain', [{ type: 'kubernetes', context: 'sandbox' }], 'rackhand'],
    ['no hooks', undefined, undefined],
  ])(
    'a lessee that cannot tell whether its reboot happened leaves the machine out, with %s',
    async (_, hooks, cordonedBy) => {
      const { id: hostId } = addNode({ owner: 'another-project', lessee: projects.demo.id, disable_power_off: true });
      const node = rig.sandbox.kubernetes.addNode({ machineId: hostId, pool: hostId });
      rig.sandbox.faults.inject(
        { method: 'PUT', path: hostId, where: () => (ironic.ironic.update(hostId, {}), true) },
        { kind: 'status', status: 500 },
      );
      expect(await ironic.fail('setPower', { hostId, power: 'reboot', hooks })).toMatchObject({
        type: 'OperationFailed',
        details: { unhealthy: expect.stringContaining('whether it happened') },
      });
      expect([ironic.writes(hostId), node.cordonedBy]).toEqual([[], cordonedBy]);
    },
  );

  test.concurrent('a member of the owning project is refused a removal before the wipe', async () => {
    const { id: hostId } = addNode();
    const failure = await ironic.fail('deprovisionHost', { hostId, remove: true });
    expect(failure).toMatchObject({ type: 'Unauthorized', message: expect.stringContaining('role admin') });
    expect(ironic.writes(hostId)).toEqual([]);
  });

  test.concurrent("a hidden node is not called removed, and the token's scope is named", async () => {
    const { id: hostId } = addNode({ owner: projects.other.id });
    const { removed, warning } = await ironic.run('deprovisionHost', { hostId, remove: true });
    expect([removed, warning]).toEqual([undefined, expect.stringContaining('scoped to project demo')]);
    expect((await ironic.fail('setPower', { hostId, power: 'off' })).message).toContain('scoped to project demo');
  });

  test.concurrent('the removal of a node that may not be powered off says that it is left on', async () => {
    const { id: hostId } = addNode({ owner: projects.admin.id, disable_power_off: true });
    const warning = expect.stringMatching(/^Host .* is left powered on[^.]*\.$/);
    expect(await admin.run('deprovisionHost', { hostId, remove: true, dryRun: true })).toMatchObject({ warning });
    expect(await admin.run('deprovisionHost', { hostId, remove: true })).toMatchObject({ removed: true, warning });
  });
});

describe('a parent node', () => {
  function addFamily() {
    const parent = addNode();
    const child = addNode({ parent_node: parent.id, protected: true });
    const grandchild = addNode({ parent_node: child.id });
    addNode({ parent_node: parent.id }, { state: 'available' });
    const independent = addNode({ parent_node: parent.id });
    independent.record.driver_info.has_dedicated_power_supply = true;
    return { parent, independent, stopped: [parent, child, grandchild] };
  }
  const stopsIn = (effects: { action: string; id: string }[]) =>
    effects.flatMap(({ action, id }) => (action === 'stop' ? [id] : []));

  test.concurrent.each([
    ['setPower', { power: 'off' }],
    ['setPower', { power: 'off', force: true }],
    ['deprovisionHost', {}],
    ['provisionHost', { ...ironic.image, reimage: true }],
  ])('has the stops of its children among the effects of %s %j', async (workflow, more) => {
    const { parent, independent, stopped } = addFamily();
    const input = { hostId: parent.id, ...more };
    const ids = stopped.map(({ id }) => id);
    const plan = await ironic.run(workflow, { ...input, dryRun: true });
    expect(stopsIn(plan.effects)).toEqual(ids);
    expect(plan.steps).toContainEqual(expect.stringMatching(`Stop host ${ids[1]}.*draws its power`));

    const result = await ironic.run(workflow, { ...input, approvedEffects: plan.effects });
    expect(stopsIn(result.effects)).toEqual(ids);
    expect([...stopped.slice(1), independent].map(({ machine }) => machine.power)).toEqual(['off', 'off', 'on']);
  });

  test.concurrent('is left alone if it gains a child after the plan', async () => {
    const { id: hostId } = addNode();
    const { effects: approvedEffects } = await ironic.run('setPower', { hostId, power: 'off', dryRun: true });
    addNode({ parent_node: hostId });
    const failure = await ironic.fail('setPower', { hostId, power: 'off', approvedEffects });
    expect([failure.type, ironic.writes(hostId)]).toEqual(['PlanChanged', []]);
  });

  test.concurrent('is rebooted by one request, so that its children are not left off', async () => {
    const { parent, stopped } = addFamily();
    await ironic.run('setPower', { hostId: parent.id, power: 'reboot' });
    expect(ironic.writes(parent.id)).toEqual(['soft rebooting']);
    expect(stopped.map(({ machine }) => machine.power)).toEqual(['on', 'on', 'on']);
  });

  test.concurrent('stops its children as planned when it follows another member of a fleet', async () => {
    const { parent, stopped } = addFamily();
    const operations = ['reboot', 'off'].map((power) => ({
      workflow: 'setPower',
      input: { cloud: 'sandbox', hostId: parent.id, power },
    }));
    const { fleet } = await planned(rig, { operations });
    await fleet.signal('approve');
    await fleet.result();
    expect(stopped.map(({ machine }) => machine.power)).toEqual(['off', 'off', 'off']);
  });

  test.concurrent("shows its children in a selection's plan, which then holds", async () => {
    const { parent, stopped } = addFamily();
    const select = { cloud: 'sandbox', kind: 'host', name: parent.record.name, max: 1 };
    const fleet = { select, each: { workflow: 'setPower', input: { power: 'off' } } };
    const plan = JSON.stringify(await rig.run('runFleet', { ...fleet, dryRun: true }));
    for (const { id } of stopped) expect(plan).toContain(id);
    await rig.run('runFleet', fleet);
    expect(stopped.map(({ machine }) => machine.power)).toEqual(['off', 'off', 'off']);
  });
});

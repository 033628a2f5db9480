/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import { SANDBOX_IMAGE } from '../../../src/sandbox/openstack';
import { cancelOnceDeployed } from '../../support/cancellations';
import { eventually } from '../../support/eventually';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../../support/rig';
import {
  hostSpec,
  IronicSite,
  longBackoff,
  MaasSite,
  mentioning,
  MetalSite,
  secretFiles,
  sending,
  uniqueName,
} from './sites';

const rig = useRig({ files: secretFiles });
const sites = { ironic: new IronicSite(rig), maas: new MaasSite(rig), metal: new MetalSite(rig) };
const once = { maximumAttempts: 1 };
/** Enough for a run to reach its wait on a busy machine. */
const timeout = '12s';

describe('on Ironic', () => {
  const site = sites.ironic;
  const busy = (id: string) => {
    const fault = { faultstring: `Node ${id} is locked by host conductor, please retry` };
    return { kind: 'status', status: 409, body: { error_message: JSON.stringify(fault) } } as const;
  };

  test.concurrent('a busy 409 during a retry is neither an attempt nor the end of one', async () => {
    const { id: hostId } = site.ironic.addNode({ fail: { deploy: 1 } });
    const refused = rig.sandbox.faults.inject({ ...sending(hostId, 'active', 2), skip: 1 }, busy(hostId));
    await site.run('provisionHost', { hostId, ...site.image, retry: { ...quickRetry, maximumAttempts: 2 } });
    expect([refused.hits, site.count(hostId, 'active')]).toEqual([2, 2]);
  });

  test.concurrent('a host that another tenant deployed with the same image during a backoff is not ours', async () => {
    const { id: hostId } = site.ironic.addNode({ fail: { deploy: 1 } });
    const input = { cloud: 'sandbox', hostId, ...site.image, retry: { initialInterval: '10m' } };
    const handle = await rig.start('provisionHost', input);
    await statusOf(handle, ({ nextRetryAt }) => nextRetryAt);
    site.ironic.update(hostId, {
      provision_state: 'active',
      target_provision_state: null,
      instance_uuid: randomUUID(),
    });
    const writes = site.writes(hostId).length;
    await handle.signal('retryNow');
    expect(await failureOf(handle)).toMatchObject({ type: 'Conflict', details: { leftBehind: [] } });
    expect(site.writes(hostId)).toHaveLength(writes);
  });

  test.concurrent('an update that changes nothing is skipped, and a lasting conflict is reported', async () => {
    const host = hostSpec(site.addBmc('on').address, { adopt: true });
    const { hostId } = await site.run('registerHost', host);
    const refused = rig.sandbox.faults.inject({ path: hostId, write: true, times: -1 }, busy(hostId));
    expect([(await site.run('registerHost', host)).outcome, refused.hits]).toEqual(['already-registered', 0]);
    const moved = { ...host, bmc: { ...host.bmc, address: site.addBmc('on').address }, timeout };
    expect(await site.fail('registerHost', moved)).toMatchObject({
      type: 'TimedOut',
      message: expect.stringContaining('is locked by host'),
      details: { errorCount: 0 },
    });
  });

  test.concurrent("a failed clean is cleaned again, and only Ironic's own maintenance is cleared", async () => {
    const node = site.ironic.addNode({ state: 'active', fail: { cleanWait: 2 } });
    await site.run('deprovisionHost', { hostId: node.id });
    expect([node.record.maintenance, node.record.extra, node.machine.disks]).toEqual([false, {}, 'wiped']);

    const { id: hostId } = site.ironic.addNode({ state: 'active' });
    site.ironic.setMaintenance(hostId, true);
    expect((await site.fail('deprovisionHost', { hostId })).type).toBe('Protected');
    expect(site.writes(hostId)).toEqual([]);
  });

  test.concurrent('a half-recovered failed clean is still cleaned, even once Ironic has forgotten it', async () => {
    const node = site.ironic.addNode({ state: 'clean failed' });
    await site.run('inspectHost', { hostId: node.id });
    expect([node.record.provision_state, node.record.last_error]).toEqual(['manageable', null]);
    expect((await site.run('deprovisionHost', { hostId: node.id })).outcome).toBe('deprovisioned');
    expect([node.record.provision_state, node.machine.disks]).toEqual(['available', 'wiped']);
  });

  test.concurrent.each(['arrives', 'is lost'])(
    'a next tenant with the same instance_info is spared when the reply %s',
    async (reply) => {
      const instance_info = { ...SANDBOX_IMAGE, image_source: 'http://images.invalid/rival.qcow2' };
      const { id: hostId } = site.ironic.addNode({ state: 'active', record: { instance_uuid: null, instance_info } });
      site.ironic.addRival(hostId, null);
      if (reply === 'is lost') rig.sandbox.faults.inject(sending(hostId, 'deleted'), { kind: 'drop', when: 'after' });
      const result = await site.run('deprovisionHost', { hostId, remove: true });
      expect(result).toMatchObject({ outcome: 'deprovisioned', removed: false });
      expect(site.writes(hostId)).toEqual(['deleted']);
    },
  );

  test.concurrent.each(['available', 'manageable', 'deploy failed'])(
    "another tool's leftovers in %s do not block a deployment",
    async (state) => {
      const instance_info = { ...SANDBOX_IMAGE, kernel: 'http://images.invalid/old-kernel' };
      const node = site.ironic.addNode({ state, record: { instance_uuid: null, instance_info } });
      const { tenancy } = await site.run('provisionHost', { hostId: node.id, ...site.image });
      expect([node.record.instance_uuid, node.machine.image]).toEqual([tenancy, site.image.image]);
      expect(node.record.instance_info).not.toHaveProperty('kernel');
    },
  );

  test.concurrent.each([
    ['rescue', { instance_uuid: null }],
    ['error', { instance_uuid: null, instance_info: {} }],
    ['service failed', {}],
    ['adopt failed', {}],
    ['available', { instance_uuid: randomUUID() }],
  ])('a host that is %s for somebody is redeployed only with reimage', async (state, record) => {
    const { id: hostId } = site.ironic.addNode({ state, record });
    expect((await site.fail('provisionHost', { hostId, ...site.image })).type).toBe('Conflict');
    expect(site.writes(hostId)).toEqual([]);
    await site.run('provisionHost', { hostId, ...site.image, reimage: true });
    expect(site.hardware(hostId).image).toBe(site.image.image);
  });

  test.concurrent('a deploy that Ironic refuses to start leaves no claim', async () => {
    const { id: hostId } = site.ironic.addNode({ ports: [] });
    const failure = await site.fail('provisionHost', { hostId, ...site.image });
    expect(failure).toMatchObject({ message: expect.stringContaining('any port'), details: { leftBehind: [] } });
    expect(site.isVacant(hostId)).toBe(true);
  });

  test.concurrent('a checksum of any form is left for Ironic to judge, and static addresses are returned', async () => {
    const node = site.ironic.addNode({ record: { network_data: { networks: [{ ip_address: '192.0.2.7' }] } } });
    const result = await site.run('provisionHost', { hostId: node.record.name, ...site.image, imageChecksum: 'Xyz' });
    expect(result).toMatchObject({ hostId: node.id, addresses: ['192.0.2.7'] });
    expect(node.record.instance_info.image_checksum).toBe('Xyz');
  });

  test.concurrent('a teardown supersedes the backoff of a deployment whose claim an operator has dropped', async () => {
    const hostId = site.addFree();
    site.failWork(hostId, 'deploy', 1);
    const handle = await site.start('provisionHost', { hostId, ...site.image, retry: longBackoff });
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    site.ironic.update(hostId, { provision_state: 'available', instance_uuid: null, instance_info: {} });
    expect((await site.run('deprovisionHost', { hostId, remove: true })).removed).toBe(true);
    expect((await failureOf(handle)).type).toBe('Superseded');
  });

  test.concurrent('erase: false works where cleaning is off, and is refused where it is not', async () => {
    const kept = site.ironic.addNode({ state: 'active', record: { automated_clean: false } });
    await site.run('deprovisionHost', { hostId: kept.id, erase: false });
    expect([site.isVacant(kept.id), kept.machine.disks]).toEqual([true, 'used']);
    expect((await site.fail('deprovisionHost', { hostId: site.addRunning(), erase: false })).type).toBe('Unsupported');
  });
});

describe('on MAAS', () => {
  const site = sites.maas;

  /** Two free machines that no other test's constraints match. */
  function pool() {
    const tag = uniqueName();
    const machines = [0, 1].map(() => site.maas.addMachine({ tags: [tag] }));
    return {
      machines,
      input: { constraints: { tags: [tag] }, ...site.image },
      allocating: mentioning(tag),
      taken: () => machines.filter(({ status }) => status !== 'Ready').map(({ id }) => id),
    };
  }

  test.concurrent('a timeout names the machine, and the same key resumes on it', async () => {
    const { machines, input, taken } = pool();
    const deploying = machines.map(({ id }) => site.hold(id, 'deploy'));
    const order = { ...input, idempotencyKey: uniqueName() };
    const { type, message, details } = await site.fail('provisionHost', { ...order, timeout });
    expect([type, [details.hostId]]).toEqual(['TimedOut', taken()]);
    expect(message).toContain(details.hostId);
    const retry = await site.start('provisionHost', order);
    await statusOf(retry, ({ phase }) => phase === 'provisioning');
    for (const hold of deploying) hold.release();
    expect([(await retry.result()).hostId]).toEqual(taken());
  });

  test.concurrent('a timeout names the machine even if the allocation has not been read back', async () => {
    const { input, allocating, taken } = pool();
    const reply = rig.sandbox.faults.hold(allocating, 'after');
    const handle = await site.start('provisionHost', { ...input, timeout });
    await reply.arrived;
    await eventually(async () =>
      (await handle.fetchHistory()).events!.some((event) => event.timerFiredEventAttributes),
    );
    reply.release();
    const { type, details } = await failureOf(handle);
    expect([type, [details.hostId]]).toEqual(['TimedOut', taken()]);
  });

  test.concurrent('a lost reply to an allocation takes no second machine', async () => {
    const { input, allocating, taken } = pool();
    expect((await site.run('provisionHost', { ...input, dryRun: true })).outcome).toBe('planned');
    const lost = rig.sandbox.faults.inject(allocating, { kind: 'drop', when: 'after' });
    const { hostId } = await site.run('provisionHost', input);
    expect([lost.hits, taken()]).toEqual([1, [hostId]]);
  });

  test.concurrent('two runs with one key get one machine', async () => {
    const { input, taken } = pool();
    const order = { ...input, idempotencyKey: uniqueName() };
    const results = await Promise.all([site.run('provisionHost', order), site.run('provisionHost', order)]);
    expect(results.map(({ outcome }) => outcome).sort()).toEqual(['already-provisioned', 'provisioned']);
    expect([...new Set(results.map(({ hostId }) => hostId))]).toEqual(taken());
  });

  /** Repeats an order, which finds its machine deployed and then waits for that machine's teardown. */
  async function repeatBehindTeardown(more: object, meanwhile: (hostId: string) => void = () => undefined) {
    const order = { ...pool().input, idempotencyKey: uniqueName() };
    const { hostId } = await site.run('provisionHost', order);
    const releasing = rig.sandbox.faults.hold(sending(hostId, site.teardownVerb));
    const teardown = await site.start('deprovisionHost', { hostId });
    await releasing.arrived;
    const repeat = await site.start('provisionHost', { ...order, ...more });
    await statusOf(repeat, ({ phase }) => phase === 'queued');
    meanwhile(hostId);
    releasing.release();
    await teardown.result();
    return { hostId, failure: await failureOf(repeat) };
  }

  test.concurrent('an order whose hooks had nothing to do deploys nothing without them', async () => {
    const { hostId, failure } = await repeatBehindTeardown({
      hooks: [{ type: 'workflow', taskQueue: 'ops', before: 'ask' }],
    });
    expect([failure.type, site.isVacant(hostId)]).toEqual(['PlanChanged', true]);
    expect(failure.message).not.toContain('stays allocated');
  });

  test.concurrent("an order from the pool does not reimage its machine's next tenant", async () => {
    const { hostId, failure } = await repeatBehindTeardown({ reimage: true }, (id) => {
      site.machine(id).rival = { deploy: true };
    });
    expect(failure).toMatchObject({ type: 'Conflict', message: expect.stringContaining('another tenant has taken') });
    expect(site.writes(hostId).filter((verb) => verb === site.teardownVerb)).toHaveLength(1);
  });

  test.concurrent('an order from the pool does not wipe a deployment that ended after its plan', async () => {
    const { machines, input, taken } = pool();
    const deploying = machines.map(({ id }) => site.hold(id, 'deploy'));
    const order = { ...input, idempotencyKey: uniqueName() };
    await site.fail('provisionHost', { ...order, timeout });
    const [hostId] = taken();
    const ahead = await site.start('provisionHost', { hostId, ...site.image });
    await statusOf(ahead, ({ phase }) => phase === 'provisioning');
    const reimage = await site.start('provisionHost', { ...order, ...site.otherImage, reimage: true });
    await statusOf(reimage, ({ phase }) => phase === 'queued');
    for (const hold of deploying) hold.release();
    await endOf(ahead);
    expect([(await failureOf(reimage)).type, site.isRunning(hostId)]).toEqual(['PlanChanged', true]);
    expect(site.writes(hostId)).not.toContain(site.teardownVerb);
  });

  test.concurrent('cancelling while the allocation is unanswered gives the machine back', async () => {
    const { input, allocating, taken } = pool();
    const reply = rig.sandbox.faults.hold(allocating, 'after');
    const handle = await site.start('provisionHost', input);
    await reply.arrived;
    await handle.cancel();
    reply.release();
    expect([await endOf(handle), taken()]).toEqual(['CANCELLED', []]);
  });

  test.concurrent('cancelling once the machine is deployed is too late, and the result names it', async () => {
    const { machines, input, taken } = pool();
    const handle = await cancelOnceDeployed(rig, machines, () => site.start('provisionHost', input));
    expect(await endOf(handle)).toBe('COMPLETED');
    expect([(await handle.result()).hostId]).toEqual(taken());
  });

  test.concurrent('if it then cannot look for extra machines, it is cancelled and names what it left', async () => {
    const { machines, input, taken } = pool();
    const refusal = { kind: 'status', status: 400, body: 'Unknown filter' } as const;
    const handle = await cancelOnceDeployed(rig, machines, () => site.start('provisionHost', input), refusal);
    expect([await endOf(handle), taken().length]).toEqual(['CANCELLED', 1]);
    const { leftBehind } = await statusOf(handle);
    expect(leftBehind).toContainEqual(expect.stringContaining('releasing extra hosts failed'));
    expect(leftBehind).toContainEqual(expect.stringContaining(taken()[0]!));
  });

  test.concurrent('a series that MAAS refuses leaks no machine', async () => {
    const { input, taken } = pool();
    const failure = await site.fail('provisionHost', { ...input, image: 'jamy' });
    expect([failure.type, failure.details.leftBehind, taken()]).toEqual(['InvalidInput', [], []]);
  });

  test.concurrent('an empty pool is NoCapacity', async () => {
    const input = { constraints: { cpuCount: 1000 }, ...site.image, retry: once };
    expect((await site.fail('provisionHost', input)).type).toBe('NoCapacity');
  });

  test.concurrent('a faulty machine keeps its reason, and does not spoil the next deployment', async () => {
    const { machines, input } = pool();
    Object.assign(machines[0]!, { failureReason: 'curtin found no disk' }).behaviour.fail('deploy', -1);
    const failure = await site.fail('provisionHost', { ...input, retry: { ...quickRetry, maximumAttempts: 2 } });
    expect(failure).toMatchObject({ type: 'OperationFailed', message: expect.stringContaining('curtin found no') });
    expect((await site.run('provisionHost', input)).hostId).toBe(machines[1]!.id);
    expect(machines[0]!.status).toBe('Failed deployment');
  });

  test.concurrent.each(['Allocated', 'Ready', 'Broken'] as const)(
    'a deployment that ends in %s is a failed attempt',
    async (failedDeployEndsIn) => {
      const { id: hostId } = site.maas.addMachine({ failedDeployEndsIn, fail: { deploy: 1 } });
      const failure = await site.fail('provisionHost', { hostId, ...site.image, retry: once });
      expect(failure).toMatchObject({ type: 'OperationFailed', details: { hostId, errorCount: 1 } });
    },
  );

  test.concurrent.each(['Allocated', 'Failed deployment'] as const)(
    "a machine that another tool left %s is taken up if it is our user's, and only then",
    async (status) => {
      const ours = site.maas.addMachine({ status, fail: { deploy: 1 } });
      await site.run('provisionHost', { hostId: ours.id, ...site.image });
      expect([ours.status, ours.distroSeries]).toEqual(['Deployed', 'jammy']);
      const { id: hostId } = site.maas.addMachine({ status, owner: 'user' });
      expect((await site.fail('provisionHost', { hostId, ...site.image })).type).toBe('Conflict');
      expect(site.writes(hostId)).toEqual([]);
    },
  );

  test.concurrent('a 503 from a registration that left a record does not make a second one', async () => {
    const host = hostSpec(site.addBmc().address);
    const creating = mentioning(host.name);
    rig.sandbox.faults.inject(creating, { kind: 'status', status: 503, body: 'No rack controllers', when: 'after' });
    expect((await site.run('registerHost', host)).outcome).toBe('registered');
    expect(site.maas.machines().filter(({ hostname }) => hostname === host.name)).toMatchObject([{ status: 'New' }]);
  });

  test.concurrent("inspecting keeps the BMC's credentials, and powering on never deploys", async () => {
    const hostId = site.addFree();
    await site.run('inspectHost', { hostId });
    expect(site.maas.bmc(hostId).username).toBe('operator');
    const allocated = site.maas.addMachine({ status: 'Allocated' });
    expect((await site.fail('setPower', { hostId: allocated.id, power: 'on' })).type).toBe('Conflict');
    expect(allocated.status).toBe('Allocated');
  });
});

describe('on Equinix Metal', () => {
  const site = sites.metal;

  function reserved(spec: Parameters<MetalSite['metal']['addReservation']>[0] = {}) {
    const reservation = site.metal.addReservation(spec);
    return { reservation, id: reservation.id, hostId: site.metal.addDevice({ reservationId: reservation.id }).id };
  }

  test.concurrent('a timeout says what was last seen of the reservation', async () => {
    const { hostId, id } = reserved({ fail: { wipe: 1 } });
    const failure = await site.fail('deprovisionHost', { hostId, timeout });
    expect(failure).toMatchObject({ type: 'TimedOut', details: { reservationId: id } });
    expect(failure.message).toMatch(/last seen: not provisionable.*host itself is deprovisioned/);
  });

  test.concurrent.each([
    ['provisionable', 'at once', undefined],
    ['provisionable', 'after the old device has lingered', 'linger'],
    ['provisionable', 'after a long wipe', 'wipe'],
    ['reclaimed', 'at once', undefined],
    ['reclaimed', 'after the old device has lingered', 'linger'],
    ['reclaimed', 'after a long wipe', 'wipe'],
  ] as const)('the watch ends as %s when the free moment comes %s', async (state, _moment, operation) => {
    const { reservation, id, hostId } = reserved({ listedEarly: true, rival: state === 'reclaimed' ? {} : undefined });
    const hold = operation && reservation.behaviour.hold(operation);
    const handle = await site.start('deprovisionHost', { hostId });
    if (hold) {
      await statusOf(handle, ({ activity }) => activity?.startsWith('Waiting for reservation'));
      hold.release();
    }
    expect(await handle.result()).toMatchObject({ outcome: 'deprovisioned', reservation: { id, state } });
    expect(site.writes(hostId)).toEqual(['DELETE']);
  });

  test.concurrent('the watch can be skipped, and taken up after the device has gone', async () => {
    const { reservation, id, hostId } = reserved();
    const wiping = reservation.behaviour.hold('wipe');
    expect((await site.run('deprovisionHost', { hostId, waitForReservation: false })).reservation).toBeUndefined();
    const handle = await site.start('deprovisionHost', { hostId, reservationId: id });
    await statusOf(handle, ({ phase }) => phase === 'watching-reservation');
    wiping.release();
    expect(await handle.result()).toMatchObject({ outcome: 'already-deprovisioned', reservation: { id } });
  });

  test.concurrent('a 403 is deletion only if the project no longer lists the device', async () => {
    const { id: hostId } = site.metal.addDevice({ showsDeprovisioning: true, fail: { deprovision: 1 } });
    expect((await site.run('deprovisionHost', { hostId })).outcome).toBe('deprovisioned');
    const hidden = site.metal.addDevice({ forbidden: true });
    expect((await site.fail('deprovisionHost', { hostId: hidden.id })).type).toBe('Unauthorized');
  });

  test.concurrent('a device that is still provisioning is waited for', async () => {
    const { id: hostId } = site.metal.addDevice({ state: 'provisioning' });
    const handle = await site.start('deprovisionHost', { hostId });
    await statusOf(handle, ({ activity }) => activity?.includes('"provisioning"'));
    expect(rig.sandbox.journal.writes(hostId)).toEqual([]);
    site.metal.setState(hostId, 'active');
    await handle.result();
    expect(site.exists(hostId)).toBe(false);
  });

  test.concurrent('a device that outlives its deletion is never abandoned', async () => {
    const hostId = site.addRunning();
    site.failTeardown(hostId, -1);
    const failure = await failureOf(await site.start('deprovisionHost', { hostId, remove: true, retry: once }));
    expect(failure).toMatchObject({ type: 'OperationFailed', message: expect.stringContaining('still "active"') });
  });

  test.concurrent('nothing but deprovisioning is offered', async () => {
    expect((await site.fail('provisionHost', { hostId: site.addRunning(), image: 'any' })).type).toBe('Unsupported');
  });
});

describe('afterwards', () => {
  test.each(Object.entries(sites))('no history or log of %s holds a secret', async (_name, site) => {
    expect(await site.leaks()).toEqual([]);
  });
});

import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { SANDBOX_IMAGE } from '../../src/sandbox/openstack';
import { eventually } from '../support/eventually';
import { childOf, detailsOf, forceContinueAsNew, terminating } from '../support/fleet';
import { endOf, historyText, quickRetry, statusOf, useRig, withRig } from '../support/rig';

const rig = useRig({ files: { 'rackhand.yaml': 'requestsPerSecond: 500\nprotected: [db-primary]' } });
const nova = () => rig.sandbox.openstack.nova;
const ironic = () => rig.sandbox.openstack.ironic;
const writesTo = (id: string) => rig.sandbox.journal.writes(id);
const servers = (count: number) => Array.from({ length: count }, () => nova().addServer());
const op = (workflow: string, input: object) => ({ workflow, input: { cloud: 'sandbox', ...input } });
const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);

/** Servers whose deletion lasts until it is released. */
function slowServers(count: number) {
  return servers(count).map(({ id, behaviour }) => ({ id, hold: behaviour.hold('destroy') }));
}

/** Local volumes on Scaleway, which need their server stopped. */
function volumeWork(count: number) {
  const server = rig.sandbox.scaleway.addServer();
  const volumeIds = Array.from({ length: count }, () => rig.sandbox.scaleway.addVolume().id);
  const change = (workflow: string, volumeId: string, serverId = server.id) =>
    op(workflow, { cloud: 'scaleway', serverId, volumeId, allowDowntime: true });
  return { server, volumeIds, change };
}

describe('checking the input', () => {
  const bmc = { driver: 'redfish', address: 'https://bmc.invalid', credentialsSecret: 'absent' };

  test.concurrent.each([
    ['a mistyped key', op('terminateServer', { serverId: 'a', dry_run: true }), /operations\[1\]\.input: .*dry_run/],
    ['an unknown cloud', terminating(randomUUID(), 'nowhere'), /operations\[1\]: Unknown cloud "nowhere"/],
    ['an unknown secret', op('registerHost', { name: 'a', bmc }), /operations\[1\]: .*absent/],
    ['a nested fleet', { workflow: 'runFleet', input: {} }, /operations\[1\]\.workflow: must be one of terminateS/],
  ])('refuses %s, naming the operation, before anything starts', async (_, bad, message) => {
    const { id } = nova().addServer();
    const failure = await rig.fail('runFleet', { operations: [terminating(id), bad] });
    expect(failure).toMatchObject({ type: 'InvalidInput', message: expect.stringMatching(message) });
    expect(rig.sandbox.journal.requests({ resource: id })).toEqual([]);
  });

  test.concurrent('refuses an operation that its cloud does not offer', async () => {
    const failure = await rig.fail('runFleet', { operations: [terminating('abc123', 'maas')] });
    expect(failure).toMatchObject({ type: 'Unsupported', message: expect.stringContaining('operations[0]') });
  });

  test.concurrent('takes no carried state from a caller', async () => {
    expect((await rig.fail('runFleet', { carried: { stage: 'running' } })).type).toBe('InvalidInput');
  });

  test.concurrent('completes an empty fleet', async () => {
    expect(await rig.run('runFleet', { operations: [] })).toMatchObject({ outcome: 'completed', unfinished: [] });
  });
});

describe('the window', () => {
  test.concurrent('runs no more than its concurrency, and hands down who asked and why', async () => {
    const slow = slowServers(3);
    const operations = slow.map(({ id }) => terminating(id));
    const fleet = await rig.start('runFleet', {
      operations,
      concurrency: 2,
      reason: 'Rack 7',
      requestedBy: 'ops-team',
    });
    await Promise.all([slow[0]!.hold.arrived, slow[1]!.hold.arrived]);
    expect(await statusOf(fleet)).toMatchObject({ phase: 'running', fleet: { total: 3, running: 2, succeeded: 0 } });

    slow[1]!.hold.release();
    await slow[2]!.hold.arrived;
    for (const { hold } of slow) hold.release();
    expect(await fleet.result()).toEqual({
      outcome: 'completed',
      succeeded: 3,
      failed: 0,
      skipped: 0,
      unfinished: [],
      results: [0, 1, 2].map((index) => ({
        index,
        workflowId: `${fleet.workflowId}-${index}-terminateServer`,
        id: slow[index]!.id,
        name: expect.stringMatching(/^server-/),
        outcome: 'deleted',
      })),
    });
    expect(await historyText(childOf(rig, fleet, 0, 'terminateServer'))).toMatch(/Rack 7.*ops-team/);
  });

  test.concurrent('halts once failures exceed the limit, and lets running operations end', async () => {
    const [slow] = slowServers(1);
    const { id: spared } = nova().addServer();
    const operations = [terminating(slow!.id), terminating(nova().addServer({ locked: true }).id), terminating(spared)];
    const fleet = await rig.start('runFleet', { operations, concurrency: 2 });
    expect(await inPhase(fleet, 'halting')).toMatchObject({ errorCount: 1, errorType: 'Protected' });
    slow!.hold.release();
    expect(await fleet.result()).toMatchObject({
      outcome: 'halted',
      succeeded: 1,
      failed: 1,
      skipped: 1,
      results: [{ index: 1, errorType: 'Protected' }, { index: 0 }],
      unfinished: [[1, 2]],
    });
    expect(writesTo(spared)).toEqual([]);
  });

  test.concurrent('skips what follows a failure on any spelling of that server', async () => {
    const { id } = nova().addServer();
    const { uuid, name } = ironic().addNode({ state: 'active' }).record;
    const operations = [
      op('attachVolume', { serverId: id, volumeId: randomUUID() }),
      op('inspectHost', { hostId: name }),
      terminating(id.toUpperCase(), 'sandbox-application'),
      op('deprovisionHost', { hostId: uuid }),
      terminating(nova().addServer().id),
    ];
    const result = await rig.run('runFleet', { operations, maxFailures: 2 });
    expect(result).toMatchObject({ outcome: 'completed', succeeded: 1, failed: 2, skipped: 2, unfinished: [[0, 3]] });
    expect([...writesTo(id), ...writesTo(uuid)]).toEqual([]);
  });

  test.concurrent('counts an abandoned host as a failure', async () => {
    const { uuid } = ironic().addNode({ state: 'active', fail: { clean: -1 } }).record;
    const retry = { ...quickRetry, maximumAttempts: 1 };
    const result = await rig.run('runFleet', {
      operations: [op('deprovisionHost', { hostId: uuid, remove: true, retry })],
    });
    expect(result).toMatchObject({ outcome: 'halted', failed: 1, results: [{ outcome: 'abandoned' }] });
  });

  test.concurrent('gives consecutive volume operations one power window, in order, past its concurrency', async () => {
    const { server, volumeIds, change } = volumeWork(4);
    const stop = server.behaviour.hold('stop');
    const operations = [
      ...volumeIds.map((id, index) => change('attachVolume', id, index % 2 ? `fr-par-1/${server.id}` : server.id)),
      change('detachVolume', volumeIds[0]!),
    ];
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    const { holder, waiting } = await rig.queue(server.id, (queue) => queue.waiting.length === 3);
    expect([holder!, ...waiting].map(({ workflowId }) => workflowId)).toEqual(
      [0, 1, 2, 3].map((index) => childOf(rig, fleet, index, 'attachVolume').workflowId),
    );
    expect((await statusOf(fleet)).fleet?.running).toBe(4);
    stop.release();

    const { results } = await fleet.result();
    expect(results.map(({ outcome }: { outcome: string }) => outcome)).toEqual([
      ...Array(4).fill('attached'),
      'detached',
    ]);
    expect(rig.sandbox.scaleway.powerHistory(server.id)).toMatchObject({ stops: 2, starts: 2 });
  });

  test.concurrent('sends an operation to its own task queue, whose clouds it does not judge', async () => {
    const taskQueue = `site-${randomUUID()}`;
    const fleet = await rig.start('runFleet', { operations: [{ ...terminating('a', 'remote'), taskQueue }] });
    const child = childOf(rig, fleet, 0, 'terminateServer');
    expect((await eventually(() => child.describe())).taskQueue).toBe(taskQueue);
    await child.terminate();
    expect((await fleet.result()).results).toMatchObject([{ errorType: 'Terminated' }]);
  });

  test.concurrent('takes signals that came before its first task in the order in which they were sent', () =>
    withRig({ workers: 0 }, async (own) => {
      const fleet = await own.start('runFleet', { operations: [terminating(randomUUID())] });
      await fleet.signal('resume');
      await fleet.signal('pause');
      await own.startWorker();
      expect((await statusOf(fleet, ({ fleet: counts }) => counts)).phase).toBe('paused');
      await fleet.terminate();
    }),
  );

  test.concurrent('leaves running operations to finish when it is terminated', async () => {
    const [slow] = slowServers(1);
    const fleet = await rig.start('runFleet', { operations: [terminating(slow!.id)] });
    await slow!.hold.arrived;
    await fleet.terminate();
    const options = { taskQueue: rig.taskQueue, workflowId: fleet.workflowId };
    const again = await rig.client.workflow.execute('runFleet', {
      ...options,
      args: [{ operations: [terminating(slow!.id)] }],
    });
    expect(again.results).toMatchObject([{ errorType: 'Conflict' }]);
    slow!.hold.release();
    expect((await childOf(rig, fleet, 0, 'terminateServer').result()).outcome).toBe('deleted');
  });
});

describe('planning', () => {
  test.concurrent('totals downtime and data loss, shows refusals, and writes nothing', async () => {
    const [doomed, rebooted] = servers(2);
    const operations = [
      terminating(doomed!.id),
      op('setPower', { serverId: rebooted!.id, power: 'reboot' }),
      op('deprovisionHost', { hostId: 'db-primary' }),
    ];
    expect(await rig.run('runFleet', { operations, dryRun: true, concurrency: 1 })).toMatchObject({
      outcome: 'planned',
      totals: { downtime: 2, dataLoss: 1, refused: 1 },
      steps: [/^terminateServer .*data loss/, /^setPower .*downtime/, /^deprovisionHost .*Refused \(Protected\)/].map(
        expect.stringMatching,
      ),
    });
    expect([...writesTo(doomed!.id), ...writesTo(rebooted!.id)]).toEqual([]);
  });

  test.concurrent('counts no approval that comes before the plan, and runs nothing once rejected', async () => {
    const { id } = nova().addServer();
    const look = rig.sandbox.faults.hold({ path: id });
    const { uuid: hostId } = ironic().addNode().record;
    ironic().setMaintenance(hostId, true, '`<b>Bold');
    const operations = [terminating(id), op('inspectHost', { hostId })];
    const fleet = await rig.start('runFleet', { operations, requireApproval: true });
    await look.arrived;
    await fleet.signal('approve');
    await statusOf(fleet);
    look.release();
    expect((await inPhase(fleet, 'awaiting-approval')).activity).toMatch(/did not count/);
    const details = await detailsOf(fleet);
    expect(details).toContain('With downtime: **1**. With data loss: **1**. Refused as things stand: **1**.');
    expect(details).toContain('<b>Bold');
    expect(details.replace(/`[^`]*`/g, '')).not.toContain('<b>');

    await fleet.signal('reject');
    expect(await fleet.result()).toMatchObject({ outcome: 'rejected', skipped: 2, results: [], unfinished: [[0, 1]] });
    expect(writesTo(id)).toEqual([]);
  });

  test.concurrent('holds what is approved to the tenancies shown, across a continue-as-new', async () => {
    const states = ['active', 'active', 'available', 'active', 'available', 'active'];
    const hosts = states.map((state) => ironic().addNode({ state }).record.uuid);
    const image = { image: 'http://images.invalid/new.qcow2', imageChecksum: SANDBOX_IMAGE.image_checksum };
    const operations = hosts.map((hostId, index) =>
      index < 3 ? op('deprovisionHost', { hostId }) : op('provisionHost', { hostId, ...image, reimage: true }),
    );
    const fleet = await rig.start('runFleet', { operations, requireApproval: true, maxFailures: 9 });
    await inPhase(fleet, 'awaiting-approval');
    const taken = hosts.slice(1, 5);
    for (const id of taken) {
      ironic().update(id, { provision_state: 'active', instance_uuid: randomUUID(), instance_info: SANDBOX_IMAGE });
    }
    await forceContinueAsNew(rig, fleet);
    expect(await detailsOf(fleet)).toContain(`(tenancy ${ironic().node(hosts[0]!).record.instance_uuid})`);

    await fleet.signal('approve');
    expect((await fleet.result()).results).toMatchObject([
      { index: 3, errorType: 'Conflict' },
      { index: 4, errorType: 'Conflict' },
      { index: 0, outcome: 'deprovisioned' },
      { index: 1, outcome: 'reassigned' },
      { index: 2, outcome: 'reassigned' },
      { index: 5, outcome: 'provisioned' },
    ]);
    expect(taken.flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('does not run a teardown that the approved plan showed as refused', async () => {
    const { id } = nova().addServer({ locked: true });
    const { uuid: hostId } = ironic().addNode({ state: 'active' }).record;
    ironic().setMaintenance(hostId, true, 'Replacing a fan');
    const operations = [terminating(id), op('deprovisionHost', { hostId })];
    const fleet = await rig.start('runFleet', { operations, requireApproval: true, maxFailures: 2 });
    await inPhase(fleet, 'awaiting-approval');
    nova().update(id, { locked: false });
    await forceContinueAsNew(rig, fleet);

    await fleet.signal('approve');
    const refused = { errorType: 'Protected' };
    expect(await fleet.result()).toMatchObject({ failed: 2, results: [refused, refused], unfinished: [[0, 1]] });
    expect([id, hostId].flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('goes on planning across a continue-as-new', async () => {
    const ids = servers(2).map(({ id }) => id);
    const look = rig.sandbox.faults.hold({ path: ids[0] });
    const fleet = await rig.start('runFleet', {
      operations: ids.map((id) => terminating(id)),
      dryRun: true,
      concurrency: 1,
    });
    await look.arrived;
    await forceContinueAsNew(rig, fleet);
    look.release();
    expect(await fleet.result()).toMatchObject({ succeeded: 2, totals: { dataLoss: 2 } });
  });
});

describe('across a continue-as-new', () => {
  test.concurrent('stays paused, and hears how inherited operations end', async () => {
    const slow = slowServers(2);
    const fleet = await rig.start('runFleet', { operations: slow.map(({ id }) => terminating(id)), concurrency: 1 });
    await slow[0]!.hold.arrived;
    await fleet.signal('pause');
    await forceContinueAsNew(rig, fleet);
    for (const { hold } of slow) hold.release();
    const status = await statusOf(fleet, ({ fleet: counts }) => counts?.succeeded === 1);
    expect(status).toMatchObject({ phase: 'paused', fleet: { running: 0 } });
    await fleet.signal('resume');
    expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 2 });
  });

  test.concurrent('gives the slot of a terminated operation to the next, without draining', async () => {
    const slow = slowServers(3);
    const operations = slow.map(({ id }) => terminating(id));
    const fleet = await rig.start('runFleet', { operations, concurrency: 2, maxFailures: 1 });
    await Promise.all([slow[0]!.hold.arrived, slow[1]!.hold.arrived]);
    await forceContinueAsNew(rig, fleet);
    await childOf(rig, fleet, 0, 'terminateServer').terminate();
    await slow[2]!.hold.arrived;
    for (const { hold } of slow) hold.release();
    expect(await fleet.result()).toMatchObject({
      outcome: 'completed',
      results: [{ index: 0, errorType: 'Terminated' }, { outcome: 'deleted' }, { outcome: 'deleted' }],
    });
  });

  test.concurrent.each([
    ['its own', false],
    ['inherited', true],
  ])('cancels %s operations, and ends only after their clean-up', async (_, inherited) => {
    const { server, volumeIds, change } = volumeWork(1);
    const [stop, start] = [server.behaviour.hold('stop'), server.behaviour.hold('start')];
    const { id: spared } = nova().addServer();
    const operations = [change('attachVolume', volumeIds[0]!), terminating(spared)];
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    await stop.arrived;
    if (inherited) await forceContinueAsNew(rig, fleet);
    await fleet.cancel();
    const child = childOf(rig, fleet, 0, 'attachVolume');
    await inPhase(child, 'restarting');
    stop.release();
    await start.arrived;
    expect(await statusOf(fleet)).toMatchObject({ phase: 'cleaning-up', fleet: { running: 1 } });

    start.release();
    expect([await endOf(fleet), await endOf(child)]).toEqual(['CANCELLED', 'CANCELLED']);
    expect(await detailsOf(fleet)).toContain('Unfinished: `[[0,1]]`');
    expect(server.state).toBe('running');
    expect(writesTo(spared)).toEqual([]);
  });

  test('hears how more inherited operations end than it takes over in one task', async () => {
    // No worker serves their queue, so they cost nothing while they run.
    const taskQueue = `site-${randomUUID()}`;
    const operations = Array.from({ length: 210 }, () => ({ ...terminating(randomUUID()), taskQueue }));
    const fleet = await rig.start('runFleet', { operations, concurrency: 1000, maxFailures: 1000 });
    await eventually(() => childOf(rig, fleet, 209, 'terminateServer').describe());
    await forceContinueAsNew(rig, fleet);
    for (const index of operations.keys()) await childOf(rig, fleet, index, 'terminateServer').terminate();
    expect(await fleet.result()).toMatchObject({ outcome: 'completed', failed: 210, unfinished: [[0, 209]] });
  });

  test('carries 10,000 operations of 1.2 MB, without echoing them into history', async () => {
    const [slow] = slowServers(1);
    const rest = Array.from({ length: 9999 }, () => op('terminateServer', { serverId: randomUUID(), force: true }));
    const input = { operations: [terminating(slow!.id), ...rest], concurrency: 1 };
    for (const { input: each } of rest.slice(5500)) Object.assign(each, { force: undefined });
    expect(JSON.stringify(input).length).toBeGreaterThan(1_150_000);
    const fleet = await rig.start('runFleet', input);
    await slow!.hold.arrived;
    expect((await fleet.describe()).historySize).toBeLessThan(1_400_000);
    await forceContinueAsNew(rig, fleet);
    await childOf(rig, fleet, 0, 'terminateServer').terminate();
    expect(await fleet.result()).toMatchObject({ outcome: 'halted', skipped: 9999, unfinished: [[0, 9999]] });
  });
});

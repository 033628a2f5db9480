import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { freePort } from '../../src/dev/ports';
import { eventually } from '../support/eventually';
import { terminating } from '../support/fleet';
import { endOf, failureOf, historyText, quickRetry, Rig, statusOf, withRig } from '../support/rig';
import { startReceiver } from '../support/webhook-receiver';
import { createNamespace, createNamespaceWithSearchAttributes, temporal } from './support/namespace';
import { hostSpec, IronicSite, secretFiles } from '../workflows/hosts/sites';

const cloud = 'sandbox';
/** The filter that docs/operating.md gives. */
const WITHOUT_HELPERS =
  'WorkflowType NOT IN ("serverLock", "ledger", "ledgerKeeper", "looseEnds", "hostManagerMarker", "holdMarker", "controlPlaneMarker", "freezeMarker", "freezeAudit", "sendNotification", "checkWorker", "listResources")';

describe('with the search attributes registered', () => {
  const rig = new Rig();
  let receiver: Awaited<ReturnType<typeof startReceiver>>;
  let metricsPort: number;
  beforeAll(async () => {
    const namespace = `indexed-${randomUUID()}`;
    await createNamespaceWithSearchAttributes(namespace);
    [receiver, metricsPort] = [await startReceiver(), await freePort()];
    const settings = {
      webhooks: { chat: { url: `${receiver.url}/chat` } },
      notify: [{ webhook: 'chat', on: ['failed', 'halted', 'abandoned', 'awaiting-approval', 'holding'] }],
    };
    const files = { ...secretFiles, 'rackhand.yaml': JSON.stringify(settings) };
    await rig.open({ namespace, files, env: { RACKHAND_METRICS_ADDRESS: String(metricsPort) } });
  });
  afterAll(() => (receiver.close(), rig.close()));

  const expectIndexed = (handle: WorkflowHandle, expected: object) =>
    eventually(async () => {
      const pairs = (await handle.describe()).typedSearchAttributes.getAll();
      expect(
        Object.fromEntries(pairs.map(({ key, value }) => [key.name.replace('Rackhand', ''), value])),
      ).toMatchObject(expected);
      return true;
    });
  const told = ({ workflowId }: { workflowId: string }) =>
    eventually(() => receiver.deliveries.find((body) => body.workflowId === workflowId));
  const notificationsOf = async (handle: WorkflowHandle) =>
    (await handle.fetchHistory()).events!.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes);

  /** Visibility lags behind the workflows. */
  const expectListed = (query: string, handles: { workflowId: string }[]) =>
    eventually(async () => {
      const listed: string[] = [];
      for await (const { workflowId } of rig.client.workflow.list({ query })) listed.push(workflowId);
      expect(listed.sort()).toEqual(handles.map(({ workflowId }) => workflowId).sort());
      return true;
    }, query);

  test.concurrent('everything that touched a server, or a volume, is one query', async () => {
    const { nova, cinder } = rig.sandbox.openstack;
    const [serverId, volumeId] = [nova.addServer().id, cinder.addVolume().id];
    const handles = await Promise.all([
      rig.start('attachVolume', { cloud, serverId, volumeId }),
      rig.start('setPower', { cloud, serverId: serverId.toUpperCase(), power: 'reboot' }),
      rig.start('terminateServer', { cloud, serverId: nova.addServer().id }),
    ]);
    await Promise.all(handles.map((handle) => handle.result()));
    await expectListed(`RackhandResource = "${serverId}"`, handles.slice(0, 2));
    await expectListed(`RackhandResource = "${volumeId}" AND RackhandCloud = "sandbox"`, handles.slice(0, 1));
  });

  test.concurrent('a fleet that awaits approval is one query', async () => {
    const operations = [{ workflow: 'terminateServer', input: { cloud, serverId: randomUUID() } }];
    const fleet = await rig.start('runFleet', { operations, requireApproval: true });
    await expectListed('RackhandPhase = "awaiting-approval" AND RackhandCloud = "sandbox"', [fleet]);
    await expectIndexed(fleet, { Attention: true });
    expect(await told(fleet)).toMatchObject({ event: 'awaiting-approval', planId: (await statusOf(fleet)).planId });
    await fleet.signal('reject');
    await expectIndexed(fleet, { Outcome: 'rejected', Attention: false });
  });

  test.concurrent('a fleet is found by each of its clouds', async () => {
    const operations = ['scaleway', 'sandbox-application'].map((name) => terminating(randomUUID(), name));
    const fleet = await rig.start('runFleet', { operations, dryRun: true });
    await fleet.result();
    await expectListed(operations.map(({ input }) => `RackhandResource = "${input.cloud}"`).join(' AND '), [fleet]);
  });

  test.concurrent('a host that was named is found by its ID too', async () => {
    const { id } = rig.sandbox.openstack.ironic.addNode({ name: 'r1-u1' });
    const handle = await rig.start('setPower', { cloud, hostId: 'r1-u1', power: 'on' });
    await handle.result();
    await expectListed(`RackhandResource = "${id}" AND RackhandResource = "r1-u1"`, [handle]);
  });

  test.concurrent('everything that backs off is one query, until it goes on', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer({ fail: { destroy: 1 } }).id;
    const retry = { initialInterval: '10m', maximumInterval: '10m' };
    const handle = await rig.start('terminateServer', { cloud, serverId, retry });
    await statusOf(handle, ({ phase }) => phase === 'backing-off');
    const ours = `RackhandResource = "${serverId}" AND`;
    await expectListed(`${ours} RackhandPhase = "backing-off" AND RackhandAttention = true`, [handle]);
    await expectListed(`${ours} RackhandErrorType = "OperationFailed"`, [handle]);
    await handle.signal('retryNow');
    await handle.result();
    await expectListed(`${ours} RackhandOutcome = "deleted" AND RackhandAttention = false`, [handle]);
    await expectListed(`${ours} RackhandErrorType = "OperationFailed"`, []);
  });

  test.concurrent("a server's name finds what was addressed by ID, also while it is queued", async () => {
    const { id: serverId } = rig.sandbox.openstack.nova.addServer({ name: 'by-name' });
    const reply = rig.sandbox.faults.hold({ write: true, path: serverId });
    const holder = await rig.start('setPower', { cloud, serverId, power: 'reboot' });
    await reply.arrived;
    const waiter = await rig.start('setPower', { cloud, serverId: serverId.toUpperCase(), power: 'off' });
    const dryRun = await rig.start('terminateServer', { cloud, serverId, dryRun: true });
    await expectListed('RackhandResource = "by-name"', [holder, waiter, dryRun]);
    await expectListed(`WorkflowId = "${rig.lock(serverId).workflowId}" AND ${WITHOUT_HELPERS}`, []);
    await expectListed(`WorkflowId = "${holder.workflowId}" AND ${WITHOUT_HELPERS}`, [holder]);
    reply.release();
    expect(await waiter.result()).toMatchObject({ outcome: 'changed' });
  });

  test.concurrent('failing calls need a person until they work again', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer().id;
    const outage = rig.sandbox.faults.inject({ path: serverId, times: Infinity }, { kind: 'status', status: 503 });
    const handle = await rig.start('setPower', { cloud, serverId, power: 'on' });
    await expectIndexed(handle, { Attention: true });
    outage.remove();
    await expectIndexed(handle, { Attention: false, Outcome: 'unchanged' });
  });

  test.concurrent('bad input is found and told, and a refused dry run is neither a failure nor news', async () => {
    const [serverId, volumeId] = [randomUUID(), randomUUID()];
    const [typo, ...dryRuns] = await Promise.all([
      rig.start('detachVolume', { cloud, serverId, volumeId, dry_run: true }),
      rig.start('detachVolume', { cloud, serverId, volumeId, dryRun: true }),
      rig.start('detachVolume', { cloud, dryRun: true }),
    ]);
    expect(await Promise.all([typo, ...dryRuns].map(endOf))).toEqual(['FAILED', 'FAILED', 'FAILED']);
    const found = { Cloud: cloud, Resource: [serverId, volumeId], ErrorType: 'InvalidInput' };
    await expectIndexed(typo, { ...found, Outcome: 'failed', Attention: true });
    expect(await told(typo)).toMatchObject({ event: 'failed', text: expect.stringContaining('dry_run') });
    for (const dryRun of dryRuns) {
      await expectIndexed(dryRun, { Outcome: 'planned', Attention: false });
      expect(await notificationsOf(dryRun)).toEqual([]);
    }
    await eventually(async () => {
      const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
      const counts = [
        ...metrics.matchAll(/^rackhand_operations_total.*outcome="(\w+)".*workflow="detachVolume".* (\d+)$/gm),
      ];
      const outcomes = counts.flatMap(([, outcome, count]) => Array(Number(count)).fill(outcome));
      expect(outcomes.sort()).toEqual(['failed', 'planned', 'planned']);
      return true;
    });
  });

  test.concurrent('a halted fleet is found by each of its clouds, and speaks for its members', async () => {
    const operations = [cloud, 'scaleway'].map((cloud) => ({
      workflow: 'setPower',
      input: { cloud, serverId: randomUUID(), power: 'on' },
    }));
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    const { results } = await fleet.result();
    await expectIndexed(fleet, { Outcome: 'halted', Attention: true, Resource: [cloud, 'scaleway'] });
    expect(await told(fleet)).toMatchObject({
      event: 'halted',
      text: expect.stringMatching(/1 failed.* failed: ./),
    });
    expect(await notificationsOf(rig.client.workflow.getHandle(results[0].workflowId))).toEqual([]);
  });

  test.concurrent("a hold is told once the receiver is back, and a server's name summons no chat room", async () => {
    const serverId = rig.sandbox.openstack.nova.addServer({ name: '<!channel>' }).id;
    receiver.answer(serverId, () => ({ status: receiver.about(serverId).length > 1 ? 200 : 503 }));
    const handle = await rig.start('terminateServer', { cloud, serverId, hold: '1h' });
    await eventually(() => receiver.about(serverId).length === 2);
    const [first, second] = receiver.about(serverId);
    expect(second).toEqual(first);
    const text = expect.stringMatching(/^Terminate server <\u200b!channel> on sandbox: .* will be deleted at/);
    expect(first).toMatchObject({ event: 'holding', text, holdUntil: (await statusOf(handle)).holdUntil });
    await handle.cancel();
    await expectIndexed(handle, { Outcome: 'cancelled', Attention: false });
  });

  test.concurrent('an abandoned host is found, and a notification that is refused is only logged', async () => {
    const hostId = rig.sandbox.openstack.ironic.addNode({ state: 'active', fail: { clean: -1 } }).id;
    receiver.answer(hostId, () => ({ status: 410, text: 'no such room' }));
    const retry = { ...quickRetry, maximumAttempts: 1 };
    const handle = await rig.start('deprovisionHost', { cloud, hostId, remove: true, retry });
    expect(await handle.result()).toMatchObject({ outcome: 'abandoned' });
    await expectListed('RackhandOutcome = "abandoned" AND RackhandAttention = true', [handle]);
    expect(await told(handle)).toMatchObject({ event: 'abandoned', text: expect.stringContaining('unwiped') });
    await eventually(() => /no such room.*A notification was not delivered/.test(rig.workers[0].output()));
  });

  test.concurrent('a managed host that has used up its attempts is told, though it runs on', async () => {
    const { record } = rig.sandbox.openstack.ironic.addNode({ state: 'rescue' });
    const host = hostSpec(String(record.driver_info.redfish_address), { name: record.name, bootMac: undefined });
    const desired = { ...new IronicSite(rig).image, power: 'on' };
    const handle = await rig.start('manageHost', { cloud, host, desired, retry: { maximumAttempts: 1 } });
    expect(await told(handle)).toMatchObject({ event: 'failed', workflow: 'manageHost', errorType: 'Conflict' });
    await expectIndexed(handle, { Phase: 'resting', Attention: true });
    await handle.cancel();
  });

  test.concurrent('more volumes than an attribute can hold do not block the workflow', async () => {
    const serverId = rig.sandbox.openstack.nova.addServer().id;
    const deleteVolumes = Array.from({ length: 56 }, () => randomUUID());
    const handle = await rig.start('terminateServer', { cloud, serverId, deleteVolumes });
    expect(await handle.result()).toMatchObject({ deletedVolumeIds: deleteVolumes });
    await expectListed(`RackhandResource = "${serverId}"`, [handle]);
  });

  test.concurrent('an ID too long to index does not block the workflow', async () => {
    const failure = await rig.fail('terminateServer', { cloud, serverId: 'é'.repeat(255), mustExist: true });
    expect(failure.type).toMatch(/NotFound|InvalidInput/);
  });
});

test('a namespace with none, or only the released ones, gets no others, and nobody is notified unasked', async () => {
  const namespace = `plain-${randomUUID()}`;
  await createNamespace(namespace);
  await withRig({ namespace }, async (rig) => {
    const attributesOfAFailure = async () => {
      const handle = await rig.start('setPower', { cloud, serverId: randomUUID(), power: 'on' });
      expect(await failureOf(handle)).toMatchObject({ type: 'NotFound' });
      expect(await historyText(handle)).not.toContain('sendNotification');
      const names = (await handle.describe()).typedSearchAttributes.getAll().map(({ key }) => key.name);
      return names.filter((name) => name.startsWith('Rackhand')).sort();
    };
    expect(await attributesOfAFailure()).toEqual([]);

    const released = ['RackhandCloud', 'RackhandErrorType', 'RackhandPhase', 'RackhandResource'];
    const pairs = released.flatMap((name) => [
      '--name',
      name,
      '--type',
      name.endsWith('Resource') ? 'KeywordList' : 'Keyword',
    ]);
    await eventually(() => temporal('operator', 'search-attribute', 'create', '--namespace', namespace, ...pairs));
    await rig.workers[0].stop();
    await rig.startWorker();
    expect(await attributesOfAFailure()).toEqual(released);
  });
});

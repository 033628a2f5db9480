import { randomUUID } from 'node:crypto';
import { eventually } from '../support/eventually';
import { Rig, statusOf, withRig } from '../support/rig';
import { createNamespace, createNamespaceWithSearchAttributes } from './support/namespace';

const cloud = 'sandbox';

describe('with the search attributes registered', () => {
  const rig = new Rig();
  beforeAll(async () => {
    const namespace = `indexed-${randomUUID()}`;
    await createNamespaceWithSearchAttributes(namespace);
    await rig.open({ namespace });
  });
  afterAll(() => rig.close());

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
    await fleet.terminate();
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
    await expectListed('RackhandPhase = "backing-off"', [handle]);
    await expectListed('RackhandErrorType = "OperationFailed"', [handle]);
    await handle.signal('retryNow');
    await handle.result();
    await expectListed('RackhandPhase = "backing-off" OR RackhandErrorType = "OperationFailed"', []);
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

test('without them, a workflow runs and sets none', async () => {
  const namespace = `plain-${randomUUID()}`;
  await createNamespace(namespace);
  await withRig({ namespace }, async (rig) => {
    const handle = await rig.start('terminateServer', { cloud, serverId: rig.sandbox.openstack.nova.addServer().id });
    expect(await handle.result()).toMatchObject({ outcome: 'deleted' });
    const names = (await handle.describe()).typedSearchAttributes.getAll().map(({ key }) => key.name);
    expect(names.filter((name) => name.startsWith('Rackhand'))).toEqual([]);
  });
});

/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { Fault } from '../../src/sandbox';
import { novaFault, novaOf } from '../support/nova-rig';
import { failureOf, quickRetry, statusOf, useRig } from '../support/rig';

const guarded = { server: randomUUID(), rootDisk: randomUUID(), dataDisk: randomUUID() };
const protectedIds = [...Object.values(guarded).map((id) => id.toUpperCase()), 'db-primary'];
const rig = useRig({ files: { 'rackhand.yaml': JSON.stringify({ protected: protectedIds }) } });
const { addServer, addVolume, volumeStatus, writesTo } = novaOf(rig);
const terminate = (input: object) => rig.run('terminateServer', input);
const nova = () => rig.sandbox.openstack.nova;

describe('terminateServer', () => {
  test.concurrent.each(['ACTIVE', 'SHUTOFF', 'ERROR'])('deletes a server in %s with one DELETE', async (status) => {
    const { server, serverId, input } = addServer({ status, delay: { purge: 500 } });
    expect(await terminate(input)).toEqual({
      outcome: 'deleted',
      serverId,
      cloud: 'sandbox',
      project: 'demo',
      region: 'RegionOne',
      name: server.name,
      effects: (status === 'SHUTOFF' ? ['delete'] : ['stop', 'delete']).map((action) => ({
        action,
        kind: 'server',
        id: serverId,
        name: server.name,
      })),
      keptVolumeIds: [],
      deletedVolumeIds: [],
    });
    expect(server.gone).toBe(true);
    expect(writesTo(serverId)).toMatchObject([{ method: 'DELETE' }]);
  });

  test.concurrent('takes a 404 before the DELETE as already gone, unless the server must exist', async () => {
    const { server, serverId, input } = addServer({ projectId: rig.sandbox.openstack.keystone.projects.other.id });
    expect(await terminate(input)).toMatchObject({ outcome: 'already-gone' });
    expect(await rig.fail('terminateServer', { ...input, mustExist: true })).toMatchObject({
      type: 'NotFound',
      message: expect.stringContaining('another project'),
    });
    expect([server.gone, writesTo(serverId)]).toEqual([false, []]);
  });

  test.concurrent('takes a 404 from the DELETE as success', async () => {
    const { serverId, input } = addServer();
    const deletion = rig.sandbox.faults.hold({ method: 'DELETE', path: serverId });
    const result = terminate({ ...input, mustExist: true });
    await deletion.arrived;
    nova().remove(serverId);
    deletion.release();
    expect(await result).toMatchObject({ outcome: 'deleted' });
    expect(writesTo(serverId)).toMatchObject([{ status: 404 }]);
  });

  test.concurrent('takes a 404 on the first poll as success', async () => {
    const { serverId, input } = addServer({ hostDown: true });
    expect(await terminate(input)).toMatchObject({ outcome: 'deleted' });
    expect(rig.sandbox.journal.requests({ path: serverId }).slice(-2)).toMatchObject([
      { status: 204 },
      { status: 404 },
    ]);
  });

  test.concurrent("waits through Nova's DELETED for its 404", async () => {
    const { server, input } = addServer();
    const purge = server.behaviour.hold('purge');
    const handle = await rig.start('terminateServer', input);
    expect(await statusOf(handle, (now) => now.providerState === 'DELETED')).toMatchObject({ phase: 'terminating' });
    purge.release();
    expect(await handle.result()).toMatchObject({ outcome: 'deleted' });
  });

  test.concurrent('retries a 500 without counting an attempt', async () => {
    const { server, serverId, input } = addServer();
    rig.sandbox.faults.inject({ method: 'DELETE', path: serverId, times: 2 }, novaFault(500, 'Unexpected API Error'));
    expect(await terminate({ ...input, retry: { maximumAttempts: 1 } })).toMatchObject({ outcome: 'deleted' });
    expect([server.gone, writesTo(serverId).map(({ status }) => status)]).toEqual([true, [500, 500, 204]]);
  });

  test.concurrent.each<[string, string, Fault]>([
    ["a proxy's 404", 'DELETE', { kind: 'html', status: 404 }],
    ["Nova's 404 for an unknown route", 'GET', novaFault(404, 'The resource could not be found.')],
    ['a truncated reply', 'GET', { kind: 'truncate' }],
    ['a malformed reply', 'GET', { kind: 'malformed' }],
  ])('does not take %s to a %s for a deletion', async (_, method, fault) => {
    const { server, serverId, input } = addServer();
    const rule = rig.sandbox.faults.inject({ method, path: serverId }, fault);
    expect(await terminate({ ...input, retry: { maximumAttempts: 1 } })).toMatchObject({ outcome: 'deleted' });
    expect([rule.hits, server.gone]).toEqual([1, true]);
  });

  test.concurrent('sends no second DELETE when the reply to the first is lost', async () => {
    const { serverId, volumeIds, input } = addServer({ volumes: [{}] });
    rig.sandbox.faults.inject({ method: 'DELETE', path: serverId }, { kind: 'drop', when: 'after' });
    expect(await terminate({ ...input, deleteVolumes: true })).toMatchObject({
      outcome: 'deleted',
      deletedVolumeIds: volumeIds,
    });
    expect(writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('deletes again a server that falls into ERROR', async () => {
    const { server, serverId, input } = addServer({ fail: { destroy: 2 } });
    expect(await terminate(input)).toMatchObject({ outcome: 'deleted' });
    expect([server.gone, writesTo(serverId).length]).toEqual([true, 3]);
  });

  test.concurrent.each(['sandbox', 'sandbox-admin'])('leaves a locked server alone on %s', async (cloud) => {
    const { serverId, input } = addServer({ locked: true });
    expect(await rig.fail('terminateServer', { ...input, cloud, force: true })).toMatchObject({ type: 'Protected' });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('refuses a name in place of an ID, rather than calling the server gone', async () => {
    const { server, input } = addServer();
    expect(await rig.fail('terminateServer', { ...input, serverId: server.name })).toMatchObject({
      type: 'InvalidInput',
      message: expect.stringContaining(server.id),
    });
  });
});

describe("a terminated server's volumes", () => {
  function serverWithVolumes(spec = {}) {
    const added = addServer({
      ...spec,
      volumes: [{ root: true, deleteOnTermination: true }, {}, {}, { multiattach: true }],
    });
    const [root, first, second, shared] = added.volumeIds as [string, string, string, string];
    nova().attach(addServer().serverId, shared);
    return { ...added, root, first, second, shared, statuses: () => added.volumeIds.map(volumeStatus) };
  }

  test.concurrent('are kept, but for those marked delete-on-termination', async () => {
    const { input, root, first, second, shared, statuses } = serverWithVolumes();
    expect(await terminate(input)).toMatchObject({ keptVolumeIds: [first, second, shared], deletedVolumeIds: [root] });
    expect(statuses()).toEqual([undefined, 'available', 'available', 'in-use']);
  });

  test.concurrent('are deleted on request, but for a shared one', async () => {
    const { input, root, first, second, shared, statuses } = serverWithVolumes();
    expect(await terminate({ ...input, deleteVolumes: true })).toMatchObject({
      keptVolumeIds: [shared],
      deletedVolumeIds: [root, first, second],
    });
    expect(statuses()).toEqual([undefined, undefined, undefined, 'in-use']);
  });

  test.concurrent('are deleted by list, also once the server has gone', async () => {
    const { input, root, first, second, statuses } = serverWithVolumes();
    expect(await terminate({ ...input, deleteVolumes: [` ${first.toUpperCase()} `, first] })).toMatchObject({
      deletedVolumeIds: [root, first],
    });
    expect(statuses()).toEqual([undefined, undefined, 'available', 'in-use']);
    expect(await terminate({ ...input, deleteVolumes: [second] })).toMatchObject({
      outcome: 'already-gone',
      deletedVolumeIds: [second],
    });
    expect(volumeStatus(second)).toBeUndefined();
  });

  test.concurrent("save the server if a listed one is also another server's", async () => {
    const { serverId, input, shared } = serverWithVolumes();
    expect(await rig.fail('terminateServer', { ...input, deleteVolumes: [shared] })).toMatchObject({
      type: 'Conflict',
    });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('save the server if one is listed by name, rather than being called deleted', async () => {
    const { serverId, input } = addServer();
    const volume = addVolume();
    expect(await rig.fail('terminateServer', { ...input, deleteVolumes: [volume.name] })).toMatchObject({
      type: 'InvalidInput',
      message: expect.stringContaining(volume.id),
    });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('are reported as kept where Cinder kept them', async () => {
    const { input, volumeIds } = addServer({ volumes: [{ deleteOnTermination: true, hasSnapshots: true }] });
    expect(await terminate(input)).toMatchObject({ keptVolumeIds: volumeIds, deletedVolumeIds: [] });
    expect(volumeIds.map(volumeStatus)).toEqual(['available']);
  });

  test.concurrent('are named when their deletion fails', async () => {
    const { input, volumeIds } = addServer({ volumes: [{ fail: { delete: -1 } }] });
    expect(await rig.fail('terminateServer', { ...input, deleteVolumes: true })).toMatchObject({
      type: 'OperationFailed',
      message: expect.stringContaining('error_deleting'),
      details: { leftBehind: [expect.stringContaining(volumeIds[0]!)] },
    });
  });

  test.concurrent(
    'stay with a soft-deleted server until force ends it, and one that goes with the purge is not called kept',
    async () => {
      const { server, serverId, input, root, volumeIds, statuses } = serverWithVolumes({ reclaimMs: Infinity });
      const result = await terminate(input);
      expect(result).toMatchObject({ outcome: 'soft-deleted', deletedVolumeIds: [] });
      expect(result.keptVolumeIds.sort()).toEqual(volumeIds.filter((id) => id !== root).sort());
      expect(result.warning).toMatch(new RegExp(`${root}.*openstack server restore`));
      expect([server.status, ...statuses()]).toEqual(['SOFT_DELETED', 'in-use', 'in-use', 'in-use', 'in-use']);

      expect(await terminate(input)).toMatchObject({ outcome: 'soft-deleted' });
      expect(await terminate({ ...input, force: true })).toMatchObject({
        outcome: 'deleted',
        deletedVolumeIds: [root],
      });
      expect(writesTo(serverId)).toMatchObject([{ method: 'DELETE' }, { body: { forceDelete: null } }]);
    },
  );

  test.concurrent('leave a soft-deleted server to be deleted on request, but for its root', async () => {
    const { server, input, first, second, shared, statuses } = serverWithVolumes({ reclaimMs: Infinity });
    expect(await terminate({ ...input, deleteVolumes: true })).toMatchObject({
      outcome: 'soft-deleted',
      keptVolumeIds: [shared],
      deletedVolumeIds: [first, second],
    });
    expect([server.status, ...statuses()]).toEqual(['SOFT_DELETED', 'in-use', undefined, undefined, 'in-use']);
  });

  test.concurrent('are each given their fate by a dry run, which writes nothing', async () => {
    const { serverId, input, root, first, second, shared, volumeIds } = serverWithVolumes();
    expect(await terminate({ ...input, deleteVolumes: [first], dryRun: true })).toMatchObject({
      outcome: 'planned',
      downtime: true,
      dataLoss: true,
      steps: [
        expect.stringMatching(`^Delete server ${serverId}.*downtime and data loss`),
        expect.stringMatching(`^Delete volume ${root}.*its root disk.*data loss`),
        expect.stringMatching(`^Delete volume ${first} ."volume-.*a data volume .data loss`),
        `Keep volume ${second}, a data volume.`,
        `Keep volume ${shared}, a data volume.`,
      ],
    });
    expect([serverId, ...volumeIds].flatMap(writesTo)).toEqual([]);
  });
});

test.concurrent.each([
  ['its ID', { id: guarded.server }, {}],
  ['its name, even in a dry run', { name: 'db-primary' }, { dryRun: true }],
  ['a volume that would go with it', { volumes: [{ id: guarded.rootDisk, deleteOnTermination: true }] }, {}],
  ['a volume that would be deleted', { volumes: [{ id: guarded.dataDisk }] }, { deleteVolumes: true }],
])('rackhand.yaml protects a server by %s', async (_, spec, asked) => {
  const { serverId, input } = addServer(spec);
  expect(await rig.fail('terminateServer', { ...input, ...asked })).toMatchObject({
    type: 'Protected',
    message: expect.stringContaining('rackhand.yaml'),
  });
  expect(writesTo(serverId)).toEqual([]);
});

describe('setPower', () => {
  const powerOf = (serverId: string) => rig.sandbox.journal.states(serverId, 'power');

  test.concurrent.each([
    ['ACTIVE', 'off', 'changed', ['off']],
    ['SHUTOFF', 'on', 'changed', ['on']],
    ['ACTIVE', 'reboot', 'changed', ['off', 'on']],
    ['SHUTOFF', 'reboot', 'changed', ['on']],
    ['ACTIVE', 'on', 'unchanged', []],
    ['SHUTOFF', 'off', 'unchanged', []],
  ])('from %s, %s is %s', async (status, power, outcome, changes) => {
    const { serverId, input } = addServer({ status });
    expect(await rig.run('setPower', { ...input, power })).toMatchObject({ outcome, serverId });
    expect(powerOf(serverId)).toEqual(changes);
    expect(writesTo(serverId)).toHaveLength(Math.min(changes.length, 1));
  });

  test.concurrent.each([
    ['just after', { failedLooksAfter: 2, losesReply: false }],
    ['its reply is lost', { failedLooksAfter: 0, losesReply: true }],
  ])(
    'notices a failed reboot, though the action log fails before it and %s',
    async (_, { failedLooksAfter, losesReply }) => {
      const { server, serverId, input } = addServer({ fail: { reboot: 1 } });
      const reboot = server.behaviour.hold('reboot');
      let looksAfter = 0;
      const isDown = () => writesTo(serverId).length === 0 || ++looksAfter <= failedLooksAfter;
      const where = ({ path }: { path: string }) => path.endsWith(`${serverId}/os-instance-actions`) && isDown();
      rig.sandbox.faults.inject({ where, times: -1 }, { kind: 'status', status: 503 });
      if (losesReply) rig.sandbox.faults.inject({ method: 'POST', path: serverId }, { kind: 'drop', when: 'after' });
      const handle = await rig.start('setPower', { ...input, power: 'reboot', retry: { maximumAttempts: 1 } });
      await statusOf(handle, ({ providerState = '' }) => providerState.includes('REBOOT'));
      reboot.release();
      expect((await failureOf(handle)).message).toContain('the reboot failed');
      expect(writesTo(serverId)).toHaveLength(1);
    },
  );

  test.concurrent.each(['before', 'after'] as const)('reboots once if the line drops %s Nova acts', async (when) => {
    const { serverId, input } = addServer();
    rig.sandbox.faults.inject({ method: 'POST', path: serverId }, { kind: 'drop', when });
    const retry = { maximumAttempts: 1 };
    expect(await rig.run('setPower', { ...input, power: 'reboot', retry })).toMatchObject({ outcome: 'changed' });
    expect(powerOf(serverId)).toEqual(['off', 'on']);
  });

  test.concurrent.each([
    ['off', 'stop'],
    ['reboot', 'reboot'],
  ])('fails when Nova keeps undoing %s', async (power, operation) => {
    const { serverId, input } = addServer({ fail: { [operation]: -1 } });
    const failure = await rig.fail('setPower', { ...input, power, retry: { ...quickRetry, maximumAttempts: 2 } });
    expect(failure).toMatchObject({ type: 'OperationFailed', details: { errorCount: 2, providerState: 'ACTIVE' } });
    expect(writesTo(serverId)).toHaveLength(2);
  });

  test.concurrent.each([
    ['Protected', { locked: true }],
    ['Conflict', { status: 'PAUSED' }],
    ['NotFound', { projectId: 'another' }],
  ])('is %s for a server with %j', async (type, spec) => {
    const { serverId, input } = addServer(spec);
    expect(await rig.fail('setPower', { ...input, power: 'off' })).toMatchObject({ type, details: { serverId } });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('names the downtime in a dry run, which writes nothing', async () => {
    const { serverId, input } = addServer();
    const planned = await rig.run('setPower', { ...input, power: 'reboot', dryRun: true });
    expect(planned).toMatchObject({ outcome: 'planned', downtime: true, dataLoss: false });
    expect(writesTo(serverId)).toEqual([]);
  });
});

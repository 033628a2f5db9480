/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import { eventually } from '../support/eventually';
import { novaOf } from '../support/nova-rig';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';
import { IronicSite, longBackoff } from './hosts/sites';

const config = { protected: ['prod-*', 'ledger'], protectedUnlessApproved: [{ tags: ['env=live'] }] };
const rig = useRig({ files: { 'rackhand.yaml': JSON.stringify(config) } });
const { addServer, addVolume, volumeStatus, writesTo } = novaOf(rig);
const ironic = new IronicSite(rig);
const nova = () => rig.sandbox.openstack.nova;
const effectsOf = async (workflow: string, input: object) =>
  (await rig.run(workflow, { ...input, dryRun: true })).effects;
const inPhase = (handle: Parameters<typeof statusOf>[0], wanted: string) =>
  statusOf(handle, ({ phase }) => phase === wanted);

describe('approvedEffects', () => {
  test.concurrent('let exactly the planned effects happen, whatever the names have become', async () => {
    const { server, serverId, volumeIds, input } = addServer({ volumes: [{ deleteOnTermination: true }, {}] });
    const approvedEffects = await effectsOf('terminateServer', input);
    const planned = [
      { action: 'stop', kind: 'server', id: serverId },
      { action: 'delete', kind: 'server', id: serverId },
      { action: 'delete', kind: 'volume', id: volumeIds[0] },
    ];
    expect(approvedEffects).toMatchObject(planned);
    server.name = 'renamed';
    const handle = await rig.start('terminateServer', { ...input, approvedEffects });
    expect(await handle.result()).toMatchObject({ outcome: 'deleted', name: 'renamed', effects: planned });
    expect(await statusOf(handle)).toMatchObject({ effects: planned });
  });

  test.concurrent('save a volume that was attached after the plan, and its server', async () => {
    const { serverId, input } = addServer();
    const asked = { ...input, deleteVolumes: true };
    const approvedEffects = await effectsOf('terminateServer', asked);
    const volume = addVolume();
    nova().attach(serverId, volume.id);
    expect(await rig.fail('terminateServer', { ...asked, approvedEffects })).toMatchObject({
      type: 'PlanChanged',
      message: expect.stringContaining(`delete volume ${volume.id}`),
      details: { effects: [] },
    });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('save a soft-deleted server that was restored after the plan', async () => {
    const { serverId, input } = addServer({ status: 'SOFT_DELETED', power: 'off', reclaimMs: Infinity });
    const approvedEffects = await effectsOf('terminateServer', input);
    nova().update(serverId, { status: 'ACTIVE', power: 'on' });
    expect(await rig.fail('terminateServer', { ...input, approvedEffects })).toMatchObject({ type: 'PlanChanged' });
    expect([approvedEffects, writesTo(serverId)]).toEqual([[], []]);
  });

  test.concurrent('spare a server that was started after the plan its downtime', async () => {
    const scene = new Scene(rig, { state: 'stopped' });
    const volume = scene.local();
    const { effects: approvedEffects } = await (await scene.attach(volume, { dryRun: true })).result();
    await scene.run('setPower', { power: 'on' });
    expect(await failureOf(await scene.attach(volume, { approvedEffects }))).toMatchObject({ type: 'PlanChanged' });
    expect(scene.actions).toEqual(['poweron']);
  });

  test.concurrent('hold a later write too, when the change comes after the first', async () => {
    const { serverId, input } = addServer({ fail: { destroy: 1 } });
    const approvedEffects = await effectsOf('terminateServer', input);
    const handle = await rig.start('terminateServer', { ...input, approvedEffects, retry: longBackoff, timeout: '3h' });
    await inPhase(handle, 'backing-off');
    nova().attach(serverId, addVolume().id, { deleteOnTermination: true });
    await handle.signal('retryNow');
    expect(await failureOf(handle)).toMatchObject({ type: 'PlanChanged' });
    expect(writesTo(serverId)).toHaveLength(1);
  });

  test.concurrent('wipe the planned tenant and no other', async () => {
    const hostId = ironic.addRunning();
    const { effects: approvedEffects, tenancy } = await ironic.run('deprovisionHost', { hostId, dryRun: true });
    expect(approvedEffects).toMatchObject([{ action: 'stop' }, { action: 'wipe', kind: 'host', id: hostId, tenancy }]);
    ironic.reassign(hostId);
    expect(await ironic.fail('deprovisionHost', { hostId, approvedEffects })).toMatchObject({ type: 'PlanChanged' });
    expect(ironic.writes(hostId)).toEqual([]);

    const again = await ironic.run('deprovisionHost', { hostId, remove: true, dryRun: true });
    const removal = await ironic.run('deprovisionHost', { hostId, remove: true, approvedEffects: again.effects });
    expect(removal).toMatchObject({ removed: true, effects: again.effects });
  });

  test.concurrent('cover a reimage, which a retired node refuses before its teardown', async () => {
    const hostId = ironic.addRunning();
    const input = { hostId, ...ironic.otherImage, reimage: true };
    const { effects } = await ironic.run('provisionHost', { ...input, dryRun: true });
    ironic.ironic.update(hostId, { retired: true });
    for (const dryRun of [true, false])
      expect(await ironic.fail('provisionHost', { ...input, dryRun })).toMatchObject({ type: 'Conflict' });
    ironic.ironic.update(hostId, { retired: false });
    expect(await ironic.fail('provisionHost', { ...input, approvedEffects: [] })).toMatchObject({
      type: 'PlanChanged',
    });
    expect(ironic.writes(hostId)).toEqual([]);
    expect(await ironic.run('provisionHost', { ...input, approvedEffects: effects })).toMatchObject({ effects });
  });
});

describe('before any write', () => {
  test.concurrent('expect says what the target is instead', async () => {
    const { server, input } = addServer({ name: 'db-7' });
    const failure = await rig.fail('terminateServer', { ...input, expect: { name: 'web-*' } });
    expect([failure.type, server.gone]).toEqual(['Conflict', false]);
    expect(failure.message).toContain('its name is "db-7"');
    expect(await rig.run('terminateServer', { ...input, expect: { name: 'DB-?', power: 'on' } })).toMatchObject({
      outcome: 'deleted',
    });
  });

  test.concurrent('expect guards a teardown of a host', async () => {
    const hostId = ironic.addRunning();
    expect(await ironic.fail('deprovisionHost', { hostId, expect: { name: 'other' } })).toMatchObject({
      type: 'Conflict',
    });
    expect(ironic.writes(hostId)).toEqual([]);
  });

  test.concurrent('a protected server is refused, and the work ahead of it is not superseded', async () => {
    const { server, input } = addServer({ name: 'PROD-1', status: 'SHUTOFF', power: 'off', fail: { start: 1 } });
    const start = await rig.start('setPower', { ...input, power: 'on', retry: longBackoff, timeout: '3h' });
    await inPhase(start, 'backing-off');
    expect(await rig.fail('terminateServer', input)).toMatchObject({ type: 'Protected' });
    await start.signal('retryNow');
    expect([(await start.result()).outcome, server.status]).toEqual(['changed', 'ACTIVE']);
  });

  test.concurrent('a volume that is protected by name saves its server', async () => {
    const { serverId, input } = addServer({ volumes: [{ name: 'ledger', deleteOnTermination: true }] });
    expect(await rig.fail('terminateServer', input)).toMatchObject({ type: 'Protected' });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent(
    'protectedUnlessApproved lets a dry run and a reboot pass, and yields to no claim of a caller',
    async () => {
      const { server, input } = addServer({ metadata: { env: 'live' } });
      const plan = await rig.run('terminateServer', { ...input, dryRun: true });
      expect(plan).toMatchObject({ outcome: 'planned', needsApproval: true });
      expect(await rig.fail('terminateServer', { ...input, approvedEffects: plan.effects })).toMatchObject({
        type: 'Protected',
      });
      const claim = { membership: { index: 0, secondPerson: true } };
      expect(await rig.fail('terminateServer', input, claim)).toMatchObject({ type: 'InvalidInput' });
      expect([(await rig.run('setPower', { ...input, power: 'reboot' })).outcome, server.gone]).toEqual([
        'changed',
        false,
      ]);
    },
  );
});

describe('an ending', () => {
  test.concurrent.each([
    ['terminateServer', 'serverId'],
    ['deleteVolume', 'volumeId'],
    ['deprovisionHost', 'hostId'],
  ])('of a %s that found nothing says where it looked', async (workflow, key) => {
    const { warning, effects } = await rig.run(workflow, { cloud: 'sandbox', [key]: randomUUID() });
    expect([warning, effects]).toEqual([expect.stringMatching(/cloud "sandbox".*region RegionOne.*mustExist/), []]);
  });

  test.concurrent('by cancellation says that a deletion was sent and cannot be recalled', async () => {
    const { server, input } = addServer();
    server.behaviour.hold('destroy');
    const handle = await rig.start('terminateServer', input);
    await statusOf(handle, ({ effects }) => effects?.length);
    await handle.cancel();
    await endOf(handle);
    expect(await statusOf(handle)).toMatchObject({
      phase: 'cancelled',
      providerState: 'ACTIVE/deleting',
      summary: expect.stringMatching(/deletion of server .* was sent and cannot be recalled/),
      effects: [{ action: 'stop' }, { action: 'delete' }],
    });
  });

  test.concurrent('by a failed reimage says that the host is out of service', async () => {
    const hostId = ironic.addRunning();
    ironic.failWork(hostId, 'deploy', -1);
    const input = { hostId, ...ironic.otherImage, reimage: true, retry: { maximumAttempts: 1 } };
    expect((await ironic.fail('provisionHost', input)).details).toMatchObject({ outOfService: true });
  });

  test.concurrent('by cancellation in a failed clean says that the disks are not wiped', async () => {
    const hostId = ironic.addRunning();
    ironic.ironic.node(hostId).behaviour.fail('cleanWait', -1);
    const handle = await ironic.start('deprovisionHost', { hostId, retry: longBackoff });
    await inPhase(handle, 'backing-off');
    await handle.cancel();
    await endOf(handle);
    expect((await statusOf(handle)).summary).toMatch(/are not wiped; it is in maintenance/);
  });
});

describe('a termination', () => {
  test.concurrent('with keepVolumes keeps those that are marked delete-on-termination', async () => {
    const { input, volumeIds } = addServer({ volumes: [{ deleteOnTermination: true }] });
    expect(await rig.fail('terminateServer', { ...input, keepVolumes: true, deleteVolumes: true })).toMatchObject({
      type: 'InvalidInput',
    });
    const result = await rig.run('terminateServer', { ...input, keepVolumes: true });
    expect(result).toMatchObject({
      outcome: 'deleted',
      keptVolumeIds: volumeIds,
      effects: [{ kind: 'server' }, { kind: 'server' }],
    });
    await eventually(() => volumeStatus(volumeIds[0]!) === 'available');
  });

  test.concurrent('with a hold stops the server first, and deletes it when the time is over', async () => {
    const { server, serverId, input } = addServer();
    const handle = await rig.start('terminateServer', { ...input, hold: '100ms' });
    expect(await handle.result()).toMatchObject({
      outcome: 'deleted',
      effects: [{ action: 'stop' }, { action: 'delete' }],
    });
    expect([server.gone, writesTo(serverId)]).toMatchObject([
      true,
      [{ body: { 'os-stop': null } }, { method: 'DELETE' }],
    ]);
  });

  test.concurrent.each(['ACTIVE', 'SHUTOFF'])(
    'that is cancelled in its hold leaves the server %s, as it was',
    async (status) => {
      const { server, input } = addServer({ status });
      const handle = await rig.start('terminateServer', { ...input, hold: '7d' });
      const { holdUntil } = await inPhase(handle, 'holding');
      expect([server.status, Math.round((Date.parse(holdUntil!) - Date.now()) / 86_400_000)]).toEqual(['SHUTOFF', 7]);
      await handle.cancel();
      expect([await endOf(handle), server.status]).toEqual(['CANCELLED', status]);
    },
  );

  /** The hold ends while other work has the lock, so the test decides when it goes on. */
  async function endingHold(spec = {}, more = {}) {
    const added = addServer(spec);
    const stop = added.server.behaviour.hold('stop');
    const handle = await rig.start('terminateServer', { ...added.input, hold: '100ms', ...more });
    await stop.arrived;
    const other = added.server.behaviour.hold('attach');
    const attach = await rig.start('attachVolume', { ...added.input, volumeId: addVolume().id });
    await rig.queue(added.serverId, ({ waiting }) => waiting.length);
    stop.release();
    await other.arrived;
    return { ...added, handle, goOn: () => (other.release(), attach.result()) };
  }

  test.concurrent('names the volumes that stay if somebody else deletes the server during its hold', async () => {
    const { serverId, volumeIds, handle, goOn } = await endingHold({ volumes: [{}] }, { deleteVolumes: true });
    nova().remove(serverId);
    await goOn().catch(() => undefined);
    expect(await failureOf(handle)).toMatchObject({
      type: 'Conflict',
      message: expect.stringContaining(volumeIds[0]!),
    });
  });

  test.concurrent('spares a server that somebody has started during its hold', async () => {
    const { server, serverId, handle, goOn } = await endingHold();
    nova().update(serverId, { status: 'ACTIVE', power: 'on' });
    await goOn();
    expect([(await handle.result()).outcome, server.gone]).toEqual(['spared', false]);
  });

  test.concurrent.each([
    ['PlanChanged', (id: string) => nova().attach(id, addVolume().id, { deleteOnTermination: true })],
    ['Protected', (id: string) => nova().update(id, { name: 'prod-2' })],
  ])('ends as %s, with the server running, after such a change in its hold', async (type, change) => {
    const { server, serverId, handle, goOn } = await endingHold();
    change(serverId);
    await goOn();
    expect([(await failureOf(handle)).type, server.status]).toEqual([type, 'ACTIVE']);
  });
});

describe('deleteVolume', () => {
  const remove = (volumeId: string, more = {}) => rig.start('deleteVolume', { cloud: 'sandbox', volumeId, ...more });

  test.concurrent('deletes a free volume, once', async () => {
    const { id, name } = addVolume();
    const effects = [{ action: 'delete', kind: 'volume', id, name }];
    expect(await (await remove(id)).result()).toMatchObject({ outcome: 'deleted', name, effects });
    expect([volumeStatus(id), (await failureOf(await remove(id, { mustExist: true }))).type]).toEqual([
      undefined,
      'NotFound',
    ]);
  });

  test.concurrent('refuses one that a server has, one with snapshots, and a protected one', async () => {
    const ids = [
      addServer({ volumes: [{}] }).volumeIds[0]!,
      addVolume({ hasSnapshots: true }).id,
      addVolume({ name: 'ledger' }).id,
    ];
    const failures = await Promise.all(ids.map(async (id) => (await failureOf(await remove(id))).type));
    expect([failures, ids.flatMap(writesTo)]).toEqual([['Conflict', 'Conflict', 'Protected'], []]);
  });

  test.concurrent.each(['local', 'block'] as const)('deletes a %s volume on Scaleway', async (kind) => {
    const { id } = new Scene(rig)[kind]();
    expect(await (await remove(id, { cloud: 'scaleway' })).result()).toMatchObject({ outcome: 'deleted' });
    expect(rig.sandbox.scaleway.volume(id)).toBeUndefined();
  });
});

describe('moveVolume', () => {
  function apart(destination = {}) {
    const [from, to] = [addServer({ volumes: [{}] }), addServer(destination)];
    const volume = rig.sandbox.openstack.cinder.volume(from.volumeIds[0]!);
    const input = {
      cloud: 'sandbox',
      volumeId: volume.id,
      toServerId: to.serverId,
      retry: { ...quickRetry, maximumAttempts: 1 },
    };
    return { from, to, input, holders: () => [...volume.attachments.keys()] };
  }

  test.concurrent('moves two volumes in opposite directions at once, and not again', async () => {
    const { from, to, input, holders } = apart({ volumes: [{}] });
    const opposite = { ...input, volumeId: to.volumeIds[0], toServerId: from.serverId };
    expect(await Promise.all([rig.run('moveVolume', input), rig.run('moveVolume', opposite)])).toMatchObject([
      { outcome: 'moved', fromServerId: from.serverId },
      { outcome: 'moved', fromServerId: to.serverId },
    ]);
    expect([holders(), (await rig.run('moveVolume', input)).outcome]).toEqual([[to.serverId], 'already-attached']);
  });

  test.concurrent('checks the destination before it detaches', async () => {
    const { from, input } = apart({ locked: true });
    expect((await rig.fail('moveVolume', input)).type).toBe('Protected');
    expect((await rig.fail('moveVolume', { ...input, toServerId: randomUUID() })).type).toBe('NotFound');
    expect(writesTo(from.serverId)).toEqual([]);
  });

  test.concurrent('puts the volume back if the attach fails', async () => {
    const { from, input, holders } = apart({ fail: { attach: -1 } });
    expect(await rig.fail('moveVolume', input)).toMatchObject({
      type: 'OperationFailed',
      message: expect.stringContaining('where it was'),
    });
    expect(holders()).toEqual([from.serverId]);
  });

  test.concurrent('puts the volume back if it is cancelled while the attach lands', async () => {
    const { from, to, input, holders } = apart();
    const attach = to.server.behaviour.hold('attach');
    const handle = await rig.start('moveVolume', input);
    await attach.arrived;
    await handle.cancel();
    await statusOf(handle, ({ phase }) => phase === 'settling' || phase === 'cleaning-up');
    attach.release();
    expect([await endOf(handle), holders()]).toEqual(['CANCELLED', [from.serverId]]);
  });

  test.concurrent(
    'moves a local volume on Scaleway through a power cycle of each server, if that is allowed',
    async () => {
      const [from, to] = [new Scene(rig), new Scene(rig)];
      const volume = from.local({ attachedTo: from.id });
      const input = { cloud: 'scaleway', volumeId: volume.id, toServerId: `fr-par-1/${to.id}` };
      expect((await rig.fail('moveVolume', input)).type).toBe('Conflict');
      const approvedEffects = await effectsOf('moveVolume', { ...input, allowDowntime: true });
      expect(approvedEffects).toMatchObject([
        { action: 'stop', id: from.id },
        { action: 'detach', id: volume.id, serverId: from.id },
        { action: 'stop', id: to.id },
      ]);
      expect(await rig.run('moveVolume', { ...input, allowDowntime: true, approvedEffects })).toMatchObject({
        effects: approvedEffects,
      });
      const cycled = { state: 'running', stops: 1, starts: 1 };
      expect([to.has(volume), from.power, to.power]).toEqual([true, cycled, cycled]);
    },
  );
});

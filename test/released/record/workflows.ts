// Each workflow's usual course.
import { volumeIdsOf } from '../../../src/sandbox/openstack';
import { eventually } from '../../support/eventually';
import { statusOf } from '../../support/rig';
import { expectEnd, hostNamed, image, openstack, save, scaleway, useRecordingRig } from './recorder';

const rig = useRecordingRig();

/** Saves the workflow while the provider is held in mid-work, and again once it has finished. */
async function expectBothEnds(name: string, input: object, hold: { arrived: Promise<unknown>; release(): void }) {
  const handle = await rig.start(name.split('.')[0]!, input);
  await hold.arrived;
  await statusOf(handle, ({ activity }) => activity?.startsWith('Waiting'));
  await save(`${name}.running`, handle);
  hold.release();
  await expectEnd(name, handle);
}

test.concurrent('servers and volumes', async () => {
  const { nova, cinder } = rig.sandbox.openstack;
  const server = nova.addServer({ volumes: [{}], fail: { attach: 1, destroy: 1 } });
  const volume = { ...openstack, serverId: server.id, volumeId: cinder.addVolume().id };
  await expectBothEnds('attachVolume', volume, server.behaviour.hold('attach'));
  await expectBothEnds('detachVolume', volume, server.behaviour.hold('detach'));
  const target = { ...openstack, serverId: server.id };
  await expectBothEnds('setPower', { ...target, power: 'reboot' }, server.behaviour.hold('reboot'));
  await expectEnd('terminateServer.dry-run', await rig.start('terminateServer', { ...target, dryRun: true }));
  await expectBothEnds('terminateServer', { ...target, deleteVolumes: true }, server.behaviour.hold('destroy'));
  await expectEnd('serverLock.uncontended', rig.lock(server.id));
  await expectEnd('terminateServer.invalid', await rig.start('terminateServer', { dry_run: true }), 'FAILED');

  const stuck = nova.addServer();
  stuck.behaviour.hold('destroy');
  const late = await rig.start('terminateServer', { ...openstack, serverId: stuck.id, timeout: '3s' });
  await expectEnd('terminateServer.late', late, 'FAILED');
});

test.concurrent('a volume that is moved, and one that is deleted', async () => {
  const { nova, cinder } = rig.sandbox.openstack;
  const [from, to] = [nova.addServer({ volumes: [{}] }), nova.addServer()];
  const move = { ...openstack, volumeId: volumeIdsOf(from)[0], toServerId: to.id };
  await expectBothEnds('moveVolume', move, to.behaviour.hold('attach'));
  const volume = cinder.addVolume();
  await expectBothEnds('deleteVolume', { ...openstack, volumeId: volume.id }, volume.behaviour.hold('delete'));
});

test.concurrent('a check that outlasts a workflow task', async () => {
  const count = rig.sandbox.faults.hold({ path: '/servers', where: ({ query }) => query.per_page === '1' });
  const checking = await rig.start('checkWorker', { clouds: ['sandbox', 'scaleway'] });
  await count.arrived;
  await eventually(async () =>
    (await checking.fetchHistory()).events?.some((event) => event.workflowTaskCompletedEventAttributes),
  );
  await save('checkWorker.running', checking);
  count.release();
  await expectEnd('checkWorker', checking);
});

test.concurrent('a power window whose lock is terminated', async () => {
  const server = rig.sandbox.scaleway.addServer({ fail: { start: 1 } });
  const stop = server.behaviour.hold('stop');
  const attach = () =>
    rig.start('attachVolume', {
      ...scaleway,
      serverId: server.id,
      volumeId: rig.sandbox.scaleway.addVolume().id,
      allowDowntime: true,
    });
  const first = await attach();
  await stop.arrived;
  const [second, third] = [await attach(), await attach()];
  await rig.queue(server.id, ({ waiting }) => waiting.length === 2);
  await save('serverLock.window.running', rig.lock(server.id));
  await save('attachVolume.queued.running', second);
  await rig.lock(server.id).terminate();
  await third.cancel();
  stop.release();
  await expectEnd('attachVolume.window', first);
  await expectEnd('attachVolume.queued', second);
  await expectEnd('attachVolume.queued', third, 'CANCELLED');
  await expectEnd('serverLock.window', rig.lock(server.id));
});

test.concurrent('a host on Ironic', async () => {
  const { ironic } = rig.sandbox.openstack;
  const host = hostNamed('recorded');
  ironic.addBmc(host.bmc.address, { nodeBehaviour: { fail: { verify: 1, deploy: 1 } } });
  const registering = await rig.start('registerHost', { ...openstack, ...host, retry: { initialInterval: '1h' } });
  await statusOf(registering, ({ nextRetryAt }) => nextRetryAt);
  await save('registerHost.running', registering);
  await registering.signal('retryNow');
  await expectEnd('registerHost', registering);
  const { behaviour } = ironic.find(host.name)!;
  const target = { ...openstack, hostId: host.name };
  await expectBothEnds('inspectHost', target, behaviour.hold('inspect'));
  await expectBothEnds('provisionHost', { ...target, ...image }, behaviour.hold('deploy'));
  await expectBothEnds('deprovisionHost', { ...target, remove: true }, behaviour.hold('clean'));

  const broken = ironic.addNode({ state: 'active', fail: { clean: -1 } });
  await expectEnd(
    'deprovisionHost.abandoned',
    await rig.start('deprovisionHost', { ...openstack, hostId: broken.id, remove: true }),
  );
});

test.concurrent('a pool and a reservation', async () => {
  const { maas, equinixMetal } = rig.sandbox;
  const deploy = maas.addMachine().behaviour.hold('deploy');
  const input = { ...openstack, cloud: 'maas', constraints: {}, image: 'jammy', idempotencyKey: 'recorded' };
  const provisioning = await rig.start('provisionHost', input);
  await deploy.arrived;
  await save('provisionHost.pool.running', provisioning);
  await provisioning.cancel();
  await expectEnd('provisionHost.pool', provisioning, 'CANCELLED');
  deploy.release();
  await expectEnd('provisionHost.pool', await rig.start('provisionHost', input));

  const reservation = equinixMetal.addReservation();
  const device = equinixMetal.addDevice({ reservationId: reservation.id });
  const teardown = { ...openstack, cloud: 'equinix-metal', hostId: device.id };
  await expectBothEnds('deprovisionHost.reservation', teardown, reservation.behaviour.hold('wipe'));
});

test.concurrent('a managed host', async () => {
  const host = hostNamed('managed');
  rig.sandbox.openstack.ironic.addBmc(host.bmc.address, { nodeBehaviour: { fail: { deploy: 1 } } });
  const manager = await rig.start('manageHost', { ...openstack, host, desired: { ...image, power: 'on' } });
  await statusOf(manager, ({ phase }) => phase === 'steady');
  const node = rig.sandbox.openstack.ironic.find(host.name)!;
  await manager.executeUpdate('setDesired', { args: [{ power: 'off' }] });
  await eventually(() => node.machine.power === 'off');
  await statusOf(manager, ({ phase }) => phase === 'steady');
  await save('manageHost.running', manager);
  const hostId = node.id;
  await save('hostManagerMarker.running', rig.client.workflow.getHandle(`rackhand-manager:${hostId}`));
  await rig.run('deprovisionHost', { ...openstack, hostId });
  await expectEnd('manageHost', manager);
});

test.concurrent('a fleet', async () => {
  const servers = [1, 2, 3].map(() => rig.sandbox.openstack.nova.addServer());
  const destroy = servers[1]!.behaviour.hold('destroy');
  const operations = servers.map(({ id }) => ({
    workflow: 'terminateServer',
    input: { cloud: 'sandbox', serverId: id },
  }));
  const fleet = await rig.start('runFleet', { operations, concurrency: 1, requireApproval: true });
  await statusOf(fleet, ({ phase }) => phase.includes('approval'));
  await save('runFleet.approval.running', fleet);
  await fleet.signal('approve');
  await destroy.arrived;
  await fleet.signal('pause');
  await save('runFleet.running', fleet);
  destroy.release();
  await fleet.signal('resume');
  await expectEnd('runFleet', fleet);
});

import type { WorkflowHandle } from '@temporalio/client';
import { volumeIdsOf } from '../../src/sandbox/openstack';
import { eventually } from '../support/eventually';
import { forceContinueAsNew, terminating } from '../support/fleet';
import { outcomesOf, Scene } from '../support/scaleway-scene';
import { hostSpec, IronicSite } from '../workflows/hosts/sites';
import { inPhase, type Stories } from './takeover';

/** What every release can begin. */
export const firstWork: Stories = {
  async 'a termination, with no second write'(rig) {
    const server = rig.sandbox.openstack.nova.addServer({ volumes: [{}] });
    const deletedVolumeIds = volumeIdsOf(server);
    const destroy = server.behaviour.hold('destroy');
    const handle = await rig.start('terminateServer', { cloud: 'sandbox', serverId: server.id, deleteVolumes: true });
    await destroy.arrived;
    return async () => {
      destroy.release();
      expect(await handle.result()).toMatchObject({ outcome: 'deleted', deletedVolumeIds });
      expect(rig.sandbox.journal.writes(server.id)).toHaveLength(1);
    };
  },

  async 'a lock with a queue, in order of arrival'(rig) {
    const { nova, cinder } = rig.sandbox.openstack;
    const { id: serverId, behaviour } = nova.addServer();
    const attach = behaviour.hold('attach');
    const volumeIds = [1, 2, 3].map(() => cinder.addVolume().id);
    const runs: WorkflowHandle[] = [];
    const enqueue = async (volumeId: string) => {
      runs.push(await rig.start('attachVolume', { cloud: 'sandbox', serverId, volumeId }));
      await attach.arrived;
      await rig.queue(serverId, ({ waiting }) => waiting.length === runs.length - 1);
    };
    await enqueue(volumeIds[0]!);
    await enqueue(volumeIds[1]!);
    return async () => {
      await enqueue(volumeIds[2]!);
      attach.release();
      expect(await outcomesOf(runs)).toEqual(Array(3).fill('attached'));
      expect(volumeIdsOf(nova.server(serverId))).toEqual(volumeIds);
    };
  },

  async 'a power window, which a new member joins'(rig) {
    const scene = new Scene(rig);
    const stop = scene.server.behaviour.hold('stop');
    const volumes = [scene.local(), scene.local(), scene.local()];
    const attaching = volumes[1]!.behaviour.hold('attach');
    const members = await scene.enqueue(volumes);
    stop.release();
    await attaching.arrived;
    return async () => {
      members.push(...(await scene.enqueue([scene.local()])));
      attaching.release();
      expect(await outcomesOf(members)).toEqual(Array(4).fill('attached'));
      expect(scene.actions).toEqual(['poweroff', ...Array(4).fill('attach'), 'poweron']);
      expect(scene.power.state).toBe('running');
    };
  },

  async 'a fleet that awaits approval, held to the tenancies that its plan showed'(rig) {
    const site = new IronicSite(rig);
    const [same, reassigned] = [site.addRunning(), site.addRunning()];
    const operations = [
      ...[same, reassigned].map((hostId) => ({ workflow: 'deprovisionHost', input: { cloud: 'sandbox', hostId } })),
      terminating(rig.sandbox.openstack.nova.addServer().id),
    ];
    const fleet = await rig.start('runFleet', { operations, requireApproval: true });
    await inPhase(fleet, 'awaiting-approval');
    return async () => {
      site.reassign(reassigned);
      await fleet.signal('approve');
      const results = [{ outcome: 'deprovisioned' }, { outcome: 'reassigned' }, { outcome: 'deleted' }];
      expect(await fleet.result()).toMatchObject({ outcome: 'completed', results });
      expect([site.isVacant(same), site.writes(reassigned)]).toEqual([true, []]);
    };
  },

  async 'a fleet that runs, and has continued as new'(rig) {
    const servers = [1, 2, 3].map(() => rig.sandbox.openstack.nova.addServer());
    const destroy = servers[1]!.behaviour.hold('destroy');
    const fleet = await rig.start('runFleet', { operations: servers.map(({ id }) => terminating(id)), concurrency: 1 });
    await destroy.arrived;
    await forceContinueAsNew(rig, fleet);
    return async () => {
      destroy.release();
      expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 3 });
      expect(servers.map(({ id }) => rig.sandbox.journal.writes(id).length)).toEqual([1, 1, 1]);
    };
  },

  async 'a manageHost in the middle of a reimage'(rig) {
    const site = new IronicSite(rig);
    const host = hostSpec(site.addBmc('on').address, { adopt: true });
    const manager = await site.start('manageHost', { host, desired: { power: 'on' } });
    await inPhase(manager, 'steady');
    const { id: hostId, machine } = site.ironic.node(host.name);
    const teardown = site.hold(hostId, 'teardown');
    await manager.executeUpdate('setDesired', { args: [{ ...site.image, reimage: true }] });
    await teardown.arrived;
    return async () => {
      teardown.release();
      await eventually(() => machine.image === site.image.image && site.isRunning(hostId));
      await inPhase(manager, 'steady');
      expect([site.count(hostId, 'deleted'), site.count(hostId, 'active')]).toEqual([1, 1]);
      await site.run('deprovisionHost', { hostId });
      expect(await manager.result()).toMatchObject({ outcome: 'released' });
    };
  },
};

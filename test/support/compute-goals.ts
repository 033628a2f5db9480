/* eslint-disable jest/no-export -- two test files run this suite */
import { MINUTE } from '../../src/contract/duration';
import type { Goal } from '../../src/model/stored/goal';
import { eventually } from './eventually';
import type { Quirks, Site } from './openstack-site';
import { drive, observe } from './provider';

const terminate = (serverId: string, more = {}): Goal => ({
  kind: 'serverGone',
  serverId,
  force: false,
  deleteVolumes: false,
  ...more,
});
const conflict = (words: string) => ({ type: 'Conflict', message: expect.stringContaining(words) });

/** The planners on states that the services themselves were brought into. */
export function describeComputeGoals(site: Site) {
  const nextOf = async (goal: Goal) => (await observe(site.cloud(), goal)).next;
  const holdersOf = async (volumeId: string) =>
    (await observe(site.cloud(), { kind: 'volumeObserved', volumeId })).facts.holders?.sort();
  const listed = async (kind: 'server' | 'volume', id: string) =>
    (await site.cloud().listings![kind]!({ purpose: 'act' }, {})).find((each) => each.id === id);

  async function reach(goal: Goal) {
    const { observation, sentSteps } = await drive(site.cloud(), goal, { timeoutMs: 2 * MINUTE, pollMs: 100 });
    expect(observation.next).toEqual({ kind: 'reached' });
    return sentSteps.map(({ name }) => name);
  }

  async function attached(volume?: Parameters<Site['addVolume']>[0], server?: Quirks) {
    const [serverId, volumeId] = await Promise.all([site.addServer(server), site.addVolume(volume)]);
    await reach({ kind: 'volumeAttached', serverId, volumeId });
    return { serverId, volumeId };
  }

  async function shelve(id: string) {
    await site.api().call('nova', 'POST', `/servers/${id}/action`, { shelve: null });
    await eventually(async () => {
      const server = await site.api().server(id);
      return server.status === 'SHELVED_OFFLOADED' && !server['OS-EXT-STS:task_state'];
    });
  }

  describe('servers and volumes', () => {
    test.concurrent('have the same identity in a listing as in an observation', async () => {
      const metadata = { env: 'prod' };
      const { serverId, volumeId } = await attached({ metadata }, { metadata, tags: ['web'] });
      const [server, volume] = await Promise.all([site.api().server(serverId), site.api().volume(volumeId)]);
      const known = { name: volume.name, tags: ['env=prod'], zone: volume.availability_zone };

      const { softDeleted, ...facts } = (await observe(site.cloud(), terminate(serverId, { deleteVolumes: true })))
        .facts;
      expect([softDeleted, await listed('server', serverId)]).toEqual([false, facts]);
      expect(facts).toMatchObject({
        name: server.name,
        tags: ['web', 'env=prod'],
        zone: server['OS-EXT-AZ:availability_zone'],
        createdAt: server.created,
        power: 'on',
        volumes: [{ id: volumeId, ...known, shared: false, goesWithServer: false }],
      });
      const ofVolume = (await observe(site.cloud(), { kind: 'volumeObserved', volumeId })).facts;
      expect(await listed('volume', volumeId)).toEqual(ofVolume);
      expect(ofVolume).toMatchObject({ ...known, createdAt: `${volume.created_at}Z`, holders: [serverId] });

      expect(await nextOf({ kind: 'volumeGone', volumeId })).toMatchObject(conflict(serverId));
      await reach(terminate(serverId));
      expect(await holdersOf(volumeId)).toEqual([]);
      expect(await reach({ kind: 'volumeGone', volumeId })).toEqual(['delete-volume']);
      expect(await site.api().volume(volumeId)).toBeUndefined();
    });

    test.concurrent('keepVolumes saves a root volume that is marked delete-on-termination', async () => {
      const { serverId, volumeId } = await site.addVolumeBackedServer();
      const goal = terminate(serverId, { keepVolumes: true });
      expect((await observe(site.cloud(), goal)).facts.volumes).toMatchObject([
        { id: volumeId, rootDisk: 'volume', goesWithServer: true },
      ]);
      expect(await reach(goal)).toEqual([`keep ${volumeId}`, 'delete']);
      expect(await site.api().volume(volumeId)).toMatchObject({ status: 'available' });
      await reach({ kind: 'volumeGone', volumeId });
    });

    test.concurrent('a volume with snapshots is refused while its server still stands', async () => {
      const { serverId, volumeId } = await attached({ hasSnapshots: true });
      for (const deleteVolumes of [true, [volumeId]]) {
        expect(await nextOf(terminate(serverId, { deleteVolumes }))).toMatchObject(conflict('has snapshots'));
      }
      await reach(terminate(serverId));
      expect(await nextOf({ kind: 'volumeGone', volumeId })).toMatchObject(conflict('has snapshots'));
      expect((await site.api().send('cinder', 'DELETE', `/volumes/${volumeId}`)).status).toBe(400);
    });

    test.concurrent('a volume that an admin reset to available still belongs to its server', async () => {
      const { serverId, volumeId } = await attached();
      const reset = { 'os-reset_status': { status: 'available', attach_status: 'detached' } };
      await site.api('admin').call('cinder', 'POST', `/volumes/${volumeId}/action`, reset);
      expect(await site.api().volume(volumeId)).toMatchObject({ status: 'available', attachments: [] });

      const changes = (['volumeDetached', 'volumeAttached'] as const).map((kind) =>
        nextOf({ kind, serverId, volumeId }),
      );
      expect(await Promise.all(changes)).toMatchObject([conflict('disagree'), conflict('disagree')]);
      expect(await nextOf({ kind: 'volumeGone', volumeId })).toMatchObject(conflict(`${serverId} still has it`));
      expect(await listed('volume', volumeId)).toMatchObject({ holders: [serverId] });
      await reach(terminate(serverId));
      await reach({ kind: 'volumeGone', volumeId });
    });

    test.concurrent('a shelved server is off, and holds its share of a multiattach volume', async () => {
      const [{ serverId, volumeId }, shelved] = await Promise.all([attached({ multiattach: true }), site.addServer()]);
      await reach({ kind: 'volumeAttached', serverId: shelved, volumeId });
      await shelve(shelved);
      expect((await site.api().volume(volumeId)).attachments).toMatchObject([{ server_id: serverId }]);

      expect(await reach({ kind: 'serverPower', serverId: shelved, power: 'off' })).toEqual([]);
      expect(await holdersOf(volumeId)).toEqual([serverId, shelved].sort());
      expect(await nextOf({ kind: 'volumeDetached', serverId: shelved, volumeId })).toMatchObject(conflict('Unshelve'));
      const { facts } = await observe(site.cloud(), terminate(serverId, { deleteVolumes: true }));
      expect([facts, await listed('server', serverId)]).toMatchObject(Array(2).fill({ volumes: [{ shared: true }] }));
      expect(await nextOf(terminate(serverId, { deleteVolumes: [volumeId] }))).toMatchObject(conflict(shelved));

      await reach(terminate(serverId));
      expect(await nextOf({ kind: 'volumeGone', volumeId })).toMatchObject(conflict(shelved));
      await reach(terminate(shelved));
      await reach({ kind: 'volumeGone', volumeId });
    });

    test.concurrent("a move's destination is checked while the volume is still on its source", async () => {
      const [{ serverId: from, volumeId }, serverId] = await Promise.all([attached(), site.addServer()]);
      const goal: Goal = { kind: 'volumeAttached', serverId, volumeId };
      expect(await nextOf(goal)).toMatchObject(conflict(from));
      expect(await nextOf({ ...goal, afterLeaving: from })).toMatchObject({ name: 'attach' });
      await site.api().call('nova', 'POST', `/servers/${serverId}/action`, { lock: null });
      expect(await nextOf({ ...goal, afterLeaving: from })).toMatchObject({ type: 'Protected' });
      await site.api().call('nova', 'POST', `/servers/${serverId}/action`, { unlock: null });
      await Promise.all([from, serverId].map((id) => reach(terminate(id))));
      await reach({ kind: 'volumeGone', volumeId });
    });
  });
}

/* eslint-disable jest/no-export -- two test files run this suite */
import { randomUUID } from 'node:crypto';
import { eventually } from './eventually';
import type { RawReply } from './openstack-api';
import type { Site } from './openstack-site';

function callsOn(site: Site) {
  const nova = (method: string, path: string, body?: unknown) => site.api().send('nova', method, path, body);
  const stateOf = async (id: string) => {
    const server = await site.api().server(id);
    return server ? `${server.status}/${server['OS-EXT-STS:task_state']}` : 'gone';
  };
  const statusOf = async (id: string) => (await site.api().volume(id))?.status ?? 'gone';
  return {
    nova,
    stateOf,
    statusOf,
    act: (id: string, body: object) => nova('POST', `/servers/${id}/action`, body),
    attach: (id: string, volumeId: string) =>
      nova('POST', `/servers/${id}/os-volume_attachments`, { volumeAttachment: { volumeId } }),
    detach: (id: string, volumeId: string) => nova('DELETE', `/servers/${id}/os-volume_attachments/${volumeId}`),
    serverBecomes: (id: string, state: string) =>
      eventually(async () => (await stateOf(id)) === state, `server ${id} to be ${state}`),
    volumeBecomes: (id: string, status: string) =>
      eventually(async () => (await statusOf(id)) === status, `volume ${id} to be ${status}`),
    /** Waits for Nova to record that this request failed. */
    failedAction: (id: string, { headers }: RawReply) =>
      eventually(async () => {
        const actions: Record<string, string>[] = (await nova('GET', `/servers/${id}/os-instance-actions`)).body
          .instanceActions;
        return actions.find((entry) => entry.request_id === headers.get('x-openstack-request-id') && entry.message);
      }),
  };
}

function fault(code: 400 | 404 | 409, words: string) {
  const kind = { 400: 'badRequest', 404: 'itemNotFound', 409: 'conflictingRequest' }[code];
  return { status: code, body: { [kind]: { code, message: expect.stringContaining(words) } } };
}

export function describeNova(site: Site) {
  const { nova, act, stateOf, serverBecomes, volumeBecomes, failedAction } = callsOn(site);

  describe('Nova', () => {
    test.concurrent('names the ID in its not-found, and refuses a bad token or microversion', async () => {
      const id = randomUUID();
      const get = (headers: Record<string, string>) =>
        site.api().send('nova', 'GET', `/servers/${id}`, undefined, headers);
      expect(await get({})).toMatchObject(fault(404, `Instance ${id} could not be found`));
      expect(await get({ 'x-auth-token': 'stale' })).toMatchObject({ status: 401, body: { error: { code: 401 } } });
      expect(await get({ 'openstack-api-version': 'compute 2.999' })).toMatchObject({
        status: 406,
        body: { computeFault: { message: expect.stringMatching(/Minimum is 2\.1 and maximum is 2\.(93|100)\./) } },
      });
    });

    test.concurrent('accepts a repeated DELETE, and nothing else, until the server is gone', async () => {
      const id = await site.addServer({ slow: 'destroy' });
      expect((await nova('DELETE', `/servers/${id}`)).status).toBe(204);
      expect(await stateOf(id)).toBe('ACTIVE/deleting');
      expect((await nova('DELETE', `/servers/${id}`)).status).toBe(204);
      expect(await act(id, { 'os-stop': null })).toMatchObject(fault(409, 'task_state deleting'));
      site.letFinish(id);
      await serverBecomes(id, 'gone');
      expect(await nova('DELETE', `/servers/${id}`)).toMatchObject(fault(404, id));
    });

    test.concurrent('shows a failed deletion as ERROR with a fault, and tries again on request', async () => {
      const id = await site.addServer({ fail: { destroy: 1 } });
      expect(await failedAction(id, await nova('DELETE', `/servers/${id}`))).toMatchObject({ action: 'delete' });
      await serverBecomes(id, 'ERROR/null');
      await eventually(async () => (await site.api().server(id)).fault.message);
      expect((await act(id, { forceDelete: null })).status).toBe(202);
      await serverBecomes(id, 'gone');
    });

    test.concurrent("refuses a locked server's owner, and lets an admin through", async () => {
      const id = await site.addServer();
      await act(id, { lock: null });
      expect(await site.api().server(id.toUpperCase())).toMatchObject({ id, locked: true });
      expect(await nova('DELETE', `/servers/${id}`)).toMatchObject(fault(409, 'is locked'));
      expect(await act(id, { forceDelete: null })).toMatchObject(fault(409, 'is locked'));
      expect((await site.api('admin').send('nova', 'DELETE', `/servers/${id}`)).status).toBe(204);
      await serverBecomes(id, 'gone');
    });

    test.concurrent('stops and starts through a task state, and refuses a repeat', async () => {
      const id = await site.addServer({ slow: 'stop' });
      expect(await act(id, { 'os-start': null })).toMatchObject(fault(409, 'vm_state active'));
      expect((await act(id, { 'os-stop': null })).status).toBe(202);
      expect(await stateOf(id)).toBe('ACTIVE/powering-off');
      expect(await act(id, { 'os-stop': null })).toMatchObject(fault(409, 'task_state powering-off'));
      site.letFinish(id);
      await serverBecomes(id, 'SHUTOFF/null');
      expect(await act(id, { reboot: { type: 'SOFT' } })).toMatchObject(fault(409, 'vm_state stopped'));
      expect((await act(id, { 'os-start': null })).status).toBe(202);
      await serverBecomes(id, 'ACTIVE/null');
    });

    test.concurrent('shows a failed stop only in the action log', async () => {
      const id = await site.addServer({ fail: { stop: 1 } });
      expect(await failedAction(id, await act(id, { 'os-stop': null }))).toMatchObject({
        action: 'stop',
        message: 'Error',
      });
      await serverBecomes(id, 'ACTIVE/null');
      expect(await site.api().server(id)).not.toHaveProperty('fault');
    });

    test.concurrent('never detaches a root volume, and deletes a marked one with its server', async () => {
      const { serverId, volumeId } = await site.addVolumeBackedServer();
      expect(await site.api().server(serverId)).toMatchObject({
        image: '',
        'os-extended-volumes:volumes_attached': [{ id: volumeId, delete_on_termination: true }],
      });
      expect(await site.api().volume(volumeId)).toMatchObject({
        bootable: 'true',
        attachments: [{ device: '/dev/sda' }],
      });
      expect(await callsOn(site).detach(serverId, volumeId)).toMatchObject(fault(400, 'root device'));
      await nova('DELETE', `/servers/${serverId}`);
      await volumeBecomes(volumeId, 'gone');
    });
  });
}

export function describeCinder(site: Site) {
  const { nova, attach, detach, statusOf, serverBecomes, volumeBecomes, failedAction } = callsOn(site);
  const deleteVolume = (id: string) => site.api().send('cinder', 'DELETE', `/volumes/${id}`);

  async function attached(...[serverQuirks, volumeQuirks]: Parameters<Site['addVolume']>[0][]) {
    const [server, volume] = await Promise.all([site.addServer(serverQuirks), site.addVolume(volumeQuirks)]);
    await attach(server, volume);
    await volumeBecomes(volume, 'in-use');
    return { server, volume };
  }

  describe('a volume', () => {
    test.concurrent("is in Nova's list before Cinder has it in use", async () => {
      const [server, volume] = await Promise.all([site.addServer({ slow: 'attach' }), site.addVolume()]);
      expect(await attach(server, volume)).toMatchObject({
        status: 200,
        body: { volumeAttachment: { volumeId: volume } },
      });
      expect((await nova('GET', `/servers/${server}/os-volume_attachments/${volume}`)).status).toBe(200);
      expect(await statusOf(volume)).toMatch(/^(reserved|attaching)$/);
      expect(await detach(server, volume)).toMatchObject(fault(400, "must be 'in-use'"));
      site.letFinish(server);
      await volumeBecomes(volume, 'in-use');
      expect((await site.api().volume(volume)).attachments).toMatchObject([{ id: volume, server_id: server }]);
    });

    test.concurrent('can be neither attached again nor deleted until it is detached', async () => {
      const { server, volume } = await attached();
      expect(await attach(server, volume)).toMatchObject(fault(400, 'already attached'));
      expect(await deleteVolume(volume)).toMatchObject(fault(400, 'Volume status must be available'));
      expect((await detach(server, volume)).status).toBe(202);
      await volumeBecomes(volume, 'available');
      await eventually(async () => (await detach(server, volume)).status === 404);
      expect((await deleteVolume(volume)).status).toBe(202);
      await volumeBecomes(volume, 'gone');
      expect(await deleteVolume(volume)).toMatchObject(fault(404, volume));
      expect(await attach(server, volume)).toMatchObject(fault(404, `Volume ${volume} could not be found`));
    });

    test.concurrent('is available again after a failed attach, which the action log records', async () => {
      const [server, volume] = await Promise.all([site.addServer({ fail: { attach: 1 } }), site.addVolume()]);
      expect(await failedAction(server, await attach(server, volume))).toMatchObject({ action: 'attach_volume' });
      await volumeBecomes(volume, 'available');
      await eventually(
        async () => (await nova('GET', `/servers/${server}/os-volume_attachments/${volume}`)).status === 404,
      );
    });

    test.concurrent('is in use again after a failed detach, and available once its server has gone', async () => {
      const { server, volume } = await attached({ fail: { detach: 1 } });
      expect(await failedAction(server, await detach(server, volume))).toMatchObject({ action: 'detach_volume' });
      await volumeBecomes(volume, 'in-use');
      await nova('DELETE', `/servers/${server}`);
      await serverBecomes(server, 'gone');
      expect(await site.api().volume(volume)).toMatchObject({ status: 'available', attachments: [] });
    });

    test.concurrent('sticks in detaching if the backend never lets go', async () => {
      const { server, volume } = await attached({}, { fail: { disconnect: -1 } });
      await failedAction(server, await detach(server, volume));
      expect(await statusOf(volume)).toBe('detaching');
      expect(await detach(server, volume)).toMatchObject(fault(400, "must be 'in-use'"));
    });

    test.concurrent('stays in use while one of its servers has it, if it is multiattach', async () => {
      const [{ server, volume }, second] = await Promise.all([attached({}, { multiattach: true }), site.addServer()]);
      const settlesWith = (count: number) =>
        eventually(async () => {
          const { status, attachments } = await site.api().volume(volume);
          return status === 'in-use' && attachments.length === count && attachments;
        });
      expect((await attach(second, volume)).status).toBe(200);
      await settlesWith(2);
      expect((await detach(server, volume)).status).toBe(202);
      expect(await settlesWith(1)).toMatchObject([{ server_id: second }]);
    });

    test.concurrent('cannot be deleted again from error_deleting', async () => {
      const volume = await site.addVolume({ fail: { delete: 1 } });
      await deleteVolume(volume);
      await volumeBecomes(volume, 'error_deleting');
      expect(await deleteVolume(volume)).toMatchObject(fault(400, 'Volume status must be available'));
    });
  });
}

/* eslint-disable jest/no-export -- two test files run this suite */
import { randomUUID } from 'node:crypto';
import { eventually } from './eventually';
import type { RawReply } from './openstack-api';
import type { Quirks, Site } from './openstack-site';

const IMAGE = {
  image_source: 'http://127.0.0.1/tenant.qcow2',
  image_checksum: '0'.repeat(32),
  image_type: 'whole-disk',
};

function expectRefusal({ status, body }: RawReply, code: number, words: string) {
  expect([status, JSON.parse(body?.error_message ?? '{}').faultstring]).toEqual([code, expect.stringContaining(words)]);
}

export function describeIronic(site: Site) {
  const ironic = (method: string, path: string, body?: unknown) =>
    site.api().send('ironic', method, `/v1${path}`, body);
  const request = (id: string, target: string) => ironic('PUT', `/nodes/${id}/states/provision`, { target });
  const set = (id: string, fields: object) =>
    ironic(
      'PATCH',
      `/nodes/${id}`,
      Object.entries(fields).map(([key, value]) => ({ op: 'add', path: `/${key}`, value })),
    );
  const restsIn = (id: string, state: string) =>
    eventually(async () => {
      const node = await site.api().node(id);
      return node.provision_state === state && node.reservation === null && node;
    }, `node ${id} to rest in ${state}`);

  async function move(id: string, verb: string, state: string) {
    expect(await request(id, verb)).toMatchObject({ status: 202 });
    return restsIn(id, state);
  }

  async function manageable(quirks?: Quirks) {
    const id = await site.addNode(quirks);
    await move(id, 'manage', 'manageable');
    return id;
  }

  async function readyToDeploy(quirks?: Quirks) {
    const id = await manageable(quirks);
    await move(id, 'provide', 'available');
    expect(await set(id, { instance_uuid: randomUUID(), instance_info: IMAGE })).toMatchObject({ status: 200 });
    return id;
  }

  describe('Ironic', () => {
    test.concurrent('refuses a verb in the wrong state, and names a node that is gone', async () => {
      const id = await site.addNode();
      expectRefusal(await request(id, 'provide'), 400, 'while it is in state "enroll"');
      expect((await ironic('DELETE', `/nodes/${id}`)).status).toBe(204);
      expectRefusal(await ironic('GET', `/nodes/${id}`), 404, `Node ${id} could not be found`);
    });

    test.concurrent(
      'puts a node that fails verification back in enroll, and forgets the error on a retry',
      async () => {
        const id = await site.addNode({ fail: { verify: 1 } });
        expect(await move(id, 'manage', 'enroll')).toMatchObject({
          last_error: expect.any(String),
          target_provision_state: null,
        });
        expect(await move(id, 'manage', 'manageable')).toMatchObject({ last_error: null });
      },
    );

    test.concurrent('locks a node while it works on it', async () => {
      const id = await manageable({ slow: 'inspect' });
      await request(id, 'inspect');
      expect(await site.api().node(id)).toMatchObject({
        provision_state: 'inspecting',
        reservation: expect.any(String),
      });
      expectRefusal(await request(id, 'inspect'), 409, 'is locked by host');
      site.letFinish(id);
      expect((await restsIn(id, 'manageable')).properties).toHaveProperty('memory_mb');
    });

    test.concurrent('keeps the maintenance of a failed clean until it is cleared', async () => {
      const id = await manageable({ fail: { clean: 1 } });
      const faulty = { maintenance: true, fault: 'clean failure', last_error: expect.any(String) };
      expect(await move(id, 'provide', 'clean failed')).toMatchObject({
        ...faulty,
        target_provision_state: 'available',
      });
      expectRefusal(await request(id, 'provide'), 400, 'while it is in state "clean failed"');
      expect(await move(id, 'manage', 'manageable')).toMatchObject(faulty);
      expect((await ironic('DELETE', `/nodes/${id}/maintenance`)).status).toBe(202);
      expect(await move(id, 'provide', 'available')).toMatchObject({
        maintenance: false,
        fault: null,
        last_error: null,
      });
    });

    test.concurrent('keeps the tenant through a failed deploy, and clears it in a tear-down', async () => {
      const id = await readyToDeploy({ fail: { deploy: 1 } });
      expectRefusal(await set(id, { instance_uuid: randomUUID() }), 409, 'associated with instance');
      expect(await move(id, 'active', 'deploy failed')).toMatchObject({
        instance_uuid: expect.any(String),
        target_provision_state: 'active',
      });
      expect(await move(id, 'active', 'active')).toMatchObject({ power_state: 'power on', last_error: null });
      const { instance_uuid, instance_info, power_state } = await move(id, 'deleted', 'available');
      expect([instance_uuid, instance_info, power_state]).toEqual([null, {}, 'power off']);
    });

    test.concurrent('guards a deployed node, and shows a failed tear-down as error', async () => {
      const id = await readyToDeploy({ fail: { teardown: 1 } });
      await move(id, 'active', 'active');
      expect((await ironic('DELETE', `/nodes/${id}`)).status).toBe(409);
      await set(id, { protected: true });
      expectRefusal(await request(id, 'deleted'), 403, 'protected');
      await set(id, { protected: false });
      expect(await move(id, 'deleted', 'error')).toMatchObject({
        last_error: expect.any(String),
        target_provision_state: null,
      });
      await move(id, 'deleted', 'available');
    });

    test.concurrent('cleans a retired node by hand only, and not in maintenance', async () => {
      const id = await manageable();
      const clean_steps = [{ interface: 'deploy', step: 'erase_devices' }];
      const clean = () => ironic('PUT', `/nodes/${id}/states/provision`, { target: 'clean', clean_steps });
      await set(id, { retired: true, maintenance: true });
      expectRefusal(await request(id, 'provide'), 400, 'is retired');
      expectRefusal(await clean(), 400, 'in maintenance mode');
      await set(id, { maintenance: false });
      expect((await clean()).status).toBe(202);
      await restsIn(id, 'manageable');
    });

    test.concurrent('gives a deployed node a first resource class, and no second', async () => {
      const id = await readyToDeploy();
      expectRefusal(await set(id, { retired: true }), 409, "can not have 'retired' set");
      await move(id, 'active', 'active');
      expect((await set(id, { resource_class: 'small', maintenance: true })).status).toBe(200);
      expectRefusal(await set(id, { resource_class: 'large' }), 409, 'can not have resource_class updated');
    });

    test.concurrent('refuses a taken name or MAC, and hides a BMC password', async () => {
      const [first, second] = await Promise.all([site.addNode(), site.addNode()]);
      const { body } = await set(first, { 'driver_info/redfish_password': 'hidden' });
      expect(body.driver_info.redfish_password).toBe('******');
      expectRefusal(await set(second, { name: body.name }), 409, 'already exists');
      const address = `52:${first.slice(-10).match(/../g)!.join(':')}`;
      expect((await ironic('POST', '/ports', { node_uuid: first, address })).status).toBe(201);
      expectRefusal(
        await ironic('POST', '/ports', { node_uuid: second, address: address.toUpperCase() }),
        409,
        'already exists',
      );
    });
  });
}

import { startSandbox, type Sandbox } from '../../src/sandbox';
import { SANDBOX_IMAGE, type Node, type OpenStack } from '../../src/sandbox/openstack';

let sandbox: Sandbox;
let cloud: OpenStack;
let token: string;

beforeEach(async () => {
  sandbox = await startSandbox({ delayMs: 1 });
  cloud = sandbox.openstack;
  token = cloud.keystone.token();
});
afterEach(() => sandbox.close());

interface Answer {
  status: number;
  text: string;
}

async function call(method: string, url: string, body?: unknown): Promise<Answer> {
  const headers = {
    'x-auth-token': token,
    'content-type': 'application/json',
    'openstack-api-version': 'compute 2.79',
    'x-openstack-ironic-api-version': '1.82',
  };
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) });
  return { status: reply.status, text: await reply.text() };
}

const answer = (status: number, text = ''): unknown => ({ status, text: expect.stringContaining(text) });
const nova = (method: string, path: string, body?: unknown) => call(method, `${cloud.nova.url}/servers/${path}`, body);
const ironic = (method: string, path: string, body?: unknown) => call(method, `${cloud.ironic.url}/v1/${path}`, body);
const attach = (id: string, volumeId: string) =>
  nova('POST', `${id}/os-volume_attachments`, { volumeAttachment: { volumeId } });
const verb = (node: Node, target: string) => ironic('PUT', `nodes/${node.id}/states/provision`, { target });
const reaches = (node: Node, state: string) => sandbox.journal.until(() => node.record.provision_state === state);

describe('Keystone', () => {
  it('gives a catalog for the right password only', async () => {
    const logIn = (password: string) =>
      call('POST', `${cloud.keystone.url}/v3/auth/tokens`, {
        auth: {
          identity: {
            methods: ['password'],
            password: { user: { name: 'demo', domain: { name: 'Default' }, password } },
          },
          scope: { project: { id: cloud.keystone.projects.demo.id } },
        },
      });
    expect(await logIn(sandbox.env().OS_PASSWORD ?? '')).toEqual(answer(201, cloud.nova.url));
    expect(await logIn('wrong')).toEqual(answer(401));
  });

  it('has the services refuse an expired token', async () => {
    cloud.keystone.expireTokens();
    expect(await nova('GET', 'detail')).toEqual(answer(401));
  });
});

describe('Nova and Cinder', () => {
  it('show DELETED before the 404, and keep the volumes that are not marked', async () => {
    const server = cloud.nova.addServer({ volumes: [{ deleteOnTermination: true }, {}] });
    const purge = server.behaviour.hold('purge');
    expect(await nova('DELETE', server.id)).toEqual(answer(204));
    await purge.arrived;
    expect(await nova('GET', server.id)).toEqual(answer(200, '"DELETED"'));
    purge.release();
    await sandbox.journal.until(() => server.gone && cloud.cinder.table.all().length === 1);
    expect(await nova('GET', server.id)).toEqual(answer(404, 'itemNotFound'));
    expect(await nova('GET', 'detail?changes-since=2020-01-01T00:00:00Z')).toEqual(answer(200, server.id));
    expect(await call('GET', `${cloud.cinder.url}/volumes/detail`)).toEqual(answer(200, '"available"'));
  });

  it('let only an admin delete a locked server', async () => {
    const { id } = cloud.nova.addServer({ locked: true });
    expect(await nova('POST', `${id}/action`, { forceDelete: null })).toEqual(answer(409, 'is locked'));
    token = cloud.keystone.token('other');
    expect(await nova('DELETE', id)).toEqual(answer(404));
    token = cloud.keystone.token('admin');
    expect(await nova('DELETE', id)).toEqual(answer(204));
  });

  it('roll a failed stop back in silence', async () => {
    const server = cloud.nova.addServer({ fail: { stop: 1 } });
    await nova('POST', `${server.id}/action`, { 'os-stop': null });
    await sandbox.journal.until(() => server.taskState === null);
    expect(server.status).toBe('ACTIVE');
    expect(await nova('GET', `${server.id}/os-instance-actions`)).toEqual(answer(200, '"Error"'));
  });

  it('roll a failed attach back, and refuse a volume that is taken', async () => {
    const server = cloud.nova.addServer({ fail: { attach: 1 } });
    const volume = cloud.cinder.addVolume();
    for (const end of ['available', 'in-use']) {
      expect(await attach(server.id, volume.id)).toEqual(answer(200, '/dev/sdb'));
      await sandbox.journal.until(() => volume.status === end);
    }
    expect(await attach(cloud.nova.addServer().id, volume.id)).toEqual(answer(400, 'already attached'));
    expect(await call('DELETE', `${cloud.cinder.url}/volumes/${volume.id}`)).toEqual(answer(400));
    expect(await nova('DELETE', `${server.id}/os-volume_attachments/${volume.id}`)).toEqual(answer(202));
    await sandbox.journal.until(() => volume.status === 'available');
  });

  it('offer a next page whenever one is full', async () => {
    const [older, newer] = [cloud.nova.addServer(), cloud.nova.addServer()];
    expect(await nova('GET', `detail?limit=1&marker=${newer.id}`)).toEqual(answer(200, `marker=${older.id}`));
    expect(await nova('GET', 'detail?marker=unknown')).toEqual(answer(400));
  });
});

describe('Ironic', () => {
  it('takes a new node through its life, and deploys only with a checksum and a port', async () => {
    const driverInfo = { redfish_address: 'https://bmc.invalid', redfish_password: 'secret' };
    const created = await ironic('POST', 'nodes', { name: 'n1', driver: 'redfish', driver_info: driverInfo });
    expect(created).toEqual(answer(201, '******'));
    const node = cloud.ironic.node('n1');
    const set = (key: keyof typeof SANDBOX_IMAGE) =>
      ironic('PATCH', 'nodes/n1', [{ op: 'add', path: `/instance_info/${key}`, value: SANDBOX_IMAGE[key] }]);
    const go = async (target: string, end: string) => {
      expect(await verb(node, target)).toEqual(answer(202));
      await reaches(node, end);
    };
    await go('manage', 'manageable');
    await go('inspect', 'manageable');
    await go('provide', 'available');
    await ironic('DELETE', `ports/${[...node.ports][0]?.id}`);
    await set('image_source');
    expect(await verb(node, 'active')).toEqual(answer(400, 'image_checksum'));
    await set('image_checksum');
    expect(await verb(node, 'active')).toEqual(answer(400, 'any port'));
    await ironic('POST', 'ports', { node_uuid: node.id, address: '52:54:00:AA:00:01' });
    await go('active', 'active');
    expect(await ironic('DELETE', 'nodes/n1')).toEqual(answer(409));
    await go('deleted', 'available');
    expect(node.machine).toMatchObject({ disks: 'wiped', deploys: 1, cleans: 2, power: 'off' });
  });

  it('answers a repeated verb with 409 while locked, and 400 afterwards', async () => {
    const node = cloud.ironic.addNode({ state: 'active', fail: { clean: 1 } });
    const teardown = node.behaviour.hold('teardown');
    await verb(node, 'deleted');
    expect(await verb(node, 'deleted')).toEqual(answer(409, 'is locked by host'));
    teardown.release();
    await reaches(node, 'clean failed');
    expect(await verb(node, 'deleted')).toEqual(answer(400, 'can not be performed'));
    expect(node.record).toMatchObject({ maintenance: true, fault: 'clean failure', instance_uuid: null });
    expect(node.machine.disks).toBe('used');
  });

  it('counts the logins with a wrong BMC password', async () => {
    const node = cloud.ironic.addNode();
    node.bmc.password = 'changed';
    expect(await ironic('GET', `nodes/${node.id}/management/boot_device`)).toEqual(answer(500, 'Redfish exception'));
    expect(node.bmc.failedLogins).toBe(1);
  });

  it('gives a freed node to a rival at once', async () => {
    const node = cloud.ironic.addNode({ state: 'active' });
    const [first, rival] = [node.record.instance_uuid, cloud.ironic.addRival(node.id)];
    await verb(node, 'deleted');
    await reaches(node, 'active');
    expect(node.record.instance_uuid).toBe(rival);
    expect(sandbox.journal.writes(node.id)[0]?.notes.tenancy).toBe(first);
  });

  it('fails a running deploy when the conductor restarts', async () => {
    const [running, waiting] = [
      cloud.ironic.addNode({ state: 'deploying' }),
      cloud.ironic.addNode({ state: 'wait call-back' }),
    ];
    cloud.ironic.restartConductor();
    cloud.ironic.resume(waiting.id);
    await reaches(waiting, 'active');
    expect(running.record).toMatchObject({ provision_state: 'deploy failed', reservation: null });
  });
});

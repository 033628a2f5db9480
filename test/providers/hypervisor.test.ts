import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Goal } from '../../src/model/stored/goal';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { Core } from '../../src/sandbox/core';
import { type OpenStack, type ServerSpec, startOpenStack } from '../../src/sandbox/openstack';
import { projects } from '../../src/sandbox/openstack/keystone/identity';
import { novaFault } from '../support/nova-rig';
import { drive, kitFor, observe } from '../support/provider';

const HOME = mkdtempSync(join(tmpdir(), 'rackhand-'));
const host = 'compute-1';
let core: Core;
let os: OpenStack;
let cloud: Cloud;

function open(name: string) {
  const OS_CLIENT_CONFIG_FILE = join(HOME, 'clouds.yaml');
  writeFileSync(OS_CLIENT_CONFIG_FILE, os.cloudsYaml());
  return openstack.find(name, { HOME, OS_CLIENT_CONFIG_FILE })!(kitFor());
}

beforeEach(async () => {
  core = new Core({ delayMs: 5 });
  os = await startOpenStack(core);
  os.hypervisors.addService(host);
  os.hypervisors.addService('compute-2');
  cloud = open('sandbox-admin');
});
afterEach(() => core.close());
afterAll(() => rmSync(HOME, { recursive: true }));

const guest = (spec?: ServerSpec) => os.nova.addServer({ host, ...spec });
const service = () => os.hypervisors.serviceOn(host)!;
const moved = (serverId: string): Goal => ({ kind: 'serverMoved', serverId, from: host });
const confirmed = (serverId: string): Goal => ({ kind: 'migrationConfirmed', serverId, from: host });
const settled: Goal = { kind: 'computeHostSettled', computeHost: host };
const next = async (goal: Goal) => (await observe(cloud, goal)).next;
const naming = (kind: string, text: string) => ({
  kind,
  [kind === 'wait' ? 'for' : 'message']: expect.stringContaining(text),
});

describe('finding the compute service', () => {
  const find = (names: string[], exact = false) => observe(cloud, { kind: 'computeServiceFound', names, exact });

  beforeEach(() => ['db.one.test', 'db.two.test', 'web.one.test'].forEach((name) => os.hypervisors.addService(name)));

  test.each([
    [['Compute-1.example.test'], 'compute-1'],
    [['web'], 'web.one.test'],
    [['db', 'db.two.test'], 'db.two.test'],
    [['DB.Two.test.'], 'db.two.test'],
  ])('takes %j for %s', async (names, found) => {
    expect(await find(names)).toMatchObject({ next: { kind: 'reached' }, facts: { computeService: { host: found } } });
  });

  test('refuses a name that fits none or several, and a named host that fits only by its first label', async () => {
    expect((await find(['compute'])).next).toMatchObject({ type: 'NotFound' });
    expect((await find(['db'])).next).toMatchObject(naming('refuse', 'db.one.test, db.two.test'));
    expect((await find(['web'], true)).next).toMatchObject({ type: 'NotFound' });
  });

  test.each([[['web.two.test']], [['web', 'web.two.test']], [['web.one']]])(
    'does not take %j for a service with another full name',
    async (names) => expect((await find(names)).next).toMatchObject({ type: 'NotFound' }),
  );

  test('refuses a member, and a Nova that is too old', async () => {
    os.nova.maxVersion = 52;
    await expect(find([host])).rejects.toMatchObject({ type: 'Unsupported' });
    os.nova.maxVersion = 93;
    cloud = open('sandbox');
    await expect(find([host])).rejects.toMatchObject({ type: 'Unauthorized' });
  });
});

describe('a compute service', () => {
  const disabled: Goal = { kind: 'computeServiceDisabled', computeHost: host, reason: 'ours' };

  test("keeps someone else's reason, and is not enabled over it", async () => {
    Object.assign(service(), { status: 'disabled', disabledReason: 'bad memory' });
    expect(await next(disabled)).toEqual({ kind: 'reached' });
    expect(await next({ ...disabled, replacing: 'an earlier run' })).toEqual({ kind: 'reached' });
    expect(await next({ kind: 'computeServiceEnabled', computeHost: host, reason: 'ours' })).toEqual({
      kind: 'reached',
    });
  });

  test('is read again, and never forced down, when disabling it gets no answer', async () => {
    core.faults.inject({ method: 'PUT' }, { kind: 'drop', when: 'after' });
    expect((await drive(cloud, disabled)).failures).toEqual([]);
    expect(core.journal.writes(host).map(({ body }) => body)).toEqual([
      { status: 'disabled', disabled_reason: 'ours' },
    ]);
  });

  test('is not back while it only still shows as up, or is forced down', async () => {
    service().silentSince = Date.now() - 5000;
    const { facts, state } = await observe(cloud, { kind: 'computeServiceReported', computeHost: host });
    const reported: Goal = {
      kind: 'computeServiceReported',
      computeHost: host,
      since: facts.computeService?.updatedAt,
    };
    expect([state, (await next(reported)).kind]).toEqual(['enabled/up', 'wait']);
    Object.assign(service(), { silentSince: undefined, forcedDown: true });
    expect((await next(reported)).kind).toBe('wait');
    service().forcedDown = false;
    expect((await next(reported)).kind).toBe('reached');
  });
});

describe('what is on a host', () => {
  test("is every project's servers, from every page", async () => {
    os.nova.pageSize = 2;
    const ids = [guest(), guest({ status: 'SHUTOFF' }), guest({ projectId: 'another' })].map(({ id }) => id);
    guest({ host: 'compute-2' });
    const { facts } = await observe(cloud, settled);
    expect(facts.guests?.map(({ id }) => id).sort()).toEqual(ids.sort());
  });

  test.each(['ERROR', 'SUSPENDED', 'RESCUE', 'SHELVED', 'SOFT_DELETED'])(
    'is refused with a server in %s',
    async (status) => {
      const { id } = guest({ status, name: 'db' });
      expect(await next(settled)).toMatchObject(naming('refuse', `server ${id} (db, ${status})`));
    },
  );

  test('is refused if the service is down, unless the host is empty', async () => {
    service().forcedDown = true;
    expect(await next(settled)).toEqual({ kind: 'reached' });
    const { id } = guest();
    expect(await next(settled)).toMatchObject(naming('refuse', id));
  });

  test('is refused before the disable if no other host could take it', async () => {
    const { id } = guest();
    os.hypervisors.serviceOn('compute-2')!.status = 'disabled';
    expect(await next(settled)).toMatchObject(naming('refuse', `no valid host for server ${id}`));
  });

  test('is never taken as nothing for a misspelt host, or a cell that does not answer', async () => {
    await expect(next({ ...settled, computeHost: 'compute-l' })).rejects.toMatchObject({ type: 'NotFound' });
    guest({ cellDown: true });
    service().cellDown = true;
    await expect(next(settled)).rejects.toThrow('does not answer');
  });

  test('is not settled while a server migrates in, or may be reverted to it, whatever stale records say', async () => {
    const other = guest({ host: 'compute-2' });
    const record = os.hypervisors.addMigration(other, 'live-migration', { destination: host, status: 'running' });
    expect(await next(settled)).toEqual({ kind: 'reached' });
    os.nova.update(other.id, { status: 'MIGRATING', taskState: 'migrating' });
    expect(await next(settled)).toMatchObject(naming('wait', other.id));
    Object.assign(record, { source: host, destination: 'compute-2', status: 'finished' });
    os.nova.update(other.id, { status: 'VERIFY_RESIZE', taskState: null });
    expect(await next(settled)).toMatchObject(naming('wait', other.id));
  });

  test('is not settled while a server from just before the disable has no host', async () => {
    const disabledAt = Date.now() - 60_000;
    const building = (age: number) => guest({ host: null, status: 'BUILD', createdAt: disabledAt - age });
    const goal = { ...settled, disabledAt: new Date(disabledAt).toISOString() };
    [-5000, 3_600_000].forEach(building);
    expect(await next(goal)).toEqual({ kind: 'reached' });
    const { id } = building(5000);
    expect(await next(goal)).toMatchObject(naming('wait', id));
  });
});

test('a build that has had no host for 10 minutes is given up on, however young it was at the disable', async () => {
  const createdAt = Date.now() - 601_000;
  guest({ host: null, status: 'BUILD', createdAt });
  expect(await next({ ...settled, disabledAt: new Date(createdAt + 5000).toISOString() })).toEqual({ kind: 'reached' });
});

describe("a guest's devices", () => {
  const accelerator = { 'accel:device_profile': 'fpga' };
  const sev = { 'hw:mem_encryption': 'True' };
  const tpm = { 'hw:tpm_version': '2.0' };
  const hostTpm = { ...tpm, 'hw:tpm_secret_security': 'host' };
  const pci = { 'pci_passthrough:alias': 'a100:1' };
  const vgpu = { 'resources:VGPU': '1' };

  test.each([
    ['ACTIVE', accelerator, 'an accelerator'],
    ['SHUTOFF', accelerator, 'an accelerator'],
    ['ACTIVE', sev, 'encrypted memory'],
    ['PAUSED', tpm, 'a vTPM'],
    ['SHUTOFF', tpm, 'a vTPM'],
    ['SHUTOFF', hostTpm, 'a vTPM'],
    ['ACTIVE', pci, 'PCI devices'],
    ['ACTIVE', vgpu, 'a vGPU'],
  ])('refuse the drain of one that is %s with %j', async (status, extraSpecs, device) => {
    const { id } = guest({ status, extraSpecs, name: 'db' });
    const refusal = naming('refuse', `server ${id} (db, has ${device}`);
    expect([await next(settled), await next(moved(id))]).toMatchObject([refusal, refusal]);
  });

  test.each([
    ['SHUTOFF', sev],
    ['SHUTOFF', pci],
    ['SHUTOFF', vgpu],
    ['ACTIVE', hostTpm],
    ['ACTIVE', { 'hw:mem_encryption': 'false', 'resources:VGPU': '0' }],
  ])('let one move that is %s with %j', async (status, extraSpecs) => {
    const server = guest({ status, extraSpecs });
    expect(await next(settled)).toEqual({ kind: 'reached' });
    await drive(cloud, moved(server.id));
    expect(server.host).toBe('compute-2');
  });

  test.each([pci, vgpu])('make it go first and alone where only trying tells: %j on 2025.1', async (extraSpecs) => {
    os.nova.maxVersion = 100;
    const [doubtful, plain] = [guest({ extraSpecs }), guest()];
    const draining = { ...settled, disabledAt: new Date().toISOString() };
    expect(await observe(cloud, settled)).toMatchObject({ next: { kind: 'reached' }, facts: { guests: [{}, {}] } });
    expect((await observe(cloud, draining)).facts).toMatchObject({ guests: [{ id: doubtful.id }], guestCount: 2 });
    await drive(cloud, moved(doubtful.id));
    expect((await observe(cloud, draining)).facts).toMatchObject({ guests: [{ id: plain.id }] });
  });
});

describe.each(['server', 'volume'] as const)("an admin's listing of %ss", (kind) => {
  const list = (allProjects: boolean) => cloud.listings![kind]!({ purpose: 'act' }, { allProjects });

  test("fails while another project's server is in a cell that is down", async () => {
    const { id } = guest({ cellDown: true });
    await expect(list(true)).rejects.toThrow(`the cell of server ${id} does not answer`);
    expect(await list(false)).toEqual([]);
  });

  test.each([true, false])('fails too if a full page leaves no room for stubs (allProjects %s)', async (all) => {
    os.nova.pageSize = 2;
    const [first] = ['compute-1', 'compute-2', 'compute-2'].map((host) =>
      guest({ host, projectId: projects.admin.id }),
    );
    expect(await list(all)).toHaveLength(kind === 'server' ? 3 : 0);
    os.nova.update(first!.id, { cellDown: true });
    service().cellDown = true;
    await expect(list(all)).rejects.toThrow('the cell of compute service compute-1 does not answer');
  });

  test('works where policy hides the compute services', async () => {
    os.nova.pageSize = 1;
    guest();
    const hidden = core.faults.inject({ path: /os-services/ }, { kind: 'status', status: 403, body: {} });
    expect(await list(true)).toHaveLength(kind === 'server' ? 1 : 0);
    expect(hidden.hits).toBe(1);
  });
});

test('1,000 servers with the largest user data are listed in smaller pages, which hide no cell that is down', async () => {
  const spec = { userData: 'A'.repeat(65_532), projectId: projects.admin.id };
  const [first] = Array.from({ length: 1000 }, () => guest(spec));
  const list = () => cloud.listings!.server!({ purpose: 'act' }, {});
  expect(await list()).toHaveLength(1000);
  expect((await observe(cloud, settled)).facts.guestCount).toBe(1000);
  os.nova.update(first!.id, { cellDown: true });
  await expect(list()).rejects.toThrow('incomplete');
}, 60_000);

describe('moving a server', () => {
  test.each(['ACTIVE', 'PAUSED'])('leaves one that is %s so, on another host', async (status) => {
    const server = guest({ status });
    await drive(cloud, moved(server.id));
    expect(server).toMatchObject({ status, host: 'compute-2' });
  });

  test('is cold for a stopped one, and is confirmed once', async () => {
    const server = guest({ status: 'SHUTOFF', delay: { confirm: 100 } });
    await drive(cloud, moved(server.id));
    await drive(cloud, confirmed(server.id));
    expect(server).toMatchObject({ status: 'SHUTOFF', host: 'compute-2' });
    expect(core.journal.writes(server.id).map(({ body }) => body)).toEqual([
      { migrate: null },
      { confirmResize: null },
    ]);
  });

  test("never confirms an owner's resize", async () => {
    const server = guest({ status: 'VERIFY_RESIZE' });
    os.hypervisors.addMigration(server, 'resize', { destination: host, status: 'finished' });
    expect(await next(moved(server.id))).toMatchObject(naming('wait', 'someone to confirm'));
    expect(await next(confirmed(server.id))).toEqual({ kind: 'reached' });
  });

  test("counts a roll-back once, and not an earlier attempt's record", async () => {
    const server = guest({ fail: { migrate: 1 }, delay: { schedule: 50 } });
    os.hypervisors.addMigration(server, 'live-migration', { status: 'failed' });
    const { failures } = await drive(cloud, moved(server.id));
    expect(failures).toEqual([expect.stringContaining('its migration to compute-2 ended as "failed"')]);
    expect(server.host).toBe('compute-2');
  });

  test('says that there is no valid host, whether the reply or the record tells', async () => {
    const { id } = guest({ status: 'SHUTOFF', fail: { schedule: -1 } });
    core.faults.inject({ path: '/action' }, novaFault(400, 'No valid host was found.'));
    const { failures } = await drive(cloud, moved(id), { maxAttempts: 2 });
    expect(failures).toEqual([expect.stringMatching(/400.*No valid host/), expect.stringMatching(/no valid host/)]);
  });

  test('fails if the server arrives in ERROR, though the record says completed', async () => {
    const { id } = guest({ fail: { arrive: 1 } });
    expect((await drive(cloud, moved(id))).observation.next).toMatchObject(naming('refuse', 'in ERROR'));
  });

  test('is asked for once when the reply is lost', async () => {
    const server = guest();
    core.faults.inject({ path: '/action' }, { kind: 'drop', when: 'after' });
    expect((await drive(cloud, moved(server.id))).failures).toEqual([]);
    expect([server.host, core.journal.writes(server.id).length]).toEqual(['compute-2', 1]);
  });
});

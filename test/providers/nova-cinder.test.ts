import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Goal, PowerRequest } from '../../src/model/stored/goal';
import type { Cloud } from '../../src/providers/cloud';
import { CallFailure } from '../../src/providers/errors';
import { openstack } from '../../src/providers/openstack';
import { Core } from '../../src/sandbox/core';
import { type OpenStack, type ServerSpec, startOpenStack, volumeIdsOf } from '../../src/sandbox/openstack';
import { afterLasting, observe, drive, kitFor } from '../support/provider';

const HOME = mkdtempSync(join(tmpdir(), 'rackhand-'));
let core: Core;
let os: OpenStack;
let cloud: Cloud;

beforeEach(async () => {
  core = new Core({ delayMs: 5 });
  os = await startOpenStack(core);
  cloud = openstack.find('openstack', { HOME, ...os.env() })!(kitFor());
});
afterEach(() => core.close());
afterAll(() => rmSync(HOME, { recursive: true }));

const server = (spec?: ServerSpec) => os.nova.addServer(spec).id;
const terminate = (serverId: string, extra = {}): Goal => ({
  kind: 'serverGone',
  serverId,
  force: false,
  deleteVolumes: false,
  ...extra,
});
const power = (serverId: string, power: PowerRequest): Goal => ({ kind: 'serverPower', serverId, power });
const attach = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeAttached', serverId, volumeId });
const detach = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeDetached', serverId, volumeId });
const destroy = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeGone', serverId, volumeId });
const next = async (goal: Goal) => (await observe(cloud, goal)).next;
const writes = () => core.journal.acceptedWrites().filter(({ service }) => service !== 'keystone');

function withVolume(volume: NonNullable<ServerSpec['volumes']>[number] = {}, spec?: ServerSpec): [string, string] {
  const added = os.nova.addServer({ ...spec, volumes: [volume] });
  return [added.id, volumeIdsOf(added)[0]!];
}

async function expectReached(goal: Goal, failures: unknown[] = []) {
  const driven = await drive(cloud, goal);
  expect(driven).toMatchObject({ observation: { next: { kind: 'reached' } }, failures });
  return driven.observation;
}

test('a start in the same second as a stop counts as since then only if it came after it', async () => {
  const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now());
  try {
    const id = server({ status: 'SHUTOFF' });
    const startAndStop = () => expectReached(power(id, 'on')).then(() => expectReached(power(id, 'off')));
    const { stamp: offSince } = await startAndStop();
    const sinceOff = async () => (await observe(cloud, { ...power(id, 'off'), offSince } as Goal)).facts.sinceOff;
    expect(await sinceOff()).toBeUndefined();
    await startAndStop();
    expect(await sinceOff()).toBe('started');
  } finally {
    clock.mockRestore();
  }
});

describe('deleting a server', () => {
  test.each(['ACTIVE', 'SHUTOFF', 'ERROR', 'PAUSED'])('takes one write from %s', async (status) => {
    const { facts } = await expectReached(terminate(server({ status })));
    expect(facts).toMatchObject({ exists: false, location: { project: 'demo' } });
    expect(writes()).toHaveLength(1);
  });

  test('by its name is not taken for done while a proxy or a cell that is down hides the name', async () => {
    const id = server({ name: 'db-2' });
    core.faults.inject({ where: ({ query }) => 'name' in query }, { kind: 'html', status: 403 });
    await expect(next(terminate('db-2'))).rejects.toThrow(CallFailure);
    os.nova.update(id, { cellDown: true }, 'test');
    await expect(next(terminate('db-2'))).rejects.toThrow('incomplete');
  });

  test('is asked for again once it has been under way for 5 minutes', async () => {
    const goal = terminate(server({ taskState: 'deleting' }));
    expect((await next(goal)).kind).toBe('wait');
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 6 * 60_000);
    await expectReached(goal).finally(() => clock.mockRestore());
    expect(writes()).toHaveLength(1);
  });

  test('costs one request for each observation', async () => {
    const goal = terminate(withVolume()[0]);
    await next(goal);
    core.journal.clear();
    await next(goal);
    expect(core.journal.requests()).toHaveLength(1);
  });

  test.each(['ACTIVE', 'ERROR'])("counts a failed deletion from %s once, with Nova's reason", async (status) => {
    await expectReached(terminate(server({ status, fail: { destroy: 1 } })), [expect.not.stringContaining('undid')]);
  });

  test('ends at soft deletion, unless forced', async () => {
    os.nova.reclaimMs = Infinity;
    const id = server();
    expect((await expectReached(terminate(id))).facts.softDeleted).toBe(true);
    expect((await expectReached(terminate(id, { force: true }))).facts.exists).toBe(false);
  });

  test('warns that a soft-deleted server takes its marked volumes with it, unless they are kept', async () => {
    os.nova.reclaimMs = Infinity;
    const [id, volumeId] = withVolume({ deleteOnTermination: true });
    const { warning } = (await expectReached(terminate(id))).facts;
    expect(warning).toContain(`delete-on-termination volumes (${volumeId})`);
    expect(warning).toContain(`openstack server restore ${id}`);
    expect((await expectReached(terminate(id, { keepVolumes: true }))).facts.warning).not.toContain(volumeId);
    await expectReached(terminate(id, { force: true }));
    expect(os.cinder.find(volumeId)?.status).toBe('available');
  });

  test('no longer warns of a marked volume that has left a soft-deleted server', async () => {
    const [id, volumeId] = withVolume({ deleteOnTermination: true }, { status: 'SOFT_DELETED' });
    expect((await expectReached(detach(id, volumeId))).facts.warning).toMatch(/later\. Until then.*restore/);
  });

  test('refuses keepVolumes where a mark cannot be cleared, or it is too late', async () => {
    os.nova.maxVersion = 84;
    const keeping = (marked: boolean, spec?: ServerSpec) =>
      next(terminate(withVolume({ deleteOnTermination: marked }, spec)[0], { keepVolumes: true }));
    expect(await keeping(true)).toMatchObject({ type: 'Unsupported', message: expect.stringContaining('2.85') });
    expect(await keeping(true, { taskState: 'deleting' })).toMatchObject({ type: 'Conflict' });
    expect(await keeping(false)).toMatchObject({ name: 'delete' });
  });

  test.each([
    [{ groupId: 'g1' }, 'Conflict'],
    [{ status: 'awaiting-transfer' }, 'Conflict'],
    [{ status: 'error_deleting' }, 'OperationFailed'],
  ])('is refused first if a volume to be deleted is %j', async (spec, type) => {
    expect(await next(terminate(server(), { deleteVolumes: [os.cinder.addVolume(spec).id] }))).toMatchObject({ type });
  });

  test.each([{ status: 'DELETED' }, { cellDown: true }, { status: 'ERROR', taskState: 'deleting' }])(
    'waits through %j',
    async (spec) => {
      expect(await next(terminate(server(spec)))).toMatchObject({ kind: 'wait' });
    },
  );

  test.each([
    { kind: 'html', status: 404 },
    { kind: 'status', status: 404, body: { itemNotFound: { code: 404, message: 'The resource could not be found.' } } },
    { kind: 'status', status: 200, body: { server: { id: randomUUID(), status: 'ACTIVE' } } },
    { kind: 'malformed' },
  ] as const)('takes %j for a failed call', async (fault) => {
    core.faults.inject({ path: '/servers/' }, fault);
    await expect(next(terminate(server()))).rejects.toThrow(CallFailure);
  });

  test('does not call a server gone when it is given by name', async () => {
    server({ name: 'web.1' });
    expect(await next(terminate('web.1'))).toMatchObject({ type: 'InvalidInput' });
    await expectReached(terminate('web.2'));
  });

  test('says which volumes go with it, and which are shared', async () => {
    const [id, volumeId] = withVolume({ multiattach: true, deleteOnTermination: true });
    os.nova.attach(server(), volumeId);
    const { facts } = await observe(cloud, terminate(id, { deleteVolumes: true }));
    expect(facts.volumes).toMatchObject([{ id: volumeId, goesWithServer: true, shared: true }]);
    expect(await next(destroy(id, volumeId))).toMatchObject({ type: 'Conflict' });
  });

  test('shares paged listings among many waits', async () => {
    os.nova.pageSize = 8;
    const ids = Array.from({ length: 20 }, () => server());
    const observations = await Promise.all(ids.map((id) => observe(cloud, terminate(id), [], 'poll')));
    expect(observations.map(({ facts }) => facts.id)).toEqual(ids);
    expect(core.journal.requests({ path: '/servers/' }).length).toBeLessThan(10);
  });
});

test('a locked server is protected from every change', async () => {
  const [id, volumeId] = withVolume({}, { locked: true });
  for (const goal of [
    terminate(id),
    power(id, 'off'),
    power(id, 'reboot'),
    detach(id, volumeId),
    attach(id, os.cinder.addVolume().id),
  ]) {
    expect(await next(goal)).toMatchObject({ type: 'Protected' });
  }
});

describe('deleting a volume', () => {
  test('waits until it has left the server', async () => {
    const [id, volumeId] = withVolume();
    expect(await next(destroy(id, volumeId))).toMatchObject({ kind: 'wait' });
    await expectReached(terminate(id));
    expect((await expectReached(destroy(id, volumeId))).facts.exists).toBe(false);
  });

  test('names a server that is gone and that Cinder goes on showing', async () => {
    const [id, volumeId] = withVolume();
    os.nova.table.remove(id);
    const refusal = { type: 'Conflict', message: expect.stringContaining('which is gone') };
    expect(await afterLasting(20_000, cloud, destroy(id, volumeId))).toMatchObject(refusal);
    expect(await next(detach(id, volumeId))).toMatchObject(refusal);
  });

  test('does not call a volume gone when it is given by name', async () => {
    os.cinder.addVolume({ name: 'data' });
    expect(await next({ kind: 'volumeGone', volumeId: 'data' })).toMatchObject({ type: 'InvalidInput' });
  });

  test('names error_deleting', async () => {
    const { observation } = await drive(cloud, destroy(server(), os.cinder.addVolume({ fail: { delete: 1 } }).id));
    expect(observation).toMatchObject({ state: 'error_deleting', next: { type: 'OperationFailed' } });
  });
});

describe('attaching and detaching', () => {
  const rolledBack = expect.stringContaining('rolled back');

  test('counts each quiet rollback once, with its reason', async () => {
    const [id, volumeId] = [
      server({ fail: { attach: 1, detach: 1 } }),
      os.cinder.addVolume({ fail: { connect: 1 } }).id,
    ];
    expect((await expectReached(attach(id, volumeId), [rolledBack, rolledBack])).state).toBe('in-use');
    expect((await expectReached(detach(id, volumeId), [rolledBack])).state).toBe('available');
  });

  test('lets several servers share one volume at once', async () => {
    const volume = os.cinder.addVolume({ multiattach: true });
    const ids = [server(), server(), server()];
    await Promise.all(ids.map((id) => expectReached(attach(id, volume.id))));
    expect(volume.attachments.size).toBe(3);
    await Promise.all(ids.map((id) => expectReached(detach(id, volume.id))));
    expect(volume.status).toBe('available');
  });

  test('refuses at the first observation what cannot work', async () => {
    const free = os.cinder.addVolume().id;
    expect(await next(detach(...withVolume({ root: true })))).toMatchObject({ type: 'Conflict' });
    expect(await next(attach(server(), withVolume()[1]))).toMatchObject({ type: 'Conflict' });
    expect(await next(attach(server({ status: 'ERROR' }), free))).toMatchObject({ type: 'Conflict' });
    expect(await next(attach(server(), randomUUID()))).toMatchObject({ type: 'NotFound' });
    expect(await next(attach(randomUUID(), free))).toMatchObject({ type: 'NotFound' });
  });

  test('gives the records a minute to agree after its own write', async () => {
    const [id, volumeId] = withVolume();
    os.cinder.reset(os.cinder.volume(volumeId), 'available', true);
    const sent = [{ name: 'detach', stamp: '' }];
    expect(await afterLasting(59_000, cloud, detach(id, volumeId), sent)).toMatchObject({ kind: 'wait' });
    expect(await afterLasting(60_000, cloud, detach(id, volumeId), sent)).toMatchObject({ type: 'Conflict' });
  });

  test("refuses another server's reservation, and takes it for no attachment of this one", async () => {
    const [shelved, volumeId] = withVolume();
    os.nova.shelve(shelved);
    expect(await next(attach(server(), volumeId))).toMatchObject({ message: expect.stringContaining(shelved) });
    expect(await next(detach(server(), volumeId))).toEqual({ kind: 'reached' });
  });

  test.each(['attaching', 'detaching', 'novel'])(
    'waits by name for a volume that is %s, asking only Cinder',
    async (status) => {
      const observation = await observe(cloud, detach(server(), os.cinder.addVolume({ status }).id), [], 'poll');
      expect(observation.next).toEqual({ kind: 'wait', for: expect.stringContaining(status) });
      expect(core.journal.requests({ service: 'nova' })).toEqual([]);
    },
  );
});

describe('power', () => {
  test('retries a stop that Nova rolls back, and starts what is off instead of rebooting it', async () => {
    const id = server({ fail: { stop: 1 } });
    await expectReached(power(id, 'off'), [expect.stringContaining('stop action')]);
    expect((await expectReached(power(id, 'reboot'))).facts.power).toBe('on');
    expect(writes()).toHaveLength(3);
  });

  test.each(['before', 'after'] as const)(
    'reboots once when the connection is cut %s the write lands',
    async (when) => {
      core.faults.inject({ service: 'nova', method: 'POST' }, { kind: 'drop', when });
      await expectReached(power(server({ delay: { reboot: 0 } }), 'reboot'));
      expect(writes()).toHaveLength(1);
    },
  );

  test('refuses a lasting state, and waits for a passing one', async () => {
    expect(await next(power(server({ status: 'PAUSED' }), 'on'))).toMatchObject({ type: 'Conflict' });
    expect(await next(power(server({ status: 'MIGRATING' }), 'off'))).toMatchObject({ kind: 'wait' });
  });
});

describe('a listing', () => {
  const list = (kind: 'server' | 'volume') => cloud.listings![kind]!({ purpose: 'act' }, {});
  const idsOf = async (kind: 'server' | 'volume') => (await list(kind)).map(({ id }) => id).sort();

  test('of 3,000 servers with a volume each takes 11 requests, the login included', async () => {
    for (let count = 0; count < 3000; count++) withVolume({ name: 'data' });
    const servers = await list('server');
    expect(new Set(servers.filter(({ volumes }) => volumes?.[0]?.name === 'data').map(({ id }) => id)).size).toBe(3000);
    expect(core.journal.requests()).toHaveLength(11);
  });

  test.each(['server', 'volume'] as const)('goes on when the %s that marks a page is deleted', async (kind) => {
    os.nova.pageSize = os.cinder.pageSize = 2;
    const ids = Array.from({ length: 5 }, () => (kind === 'server' ? server() : os.cinder.addVolume().id));
    const secondPage = core.faults.hold({ where: ({ query }) => 'marker' in query });
    const listing = idsOf(kind);
    await secondPage.arrived;
    // The newest come first.
    (kind === 'server' ? os.nova : os.cinder).table.remove(ids[3]!);
    secondPage.release();
    expect(await listing).toEqual(ids.toSpliced(3, 1).sort());
  });

  test('fails while a cell is down, or a later page does', async () => {
    os.nova.pageSize = 1;
    const [first] = [server(), server()];
    core.faults.inject({ where: ({ query }) => 'marker' in query }, { kind: 'html' });
    await expect(list('server')).rejects.toThrow(CallFailure);
    os.nova.pageSize = 2;
    os.nova.update(first, { cellDown: true }, 'test');
    await expect(list('server')).rejects.toThrow('incomplete');
  });

  test('calls no volume free while a server that may have it is in a cell that is down', async () => {
    const { id: volumeId } = os.cinder.addVolume();
    server({ cellDown: true });
    await expect(list('volume')).rejects.toThrow('incomplete');
    await expect(next({ kind: 'volumeGone', volumeId })).rejects.toThrow('incomplete');
  });

  test('says that an old Nova withholds tags, and that a nameless volume has no name', async () => {
    os.nova.maxVersion = 25;
    withVolume({ name: null }, { tags: ['web'], metadata: { env: 'prod' } });
    expect(await list('server')).toMatchObject([{ tags: ['env=prod'], tagsIncomplete: true, volumes: [{ name: '' }] }]);
  });
});

describe('a Nova that says less', () => {
  const always = (where: RegExp, status: number, body: unknown = {}) =>
    core.faults.inject(
      { method: 'GET', where: ({ path }) => where.test(path), times: -1 },
      { kind: 'status', status, body },
    );

  test.each([
    [200, { instanceActions: [] }],
    [200, { instanceActions: [{ action: 'reboot' }] }],
    [200, {}],
    [400, {}],
    [500, {}],
  ])('reboots once when its action log answers %i %j', async (status, body) => {
    always(/os-instance-actions/, status, body);
    await expectReached(power(server({ delay: { reboot: 1100 } }), 'reboot'));
    expect(writes()).toHaveLength(1);
  });

  test.each(['hidden', 'shown'])('fails a reboot that is accepted and never happens, with its log %s', async (log) => {
    if (log === 'hidden') always(/os-instance-actions/, 403);
    const dropped = core.faults.inject({ service: 'nova', method: 'POST', times: -1 }, { kind: 'status', status: 202 });
    const { observation } = await drive(cloud, power(server(), 'reboot'));
    expect(observation.next).toMatchObject({ type: 'OperationFailed', message: expect.stringContaining('no sign') });
    expect(dropped.hits).toBe(1);
  });

  test('takes no reboot for done while its action log, which may show a failure, cannot be read', async () => {
    always(/os-instance-actions/, 500);
    const goal = power(server(), 'reboot');
    const nextAfter = async (sent: object) =>
      (await observe(cloud, goal, [{ name: 'reboot', stamp: 'earlier', seenUnderWay: true, ...sent }])).next.kind;
    expect(await nextAfter({ requestId: 'req-1' })).toBe('step');
    await expect(nextAfter({ stamp: 'reboot none', unconfirmed: true })).rejects.toThrow('action log');
    expect(await nextAfter({ requestId: 'req-1', outwaited: true })).toBe('reached');
  });

  test('leaves an attach open when it will not show the attachment', async () => {
    always(/os-volume_attachments|os-instance-actions/, 500);
    const goal = attach(server(), os.cinder.addVolume().id);
    const observation = await observe(cloud, goal, [{ name: 'attach', stamp: '', requestId: 'req-1' }]);
    expect([observation.next.kind, observation.failure]).toEqual(['step', undefined]);
  });

  test('is asked for the attachments of a server that names no volumes, and must show them to delete all', async () => {
    const [id, volumeId] = withVolume();
    always(new RegExp(`servers/${id}$`), 200, { server: { id, status: 'ACTIVE' } });
    const goal = terminate(id, { deleteVolumes: true });
    expect((await observe(cloud, goal)).facts.volumes).toMatchObject([{ id: volumeId }]);
    always(/os-volume_attachments/, 404);
    expect(await next(goal)).toMatchObject({ type: 'Unsupported' });
    expect((await next(terminate(id))).kind).toBe('step');
  });
});

describe('an offloaded server', () => {
  const refusal = (message: string) => ({ type: 'Conflict', message: expect.stringContaining(message) });
  const offloaded = { status: 'SHELVED_OFFLOADED' };

  test('does not give up a volume that Nova would delete', async () => {
    expect(await next(detach(...withVolume({ deleteOnTermination: true }, offloaded)))).toMatchObject(
      refusal('would delete'),
    );
    expect((await next(detach(...withVolume({}, offloaded)))).kind).toBe('step');
  });

  test('has its reserved volumes refused, and not waited for', async () => {
    const [serverId, volumeId] = withVolume({}, offloaded);
    os.cinder.setStatus(volumeId, 'reserved');
    for (const change of [attach, detach])
      expect(await next(change(serverId, volumeId))).toMatchObject(refusal('Unshelve'));
  });
});

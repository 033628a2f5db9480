import { randomUUID } from 'node:crypto';
import type { Goal, PowerRequest } from '../../src/model/stored/goal';
import type { Cloud } from '../../src/providers/cloud';
import { scaleway } from '../../src/providers/scaleway';
import { Core } from '../../src/sandbox/core';
import { type Scaleway, type ServerSpec, startScaleway, type VolumeSpec } from '../../src/sandbox/scaleway';
import { afterLasting, observe, drive, kitFor } from '../support/provider';

let core: Core;
let sim: Scaleway;
let cloud: Cloud;

beforeEach(async () => {
  core = new Core({ delayMs: 5 });
  sim = await startScaleway(core);
  cloud = scaleway.find('scaleway', sim.env())!(kitFor());
});
afterEach(() => core.close());

const power = (serverId: string, power: PowerRequest): Goal => ({ kind: 'serverPower', serverId, power });
const attach = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeAttached', serverId, volumeId });
const detach = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeDetached', serverId, volumeId });
const volumeGone = (serverId: string, volumeId: string): Goal => ({ kind: 'volumeGone', serverId, volumeId });
const serverGone = (serverId: string, deleteVolumes: boolean | string[] = false): Goal => ({
  kind: 'serverGone',
  serverId,
  force: false,
  deleteVolumes,
});
const nextOf = async (goal: Goal) => (await observe(cloud, goal)).next;

const list = (kind: 'server' | 'volume', zone?: string) => cloud.listings![kind]!({ purpose: 'act' }, { zone });

async function expectRoute(goal: Goal, steps: string[], failures = 0) {
  const driven = await drive(cloud, goal);
  expect(driven.observation.next).toEqual({ kind: 'reached' });
  expect(driven.sentSteps.map(({ name }) => name)).toEqual(steps);
  expect(driven.failures).toHaveLength(failures);
  return driven;
}

describe('what is not in the zone that was given', () => {
  const naming = (address: string) => ({ type: 'NotFound', message: expect.stringContaining(`"${address}"`) });
  const deletion = (volumeId: string): Goal => ({ kind: 'volumeGone', volumeId });
  const failIn = (zone: string, status: number) =>
    core.faults.inject({ path: `/${zone}/`, times: -1 }, { kind: 'status', status, body: {} });

  it.each(['fr-par-1', 'pl-waw-2'])('is refused with its address if it is in %s', async (zone) => {
    const { id } = sim.addServer({ zone });
    expect(await nextOf(serverGone(`nl-ams-1/${id}`))).toMatchObject(naming(`${zone}/${id}`));
    for (const type of ['l_ssd', 'sbs_volume'] as const) {
      const volume = sim.addVolume({ zone, type });
      expect(await nextOf(deletion(`nl-ams-1/${volume.id}`))).toMatchObject(naming(`${zone}/${volume.id}`));
    }
  });

  it.each(['', 'nl-ams-1/'])('is refused as "%sID" in deleteVolumes, also once the server is gone', async (prefix) => {
    const { id } = sim.addVolume({ zone: 'pl-waw-2' });
    for (const serverId of [sim.addServer().id, randomUUID()])
      expect(await nextOf(serverGone(serverId, [prefix + id]))).toMatchObject(naming(`pl-waw-2/${id}`));
  });

  it.each([403, 404, 501])('is gone if no zone has it, though one answers %i', async (status) => {
    failIn('it-mil-1', status);
    for (const goalFor of [serverGone, deletion])
      expect(await nextOf(goalFor(`nl-ams-1/${randomUUID()}`))).toEqual({ kind: 'reached' });
  });

  it('is not called gone while a zone that may have it is failing', async () => {
    failIn('pl-waw-2', 503);
    const [hidden, shown] = [sim.addServer({ zone: 'pl-waw-2' }), sim.addServer({ zone: 'pl-waw-3' })];
    await expect(nextOf(serverGone(hidden.id))).rejects.toThrow('503');
    expect(await nextOf(serverGone(shown.id))).toMatchObject(naming(`pl-waw-3/${shown.id}`));
  });
});

describe('power', () => {
  it.each<[string, PowerRequest, string[], string]>([
    ['running', 'on', [], 'running'],
    ['running', 'off', ['poweroff'], 'stopped'],
    ['running', 'reboot', ['reboot'], 'running'],
    ['stopped', 'on', ['poweron'], 'running'],
    ['stopped', 'off', [], 'stopped'],
    ['stopped', 'reboot', ['poweron'], 'running'],
    ['stopped in place', 'on', ['poweron'], 'running'],
    ['stopped in place', 'off', ['poweroff'], 'stopped'],
    ['stopped in place', 'reboot', ['poweron'], 'running'],
  ])('goes from %s to %s by %j', async (state, wanted, steps, end) => {
    const server = sim.addServer({ state });
    await expectRoute(power(server.id, wanted), steps);
    expect(server.state).toBe(end);
  });

  it.each(['starting', 'stopping', 'hibernating'])('waits through %s', async (state) => {
    const { id } = sim.addServer({ state });
    for (const goal of [power(id, 'on'), power(id, 'off'), serverGone(id), attach(id, sim.addVolume().id)]) {
      expect(await nextOf(goal)).toMatchObject({ kind: 'wait', for: expect.stringContaining(state) });
    }
  });

  it('waits while Scaleway allows no action', async () => {
    const { id } = sim.addServer({ state: 'stopped' });
    sim.addVolume({ attachedTo: id, state: 'snapshotting' });
    expect([await nextOf(power(id, 'on')), await nextOf(serverGone(id))]).toMatchObject([
      { kind: 'wait' },
      { kind: 'wait' },
    ]);
  });

  it.each<[string, PowerRequest, string[]]>([
    ['stopped', 'on', ['poweron']],
    ['running', 'reboot', ['reboot', 'poweron']],
  ])('counts a fall back to stopped, from %s to %s', async (state, wanted, steps) => {
    const { failures } = await expectRoute(power(sim.addServer({ state, fail: { start: 2 } }).id, wanted), steps, 2);
    expect(failures[0]).toContain('fell back to stopped');
  });

  it('takes no stock for a lack of capacity', async () => {
    const next = await nextOf(power(sim.addServer({ state: 'stopped', outOfStock: 1 }).id, 'on'));
    await expect(next.kind === 'step' && next.perform({ purpose: 'act' })).rejects.toMatchObject({
      type: 'NoCapacity',
    });
  });

  it('does not count "being stopped or rebooted"', async () => {
    await expectRoute(power(sim.addServer({ state: 'stopped', busyWhileStopped: 3 }).id, 'on'), ['poweron']);
  });

  it('does not take a stale read for a finished reboot', async () => {
    const server = sim.addServer();
    core.faults.inject({ method: 'GET', skip: 2, times: 3 }, { kind: 'stale' });
    await expectRoute(power(server.id, 'reboot'), ['reboot']);
    expect(core.journal.states(server.id)).toEqual(['running', 'stopping', 'starting', 'running']);
  });

  it('does not repeat a reboot whose reply was lost', async () => {
    core.faults.inject({ method: 'POST' }, { kind: 'drop', when: 'after' });
    await expectRoute(power(sim.addServer().id, 'reboot'), ['reboot']);
    expect(core.journal.writes()).toHaveLength(1);
  });

  it.each<ServerSpec>([{ protected: true }, { state: 'locked' }])('takes down no server that is %j', async (spec) => {
    const { id } = sim.addServer(spec);
    const local = sim.addVolume({ attachedTo: id });
    for (const goal of [
      power(id, 'off'),
      power(id, 'reboot'),
      serverGone(id),
      attach(id, sim.addVolume().id),
      detach(id, local.id),
    ]) {
      expect(await nextOf(goal)).toMatchObject({ kind: 'refuse', type: 'Protected' });
    }
  });
});

describe('volumes', () => {
  it('plugs and unplugs a block volume while the server runs', async () => {
    const { id } = sim.addServer({ protected: true });
    const volume = sim.addVolume({ type: 'sbs_volume', hidesDetaching: true, delay: { attach: 40, detach: 40 } });
    await expectRoute(attach(id, volume.id), ['attach']);
    expect(volume.reference?.status).toBe('attached');
    await expectRoute(attach(id, volume.id), []);
    await expectRoute(detach(id, volume.id), ['detach']);
    expect(volume.state).toBe('available');
    await expectRoute(detach(id, volume.id), []);
  });

  it.each(['running', 'stopped in place'])('needs a stop for a local volume while %s', async (state) => {
    const { id } = sim.addServer({ state });
    expect(await nextOf(attach(id, sim.addVolume().id))).toMatchObject({ name: 'attach', needsStop: true });
    expect(await nextOf(detach(id, sim.addVolume({ attachedTo: id }).id))).toMatchObject({
      name: 'detach',
      needsStop: true,
    });
  });

  it('fills a stopped server with one read of its type, and refuses a 17th volume', async () => {
    const { id } = sim.addServer({ state: 'stopped' });
    for (let count = 0; count < 15; count++) await expectRoute(attach(id, sim.addVolume().id), ['attach']);
    expect(await nextOf(attach(id, sim.addVolume().id))).toMatchObject({ type: 'Conflict' });
    expect(core.journal.requests({ path: '/products/' })).toHaveLength(1);
    expect(core.journal.requests({ path: '/block/' })).toHaveLength(0);
  });

  it.each<[ServerSpec, VolumeSpec, string, string]>([
    [{ commercialType: 'PRO2-XXS' }, {}, 'Conflict', 'takes no local volumes'],
    [{ commercialType: 'DEV1-S', root: 'l_ssd' }, { sizeGb: 11 }, 'Conflict', '20 GB in all, and 10 GB are in use'],
    [{}, { sizeGb: 0.5 }, 'Conflict', '1 to 800 GB'],
    [{}, { zone: 'nl-ams-1' }, 'Conflict', 'is in zone nl-ams-1'],
    [{}, { project: randomUUID() }, 'Conflict', 'is in project'],
    [{}, { type: 'scratch' }, 'Unsupported', 'scratch'],
    [{}, { type: 'sbs_volume', state: 'locked' }, 'Protected', 'locked'],
    [{}, { state: 'error' }, 'OperationFailed', 'error'],
  ])('refuses, before any stop, to give %j the volume %j', async (server, spec, type, words) => {
    const volume = sim.addVolume(spec);
    const next = await nextOf(attach(sim.addServer(server).id, `${volume.zone}/${volume.id}`));
    expect(next).toMatchObject({ type, message: expect.stringContaining(words) });
  });

  it.each(['l_ssd', 'sbs_volume'] as const)("leaves another server's %s, and a root one, alone", async (type) => {
    const [server, other] = [sim.addServer(), sim.addServer({ root: type })];
    const root = other.volumes['0']!;
    for (const goal of [attach(server.id, root), volumeGone(server.id, root), detach(other.id, root)]) {
      expect(await nextOf(goal)).toMatchObject({ type: 'Conflict' });
    }
    await expectRoute(detach(server.id, root), []);
  });

  it('names what is missing', async () => {
    expect(await nextOf(attach(sim.addServer().id, randomUUID()))).toMatchObject({
      type: 'NotFound',
      message: expect.stringMatching(/^Volume/),
    });
    expect(await nextOf(detach(randomUUID(), sim.addVolume().id))).toMatchObject({
      type: 'NotFound',
      message: expect.stringMatching(/^Server/),
    });
  });

  it('counts an attach that was quietly undone', async () => {
    await expectRoute(
      attach(sim.addServer().id, sim.addVolume({ type: 'sbs_volume', fail: { attach: 1 } }).id),
      ['attach'],
      1,
    );
  });

  it('waits for a legacy block volume to finish hotsyncing', async () => {
    const { id } = sim.addServer();
    const volume = sim.addVolume({ type: 'b_ssd' });
    const hold = volume.behaviour.hold('attach');
    const next = await nextOf(attach(id, volume.id));
    await (next.kind === 'step' && next.perform({ purpose: 'write' }));
    expect([volume.state, (await nextOf(attach(id, volume.id))).kind]).toEqual(['hotsyncing', 'wait']);
    hold.release();
    await expectRoute(attach(id, volume.id), []);
  });

  it("counts only a lasting error in a volume's reference", async () => {
    const { id } = sim.addServer();
    const volume = sim.addVolume({ type: 'sbs_volume', attachedTo: id, errsWhileDetaching: true });
    const hold = volume.behaviour.hold('detach');
    await expectRoute(serverGone(id), ['terminate']);
    const goal = volumeGone(id, volume.id);
    expect([volume.reference?.status, (await nextOf(goal)).kind]).toEqual(['error', 'wait']);
    expect(await afterLasting(30_000, cloud, goal)).toMatchObject({ type: 'OperationFailed' });
    hold.release();
    await expectRoute(goal, ['delete']);
  });

  it('believes neither API alone about an attachment', async () => {
    const server = sim.addServer();
    const volume = sim.addVolume({ type: 'sbs_volume', attachedTo: server.id });
    Object.assign(volume, { state: 'available', reference: null });
    const conflict = (words: string) => ({ type: 'Conflict', message: expect.stringContaining(words) });
    for (const change of [attach, detach]) {
      expect((await nextOf(change(server.id, volume.id))).kind).toBe('wait');
      expect(await afterLasting(20_000, cloud, change(server.id, volume.id))).toMatchObject(conflict('disagree'));
    }
    expect(await nextOf({ kind: 'volumeGone', volumeId: volume.id })).toMatchObject(conflict(server.id));
    expect((await list('volume')).find(({ id }) => id === volume.id)?.holders).toEqual([server.id]);
  });

  it('deletes a free volume by itself, but none that is in use', async () => {
    const gone = (spec: VolumeSpec): Goal => ({ kind: 'volumeGone', volumeId: sim.addVolume(spec).id });
    for (const type of ['l_ssd', 'sbs_volume'] as const) {
      await expectRoute(gone({ type }), ['delete']);
      expect(await nextOf(gone({ type, attachedTo: sim.addServer().id }))).toMatchObject({ type: 'Conflict' });
    }
    const heldByNobody = gone({ type: 'sbs_volume', state: 'in_use' });
    expect(await afterLasting(120_000, cloud, heldByNobody)).toMatchObject({ type: 'Conflict' });
  });

  it("checks a move's destination while the volume is still on its source", async () => {
    const from = sim.addServer().id;
    const move = (type: VolumeSpec['type'], to?: ServerSpec) => {
      const volumeId = sim.addVolume({ type, attachedTo: from }).id;
      return nextOf({ kind: 'volumeAttached', serverId: sim.addServer(to).id, volumeId, afterLeaving: from });
    };
    expect(await move('sbs_volume')).toMatchObject({ name: 'attach', needsStop: false });
    expect(await move('l_ssd')).toMatchObject({ name: 'attach', needsStop: true });
    expect(await move('l_ssd', { commercialType: 'PRO2-XXS' })).toMatchObject({ type: 'Conflict' });
  });

  it('fails at once when a detach ends in error', async () => {
    const { id } = sim.addServer();
    const volume = sim.addVolume({ type: 'sbs_volume', attachedTo: id, fail: { detach: 1 } });
    expect((await drive(cloud, detach(id, volume.id))).observation.next).toMatchObject({ type: 'OperationFailed' });
    expect(await nextOf(volumeGone(id, volume.id))).toMatchObject({ type: 'OperationFailed' });
  });
});

describe('teardown', () => {
  it.each([
    ['running', 'terminate'],
    ['stopped in place', 'terminate'],
    ['stopped', 'delete'],
  ])('ends a %s server by %s, and then its volumes', async (state, name) => {
    const server = sim.addServer({ state, root: 'l_ssd', zone: 'pl-waw-2' });
    const [root, id] = [server.volumes['0']!, `PL-WAW-2/${server.id}`];
    const block = sim.addVolume({ type: 'sbs_volume', attachedTo: server.id });
    expect((await observe(cloud, serverGone(id))).facts).toMatchObject({
      id: server.id,
      volumes: [
        { id: root, goesWithServer: true },
        { id: block.id, goesWithServer: false },
      ],
    });
    expect(await nextOf(volumeGone(id, block.id))).toMatchObject({ kind: 'wait' });
    const { observation } = await expectRoute(serverGone(id), [name]);
    expect(observation.facts).toEqual({ exists: false, id: server.id, location: { zone: 'pl-waw-2' } });
    await expectRoute(volumeGone(id, root), name === 'delete' ? ['delete'] : []);
    await expectRoute(volumeGone(id, block.id), ['delete']);
    expect(sim.volumes()).toEqual([]);
  });

  it('terminates only if every local data volume may be lost', async () => {
    const { id } = sim.addServer();
    const [first, second] = [sim.addVolume({ attachedTo: id }).id, sim.addVolume({ attachedTo: id }).id];
    for (const listed of [false, [first]]) {
      expect(await nextOf(serverGone(id, listed))).toMatchObject({ name: 'delete', needsStop: true });
    }
    for (const listed of [true, [first, `fr-par-1/${second}`]]) {
      expect(await nextOf(serverGone(id, listed))).toMatchObject({ name: 'terminate' });
    }
    await expectRoute(power(id, 'off'), ['poweroff']);
    await expectRoute(serverGone(id), ['delete']);
    expect(sim.volumes()).toHaveLength(3);
  });

  it("is refused first for a volume that is locked or another server's, and for keeping scratch storage", async () => {
    const { id } = sim.addServer();
    const others = sim.addVolume({ attachedTo: sim.addServer().id });
    expect(await nextOf(serverGone(id, [others.id]))).toMatchObject({ type: 'Conflict' });
    sim.addVolume({ type: 'sbs_volume', attachedTo: id, state: 'locked' });
    expect(await nextOf(serverGone(id, true))).toMatchObject({ type: 'Protected' });
    sim.addVolume({ type: 'scratch', attachedTo: id });
    expect(await nextOf({ ...serverGone(id), keepVolumes: true } as Goal)).toMatchObject({ type: 'Unsupported' });
  });

  it('counts a terminate that falls back', async () => {
    await expectRoute(serverGone(sim.addServer({ fail: { terminate: 1 } }).id), ['terminate'], 1);
  });

  it.each([
    [404, { message: 'Not Found' }],
    [404, { type: 'not_found' }],
    [404, { type: 'not_found', resource: 'image', resource_id: randomUUID() }],
    [403, '<html>Forbidden</html>'],
    [200, {}],
  ])('does not take %i %j for gone', async (status, body) => {
    core.faults.inject({ times: -1 }, { kind: 'status', status, body });
    for (const goal of [serverGone(randomUUID()), volumeGone(randomUUID(), randomUUID())]) {
      await expect(observe(cloud, goal)).rejects.toMatchObject({ name: 'CallFailure' });
    }
  });

  it('does not take a volume for gone while one API refuses to say', async () => {
    core.faults.inject({ path: '/block/' }, { kind: 'status', status: 403, body: { type: 'permissions_denied' } });
    await expect(observe(cloud, volumeGone(randomUUID(), randomUUID()))).rejects.toMatchObject({
      type: 'Unauthorized',
    });
  });
});

describe('a listing', () => {
  it('gives the same facts as an observation, for every zone and both kinds of volume', async () => {
    const server = sim.addServer({ name: 'web', tags: ['env=prod'], zone: 'nl-ams-1', root: 'l_ssd', createdAt: 0 });
    const block = sim.addVolume({ name: 'data', tags: ['keep'], type: 'sbs_volume', attachedTo: server.id });
    sim.addServer({ project: randomUUID() });
    const address = `nl-ams-1/${server.id}`;
    const { facts } = await observe(cloud, serverGone(address, true));
    expect(await list('server')).toEqual([{ ...facts, address }]);
    expect(facts).toMatchObject({
      name: 'web',
      tags: ['env=prod'],
      zone: 'nl-ams-1',
      createdAt: expect.stringMatching(/^1970/),
      volumes: [{ rootDisk: 'local' }, { name: 'data', tags: ['keep'] }],
    });

    const volumes = await list('volume');
    expect(volumes.map(({ id }) => id)).toEqual([server.volumes['0'], block.id]);
    for (const { address: volumeId, ...listed } of volumes) {
      expect((await observe(cloud, { kind: 'volumeObserved', volumeId: volumeId! })).facts).toEqual(listed);
    }
    expect(await list('server', 'FR-PAR-1')).toEqual([]);
    await expect(list('server', 'paris')).rejects.toMatchObject({ type: 'InvalidInput' });
  });

  it('begins again when a deletion moves a server to a page that was already read', async () => {
    const [first, ...rest] = Array.from({ length: 120 }, () => sim.addServer().id);
    const secondPage = core.faults.hold({ where: ({ query }) => query.page === '2' });
    const listing = list('server', 'fr-par-1');
    await secondPage.arrived;
    sim.removeServer(first!);
    secondPage.release();
    expect((await listing).map(({ id }) => id)).toEqual(rest);
  });

  it('fails if one zone does', async () => {
    core.faults.inject({ path: '/pl-waw-2/' }, { kind: 'status', status: 403, body: { type: 'permissions_denied' } });
    await expect(list('volume')).rejects.toMatchObject({ type: 'Unauthorized' });
  });
});

describe('the cloud', () => {
  it('shares listings between many waits, and proves a missing server singly', async () => {
    const ids = [...Array.from({ length: 150 }, () => sim.addServer().id), randomUUID()];
    const observations = await Promise.all(ids.map((id) => observe(cloud, serverGone(id), [], 'poll')));
    expect(observations.map(({ facts }) => facts.exists)).toEqual(ids.map((_, index) => index < 150));
    expect(core.journal.requests({ path: /servers$/ })).toHaveLength(2);
    expect(core.journal.requests()).toHaveLength(6);
  });

  it('has one spelling for an ID, and refuses what is none', () => {
    const id = randomUUID();
    expect(cloud.canonicalId!(` NL-AMS-1/${id.toUpperCase()}`)).toBe(id);
    for (const text of ['web-1', `paris/${id}`, `fr-par-1/${id}/x`]) {
      expect(() => cloud.validate!(serverGone(id, [text]))).toThrow('is not a Scaleway ID');
    }
  });

  it('proves its key, and never shows it', async () => {
    sim.addServer();
    expect(await cloud.check({ purpose: 'act' })).toContain('zone fr-par-1; servers: 1');
    core.faults.inject(
      {},
      { kind: 'status', status: 401, body: { type: 'denied_authentication', message: sim.secretKey } },
    );
    await expect(cloud.check({ purpose: 'act' })).rejects.toMatchObject({
      type: 'Unauthorized',
      message: expect.stringContaining(': [redacted]'),
    });
  });
});

describe('a Scaleway that says less', () => {
  const reply = (status: number, body: unknown) => ({ kind: 'status', status, body }) as const;

  it('fails a reboot that leaves no trace, and is not sent it again', async () => {
    const rule = core.faults.inject({ method: 'POST', times: -1 }, reply(202, {}));
    const { observation } = await drive(cloud, power(sim.addServer({ state: 'running' }).id, 'reboot'));
    expect(observation.next).toMatchObject({ type: 'OperationFailed', message: expect.stringContaining('no sign') });
    expect(rule.hits).toBe(1);
  });

  it('has rebooted a server that was seen going round, even with no reply and the same date', async () => {
    const goal = power(sim.addServer({ state: 'running' }).id, 'reboot');
    const sent = { name: 'reboot', stamp: (await observe(cloud, goal)).stamp, unconfirmed: true };
    expect((await observe(cloud, goal, [sent])).next.kind).toBe('step');
    expect((await observe(cloud, goal, [{ ...sent, seenUnderWay: true }])).next.kind).toBe('reached');
  });

  it('may name only the kind that is not found', async () => {
    core.faults.inject({}, reply(404, { type: 'not_found', resource: 'instance_server' }));
    expect(await nextOf(serverGone(randomUUID()))).toEqual({ kind: 'reached' });
    core.faults.inject({}, reply(404, { type: 'not_found', resource: 'instance_image' }));
    await expect(nextOf(serverGone(randomUUID()))).rejects.toMatchObject({ name: 'CallFailure' });
  });

  it('may name the faulty fields in its older form', async () => {
    const body = {
      type: 'invalid_request_error',
      message: 'Validation Error',
      fields: { action: ['not a valid value'] },
    };
    core.faults.inject({ method: 'POST' }, { kind: 'status', status: 400, body });
    await expect(drive(cloud, power(sim.addServer().id, 'off'))).rejects.toThrow('action: not a valid value');
  });

  it('may refuse with a bare message', async () => {
    core.faults.inject({}, reply(403, { message: 'Not yours' }));
    await expect(nextOf(serverGone(randomUUID()))).rejects.toMatchObject({ type: 'Unauthorized' });
  });

  it('attaches a local volume while its product list is down', async () => {
    const rule = core.faults.inject({ path: '/products/', times: -1 }, reply(500, {}));
    const goal = attach(sim.addServer({ state: 'stopped' }).id, sim.addVolume({ type: 'l_ssd' }).id);
    expect([(await nextOf(goal)).kind, (await nextOf(goal)).kind, rule.hits]).toEqual(['step', 'step', 2]);
  });
});

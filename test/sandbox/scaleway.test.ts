import { Core } from '../../src/sandbox/core';
import { startScaleway, type Scaleway, type Server, type Volume } from '../../src/sandbox/scaleway';
import { answerOf, exchanges, shapeDifferences, testWithRecordings } from './recorded-shapes';

const I = '/instance/v1/zones/fr-par-1';
const B = '/block/v1/zones/fr-par-1';
let core: Core;
let scaleway: Scaleway;

beforeEach(async () => {
  core = new Core({ delayMs: 1 });
  scaleway = await startScaleway(core);
});
afterEach(() => core.close());

const call = (method: string, path: string, body?: object, token = scaleway.secretKey) =>
  answerOf(fetch(scaleway.url + path, { method, headers: { 'x-auth-token': token }, body: JSON.stringify(body) }));
const read = async ({ id }: Server) => (await call('GET', `${I}/servers/${id}`)).body.server;
const act = ({ id }: Server, action?: string) => call('POST', `${I}/servers/${id}/action`, { action });
const attach = (server: Server, { id, type }: Volume) =>
  call('POST', `${I}/servers/${server.id}/attach-volume`, { volume_id: id, volume_type: type });
const detach = (server: Server, { id }: Volume) =>
  call('POST', `${I}/servers/${server.id}/detach-volume`, { volume_id: id });
const reaches = (resource: Server | Volume, state: string) => core.journal.until(() => resource.state === state);

test.each([
  [{ state: 'running' }, 'poweron', 412],
  [{ state: 'stopped' }, 'poweroff', 400],
  [{ state: 'stopped' }, 'terminate', 412],
  [{ state: 'starting' }, 'poweroff', 409],
  [{ state: 'locked' }, 'poweron', 423],
  [{ protected: true }, 'poweroff', 412],
  [{ state: 'stopped', outOfStock: 1 }, 'poweron', 503],
  [{ state: 'stopped', busyWhileStopped: 1 }, 'poweron', 400],
])('a server with %j refuses %s with %i', async (spec, action, status) => {
  const server = scaleway.addServer(spec);
  expect((await act(server, action)).status).toBe(status);
  expect(core.journal.states(server.id)).toHaveLength(1);
});

test('a reboot goes round, and counts as one stop and one start', async () => {
  const server = scaleway.addServer();
  const before = await read(server);
  await act(server, 'reboot');
  await reaches(server, 'running');
  expect(core.journal.states(server.id)).toEqual(['running', 'stopping', 'starting', 'running']);
  expect(scaleway.powerHistory(server.id)).toMatchObject({ stops: 1, starts: 1 });
  expect((await read(server)).modification_date).not.toBe(before.modification_date);
});

test('an omitted action powers on, and a failed start falls back to stopped', async () => {
  const server = scaleway.addServer({ state: 'stopped', fail: { start: 1 } });
  await act(server);
  await reaches(server, 'stopped');
  expect(core.journal.states(server.id)).toEqual(['stopped', 'starting', 'stopped']);
});

test('terminate destroys local volumes and keeps block ones, while its task can stay pending', async () => {
  const server = scaleway.addServer({ tasksStayPending: true });
  const [root] = scaleway.volumes();
  scaleway.addVolume({ attachedTo: server.id });
  const { task } = (await act(server, 'terminate')).body;
  await reaches(root, 'available');
  expect(scaleway.volumes()).toEqual([root]);
  expect((await call('GET', `${I}/servers/${server.id}`)).status).toBe(404);
  expect((await call('GET', `${I}/tasks/${task.id}`)).body.task.status).toBe('pending');
});

test('DELETE needs a stopped server, and keeps its local volumes', async () => {
  const server = scaleway.addServer({ state: 'stopped in place', root: 'l_ssd' });
  expect((await call('DELETE', `${I}/servers/${server.id}`)).body.precondition).toBe('resource_still_in_use');
  scaleway.setState(server.id, 'stopped');
  expect((await call('DELETE', `${I}/servers/${server.id}`)).status).toBe(204);
  expect(scaleway.volumes()).toMatchObject([{ reference: null }]);
});

test('a local volume needs a stopped server, which allows no action while it attaches', async () => {
  const server = scaleway.addServer();
  const volume = scaleway.addVolume();
  expect((await attach(server, volume)).status).toBe(400);
  scaleway.setState(server.id, 'stopped');
  const hold = volume.behaviour.hold('attach');
  expect((await attach(server, volume)).body.server.allowed_actions).toEqual([]);
  expect((await act(server, 'poweron')).status).toBe(409);
  hold.release();
  await reaches(volume, 'available');
  expect((await read(server)).allowed_actions).toContain('poweron');
});

test('a block volume leaves the map before the Block API says so, and a second detach fails', async () => {
  const server = scaleway.addServer();
  const volume = scaleway.addVolume({ type: 'sbs_volume', attachedTo: server.id });
  volume.behaviour.hold('detach');
  expect(Object.keys((await detach(server, volume)).body.server.volumes)).toEqual(['0']);
  expect((await call('GET', `${B}/volumes/${volume.id}`)).body).toMatchObject({
    status: 'in_use',
    references: [{ status: 'detaching' }],
  });
  expect((await call('GET', `${I}/volumes/${volume.id}`)).status).toBe(404);
  expect((await detach(server, volume)).body.type).toBe('invalid_arguments');
});

test('an attach is refused past the limits, across zones, and for a volume that only looks fine', async () => {
  const small = scaleway.addServer({ state: 'stopped', commercialType: 'DEV1-S', root: 'l_ssd' });
  const full = scaleway.addServer({ state: 'stopped' });
  for (let count = 0; count < 15; count++) scaleway.addVolume({ attachedTo: full.id });
  expect((await attach(small, scaleway.addVolume({ sizeGb: 11 }))).status).toBe(400);
  expect((await attach(full, scaleway.addVolume())).status).toBe(400);
  expect((await attach(small, scaleway.addVolume({ zone: 'nl-ams-1' }))).status).toBe(404);
  expect((await attach(small, scaleway.addVolume({ refuseAttach: true }))).status).toBe(400);
  expect((await attach(small, scaleway.addVolume({ sizeGb: 10 }))).status).toBe(200);
});

test('PATCH detaches whatever its map leaves out', async () => {
  const server = scaleway.addServer();
  expect((await call('PATCH', `${I}/servers/${server.id}`, { volumes: {} })).body.server.volumes).toEqual({});
});

test('a listing matches parts of names, newest first, with its total in a header', async () => {
  for (const name of ['web-1', 'web-2', 'web-3', 'db']) scaleway.addServer({ name });
  const { body, headers } = await call('GET', `${I}/servers?name=web&per_page=2&page=2`);
  expect(body.servers).toMatchObject([{ name: 'web-1' }]);
  expect(headers.get('x-total-count')).toBe('3');
  expect((await call('GET', `${I}/servers?per_page=101`)).status).toBe(400);
});

testWithRecordings('scaleway', 'answers in the recorded shapes', async () => {
  const server = scaleway.addServer();
  const [block] = scaleway.volumes();
  const localServer = scaleway.addServer({ root: 'l_ssd' });
  const cases = [
    ['reboot', /servers/, await call('GET', `${I}/servers/${server.id}`)],
    ['reboot', /action/, await act(server, 'reboot')],
    ['terminate-with-local-volume', /servers\//, await call('GET', `${I}/servers/${localServer.id}`)],
    ['terminate-with-local-volume', /volumes/, await call('GET', `${I}/volumes/${localServer.volumes[0]}`)],
    ['terminate-with-local-volume', /servers/, await call('GET', `${I}/servers/${block.id}`)],
    ['power-standby-off-on-terminate', /^.block/, await call('GET', `${B}/volumes/${block.id}`)],
    ['list-block-volumes-and-429', /./, await call('GET', `${B}/volumes`)],
    ['server-types', /./, await call('GET', `${I}/products/servers?per_page=3`)],
    ['error-400-detach-not-attached', /./, await detach(localServer, block)],
    ['error-400-invalid-arguments', /./, await call('POST', `${I}/servers`, {})],
    ['error-401-denied-authentication', /./, await call('GET', `${I}/servers`, undefined, 'wrong')],
    ['error-409-transient-state', /./, await act(scaleway.addServer({ state: 'starting' }), 'reboot')],
  ] as const;
  const differences = cases.flatMap(([file, path, { status, body }]) => {
    const recorded = exchanges(`scaleway/${file}`).find((each) => path.test(each.path) && each.status === status);
    return shapeDifferences(body, recorded?.body, file);
  });
  expect(differences).toEqual([]);
});

import { randomUUID } from 'node:crypto';
import { Core } from '../../src/sandbox/core';
import { startMaas, type Maas, type Machine, type Status } from '../../src/sandbox/maas';
import { answerOf, exchanges, shapeDifferences, testWithRecordings } from './recorded-shapes';

type Fields = Record<string, string>;
let core: Core;
let maas: Maas;
let apiKey: string;

beforeEach(async () => {
  core = new Core({ delayMs: 1 });
  maas = await startMaas(core);
  apiKey = maas.admin.apiKey;
});
afterEach(() => core.close());

function call(method: string, path: string, form?: Fields, oauth: Fields = {}) {
  const [consumer_key, token, secret] = apiKey.split(':');
  const fresh = { nonce: randomUUID(), timestamp: Math.floor(Date.now() / 1000) };
  const signed = { signature_method: 'PLAINTEXT', consumer_key, token, signature: `%26${secret}`, ...fresh, ...oauth };
  const authorization = `OAuth ${Object.entries(signed)
    .map(([name, value]) => `oauth_${name}="${value}"`)
    .join(', ')}`;
  const body = form && new URLSearchParams(form);
  return answerOf(fetch(`${maas.url}/api/2.0/${path}`, { method, headers: { authorization }, body }));
}
const op = ({ id }: Machine, name: string, form?: Fields) => call('POST', `machines/${id}/?op=${name}`, form);
const reaches = (machine: Machine, status: Status) => core.journal.until(() => machine.status === status);
const registration = (address: string, password: string) => ({
  architecture: 'amd64',
  mac_addresses: '02:00:00:00:00:01',
  power_type: 'ipmi',
  power_parameters_power_address: address,
  power_parameters_power_user: 'operator',
  power_parameters_power_pass: password,
});

test('a request needs the right secret, a fresh nonce and a whole, recent timestamp', async () => {
  const attempts: Fields[] = [
    { nonce: 'a' },
    { nonce: 'a' },
    { signature: '%26x' },
    { timestamp: '1' },
    { timestamp: '1.5' },
  ];
  const statuses = [];
  for (const oauth of attempts) statuses.push((await call('GET', 'users/?op=whoami', undefined, oauth)).status);
  expect(statuses).toEqual([200, 401, 401, 401, 400]);
});

test.each([
  [{ status: 'Failed deployment' }, 'deploy', 409],
  [{ status: 'Disk erasing' }, 'release', 409],
  [{ status: 'Failed testing' }, 'commission', 400],
  [{ status: 'Ready' }, 'power_on', 409],
  [{ status: 'Ready' }, 'abort', 409],
  [{ status: 'Ready' }, 'lock', 409],
  [{ status: 'Deployed', owner: 'user' }, 'mark_broken', 403],
  [{ status: 'Deployed', locked: true }, 'release', 403],
] as const)('a machine with %j refuses %s with %i', async (spec, name, status) => {
  const machine = maas.addMachine(spec);
  expect((await op(machine, name)).status).toBe(status);
  expect(machine.status).toBe(spec.status);
});

test('an ordinary user neither sees the machines of others nor deletes any', async () => {
  const [theirs, free] = [maas.addMachine({ status: 'Deployed' }), maas.addMachine()];
  apiKey = maas.user.apiKey;
  expect((await call('GET', `machines/${theirs.id}/`)).status).toBe(403);
  expect((await call('GET', 'machines/')).body).toMatchObject([{ system_id: free.id }]);
  expect((await call('DELETE', `machines/${free.id}/`)).status).toBe(403);
});

test('each allocation takes the cheapest match, and its marker shows only through the filter', async () => {
  const [large, small] = [maas.addMachine({ cpuCount: 64 }), maas.addMachine()];
  const allocate = () => call('POST', 'machines/?op=allocate', { agent_name: 'marker' });
  expect((await allocate()).body.system_id).toBe(small.id);
  expect((await allocate()).body.system_id).toBe(large.id);
  expect(await allocate()).toMatchObject({ status: 409, body: 'No machine available.' });
  const { body } = await call('GET', 'machines/?agent_name=marker');
  expect(body).toHaveLength(2);
  expect(JSON.stringify(body)).not.toContain('marker');
  expect((await call('GET', 'machines/?colour=red')).status).toBe(400);
});

test.each(['Failed deployment', 'Allocated', 'Ready'] as const)('a deployment can fail to %s', async (end) => {
  const machine = maas.addMachine({ fail: { deploy: 1 }, failedDeployEndsIn: end });
  await op(machine, 'deploy');
  await reaches(machine, end);
  expect(core.journal.states(machine.id)).toEqual(['Ready', 'Allocated', 'Deploying', end]);
});

test('the event log gives the reason for a failure, and requests only at DEBUG', async () => {
  const machine = maas.addMachine({ fail: { deploy: 1 }, failureReason: 'curtin failed' });
  await op(machine, 'deploy');
  await reaches(machine, 'Failed deployment');
  const events = async (level: string) =>
    (await call('GET', `events/?op=query&id=${machine.id}&level=${level}`)).body.events;
  expect(await events('ERROR')).toMatchObject([{ type: 'Marking node failed', description: 'curtin failed' }]);
  expect((await events('DEBUG')).at(-1).type).toBe('User acquiring node');
  expect((await events('INFO')).at(-1).type).toBe('Deploying');
});

test('the site setting erases unasked, and the marker lasts until Releasing', async () => {
  maas.settings.eraseOnRelease = true;
  const machine = maas.addMachine({ status: 'Deployed', agentName: 'marker' });
  const [erase] = [machine.behaviour.hold('erase'), machine.behaviour.hold('release')];
  expect((await call('GET', 'maas/?op=get_config&name=enable_disk_erasing_on_release')).body).toBe(true);
  await op(machine, 'release', { erase: 'false' });
  expect(machine).toMatchObject({ status: 'Disk erasing', agentName: 'marker' });
  erase.release();
  await reaches(machine, 'Releasing');
  expect(machine).toMatchObject({ agentName: '', owner: 'admin', erasures: 1 });
});

test("a blind second release takes the rival's machine, and the journal shows it", async () => {
  const machine = maas.addMachine({ status: 'Deployed', rival: {} });
  await op(machine, 'release');
  await reaches(machine, 'Allocated');
  await op(machine, 'release');
  expect(core.journal.acceptedWrites(machine.id).map(({ notes }) => notes.tenancy)).toEqual(['admin/1', 'rival/2']);
});

test('power_on deploys an Allocated machine and cycles a running one', async () => {
  const machine = maas.addMachine({ status: 'Allocated' });
  await op(machine, 'power_on');
  await reaches(machine, 'Deployed');
  await op(machine, 'power_on');
  expect(core.journal.states(machine.id, 'power')).toEqual(['on', 'off', 'on']);
});

test('creating a machine commissions it, which replaces the BMC credentials', async () => {
  const bmc = maas.addBmc();
  expect((await call('POST', 'machines/', registration(bmc.address, bmc.password))).body.status).toBe(1);
  await reaches(maas.machines()[0], 'Ready');
  expect(bmc).toMatchObject({ username: 'maas', power: 'off' });
});

test('a create that cannot reach the BMC leaves a New machine, whose MAC refuses the retry', async () => {
  expect((await call('POST', 'machines/', registration('10.9.9.9', 'x'))).status).toBe(503);
  expect(maas.machines()).toMatchObject([{ status: 'New', owner: null }]);
  expect((await call('POST', 'machines/', registration('10.9.9.8', 'x'))).body.mac_addresses[0]).toMatch(
    /already in use/,
  );
});

test('a wrong password is accepted until the BMC is asked', async () => {
  const bmc = maas.addBmc();
  const { body } = await call('POST', 'machines/', { ...registration(bmc.address, 'wrong'), commission: 'false' });
  const path = `machines/${body.system_id}/`;
  expect((await call('GET', `${path}?op=query_power_state`)).status).toBe(503);
  await call('PUT', path, { power_parameters_power_pass: bmc.password });
  expect((await call('GET', `${path}op-query_power_state`)).body).toEqual({ state: 'off' });
  expect(bmc.failedLogins).toBe(1);
});

test('DELETE takes a Deployed machine and leaves it running', async () => {
  const { id } = maas.addMachine({ status: 'Deployed' });
  const bmc = maas.bmc(id);
  expect((await call('DELETE', `machines/${id}/`)).status).toBe(204);
  expect((await call('GET', `machines/${id}/`)).body).toBe('No Machine matches the given query.');
  expect(bmc.power).toBe('on');
});

test('a status can be unknown and oddly spelt', async () => {
  maas.settings.spellStatus = (name) => name.toUpperCase();
  maas.addMachine({ unknownStatus: { code: 42, name: 'Updating' } });
  expect((await call('GET', 'machines/')).body).toMatchObject([{ status: 42, status_name: 'UPDATING' }]);
});

testWithRecordings('maas', 'answers in the recorded shape, plus the fields of later versions', async () => {
  maas.addMachine({ status: 'Deployed' });
  const { body } = await call('GET', 'machines/');
  expect(shapeDifferences(body, exchanges('maas/machines-list-deployed')[0].body)).toEqual([
    '[].description',
    '[].error_description',
    '[].workload_annotations',
  ]);
});

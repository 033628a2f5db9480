import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { Clouds } from '../../src/providers/registry';
import { chosenScope, mayOverlap, scopesOver } from '../../src/providers/scope';
import { Core } from '../../src/sandbox/core';
import { type OpenStack, type OpenStackOptions, startOpenStack } from '../../src/sandbox/openstack';
import { observe, drive, kitFor } from '../support/provider';
import { loopbackPem, testWithOpenssl } from '../support/openssl';

const fs = jest.requireActual('node:fs');
let HOME: string;
let core: Core;
let otherCore: Core;
let os: OpenStack;

async function start(options?: OpenStackOptions) {
  os = await startOpenStack(core, options);
  write('clouds.yaml', os.cloudsYaml());
}

beforeEach(() => {
  core = new Core();
  otherCore = new Core();
  HOME = mkdtempSync(join(tmpdir(), 'rackhand-'));
  mkdirSync(join(HOME, '.config/openstack'), { recursive: true });
});
afterEach(async () => {
  jest.restoreAllMocks();
  await Promise.all([core.close(), otherCore.close()]);
  rmSync(HOME, { recursive: true });
});

function write(name: string, content: string | object) {
  writeFileSync(join(HOME, '.config/openstack', name), typeof content === 'string' ? content : JSON.stringify(content));
}
const open = (name: string, env = {}) => openstack.find(name, { HOME, ...env })!(kitFor());
const check = (cloud: Cloud) => cloud.check({ purpose: 'act' });
const observeServer = (cloud: Cloud) =>
  observe(cloud, { kind: 'serverPower', serverId: os.nova.addServer().id, power: 'on' });
const crowd = (cloud: Cloud) => Promise.allSettled(Array.from({ length: 20 }, () => observeServer(cloud)));
const logins = () => core.journal.requests({ service: 'keystone', method: 'POST' }).length;

test.each(['sandbox', 'sandbox-application'])('the entry %s reaches every service', async (name) => {
  await start();
  expect(await check(open(name))).toMatch(/^Nova, Cinder.* as project demo/);
});

test.each(['noauth', 'http_basic'] as const)('OS_* reach a standalone Ironic with %s', async (auth) => {
  await start({ ironic: { auth } });
  const cloud = open('openstack', os.env());
  expect(await check(cloud)).toBe('Ironic');
  await expect(observeServer(cloud)).rejects.toMatchObject({ type: 'Unsupported' });
});

test('a token works through Keystone, or straight at an endpoint', async () => {
  await start();
  const OS_TOKEN = os.keystone.token();
  for (const env of [{ OS_AUTH_URL: os.keystone.url, OS_PROJECT_NAME: 'demo' }, { OS_ENDPOINT: os.nova.url }]) {
    expect((await observeServer(open('openstack', { OS_TOKEN, ...env }))).state).toBe('ACTIVE');
  }
});

test('an entry is merged with secure.yaml and its profile, beside broken ones', async () => {
  await start();
  const { auth_url, password, ...auth } = os.clouds().sandbox!.auth;
  write('clouds.yaml', { clouds: { good: { profile: 'site', auth }, odd: 'text', bare: { auth: { auth_url } } } });
  write('secure.yaml', { clouds: { good: { auth: { password } } } });
  write('clouds-public.yaml', { 'public-clouds': { site: { auth: { auth_url } } } });
  expect(openstack.list({ HOME })).toEqual(['good', 'odd', 'bare']);
  expect(await check(open('good'))).toContain('Nova');
  expect(() => open('odd')).toThrow('must be a mapping');
  expect(() => open('bare')).toThrow('username is missing');
});

test('the cloud "openstack" is an entry, then OS_*, then OS_CLOUD', async () => {
  await start();
  expect(openstack.find('openstack', { HOME })).toBeUndefined();
  expect(await check(open('openstack', { OS_CLOUD: 'sandbox-other' }))).toContain('project other');
  expect(await check(open('openstack', { OS_CLOUD: 'sandbox-other', ...os.env() }))).toContain('project demo');
  write('clouds.yaml', { clouds: { openstack: os.clouds()['sandbox-admin'] } });
  expect(await check(open('openstack', os.env()))).toContain('project admin');
});

test('stray OS_* fill the gaps of the entry that OS_CLOUD names, and change nothing that it says', async () => {
  await start({ keystone: { regions: ['one', 'two'] } });
  const { password, ...auth } = os.clouds().sandbox!.auth;
  write('clouds.yaml', { clouds: { prod: { auth, region_name: 'one' } } });
  const stray = { OS_REGION_NAME: 'two', OS_TENANT_ID: 'another', OS_USER_ID: 'another' };
  const { facts } = await observeServer(open('openstack', { OS_CLOUD: 'prod', OS_PASSWORD: password, ...stray }));
  expect(facts.location).toEqual({ project: 'demo', region: 'one' });
});

test("another user's file on the search path is passed over", async () => {
  await start();
  write('secure.yaml', 'unreadable: [');
  jest.spyOn(fs, 'accessSync').mockImplementation((path) => {
    if (String(path).endsWith('secure.yaml')) throw Object.assign(new Error('denied'), { code: 'EACCES' });
  });
  expect(await check(open('sandbox'))).toContain('Nova');
});

test('no file on the search path stands in for one that is named and missing', async () => {
  await start();
  expect(openstack.list({ HOME })).toContain('sandbox');
  expect(openstack.list({ HOME, OS_CLIENT_CONFIG_FILE: join(HOME, 'stagign.yaml') })).toEqual([]);
});

test('a region is chosen by name, and never guessed', async () => {
  await start({ keystone: { regions: ['one', 'two'] } });
  expect((await observeServer(open('sandbox/two'))).facts.location?.region).toBe('two');
  await expect(observeServer(open('sandbox/three'))).rejects.toMatchObject({ type: 'Unsupported' });
  await expect(observeServer(open('sandbox-application'))).rejects.toThrow('several regions (one, two)');
});

describe('with several regions', () => {
  const regions = (url: string) => ['north', { name: 'south', values: { compute_endpoint_override: url } }];
  const gone = (cloud: Cloud, serverId: string) =>
    observe(cloud, { kind: 'serverGone', serverId, deleteVolumes: false, force: false });
  beforeEach(() => start({ keystone: { regions: ['north', 'south'] } }));

  test.each(['openstack', 'site'])('OS_REGION_NAME chooses for the entry of OS_CLOUD, named %s', async (name) => {
    const south = await otherNova();
    openEntry({ region_name: undefined, regions: regions(south.url) });
    expect(await south.isReachedBy(open(name, { OS_CLOUD: 'site', OS_REGION_NAME: 'south' }))).toBe(true);
    expect(await south.isReachedBy(open('site', { OS_REGION_NAME: 'south' }))).toBe(false);
  });

  test.each([
    [undefined, {}],
    ['north', { OS_CLOUD: 'site', OS_REGION_NAME: 'south' }],
  ])('a server is gone only if each region that may be meant lacks it (%s, %j)', async (region_name, env) => {
    const south = await otherNova();
    openEntry({ region_name, regions: regions(south.url) });
    const cloud = open('site', env);
    await expect(gone(cloud, south.serverId)).rejects.toThrow('is in region south, not in north');
    expect((await gone(cloud, randomUUID())).next.kind).toBe('reached');
    expect((await gone(cloud, os.nova.addServer().id)).next.kind).toBe('step');
    expect((await gone(open('site/north', env), south.serverId)).next.kind).toBe('reached');
  });

  test('a freeze or a policy must name one of the regions that an entry lists', () => {
    const cloud = openEntry({ region_name: undefined, regions: ['north', 'south'] });
    expect(() => chosenScope(cloud)).toThrow('several regions (north, south): name the region');
    expect(mayOverlap(open('site/north'), open('site/south'))).toBe(false);
  });

  test("an entry is bound by the freezes and policies of an API's own region, and keeps its scope", async () => {
    const cloud = openEntry({ region_name: 'north', baremetal_region_name: 'south' });
    const south = open('site/south');
    expect(await scopesOver(cloud, [])).toContain(south.scope);
    expect([mayOverlap(cloud, south), cloud.scope]).toEqual([true, south.scope.replace('south', 'north')]);
  });

  test.each([
    [{ baremetal_region_name: 'south' }, true],
    [{ baremetal_region_name: 'north' }, true],
    [{ block_storage_region_name: 'shared' }, true],
    [{}, false],
  ])('beside an entry with %j, the freeze of one region binds another: %s', async (settings, binds) => {
    const entry = { ...os.clouds().sandbox, region_name: 'north' };
    write('clouds.yaml', { clouds: { pinned: { ...entry, ...settings }, plain: entry } });
    const clouds = new Clouds({ HOME }, { onCall: () => undefined });
    const south = open('plain/south').scope;
    const isBound = async () => (await scopesOver(clouds.get('plain'), clouds.all())).includes(south);
    expect([await isBound(), logins()]).toEqual([binds, Number(binds)]);

    write('clouds.yaml', 'clouds: [');
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
    expect(await isBound()).toBe(binds);
  });

  test("an API's own region binds though the catalog lacks it", async () => {
    const cloud = openEntry({ region_name: 'north', baremetal_region_name: 'edge' });
    expect(await scopesOver(cloud, [])).toContain(open('site/edge').scope);
  });

  test('an entry with no region is bound by the freezes of all, and logs in once to learn them', async () => {
    const cloud = openEntry({ region_name: undefined });
    expect(await scopesOver(cloud, [])).toContain(open('site/south').scope);
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 48 * 3_600_000);
    await scopesOver(cloud, []);
    expect(logins()).toBe(1);
  });

  test('{region_name} in an address is filled in', () => {
    const auth = { ...os.clouds().sandbox!.auth, auth_url: 'https://id.{region_name}.invalid/v3' };
    expect(openEntry({ auth }, '/south').scope).toBe('https://id.south.invalid south');
    expect(() => openEntry({ auth, region_name: undefined })).toThrow('auth_url: holds {region_name}, but no region');
  });
});

test('many callers share one login, and one renewal after a 401', async () => {
  await start();
  const cloud = open('sandbox');
  await crowd(cloud);
  os.keystone.expireTokens();
  expect((await crowd(cloud)).filter(({ status }) => status === 'rejected')).toEqual([]);
  expect(logins()).toBe(2);
});

test('a token is renewed before it expires', async () => {
  await start();
  const cloud = open('sandbox');
  await observeServer(cloud);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + os.keystone.tokenTtlMs - 60_000);
  await observeServer(cloud);
  expect(logins()).toBe(2);
});

test.each([
  [2, 'fulfilled'],
  [3, 'rejected'],
])('after %i tokens in a row are refused, a read is %s', async (times, status) => {
  await start();
  const cloud = open('sandbox');
  await observeServer(cloud);
  core.faults.inject({ service: 'nova', times }, { kind: 'status', status: 401 });
  expect(await Promise.allSettled([observeServer(cloud)])).toMatchObject([{ status }]);
  expect(logins()).toBe(3);
});

test('a service that refuses every new token causes no more logins, until it accepts one', async () => {
  await start();
  const cloud = open('sandbox');
  await observeServer(cloud);
  core.faults.inject({ service: 'nova', times: 4 }, { kind: 'status', status: 401 });
  await expect(observeServer(cloud)).rejects.toMatchObject({ type: 'Unauthorized' });
  await expect(observeServer(cloud)).rejects.toMatchObject({ type: 'Unauthorized' });
  expect(logins()).toBe(3);

  await observeServer(cloud);
  os.keystone.expireTokens();
  expect((await observeServer(cloud)).state).toBe('ACTIVE');
});

test('a refused login is Unauthorized, and is not hammered', async () => {
  await start();
  const cloud = open('openstack', { ...os.env(), OS_PASSWORD: 'not-the-password' });
  await crowd(cloud);
  await expect(observeServer(cloud)).rejects.toMatchObject({ type: 'Unauthorized' });
  expect(logins()).toBe(1);
});

test.each([0, 1])('an older Nova works with its version document hidden %i times', async (times) => {
  await start({ nova: { maxVersion: 60 } });
  core.faults.inject({ service: 'nova', path: /v2\.1\/?$/, times }, { kind: 'html', status: 404 });
  const cloud = open('sandbox');
  await observeServer(cloud);
  expect((await observeServer(cloud)).state).toBe('ACTIVE');
  expect(core.journal.requests({ where: ({ status }) => status === 406 })).toHaveLength(times);
});

/** A second cloud's Nova that takes the first one's tokens, so that an observation shows which endpoint was used. */
async function otherNova() {
  const other = await startOpenStack(otherCore);
  jest.spyOn(other.keystone, 'validToken').mockImplementation((id) => os.keystone.validToken(id));
  const serverId = other.nova.addServer().id;
  const isReachedBy = async (cloud: Cloud) =>
    (await observe(cloud, { kind: 'serverPower', serverId, power: 'on' })).facts.exists;
  return { url: other.nova.url, serverId, isReachedBy };
}

function openEntry(settings: object, region = '') {
  write('clouds.yaml', { clouds: { site: { ...os.clouds().sandbox, ...settings } } });
  return open(`site${region}`);
}

test('rackhand.yaml declares a name for an entry and a region', async () => {
  await start({ keystone: { regions: ['one', 'two'] } });
  const declared = {
    east: { provider: 'openstack', cloud: 'sandbox', region: 'two' },
    'sandbox-other': { provider: 'openstack' },
    lost: { provider: 'openstack', cloud: 'nowhere' },
    mistyped: { provider: 'openstack', cloud: 'sandbox', regoin: 'two' },
  };
  write('rackhand.yaml', { clouds: declared });
  const RACKHAND_CONFIG = join(HOME, '.config/openstack/rackhand.yaml');
  const clouds = new Clouds({ HOME, RACKHAND_CONFIG }, { onCall: () => undefined });
  expect(await check(clouds.get('east'))).toContain('project demo in two');
  expect(clouds.get('east').scope).toBe(clouds.get('sandbox/two').scope);
  expect(await check(clouds.get('sandbox-other'))).toContain('project other in one');
  expect(() => clouds.get('lost')).toThrow('needs "nowhere" in clouds.yaml');
  expect(() => clouds.get('mistyped')).toThrow('regoin');
});

test("a region's values apply in that region alone", async () => {
  await start({ keystone: { regions: ['one', 'two'] } });
  const other = await otherNova();
  const regions = ['one', { name: 'two', values: { compute_endpoint_override: other.url } }];
  expect(await other.isReachedBy(openEntry({ regions }, '/two'))).toBe(true);
  expect(await other.isReachedBy(openEntry({ regions }))).toBe(false);
  expect(() => openEntry({ regions }, '/three')).toThrow('only one, two');
});

test('the interface is public unless the cloud or the service names another', async () => {
  await start({ keystone: { interfaces: ['internal'] } });
  await expect(observeServer(openEntry({}))).rejects.toThrow(
    'no public Nova endpoint in region RegionOne; it has internal',
  );
  for (const settings of [
    { interface: 'internal' },
    { endpoint_type: 'internalURL' },
    { interface: 'admin', compute_interface: 'internal' },
  ]) {
    expect((await observeServer(openEntry(settings))).state).toBe('ACTIVE');
  }
});

test('an endpoint override replaces the catalog, with or without its version and project', async () => {
  await start();
  const other = await otherNova();
  for (const url of [other.url, `${other.url}/`, new URL(other.url).origin, `${other.url}/%(project_id)s`]) {
    expect(await other.isReachedBy(openEntry({ compute_endpoint_override: url }))).toBe(true);
  }
  expect(await other.isReachedBy(open('openstack', { ...os.env(), OS_COMPUTE_ENDPOINT_OVERRIDE: other.url }))).toBe(
    true,
  );
  os.keystone.endpoints.delete('volumev3');
  expect(await check(openEntry({}))).not.toContain('Cinder');
  expect(await check(openEntry({ block_storage_endpoint_override: new URL(os.cinder.url).origin }))).toContain(
    'Cinder',
  );
});

testWithOpenssl('a cloud behind a private CA needs cacert, or verify turned off', async () => {
  await start();
  const pem = loopbackPem();
  write('ca.pem', pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')));
  const gateway = createServer({ cert: pem, key: pem }, (incoming, response) => {
    const { method, headers, url = '/' } = incoming;
    const onward = request(new URL(url, os.nova.url), { method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers)),
    );
    incoming.pipe(onward);
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  const endpoint = { compute_endpoint_override: `https://127.0.0.1:${(gateway.address() as AddressInfo).port}` };
  try {
    await expect(observeServer(openEntry(endpoint))).rejects.toMatchObject({
      message: expect.stringMatching(/certificate.* in cacert$/),
      options: { lasting: true },
    });
    for (const trust of [{ cacert: '~/.config/openstack/ca.pem' }, { verify: false }]) {
      expect((await observeServer(openEntry({ ...endpoint, ...trust }))).state).toBe('ACTIVE');
    }
    expect(() => openEntry({ cacert: join(HOME, 'absent.pem') })).toThrow('cacert names cannot be read (ENOENT)');
  } finally {
    gateway.close().closeAllConnections();
  }
});

test('an attach works when Nova answers as from 2.101, with a 202 and no body', async () => {
  await start({ nova: { maxVersion: 101 } });
  const [serverId, volume] = [os.nova.addServer().id, os.cinder.addVolume()];
  core.faults.inject({ write: true }, { kind: 'status', status: 202, when: 'after' });
  const { observation, failures } = await drive(open('sandbox'), {
    kind: 'volumeAttached',
    serverId,
    volumeId: volume.id,
  });
  expect([observation.next.kind, failures, volume.status]).toEqual(['reached', [], 'in-use']);
  expect(core.journal.writes()).toMatchObject([{ status: 202 }]);
});

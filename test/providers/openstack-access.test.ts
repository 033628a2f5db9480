import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Cloud } from '../../src/providers/cloud';
import { openstack } from '../../src/providers/openstack';
import { Core } from '../../src/sandbox/core';
import { type OpenStack, type OpenStackOptions, startOpenStack } from '../../src/sandbox/openstack';
import { assess, kitFor } from '../support/provider';

let HOME: string;
let core: Core;
let os: OpenStack;

async function start(options?: OpenStackOptions) {
  os = await startOpenStack(core, options);
  write('clouds.yaml', os.cloudsYaml());
}

beforeEach(() => {
  core = new Core();
  HOME = mkdtempSync(join(tmpdir(), 'rackhand-'));
  mkdirSync(join(HOME, '.config/openstack'), { recursive: true });
});
afterEach(async () => {
  jest.restoreAllMocks();
  await core.close();
  rmSync(HOME, { recursive: true });
});

function write(name: string, content: string | object) {
  writeFileSync(join(HOME, '.config/openstack', name), typeof content === 'string' ? content : JSON.stringify(content));
}
const open = (name: string, env = {}) => openstack.find(name, { HOME, ...env })!(kitFor());
const check = (cloud: Cloud) => cloud.check({ purpose: 'act' });
const look = (cloud: Cloud) => assess(cloud, { kind: 'serverPower', serverId: os.nova.addServer().id, power: 'on' });
const crowd = (cloud: Cloud) => Promise.allSettled(Array.from({ length: 20 }, () => look(cloud)));
const logins = () => core.journal.requests({ service: 'keystone', method: 'POST' }).length;

test.each(['sandbox', 'sandbox-application'])('the entry %s reaches every service', async (name) => {
  await start();
  expect(await check(open(name))).toMatch(/^Nova, Cinder.* as project demo/);
});

test.each(['noauth', 'http_basic'] as const)('OS_* reach a standalone Ironic with %s', async (auth) => {
  await start({ ironic: { auth } });
  const cloud = open('openstack', os.env());
  expect(await check(cloud)).toBe('Ironic');
  await expect(look(cloud)).rejects.toMatchObject({ type: 'Unsupported' });
});

test('a token works through Keystone, or straight at an endpoint', async () => {
  await start();
  const OS_TOKEN = os.keystone.token();
  for (const env of [{ OS_AUTH_URL: os.keystone.url, OS_PROJECT_NAME: 'demo' }, { OS_ENDPOINT: os.nova.url }]) {
    expect((await look(open('openstack', { OS_TOKEN, ...env }))).state).toBe('ACTIVE');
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

test('a region is chosen by name, and never guessed', async () => {
  await start({ keystone: { regions: ['one', 'two'] } });
  expect((await look(open('sandbox/two'))).facts.location?.region).toBe('two');
  await expect(look(open('sandbox/three'))).rejects.toMatchObject({ type: 'Unsupported' });
  await expect(look(open('sandbox-application'))).rejects.toThrow('several regions (one, two)');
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
  await look(cloud);
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + os.keystone.tokenTtlMs - 60_000);
  await look(cloud);
  expect(logins()).toBe(2);
});

test('a refused login is Unauthorized, and is not hammered', async () => {
  await start();
  const cloud = open('openstack', { ...os.env(), OS_PASSWORD: 'not-the-password' });
  await crowd(cloud);
  await expect(look(cloud)).rejects.toMatchObject({ type: 'Unauthorized' });
  expect(logins()).toBe(1);
});

test.each([0, 1])('an older Nova works with its version document hidden %i times', async (times) => {
  await start({ nova: { maxVersion: 60 } });
  core.faults.inject({ service: 'nova', path: /v2\.1\/?$/, times }, { kind: 'html', status: 404 });
  const cloud = open('sandbox');
  await look(cloud);
  expect((await look(cloud)).state).toBe('ACTIVE');
  expect(core.journal.requests({ where: ({ status }) => status === 406 })).toHaveLength(times);
});

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Core, json, Router } from '../../src/sandbox/core';
import { type Kubernetes, startKubernetes } from '../../src/sandbox/kubernetes';
import { kubeconfigWith, plugIn } from '../support/kubeconfigs';

const core = new Core();
const folder = mkdtempSync(join(tmpdir(), 'rackhand-kubeconfigs-'));
let cluster: Kubernetes;
beforeAll(async () => (cluster = await startKubernetes(core)));
afterAll(() => core.close().then(() => rmSync(folder, { recursive: true })));

const configWith = (user: object, script?: string) => kubeconfigWith({ server: cluster.url }, user, script, folder);

test('a plug-in that gives no expiry runs once for all requests, and again after a 401', async () => {
  const { check, runs } = configWith(plugIn(), `print({ token: '${cluster.token}' })`);
  await Promise.all([check(), check()]);
  await check();
  expect(runs()).toHaveLength(1);

  core.faults.inject({}, { kind: 'status', status: 401 });
  await expect(check()).rejects.toMatchObject({ options: { harmless: true } });
  await check();
  expect(runs()).toHaveLength(2);
});

test('a plug-in runs again once its token has expired', async () => {
  const script = `print({ token: '${cluster.token}', expirationTimestamp: '2020-01-01T00:00:00Z' })`;
  const { check, runs } = configWith(plugIn(), script);
  await check();
  await check();
  expect(runs()).toHaveLength(2);
});

test('a plug-in that prints its own arguments and variables gives none of them away', async () => {
  const args = ['--client-secret=first+s3cret', '--password', 'second', '-pthird'];
  const script = `console.error('login refused:', ...process.argv.slice(2), process.env.KEY); process.exit(3)`;
  const { check } = configWith(plugIn({ args, env: [{ name: 'KEY', value: 'fourth' }] }), script);
  await expect(check()).rejects.toThrow(/ended with 3: login refused: \[redacted] --password( \[redacted]){3}$/);
});

test('a plug-in that is missing is named, with its hint', async () => {
  const { check } = configWith(plugIn({ command: './absent', installHint: 'Install absent.' }));
  await expect(check()).rejects.toThrow('the plug-in absent is not installed. Install absent.');
});

test('an expired OIDC token is renewed', async () => {
  const jwt = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.signature`;
  cluster.token = jwt(4_000_000_000);
  const router = new Router()
    .on('GET', '/.well-known/openid-configuration', ({ origin }) => json(200, { token_endpoint: `${origin}/token` }))
    .on('POST', '/token', () => json(200, { id_token: cluster.token }));
  const { url } = await core.serve({ name: 'issuer', router });
  const config = {
    'idp-issuer-url': url,
    'client-id': 'cli',
    'id-token': jwt(1),
    'refresh-token': 'the-refresh-token',
  };

  await configWith({ 'auth-provider': { name: 'oidc', config } }).check();
  expect(core.journal.requests({ path: '/token' })).toMatchObject([{ body: { refresh_token: 'the-refresh-token' } }]);
});

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { freePort } from '../../src/dev/ports';
import { eventually } from '../support/eventually';
import { quickRetry, useRig } from '../support/rig';
import { jsonLines, type Launched, useCommands } from './support/command';
import { testWithOpenssl } from '../support/openssl';

const commands = useCommands();
const rig = useRig({ workers: 0, files: { 'rackhand.yaml': 'clouds:\n  broken:\n    provider: nobody\n' } });
const place = (env = {}) => ({ cwd: rig.folder, env: { ...rig.env, ...env } });

async function get(port: number, path: string) {
  const reply = await fetch(`http://127.0.0.1:${port}${path}`);
  return { code: reply.status, text: await reply.text() };
}

/** Makes the server a way to the test run's Temporal. Returns the way to cut it. */
async function relay(server: Server, port: number, event = 'connection') {
  const sockets = new Set<Socket>();
  server.on(event, (near: Socket) => {
    const far = connect(Number(rig.env.TEMPORAL_ADDRESS.split(':')[1]), '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => socket.destroy()).unref());
    near.pipe(far).pipe(near);
  });
  await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}

describe('a worker at work', () => {
  let worker: Launched;
  let metricsPort: number;
  let serverId: string;
  const entry = async (text: string | RegExp) =>
    jsonLines(await worker.says(text)).find((line) => JSON.stringify(line).match(text));

  beforeAll(async () => {
    metricsPort = await freePort();
    worker = commands.start(place(), 'worker', '--metrics-address', String(metricsPort), '--log-level', 'warn');
    const { scaleway, faults } = rig.sandbox;
    serverId = scaleway.addServer().id;
    faults.inject({ service: 'scaleway', method: 'GET' }, { kind: 'echo-credentials' });
    const input = { cloud: 'scaleway', serverId, volumeId: scaleway.addVolume().id, allowDowntime: true };
    await Promise.all([
      rig.run('attachVolume', { ...input, retry: quickRetry, requestedBy: 'ops', reason: 'more disk' }),
      rig.fail('terminateServer', { cloud: 'sandbox', serverId, dry_run: true }),
      rig.fail('terminateServer', { cloud: 'broken', serverId }),
    ]);
  });

  test('names a broken cloud at the start, and serves the others', async () => {
    expect(await entry('cannot be used')).toMatchObject({
      level: 'warn',
      msg: expect.stringMatching(/"broken".*rackhand\.yaml, line 3/),
    });
  });

  test('logs an audit line for a write, whatever the log level', async () => {
    expect(await entry(/"audit":true.*attach-?[^"]*","summary/i)).toMatchObject({
      workflowId: expect.stringContaining('attachVolume'),
      requestedBy: 'ops',
      reason: 'more disk',
      resource: serverId,
      result: 'accepted',
    });
  });

  test('logs retried calls and refused inputs as JSON, with no stack trace and no secret', async () => {
    expect(await entry('CallFailed')).toMatchObject({ level: 'warn', error: { type: 'CallFailed' } });
    const output = await worker.says('dry_run');
    expect(output).not.toContain('"stack"');
    expect(output).not.toContain('RUNNING');
    expect(output).not.toContain(rig.sandbox.scaleway.secretKey);
  });

  test("serves our metrics beside the SDK's, with buckets that fit them", async () => {
    const text = await eventually(async () => {
      const { text } = await get(metricsPort, '/metrics');
      return text.includes('rackhand_downtime') && text;
    });
    expect(text).toMatch(/^rackhand_provider_calls_total\{.*cloud="scaleway".*status="500".*\} 1$/m);
    expect(text).toMatch(/^rackhand_provider_retries_total\{.*cloud="scaleway".*\} 1$/m);
    expect(text).toMatch(/^rackhand_provider_latency_ms_bucket\{.*le="30000"/m);
    expect(text).toMatch(/^rackhand_lock_wait_ms_bucket\{.*le="3600000"/m);
    expect(text).toMatch(/^rackhand_downtime_ms_bucket\{.*le="120000"/m);
    expect(text).toMatch(/^temporal_workflow_completed_total\{/m);
  });

  test('exits with 0 on SIGTERM', async () => {
    worker.kill('SIGTERM');
    const { code, stdout, stderr } = await worker.ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(jsonLines(stdout).filter(({ level }) => level === 'error')).toEqual([]);
  });
});

test.concurrent('a worker waits for Temporal, and its health follows the connection', async () => {
  const [temporal, health] = [await freePort(), await freePort()];
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${temporal}`, RACKHAND_HEALTH_ADDRESS: String(health) };
  const worker = commands.start(place(env), 'worker', '--task-queue', `${rig.taskQueue}-late`);
  await worker.says(/does not answer.*Waiting for it/);
  expect(await get(health, '/healthz')).toEqual({ code: 503, text: '{"status":"starting"}\n' });
  expect((await get(health, '/livez')).code).toBe(200);

  const cut = await relay(createServer(), temporal);
  await worker.says('RUNNING');
  await eventually(async () => (await get(health, '/healthz')).code === 200);
  cut();
  expect(await get(health, '/healthz')).toEqual({ code: 503, text: '{"status":"temporal-unreachable"}\n' });
  worker.kill('SIGKILL');
});

test.concurrent('a worker that still waits for Temporal stops cleanly', async () => {
  const worker = commands.start(place(), 'worker', '--address', `127.0.0.1:${await freePort()}`);
  await worker.says('Waiting for it');
  worker.kill('SIGTERM');
  expect((await worker.ended).code).toBe(0);
});

testWithOpenssl('a worker reaches Temporal over mutual TLS, from a profile', async () => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(rig.folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=temporal.test';
  const extensions = ['subjectAltName=DNS:temporal.test', 'basicConstraints=CA:FALSE'].flatMap((e) => ['-addext', e]);
  execFileSync('openssl', [...request.split(' '), ...extensions, '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const pems = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(cert) };
  const server = createTlsServer({ ...pems, requestCert: true, ALPNProtocols: ['h2'] });
  const cut = await relay(server, 0, 'secureConnection');
  const profile = `[profile.secure]\naddress = "127.0.0.1:${(server.address() as AddressInfo).port}"
    [profile.secure.tls]\nserver_name = "temporal.test"\nserver_ca_cert_path = "${cert}"
    client_cert_path = "${cert}"\nclient_key_path = "${key}"\n`;
  rig.writeFile('temporal.toml', profile);
  const env = { TEMPORAL_ADDRESS: '', TEMPORAL_CONFIG_FILE: join(rig.folder, 'temporal.toml') };
  const worker = commands.start(place(env), 'worker', '--profile', 'secure', '-t', `${rig.taskQueue}-tls`);
  expect(await worker.says('RUNNING')).not.toContain('does not answer');
  worker.kill('SIGKILL');
  cut();
});

test.concurrent.each([
  ['an unknown namespace', () => ({ TEMPORAL_NAMESPACE: 'nowhere' }), /has no namespace "nowhere"/],
  ['a missing rackhand.yaml', () => ({ RACKHAND_CONFIG: 'gone.yaml' }), /RACKHAND_CONFIG names gone.yaml/],
  ['a port that is taken', () => ({ RACKHAND_METRICS_ADDRESS: rig.env.TEMPORAL_ADDRESS }), /METRICS.*port is taken/],
])('a worker ends with one line about %s', async (_, env, message) => {
  const { code, stdout, stderr } = await commands.run(place(env()), 'worker');
  expect({ code, stderr }).toEqual({ code: 1, stderr: '' });
  expect(jsonLines(stdout).at(-1)).toEqual({
    level: 'error',
    time: expect.any(String),
    msg: expect.stringMatching(message),
  });
});

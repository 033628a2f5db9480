import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { shellCommand } from '../../src/cli/terminal';
import { freePort, isFree } from '../../src/dev/ports';
import { withClient } from '../../src/runtime/temporal-client';
import { startSandbox } from '../../src/sandbox';
import { eventually } from '../support/eventually';
import { jsonLines, mainScript, useCommands } from './support/command';

const commands = useCommands();

function newPlace(env = {}) {
  const cwd = commands.folder();
  return { cwd, env: { HOME: cwd, RACKHAND_TEMPORAL_CLI: process.env.RACKHAND_TEST_CLI!, ...env } };
}

async function listener() {
  let visits = 0;
  const server = createServer((socket) => (visits++, socket.destroy())).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: (server.address() as AddressInfo).port, visits: () => visits };
}

test.concurrent(
  "an embedded worker serves the user's clouds on a Temporal of its own, and goes on with its work after kill -9",
  async () => {
    const [sandbox, other, port] = [await startSandbox(), await listener(), await freePort()];
    try {
      const place = newPlace({ ...sandbox.env(), TEMPORAL_ADDRESS: `127.0.0.1:${other.port}` });
      const write = (name: string, text: string) => (writeFileSync(join(place.cwd, name), text), join(place.cwd, name));
      Object.assign(place.env, {
        OS_CLIENT_CONFIG_FILE: write('clouds.yaml', sandbox.openstack.cloudsYaml()),
        OS_CLIENT_SECURE_FILE: write('secure.yaml', 'clouds: {}'),
        TEMPORAL_CONFIG_FILE: write('temporal.toml', '[profile.default]\nnamespace = "production"\n'),
      });
      const server = sandbox.openstack.nova.addServer();
      const destroying = server.behaviour.hold('destroy');
      write('JOB.yaml', `{ workflow: terminateServer, input: { cloud: sandbox, serverId: ${server.id} } }`);
      const args = ['worker', '--embedded', '--port', `${port}`, '--ui-port', `${await freePort()}`];
      const merged = `exec ${shellCommand(process.execPath, mainScript(), ...args)} 2>&1`;

      const first = commands.launch('/bin/sh', ['-c', merged], place);
      const banner = await first.says('RUNNING');
      expect((await fetch(/Web UI +(\S+)/.exec(banner)![1])).status).toBe(200);
      const pasted = /Run a job +(.*)/
        .exec(banner)![1]
        .replace('rackhand', shellCommand(process.execPath, mainScript()));
      const job = commands.launch('/bin/sh', ['-c', `${pasted} --yes`], place);
      await destroying.arrived;
      expect(await commands.run(place, 'worker', '--embedded', '--port', `${await freePort()}`)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('already runs'),
      });

      const dir = join(place.cwd, '.rackhand');
      first.signalGroup('SIGKILL');
      await eventually(() => !existsSync(join(dir, 'embedded.pid')));
      destroying.release();
      const second = commands.start(place, ...args);
      expect(await job.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('deleted') });
      expect(sandbox.journal.acceptedWrites(server.id)).toHaveLength(1);
      const { config } = await withClient(
        { connection: { address: `127.0.0.1:${port}` }, namespace: 'default' },
        (client) => client.workflowService.describeNamespace({ namespace: 'default' }),
      );
      expect(Number(config!.workflowExecutionRetentionTtl!.seconds)).toBe(30 * 86_400);

      second.signalGroup('SIGINT');
      const { code, stdout } = await second.ended;
      expect(jsonLines(stdout).filter(({ level }) => /warn|error/i.test(level))).toEqual([]);
      expect({ code, isFree: await isFree(port), visits: other.visits() }).toEqual({
        code: 0,
        isFree: true,
        visits: 0,
      });
      // `dev` keeps temporal.db.
      expect(readdirSync(dir).filter((name) => !name.startsWith('embedded.db'))).toEqual([]);
      expect(statSync(join(dir, 'embedded.db')).mode & 0o077).toBe(0);
    } finally {
      await sandbox.close();
    }
  },
  240_000,
);

test.concurrent('an embedded worker stops when its Temporal does', async () => {
  const place = newPlace();
  const ports = ['--port', `${await freePort()}`, '--ui-port', `${await freePort()}`];
  const worker = commands.start(place, 'worker', '--embedded', ...ports);
  await worker.says('RUNNING');
  process.kill(Number(readFileSync(join(place.cwd, '.rackhand', 'embedded.pid'), 'utf8')));
  expect(await worker.ended).toMatchObject({ code: 2, stderr: expect.stringContaining('Temporal stopped') });
});

test.concurrent('an embedded worker refuses a taken port, where jobs would go to someone else', async () => {
  const { port } = await listener();
  expect(await commands.run(newPlace(), 'worker', '--embedded', '--port', `${port}`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`Port ${port} is taken`),
  });
});

test.concurrent.each([
  [['--embedded', '--address', '127.0.0.1:1'], 'cannot be used with'],
  [['--address', '127.0.0.1:1', '--dir', 'state'], 'need --embedded'],
])('worker refuses %j', async (flags, cause) => {
  const { code, stderr } = await commands.run(newPlace(), 'worker', ...flags);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(cause) });
});

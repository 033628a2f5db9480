import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { shellCommand } from '../../src/cli/terminal';
import { mainScript, useCommands } from './support/command';

const commands = useCommands();

/** A user with clouds, a proxy and a Temporal of their own. All of them lead to a trap that counts its visitors. */
async function userWithCredentials() {
  const [home, temporary] = [commands.folder(), commands.folder()];
  let visits = 0;
  const trap = createServer((socket) => (visits++, socket.destroy())).unref();
  await once(trap.listen(0, '127.0.0.1'), 'listening');
  const { port } = trap.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  const cloud = { auth_type: 'none', auth: { endpoint: url } };
  const clouds = JSON.stringify({ clouds: { production: cloud, sandbox: cloud } });
  for (const name of ['clouds.yaml', 'secure.yaml']) writeFileSync(join(home, name), clouds);
  writeFileSync(join(home, 'rackhand.yaml'), 'protected: [node-1]');
  const env = {
    HOME: home,
    TMPDIR: temporary,
    RACKHAND_TEMPORAL_CLI: process.env.RACKHAND_TEST_CLI!,
    TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
    TEMPORAL_NAMESPACE: 'production',
    TEMPORAL_API_KEY: 'production-key',
    MAAS_API_URL: url,
    SCW_API_URL: url,
    http_proxy: url,
    https_proxy: url,
  };
  return {
    place: { cwd: home, env },
    takenPort: String(port),
    visits: () => visits,
    litter: () => readdirSync(temporary),
  };
}

test.concurrent('the demo plays ten stories on the sandbox alone, and leaves nothing behind', async () => {
  const user = await userWithCredentials();
  const demo = commands.start(user.place, 'demo');
  const { code, stdout, stderr } = await demo.ended;
  expect(stdout).toContain('10 of 10 stories ended as they should.');
  expect(stdout).toMatch(/The patch round.*app-3: upgraded linux-image.*app-3: REBOOT/s);
  expect(stdout).toMatch(/DELETE \/servers\/\{server\} -> 500.*-> 404.*terminateServer: deleted/s);
  expect({ code, stderr, visits: user.visits() }).toEqual({ code: 0, stderr: '', visits: 0 });
  expect(user.litter()).toEqual([]);
  expect(demo.signalGroup(0)).toBe(false);
});

test.concurrent('the demo fails when an outcome is wrong', async () => {
  const { place } = await userWithCredentials();
  const script = `
    const input = { cloud: 'sandbox', serverId: crypto.randomUUID() };
    const scene = { operations: [{ workflow: 'terminateServer', input }], cast: () => ({}), claims: () => ({}) };
    const story = { title: 'Wrong', moral: '', stage: () => ({ ...scene, outcome: 'deleted' }) };
    require(${JSON.stringify(join(mainScript(), '..', 'demo.js'))}).demo([story]).then(process.exit);`;
  const { code, stdout } = await commands.launch(process.execPath, ['-e', script], place).ended;
  expect(stdout).toMatch(/already-gone.*WRONG {2}the outcome is deleted/s);
  expect(code).toBe(1);
});

test.concurrent(
  'dev gets round taken ports, prints commands that work, shares its queue with no worker, cleans up, and keeps its histories',
  async () => {
    const user = await userWithCredentials();
    const args = ['dev', '--port', user.takenPort, '--ui-port', user.takenPort];
    const first = commands.start(user.place, ...args);
    const banner = await first.says('Ctrl-C');
    expect((await fetch(/Web UI +(\S+)/.exec(banner)![1])).status).toBe(200);

    const [job] = /^.*rackhand run .*/m.exec(banner)!;
    const script = `${job.replace('rackhand run', shellCommand(process.execPath, mainScript(), 'run'))} --dry-run`;
    expect((await commands.launch('/bin/sh', ['-c', script], user.place).ended).stdout).toContain('6 with downtime');

    const pasted = [...banner.matchAll(/^\S+ workflow execute .*\\\n.*/gm)].map(([command]) => command);
    const runs = await Promise.all(pasted.map((line) => commands.launch('/bin/sh', ['-c', line], user.place).ended));
    expect(runs.map(({ stdout, stderr }) => /"outcome":"([\w-]+)"/.exec(stdout)?.[1] ?? stdout + stderr)).toEqual([
      ...['deleted', 'attached', 'deprovisioned'],
      ...['attached', 'provisioned', 'deprovisioned'],
    ]);
    expect(readFileSync(join(user.place.cwd, '.rackhand', 'worker.log'), 'utf8')).not.toContain('production');
    expect(await commands.run(user.place, ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/already/),
    });

    first.signalGroup('SIGINT');
    expect(await first.ended).toMatchObject({ code: 0, stderr: '' });
    expect(first.signalGroup(0)).toBe(false);

    const second = commands.start(user.place, ...args);
    const address = /^Temporal +(\S+)/m.exec(await second.says('Ctrl-C'))![1];
    const query = ['workflow', 'count', '--address', address, '--query', 'RackhandCloud = "maas"'];
    const counted = await commands.launch(process.env.RACKHAND_TEST_CLI!, query, {
      ...user.place,
      env: { HOME: user.place.cwd },
    }).ended;
    expect(counted.stdout).toMatch(/Total: [1-9]/);
    const own = { cwd: commands.folder(), env: { HOME: commands.folder(), TEMPORAL_ADDRESS: address } };
    expect(await commands.run(own, 'worker')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('belongs to \\"rackhand dev'),
    });
    second.kill('SIGTERM');
    expect((await second.ended).code).toBe(0);
    expect(second.signalGroup(0)).toBe(false);
    expect({ visits: user.visits(), litter: user.litter() }).toEqual({ visits: 0, litter: [] });
  },
  240_000,
);

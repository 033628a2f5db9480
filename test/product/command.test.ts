import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { version } from '../../package.json';
import { setUp } from '../../src/cli/setup';
import { shellCommand } from '../../src/cli/terminal';
import { freePort } from '../../src/dev/ports';
import { eventually } from '../support/eventually';
import { useRig } from '../support/rig';
import { jsonLines, mainScript, useCommands } from './support/command';

const commands = useCommands();
const rig = useRig();
const place = (env = {}) => ({ cwd: rig.folder, env: { ...rig.env, ...env } });
const rackhand = (...args: string[]) => commands.run(place(), ...args);

async function newNamespace() {
  const namespace = `test-${randomUUID()}`;
  await rig.client.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86400 },
  });
  return namespace;
}

async function heldDeletion() {
  const server = rig.sandbox.openstack.nova.addServer();
  const hold = server.behaviour.hold('destroy');
  return { hold, handle: await rig.start('terminateServer', { cloud: 'sandbox', serverId: server.id }) };
}

describe('rackhand', () => {
  test.concurrent("prints its version, and its help without loading Temporal's libraries", async () => {
    expect(await rackhand('--version')).toMatchObject({ code: 0, stdout: `${version}\n` });
    const { code, stdout, stderr } = await commands.run(place({ NODE_DEBUG: 'module' }), '--help');
    expect(code).toBe(0);
    expect(stdout).toMatch(/watch.*worker.*dev.*demo.*setup.*check.*sandbox/s);
    expect(stderr).toContain('commander');
    expect(stderr).not.toContain('@temporalio');
  });

  test.concurrent.each([
    [['wacth'], 'Did you mean watch?'],
    [['dev', '--port', '70000'], 'from 1 to 65535'],
    [['check', '--address', ''], 'must not be empty'],
    [['freeze', '--cloud', 'a', '--cloud', 'b', '--reason', 'x'], "'--cloud' takes one value"],
    [['get', 'servers', '--tag', 'a', '--tag', 'b', '--zone', 'a', '--zone', 'b'], "'--zone' takes one value"],
  ])('refuses %j with exit code 2', async (args, message) => {
    expect(await rackhand(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });

  test.concurrent("does not let the sandbox overwrite a folder's own settings", async () => {
    const settings = () => readFileSync(join(rig.folder, 'clouds.yaml'), 'utf8');
    const before = settings();
    expect(await rackhand('sandbox', '--dir', '.')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('empty folder'),
    });
    expect(settings()).toBe(before);
  });
});

describe('setup', () => {
  test.concurrent('registers what is missing, and notices an attribute of the wrong type', async () => {
    const namespace = await newNamespace();
    const { operatorService } = rig.client.connection;
    const searchAttributes = { RackhandCloud: 2, RackhandResource: 2 };
    await eventually(() => operatorService.addSearchAttributes({ namespace, searchAttributes }));
    const { code, stdout } = await rackhand('setup', '--namespace', namespace);
    expect(code).toBe(1);
    expect(stdout).toContain('RackhandCloud: already registered');
    expect(stdout).toContain('RackhandResource: is a Keyword but must be a KeywordList');
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    expect(customAttributes).toMatchObject({ RackhandPhase: 2, RackhandErrorType: 2 });
  });

  test.concurrent('prints a command that works, where it may not register them itself', async () => {
    const namespace = await newNamespace();
    const refuse = () => Promise.reject(new Error('Request unauthorized.'));
    const forbidden = {
      options: { namespace },
      withDeadline: (_: number, call: () => unknown) => call(),
      connection: { operatorService: { listSearchAttributes: refuse } },
      workflow: { count: refuse },
    };
    const { ok, lines } = await setUp(forbidden as unknown as Client);
    expect(ok).toBe(false);
    expect(lines.at(-1)).toMatch(/tcld .*RackhandResource=KeywordList/);
    const command = lines.find((line) => line.startsWith('  temporal'))!;
    const script = command.replace('temporal', process.env.RACKHAND_TEST_CLI!);
    await eventually(async () => (await commands.launch('/bin/sh', ['-c', script], place()).ended).code === 0);
    const { code, stdout } = await rackhand('setup', '--namespace', namespace);
    expect([code, stdout.match(/already registered/g)?.length]).toEqual([0, 6]);
  });
});

describe('check', () => {
  test.concurrent('passes when Temporal, a worker and every cloud answer, and only reads', async () => {
    const { code, stdout } = await rackhand('check');
    expect(stdout).not.toContain('FAIL');
    expect(code).toBe(0);
    for (const subject of ['Temporal', 'Workers', 'Cloud sandbox', 'Cloud scaleway', 'Cloud maas']) {
      expect(stdout).toContain(`ok    ${subject}: `);
    }
    expect(stdout).toMatch(/^ok {4}Worker \d+@.*: logs in to each of its clouds$/m);
    const aboutNoServer = rig.sandbox.journal.writes().filter(({ resource }) => resource === undefined);
    expect(aboutNoServer.filter(({ service }) => service !== 'keystone')).toEqual([]);
  });

  test.concurrent('names each thing that is wrong, and no secret', async () => {
    const secret = randomUUID();
    const env = { SCW_SECRET_KEY: secret, MAAS_API_URL: 'no url', TEMPORAL_TASK_QUEUE: 'deserted' };
    const { code, stdout } = await commands.run(place(env), 'check');
    expect(code).toBe(1);
    expect(stdout.match(/^FAIL.*/gm)).toEqual([
      expect.stringContaining('Workers: none polls task queue "deserted"'),
      expect.stringMatching(/Cloud maas: .*MAAS_API_URL/),
      expect.stringContaining('Cloud scaleway: '),
    ]);
    expect(stdout).not.toContain(secret);
  });

  test.concurrent("fails while the worker cannot log in, whatever this machine's credentials", async () => {
    const [secret, TEMPORAL_TASK_QUEUE] = [randomUUID(), `${rig.taskQueue}-locked-out`];
    await rig.startWorker({ SCW_SECRET_KEY: secret, TEMPORAL_TASK_QUEUE });
    await eventually(async () => {
      const request = { namespace: 'default', taskQueue: { name: TEMPORAL_TASK_QUEUE }, taskQueueType: 2 };
      return (await rig.client.workflowService.describeTaskQueue(request)).pollers.length > 0;
    });
    const { code, stdout } = await commands.run(place({ TEMPORAL_TASK_QUEUE }), 'check');
    expect(code).toBe(1);
    expect(stdout.match(/^FAIL.*/gm)).toEqual([expect.stringMatching(/Worker \d+@.*: Cloud scaleway: /)]);
    expect(stdout).not.toContain(secret);
  });

  test.concurrent("shows the worker's clouds on a machine that has none", async () => {
    const { TEMPORAL_ADDRESS, TEMPORAL_TASK_QUEUE } = rig.env;
    const cwd = commands.folder();
    const env = { HOME: cwd, TEMPORAL_ADDRESS, TEMPORAL_TASK_QUEUE };
    const { code, stdout } = await commands.run({ cwd, env }, 'check');
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^ok {4}Worker .*: Cloud maas: /m) });
  });

  test.concurrent('checks a named cloud even when Temporal is down', async () => {
    const { code, stdout } = await rackhand('check', 'maas', '--address', `127.0.0.1:${await freePort()}`);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^FAIL {2}Temporal: .*does not answer.*\nok {4}Cloud maas: .*\n$/);
  });
});

describe('watch', () => {
  test.concurrent('prints plain lines in a pipe, and exits with 0 on success', async () => {
    const { hold, handle } = await heldDeletion();
    const watch = commands.start(place(), 'watch', handle.workflowId);
    await watch.says(/terminating: Waiting for/);
    hold.release();
    const { code, stdout } = await watch.ended;
    expect(code).toBe(0);
    expect(stdout).toContain('completed: deleted');
    expect(stdout).not.toContain('\x1b');
  });

  test.concurrent('prints JSON, and exits with 3 when the workflow is terminated', async () => {
    const { handle } = await heldDeletion();
    const watch = commands.start(place(), 'watch', '--json', handle.workflowId);
    await watch.says('"phase":"terminating"');
    await handle.terminate('enough');
    const { code, stdout } = await watch.ended;
    expect(code).toBe(3);
    expect(jsonLines(stdout).at(-1)).toMatchObject({ event: 'terminated', workflowId: handle.workflowId });
  });

  test.concurrent("exits with 1 and the failure's type and message", async () => {
    const handle = await rig.start('terminateServer', { cloud: 'nowhere', serverId: 'a' });
    const { code, stdout } = await rackhand('watch', handle.workflowId);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^failed: InvalidInput: .*Unknown cloud "nowhere"/m);
  });

  test.concurrent('exits with 2 for a workflow that does not exist', async () => {
    expect(await rackhand('watch', 'nothing')).toMatchObject({
      code: 2,
      stderr: 'rackhand: Namespace "default" has no workflow "nothing".\n',
    });
  });

  // util-linux's `script` lends the command a terminal.
  (process.platform === 'linux' ? test.concurrent : test.skip)("redraws a fleet's bar on a terminal", async () => {
    const servers = [1, 2].map(() => rig.sandbox.openstack.nova.addServer());
    const hold = servers[1].behaviour.hold('destroy');
    const operations = servers.map(({ id }) => ({
      workflow: 'terminateServer',
      input: { cloud: 'sandbox', serverId: id },
    }));
    const { workflowId } = await rig.start('runFleet', { operations });
    const command = shellCommand(process.execPath, mainScript(), 'watch', workflowId);
    const watch = commands.launch('/usr/bin/script', ['-qec', command, '/dev/null'], place({ TERM: 'xterm' }));
    await watch.says(`[${'#'.repeat(8)}${'-'.repeat(8)}] 1/2`);
    hold.release();
    const { code, stdout } = await watch.ended;
    expect(code).toBe(0);
    expect(stdout).toContain('F\x1b[J');
  });
});

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { shellCommand } from '../../src/cli/terminal';
import { eventually } from '../support/eventually';
import { Rig } from '../support/rig';
import { startReceiver } from '../support/webhook-receiver';
import { mainScript, useCommands } from './support/command';

const rig = new Rig();
let chat: Awaited<ReturnType<typeof startReceiver>>;
beforeAll(async () => {
  chat = await startReceiver();
  const settings = {
    webhooks: { chat: { url: `${chat.url}/chat` } },
    notify: [{ webhook: 'chat', on: ['awaiting-approval'] }],
    protected: ['kept-*'],
  };
  await rig.open({ files: { 'rackhand.yaml': JSON.stringify(settings) } });
});
afterAll(async () => {
  await rig.close();
  chat.close();
});

const commands = useCommands();
const place = (env = {}) => ({ cwd: rig.folder, env: { ...rig.env, ...env } });
const onTerminal = process.platform === 'linux' ? test.concurrent : test.skip;

/** A fleet that terminates one new server. */
function job(more = {}, name: string = randomUUID()) {
  const server = rig.sandbox.openstack.nova.addServer({ name });
  const input = { select: { cloud: 'sandbox', kind: 'server', name }, each: { workflow: 'terminateServer' }, ...more };
  rig.writeFile(name, JSON.stringify({ workflow: 'runFleet', input }));
  const fleet = () =>
    eventually(async () => {
      for await (const { workflowId, type } of rig.client.workflow.list()) {
        if (type === 'runFleet' && workflowId.includes(name)) return rig.client.workflow.getHandle(workflowId);
      }
    });
  return { server, file: name, fleet };
}

/** util-linux's `script` lends the command a terminal. */
function onOwnTerminal(file: string, env = {}, around = (command: string) => `exec ${command}`) {
  const command = around(shellCommand(process.execPath, mainScript(), 'run', file));
  return commands.launch('/usr/bin/script', ['-qec', command, '/dev/null'], place(env), 'pipe');
}

async function asked(file: string, env = {}) {
  const run = onOwnTerminal(file, env);
  await run.says('Type yes');
  return run;
}

test.concurrent.each([
  [false, 0],
  [true, 1],
])('with requireApproval %j, chat is asked %i times', async (requireApproval, times) => {
  const { file, fleet } = job({ requireApproval });
  expect(await commands.run(place(), 'run', file, '--yes')).toMatchObject({ code: 0 });
  const handle = await fleet();
  if (requireApproval) await handle.signal('reject');
  await handle.result();
  const children = (await handle.fetchHistory()).events!.map(
    (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowType?.name,
  );
  expect(children.filter((type) => type === 'sendNotification')).toHaveLength(times);
});

onTerminal.each([
  ['approve', 'no', 0, '1 succeeded'],
  ['reject', 'yes', 3, 'The fleet ended: rejected'],
])('after somebody has sent %s, a %s is told that it did not count', async (signal, answer, code, ending) => {
  const { file, fleet, server } = job();
  const run = await asked(file);
  const handle = await fleet();
  await handle.signal(signal, { by: 'a colleague' });
  await handle.result();
  run.type(`${answer}\n`);
  const ended = await run.ended;
  expect(ended.stdout).toMatch(new RegExp(`did not count: a colleague decided first.*${ending}`, 's'));
  expect(ended.stdout).not.toContain('Nothing was changed');
  expect([ended.code, server.gone]).toEqual([code, signal === 'approve']);
});

onTerminal('a terminal that closes at the question withdraws the fleet', async () => {
  const { file, fleet } = job();
  (await asked(file)).kill('SIGKILL');
  expect(await (await fleet()).result()).toMatchObject({ outcome: 'rejected' });
});

onTerminal('a pipe that nobody reads withdraws the fleet', async () => {
  const { file, fleet } = job();
  onOwnTerminal(file, {}, (command) => `${command} | true`);
  expect(await (await fleet()).result()).toMatchObject({ outcome: 'rejected' });
});

onTerminal('Ctrl-C ends the command while Temporal is frozen, and names the fleet', async () => {
  const { hostname, port } = new URL(`http://${rig.env.TEMPORAL_ADDRESS}`);
  const sockets: Socket[] = [];
  const relay = createServer((near) => {
    const far = connect(Number(port), hostname);
    sockets.push(...[near, far].map((socket) => socket.on('error', () => undefined)));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  try {
    const { file, fleet } = job();
    const run = await asked(file, { TEMPORAL_ADDRESS: `127.0.0.1:${(relay.address() as AddressInfo).port}` });
    for (const socket of sockets) socket.unpipe();
    run.type('\x03');
    const { workflowId } = await fleet();
    expect(await run.ended).toMatchObject({ code: 130, stdout: expect.stringContaining(`watch ${workflowId}`) });
  } finally {
    for (const socket of sockets) socket.destroy();
    relay.close();
  }
});

test.concurrent('a fleet whose every member is protected exits with 1', async () => {
  const { file, server } = job({}, `kept-${randomUUID()}`);
  const { code, stdout } = await commands.run(place(), 'run', file, '--yes');
  expect([code, stdout, server.gone]).toEqual([1, expect.stringContaining('0 succeeded, 0 failed, 1 skipped'), false]);
});

// Last, since it locks the worker out.
test("check fails once the worker's login is refused, although its token still works", async () => {
  const cwd = commands.folder();
  const { TEMPORAL_ADDRESS, TEMPORAL_TASK_QUEUE } = rig.env;
  const check = () =>
    commands.run({ cwd, env: { HOME: cwd, TEMPORAL_ADDRESS, TEMPORAL_TASK_QUEUE } }, 'check', 'sandbox');
  expect(await check()).toMatchObject({ code: 0 });
  const body = { error: { code: 401, message: 'The request you have made requires authentication.' } };
  rig.sandbox.faults.inject(
    { method: 'POST', path: '/auth/tokens', times: Infinity },
    { kind: 'status', status: 401, body },
  );
  expect(await check()).toMatchObject({ code: 1, stdout: expect.stringMatching(/^FAIL {2}Worker .*Cloud sandbox/m) });
});

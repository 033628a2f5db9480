import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { novaOf, shortTimeout } from '../support/nova-rig';
import { endOf, failureOf, historyText, Rig, statusOf } from '../support/rig';
import { Scene } from '../support/scaleway-scene';
import { startReceiver } from '../support/webhook-receiver';

const TOKEN = 'a-secret-part-of-the-url';
const rig = new Rig();
const { addServer, writesTo } = novaOf(rig);
let receiver: Awaited<ReturnType<typeof startReceiver>>;

beforeAll(async () => {
  receiver = await startReceiver();
  const webhooks = { a: { url: `${receiver.url}/a` }, b: { url: `${receiver.url}/b` }, c: { urlEnv: 'C_URL' } };
  await rig.open({
    files: { 'rackhand.yaml': JSON.stringify({ webhooks }) },
    env: { C_URL: `${receiver.url}/${TOKEN}` },
  });
});
afterAll(async () => {
  receiver.close();
  await rig.close();
});

const webhooks = (...names: string[]) => names.map((name) => ({ type: 'webhook', name }));
const calls = (id: string) => receiver.about(id).map(({ event, to }) => `${event} ${to}`);
const reboot = (input: object, hooks: object[]) => rig.start('setPower', { ...input, power: 'reboot', hooks });

describe('webhooks', () => {
  test.concurrent('run in order before the write, and in reverse after it', async () => {
    const { server, serverId, input } = addServer();
    const writesSeen: number[] = [];
    receiver.answer(serverId, () => void writesSeen.push(writesTo(serverId).length));
    const handle = await reboot({ ...input, reason: 'kernel' }, webhooks('a', 'b'));
    await handle.result();
    expect(calls(serverId)).toEqual(['before a', 'before b', 'after b', 'after a']);
    expect(writesSeen).toEqual([0, 0, 1, 1]);
    const target = { kind: 'server', id: serverId, name: server.name };
    const told = { workflowId: handle.workflowId, workflow: 'setPower', cloud: 'sandbox', reason: 'kernel', target };
    const effects = [{ action: 'stop', ...target }];
    expect(receiver.about(serverId)[0]).toMatchObject({ ...told, effects });
    expect(receiver.about(serverId)[3]).toMatchObject({ ...told, effects, outcome: 'changed' });
  });

  test.concurrent('are only described by a dry run, and do not run where nothing is to be written', async () => {
    const { serverId, input } = addServer();
    const plan = await (await reboot({ ...input, dryRun: true }, webhooks('a'))).result();
    expect(plan.steps).toEqual([/webhook a/, /^Reboot/, /webhook a/].map((step) => expect.stringMatching(step)));
    await rig.run('setPower', { ...input, power: 'on', hooks: webhooks('a') });
    expect(calls(serverId)).toEqual([]);
  });

  test.concurrent('save a server that was off when they were told of a move, and has been started since', async () => {
    const [from, to] = [new Scene(rig), new Scene(rig, { state: 'stopped' })];
    const volume = from.local({ attachedTo: from.id });
    const stopping = from.holdRequest('poweroff');
    const input = { cloud: 'scaleway', volumeId: volume.id, toServerId: to.id, allowDowntime: true };
    const move = await rig.start('moveVolume', { ...input, hooks: webhooks('a') });
    await stopping.arrived;
    await to.run('setPower', { power: 'on' });
    stopping.release();
    expect(await failureOf(move)).toMatchObject({
      type: 'PlanChanged',
      message: expect.stringContaining(`stop server ${to.id}`),
    });
    expect([to.power.stops, from.has(volume), from.power.state]).toEqual([0, true, 'running']);
  });

  test.concurrent('save both servers of a move, if one is started while they run', async () => {
    const [from, to] = [new Scene(rig), new Scene(rig, { state: 'stopped' })];
    const volume = from.local({ attachedTo: from.id });
    receiver.answer(volume.id, () => (to.power.state === 'running' ? undefined : { status: 503 }));
    const input = { cloud: 'scaleway', volumeId: volume.id, toServerId: to.id, allowDowntime: true };
    const move = await rig.start('moveVolume', { ...input, hooks: webhooks('a') });
    await eventually(() => calls(volume.id).length > 0);
    await to.run('setPower', { power: 'on' });
    expect([(await failureOf(move)).type, from.actions, to.power.stops]).toEqual(['PlanChanged', [], 0]);
  });

  test.concurrent('must be named in rackhand.yaml', async () => {
    const failure = await failureOf(await reboot(addServer().input, webhooks('http://127.0.0.1:1/')));
    expect(failure).toMatchObject({ type: 'InvalidInput', message: expect.stringContaining('knows a, b, c') });
  });

  test.concurrent('that refuse stop the write, and every hook that began is undone', async () => {
    const { serverId, input } = addServer();
    receiver.answer(serverId, ({ event, to }) =>
      event === 'before' && to === 'b' ? { status: 403, text: 'Frozen' } : undefined,
    );
    const failure = await failureOf(await reboot(input, webhooks('a', 'b', 'c')));
    expect(failure).toMatchObject({ type: 'HookFailed', message: expect.stringMatching(/webhook b.*Frozen/) });
    expect(calls(serverId)).toEqual(['before a', 'before b', 'after b', 'after a']);
    expect(receiver.about(serverId)[3]).toMatchObject({ errorType: 'HookFailed', effects: [] });
    expect(writesTo(serverId)).toEqual([]);
  });

  test.concurrent('are asked again under one ID, say that they wait, and are undone on cancellation', async () => {
    const { serverId, input } = addServer();
    receiver.answer(serverId, ({ event }) => (event === 'before' ? { status: 503, text: TOKEN } : undefined));
    const handle = await reboot(input, webhooks('c'));
    const waiting = await statusOf(handle, ({ lastCallError }) => lastCallError);
    expect(waiting).toMatchObject({ phase: 'before-hooks', activity: expect.stringContaining('webhook c') });
    await handle.cancel();
    expect(await endOf(handle)).toBe('CANCELLED');
    const [first, second] = receiver.about(serverId);
    expect(second).toEqual(first);
    expect(receiver.about(serverId).at(-1)).toMatchObject({ event: 'after', errorType: 'Cancelled' });
    expect(writesTo(serverId)).toEqual([]);
    expect((await historyText(handle)) + rig.workers[0]!.output()).not.toContain(TOKEN);
  });

  test.concurrent("have a time of their own, which the operation's does not count", async () => {
    const { serverId, input } = addServer();
    const timeout = await shortTimeout(rig);
    receiver.answer(serverId, ({ event }) => (event === 'before' ? { status: 503 } : undefined));
    const hooks = [{ type: 'webhook', name: 'a', timeout: timeout + 1000 }];
    const failure = await failureOf(await reboot({ ...input, timeout }, hooks));
    expect(failure).toMatchObject({
      type: 'HookFailed',
      message: expect.stringMatching(/webhook a failed: timed out/),
    });
  });

  test.concurrent('that fail afterwards fail the operation, which says what is left', async () => {
    const { serverId, input } = addServer();
    receiver.answer(serverId, ({ event, to }) => (event === 'after' && to === 'b' ? { status: 409 } : undefined));
    expect(await failureOf(await reboot(input, webhooks('a', 'b')))).toMatchObject({
      type: 'HookFailed',
      details: {
        effects: [{ action: 'stop' }],
        outOfService: true,
        leftBehind: [expect.stringContaining('webhook b')],
      },
    });
    expect(calls(serverId).at(-1)).toBe('after a');
  });

  test.concurrent('leave the plan binding: what changes while they run is refused', async () => {
    const { server, serverId, input } = addServer();
    const { effects } = await rig.run('terminateServer', { ...input, dryRun: true });
    const { nova, cinder } = rig.sandbox.openstack;
    receiver.answer(serverId, ({ event }) => {
      if (event === 'before') nova.attach(serverId, cinder.addVolume().id, { deleteOnTermination: true });
    });
    const failure = await rig.fail('terminateServer', { ...input, approvedEffects: effects, hooks: webhooks('a') });
    expect([failure.type, server.gone, calls(serverId)]).toEqual(['PlanChanged', false, ['before a', 'after a']]);
  });

  test.concurrent('surround a power window, and find the server running at both ends', async () => {
    const scene = new Scene(rig);
    const states: object[] = [];
    receiver.answer(scene.id, () => void states.push(scene.power));
    await (await scene.attach(scene.local(), { hooks: webhooks('a') })).result();
    expect(states).toEqual([0, 1].map((cycles) => ({ state: 'running', stops: cycles, starts: cycles })));
  });

  test.concurrent('surround a hold', async () => {
    const { server, serverId, input } = addServer();
    const statuses: string[] = [];
    receiver.answer(serverId, () => void statuses.push(server.status));
    const handle = await rig.start('terminateServer', { ...input, hold: '1d', hooks: webhooks('a') });
    await statusOf(handle, ({ phase }) => phase === 'holding');
    expect(calls(serverId)).toEqual(['before a']);
    await handle.cancel();
    await endOf(handle);
    expect(statuses).toEqual(['ACTIVE', 'ACTIVE']);
  });
});

test.concurrent(
  "a user's own workflows run as children on their own task queue, and can hold up or refuse an operation",
  async () => {
    const taskQueue = await rig.startUserWorker();
    const children = async (handle: WorkflowHandle) =>
      ((await handle.fetchHistory()).events ?? []).flatMap(({ childWorkflowExecutionStartedEventAttributes: child }) =>
        child ? [rig.client.workflow.getHandle(child.workflowExecution!.workflowId!)] : [],
      );

    const { serverId, input } = addServer();
    const refused = await failureOf(await reboot(input, [{ type: 'workflow', taskQueue, before: 'refuse' }]));
    expect(refused).toMatchObject({ type: 'HookFailed', message: expect.stringContaining('The change freeze is on') });

    const handle = await reboot(input, [{ type: 'workflow', taskQueue, before: 'awaitGo', after: 'echo' }]);
    const before = await eventually(async () => (await children(handle))[0]);
    expect((await statusOf(handle)).activity).toContain('awaitGo');
    expect(writesTo(serverId)).toEqual([]);
    await before.signal('go');
    await handle.result();
    const after = (await children(handle))[1]!;
    expect(await after.result()).toMatchObject({ event: 'after', outcome: 'changed', target: { id: serverId } });
  },
);

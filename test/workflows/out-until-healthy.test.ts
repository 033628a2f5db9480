/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { ledgerOf } from '../support/ledger';
import { shortTimeout } from '../support/nova-rig';
import { endOf, failureOf, quickRetry, Rig, statusOf } from '../support/rig';
import { startReceiver } from '../support/webhook-receiver';

const rig = new Rig();
const { leftOut, isIn, entryOf } = ledgerOf(rig);
let receiver: Awaited<ReturnType<typeof startReceiver>>;

beforeAll(async () => {
  receiver = await startReceiver();
  const names = ['first', 'check', 'chat', 'pager'];
  const webhooks = Object.fromEntries(names.map((name) => [name, { url: `${receiver.url}/${name}` }]));
  const notify = [
    { webhook: 'chat', on: ['failed'] },
    { webhook: 'pager', on: ['needs-attention'] },
  ];
  await rig.open({ files: { 'rackhand.yaml': JSON.stringify({ webhooks, notify, requestsPerSecond: 1000 }) } });
});
afterAll(async () => {
  receiver.close();
  await rig.close();
});

const webhook = (name: string) => ({ type: 'webhook', name });
const drain = { type: 'kubernetes', context: 'sandbox' };
const hypervisor = { type: 'hypervisor', cloud: 'sandbox-admin' };
const unique = (prefix: string) => `${prefix}-${randomUUID().slice(0, 8)}`;
const told = (id: string, name: string) => receiver.about(id).filter(({ to }) => to === name);
const waitingFor = (run: WorkflowHandle, words: string) => statusOf(run, ({ activity }) => activity?.includes(words));
const image = { image: 'http://images.example.test/new.qcow2', imageChecksum: 'a'.repeat(64) };

/** Its check refuses until `isSick` is unset. */
function withCheck(id: string) {
  const check = { isSick: true };
  receiver.answer(id, ({ event, to }) =>
    check.isSick && event === 'after' && to === 'check' ? { status: 409, text: 'No storage' } : undefined,
  );
  return check;
}

/** A server, and its Node. */
function addWorker(pool = unique('pool'), name = unique('worker')) {
  const { kubernetes, openstack } = rig.sandbox;
  const server = openstack.nova.addServer({ name, tags: [pool] });
  const node = kubernetes.addNode({ machineId: server.id, pool });
  const input = { cloud: 'sandbox', serverId: server.id, retry: quickRetry };
  const setPower = (power: string, hooks?: object[]) => rig.start('setPower', { ...input, power, hooks });
  return { id: server.id, server, node, pool, input, setPower };
}

/** A running host, with both a compute service and a Node. */
function addHost(name = unique('compute')) {
  const { kubernetes, openstack } = rig.sandbox;
  const id = openstack.ironic.addNode({ name, state: 'active' }).record.uuid;
  const service = openstack.hypervisors.addService(name, { zone: name });
  const node = kubernetes.addNode({ name, machineId: id, pool: name });
  return { id, name, service, node, input: { cloud: 'sandbox', hostId: id, retry: quickRetry } };
}

const rebootAll = (pool: string, hooks: object[], more = {}) =>
  rig.run('runFleet', {
    select: { cloud: 'sandbox', kind: 'server', tags: [pool], max: 3 },
    each: { workflow: 'setPower', input: { power: 'reboot', hooks } },
    concurrency: 1,
    maxFailures: 3,
    ...more,
  });

describe('a machine whose after half fails', () => {
  test.concurrent('is put back while the workflow that left it out is still open', async () => {
    const { id, service, node, input } = addHost();
    const check = withCheck(id);
    const hooks = [hypervisor, drain, webhook('check')];
    const reboot = await rig.start('setPower', { ...input, power: 'reboot', hooks });
    await failureOf(reboot);
    // It stands for a run that was held back, and waits for a thaw.
    const open = await rig.client.workflow.start('setPower', {
      workflowId: reboot.workflowId,
      taskQueue: unique('idle'),
    });

    check.isSick = false;
    await rig.run('setPower', { ...input, power: 'on', hooks });
    expect([service.status, node.cordonedBy, await entryOf(id)]).toEqual(['enabled', undefined, undefined]);
    await open.terminate();
  });

  test.concurrent('gets no work from the hooks that follow, until a run passes them all', async () => {
    const { id, name, service, node, input } = addHost();
    const check = withCheck(id);
    const hooks = [webhook('first'), hypervisor, drain, webhook('check')];
    const setPower = (power: string, hooks: object[]) => rig.start('setPower', { ...input, power, hooks });
    const isOut = () => [service.status, node.cordonedBy];

    const reboot = await setPower('reboot', hooks);
    expect((await failureOf(reboot)).details).toMatchObject({
      unhealthy: expect.stringMatching(/webhook check.*No storage/),
      leftBehind: expect.arrayContaining([expect.stringContaining('cordoned'), expect.stringContaining('disabled')]),
    });
    expect(isOut()).toEqual(['disabled', 'rackhand']);
    expect(told(id, 'first').at(-1)).toMatchObject({ event: 'after', healthy: false, errorType: 'HookFailed' });
    expect(await leftOut(id)).toMatchObject({
      by: { workflowId: reboot.workflowId },
      hooks: hooks.map((spec) => ({ spec })),
    });

    await eventually(async () => (await leftOut(id)).announced && told(id, 'pager')[0] && told(id, 'chat')[0]);
    expect(told(id, 'pager')).toMatchObject([
      { event: 'needs-attention', text: expect.stringMatching(`${name}.*No storage`) },
    ]);
    expect(told(id, 'chat')).toMatchObject([{ event: 'failed' }]);

    expect((await failureOf(await setPower('on', hooks))).type).toBe('HookFailed');
    const withoutCheck = await (await setPower('on', hooks.slice(0, 3))).result();
    expect(withoutCheck.unhealthy).toContain('must also pass webhook check');
    const plain = await (await setPower('on', [])).result();
    expect([plain.unhealthy, plain.warning]).toEqual([undefined, expect.stringContaining('must also pass')]);
    expect(isOut()).toEqual(['disabled', 'rackhand']);

    check.isSick = false;
    expect(await (await setPower('on', hooks)).result()).not.toHaveProperty('unhealthy');
    expect([...isOut(), await entryOf(id)]).toEqual(['enabled', undefined, undefined]);
    expect(told(id, 'first').at(-1)).toMatchObject({ healthy: true, outcome: 'unchanged' });
  });

  test.concurrent.each([
    ['too few hooks', [drain], 'must also pass webhook check', []],
    ['its hooks reversed', [webhook('check'), drain], 'in the order kubernetes sandbox, webhook check', []],
    [
      'a hook that would run ahead of its check',
      [drain, webhook('check'), webhook('first')],
      'in the order',
      [webhook('first')],
    ],
  ])('gets no work from a run with %s, and its record keeps its order and its cause', async (_, hooks, why, added) => {
    const { id, node, input, setPower } = addWorker();
    const check = withCheck(id);
    await failureOf(await setPower('reboot', [drain, webhook('check')]));
    await eventually(async () => (await leftOut(id)).announced);
    check.isSick = false;

    const plan = await rig.run('setPower', { ...input, power: 'on', hooks, dryRun: true });
    expect(plan.steps).toContain(`Go on keeping work off ${node.name}.`);
    expect(plan.steps.join()).not.toContain('uncordon');
    const run = await setPower('on', hooks);
    expect((await run.result()).unhealthy).toContain(why);
    expect([node.cordonedBy, told(id, 'first').filter(({ healthy }) => healthy)]).toEqual(['rackhand', []]);
    const due = [drain, ...added, webhook('check')];
    expect(await leftOut(id)).toMatchObject({
      by: { workflowId: run.workflowId },
      why: expect.stringContaining('No storage'),
      hooks: due.map((spec) => ({ spec })),
      announced: true,
    });

    await (await setPower('on', due)).result();
    expect([node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined]);
    await eventually(() => told(id, 'pager')[0]);
    expect(told(id, 'pager')).toHaveLength(1);
  });

  test.concurrent('halts its fleet whatever maxFailures says, and the halt names it and the cause', async () => {
    const pool = unique('pool');
    const [sick, next] = [addWorker(pool, `${pool}-1`), addWorker(pool, `${pool}-2`)];
    withCheck(sick.id);
    expect(await rebootAll(pool, [drain, webhook('check')])).toMatchObject({
      outcome: 'halted',
      haltedBecause: expect.stringMatching(`^${pool}-1 is unhealthy: .*webhook check.*No storage`),
    });
    expect([sick.node.cordonedBy, rig.sandbox.journal.writes(next.id)]).toEqual(['rackhand', []]);
    await eventually(() => told(sick.id, 'chat').some(({ event }) => (event as string) === 'needs-attention'));
  });

  test.concurrent('is no longer left out once a person has uncordoned it', async () => {
    const { id, node, setPower } = addWorker();
    withCheck(id);
    await failureOf(await setPower('reboot', [drain, webhook('check')]));
    await leftOut(id);
    rig.sandbox.kubernetes.cordon(node, undefined);
    await isIn(id);
    expect(await entryOf(id)).toBeUndefined();
  });

  test.concurrent('stays left out if it has no cordon to go by, until it is deleted', async () => {
    const [sick, witness] = [addWorker(), addWorker()];
    withCheck(sick.id);
    await failureOf(await sick.setPower('reboot', [webhook('check'), drain]));
    const reads = () => rig.sandbox.journal.requests({ path: sick.id }).length;
    const before = reads();
    await (await witness.setPower('off', [drain])).result();
    await eventually(() => reads() > before + 1);
    expect([sick.node.cordonedBy, (await leftOut(sick.id)).why]).toEqual([undefined, expect.stringContaining('check')]);
    await Promise.all([sick, witness].map(({ input }) => rig.run('terminateServer', input)));
    await Promise.all([isIn(sick.id), isIn(witness.id)]);
  });
});

describe('a machine that was never disrupted', () => {
  const refuseBefore = (id: string) =>
    receiver.answer(id, ({ event, to }) => (event === 'before' && to === 'check' ? { status: 403 } : undefined));

  test.concurrent('is put back at once', async () => {
    const { id, node, setPower } = addWorker();
    refuseBefore(id);
    const { details } = await failureOf(await setPower('reboot', [drain, webhook('check')]));
    expect([details.unhealthy, node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined, undefined]);
    expect(told(id, 'check').at(-1)).toMatchObject({ event: 'after', healthy: true });
  });

  test.concurrent('stays out if it had been left out before', async () => {
    const { id, node, setPower } = addWorker();
    withCheck(id);
    await failureOf(await setPower('reboot', [drain, webhook('check')]));
    refuseBefore(id);
    await failureOf(await setPower('reboot', [drain, webhook('check')]));
    expect([node.cordonedBy, (await leftOut(id)).why]).toEqual(['rackhand', expect.stringContaining('No storage')]);
  });
});

test.concurrent('a reboot that is cancelled with its request unanswered must still pass its checks', async () => {
  const { id, node, setPower } = addWorker();
  withCheck(id);
  const lost = rig.sandbox.faults.inject({ method: 'POST', resource: id, times: -1 }, { kind: 'drop' });
  const reboot = await setPower('reboot', [drain, webhook('check')]);
  await eventually(() => lost.hits);
  await reboot.cancel();
  await endOf(reboot);
  expect([(await leftOut(id)).why, node.cordonedBy]).toEqual([expect.stringContaining('No storage'), 'rackhand']);
});

test.concurrent('a stop that is cancelled with its request unanswered puts no machine back', async () => {
  const { id, node, setPower } = addWorker();
  const [check, hooks] = [withCheck(id), [drain, webhook('check')]];
  await failureOf(await setPower('reboot', hooks));
  check.isSick = false;
  const lost = rig.sandbox.faults.inject({ method: 'POST', resource: id, times: -1 }, { kind: 'drop' });
  const stop = await setPower('off', hooks);
  await eventually(() => lost.hits);
  await stop.cancel();
  await endOf(stop);
  expect([(await leftOut(id)).by.workflowId, node.cordonedBy]).toEqual([stop.workflowId, 'rackhand']);
});

test.concurrent('a cordon that a release with no ledger left is lifted only once the after halves pass', async () => {
  const { id, node, setPower } = addWorker();
  Object.assign(node, { cordonedBy: 'rackhand', annotations: { 'rackhand/cordoned-by': unique('old-reboot') } });
  const check = withCheck(id);
  await failureOf(await setPower('on', [drain, webhook('check')]));
  expect(node.cordonedBy).toBe('rackhand');
  check.isSick = false;
  await (await setPower('on', [drain, webhook('check')])).result();
  expect([node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined]);
});

describe('a machine that is off', () => {
  test.concurrent('is not skipped by a selected reboot if it was left out, and must pass its hooks', async () => {
    const pool = unique('pool');
    const [canary, stopped] = [addWorker(pool, `${pool}-1`), addWorker(pool, `${pool}-2`)];
    await Promise.all([(await canary.setPower('off', [drain])).result(), (await stopped.setPower('off')).result()]);
    expect([(await leftOut(canary.id)).why, await entryOf(stopped.id)]).toEqual(['it is off', undefined]);

    const check = withCheck(canary.id);
    const hooks = [drain, webhook('check')];
    expect([(await rebootAll(pool, hooks, { canary: 1 })).outcome, canary.node.cordonedBy]).toEqual([
      'halted',
      'rackhand',
    ]);

    check.isSick = false;
    await (await canary.setPower('off')).result();
    const { results } = await rebootAll(pool, hooks);
    expect(results).toMatchObject([{ outcome: 'changed' }, { outcome: 'not-running' }]);
    expect([canary.node.cordonedBy, await entryOf(canary.id)]).toEqual([undefined, undefined]);
  });

  test.concurrent('halts a fleet that starts it without the hooks that it was left out under', async () => {
    const { pool, node, setPower } = addWorker();
    await (await setPower('off', [drain])).result();
    expect((await rebootAll(pool, [])).haltedBecause).toContain('must also pass kubernetes sandbox');
    expect(node.cordonedBy).toBe('rackhand');
  });
});

describe("a Node's DaemonSet pod", () => {
  function withAgent() {
    const worker = addWorker();
    const agent = rig.sandbox.kubernetes.addWorkload({ name: 'agent', namespace: worker.pool, kind: 'DaemonSet' });
    agent.getsReady = false;
    return { ...worker, agent };
  }

  test.concurrent.each(['on', 'reboot'])('that is not ready again is still owed by a later power %s', async (power) => {
    const { id, node, pool, setPower } = withAgent();
    const { details } = await failureOf(await setPower('reboot', [{ ...drain, timeout: await shortTimeout(rig) }]));
    expect(details.unhealthy).toContain(`DaemonSet ${pool}/agent`);

    const repair = await setPower(power, [drain]);
    await waitingFor(repair, `DaemonSet ${pool}/agent to be ready again`);
    expect(node.cordonedBy).toBe('rackhand');
    await eventually(async () => {
      for (const pod of rig.sandbox.kubernetes.podsOn(node.name)) pod.ready = true;
      return (await repair.describe()).status.name === 'COMPLETED';
    });
    expect([node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined]);
  });

  test.concurrent('is not waited for once its DaemonSet has been deleted', async () => {
    const { node, agent, setPower } = withAgent();
    const reboot = await setPower('reboot', [drain]);
    await waitingFor(reboot, 'to be ready again');
    rig.sandbox.kubernetes.deleteDaemonSet(agent);
    await reboot.result();
    expect(node.cordonedBy).toBeUndefined();
  });
});

describe('a reimaged host', () => {
  test.concurrent('is enabled once its service reports, and only then does the next go down', async () => {
    const [first, second] = [addHost(), addHost()];
    first.service.silentSince = Date.now();
    const operations = [first, second].map(({ input }) => ({
      workflow: 'provisionHost',
      input: { ...input, ...image, reimage: true, hooks: [hypervisor] },
    }));
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    const { by } = await eventually(async () => (await entryOf(first.id))?.outings[0]);
    await waitingFor(rig.client.workflow.getHandle(by.workflowId), 'to report');
    expect([first.service.status, rig.sandbox.journal.writes(second.id)]).toEqual(['disabled', []]);
    first.service.silentSince = undefined;
    expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 2 });
    expect([first.service.status, second.service.status]).toEqual(['enabled', 'enabled']);
  });

  test.concurrent('gets work only once its new Node has its DaemonSet pods ready', async () => {
    const { kubernetes } = rig.sandbox;
    const { id, name, input } = addHost();
    const agent = kubernetes.addWorkload({ name: 'agent', namespace: name, kind: 'DaemonSet' });
    kubernetes.nodes.get(name)!.boots = agent.getsReady = false;
    const reimage = await rig.start('provisionHost', { ...input, ...image, reimage: true, hooks: [drain] });
    await waitingFor(reimage, 'to register again');
    const node = kubernetes.addNode({ name, machineId: id, pool: name });
    await waitingFor(reimage, 'to be ready again');
    await eventually(() => node.cordonedBy);
    for (const pod of kubernetes.podsOn(name)) pod.ready = true;
    await reimage.result();
    expect([node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined]);
  });

  test.concurrent('that never joins is unhealthy, and can be repaired although it has no Node', async () => {
    const { id, name, node, input } = addHost();
    node.boots = false;
    const reimage = { ...input, ...image, reimage: true };
    const { details } = await rig.fail('provisionHost', {
      ...reimage,
      hooks: [{ ...drain, timeout: await shortTimeout(rig) }],
    });
    expect(details.unhealthy).toContain(`Node ${name} to register again`);
    // A Node that joins late has no cordon, which must not pass for a mend by hand.
    expect((await leftOut(id)).hooks.map(({ mark }) => mark)).toEqual([undefined]);

    const again = await rig.start('provisionHost', { ...reimage, hooks: [drain] });
    await waitingFor(again, 'to register again');
    rig.sandbox.kubernetes.addNode({ name, machineId: id, pool: name });
    expect((await again.result()).outcome).toBe('already-provisioned');
    expect(await entryOf(id)).toBeUndefined();
  });
});

describe('after any ending', () => {
  test.concurrent('a terminated drain is on record and announced, and setPower on puts it back', async () => {
    const { id, node, pool, setPower } = addWorker();
    const { kubernetes } = rig.sandbox;
    kubernetes.addBudget('strict', kubernetes.addWorkload({ name: 'web', namespace: pool }), 1);
    const reboot = await setPower('reboot', [drain]);
    await waitingFor(reboot, 'disruption budget');
    await reboot.terminate();
    expect((await leftOut(id)).why).toContain('was terminated');
    await eventually(() => told(id, 'chat')[0]);
    await (await setPower('on', [drain])).result();
    expect([node.cordonedBy, await entryOf(id)]).toEqual([undefined, undefined]);
  });

  test.concurrent('a drain that is reset is on record', async () => {
    const { id, node, pool, setPower } = addWorker();
    const { kubernetes } = rig.sandbox;
    const budget = kubernetes.addBudget('strict', kubernetes.addWorkload({ name: 'web', namespace: pool }), 1);
    const reboot = await setPower('reboot', [drain]);
    await waitingFor(reboot, 'disruption budget');
    const { events } = await reboot.fetchHistory();
    await rig.client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: reboot.workflowId },
      workflowTaskFinishEventId: events!.findLast((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
      reason: 'test',
      requestId: randomUUID(),
    });
    kubernetes.budgets.delete(budget);
    expect(await endOf(rig.client.workflow.getHandle(reboot.workflowId))).toBe('FAILED');
    expect([(await leftOut(id)).by.workflowId, node.cordonedBy]).toEqual([reboot.workflowId, 'rackhand']);
  });

  test.concurrent('a drain that hits the timeout that Temporal sets is on record', async () => {
    const { id, pool, input } = addWorker();
    const { kubernetes } = rig.sandbox;
    kubernetes.addBudget('strict', kubernetes.addWorkload({ name: 'web', namespace: pool }), 1);
    await rig.client.workflow.start('setPower', {
      workflowId: unique('reboot'),
      taskQueue: rig.taskQueue,
      args: [{ ...input, power: 'reboot', hooks: [drain] }],
      workflowRunTimeout: 2 * (await shortTimeout(rig)),
    });
    await eventually(() => entryOf(id));
    expect((await leftOut(id)).why).toContain("Temporal's own timeout");
  });

  test.concurrent('a power-off that is cancelled once it was sent is on record', async () => {
    const { id, server, node, setPower } = addWorker();
    const hold = server.behaviour.hold('stop');
    const off = await setPower('off', [drain]);
    await hold.arrived;
    await off.cancel();
    expect(await endOf(off)).toBe('CANCELLED');
    hold.release();
    expect([node.cordonedBy, (await leftOut(id)).why]).toEqual(['rackhand', 'its setPower was cancelled']);
  });

  test.concurrent('a reboot with no hooks that does not come back is on record until the machine runs', async () => {
    const { id, server, input } = addWorker();
    const hold = server.behaviour.hold('reboot');
    const { details } = await rig.fail('setPower', { ...input, power: 'reboot', timeout: await shortTimeout(rig) });
    expect(await leftOut(id)).toMatchObject({ hooks: [], why: details.unhealthy });
    hold.release();
    await isIn(id);
  });
});

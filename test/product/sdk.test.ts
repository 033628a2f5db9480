import { createHash, randomUUID } from 'node:crypto';
import { getEventListeners } from 'node:events';
import { WorkflowNotFoundError } from '@temporalio/client';
import { type Handle, Rackhand, RackhandError, type Status } from '../../src/client';
import { eventually } from '../support/eventually';
import { quickRetry, useRig } from '../support/rig';

const rig = useRig({ files: { 'secrets/bmc/rack': '{"username": "admin", "password": "sandbox-bmc-password"}' } });
const cloud = 'sandbox';
const sdk = () => new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
const nova = () => rig.sandbox.openstack.nova;
const phaseOf = (handle: Pick<Handle, 'status'>, phase: string) =>
  eventually(async () => (await handle.status()).phase === phase, `phase ${phase}`);
const stop = (serverId: string) => ({ workflow: 'setPower', input: { cloud, serverId, power: 'off' } }) as const;

async function errorOf(pending: Promise<unknown>) {
  const error = await pending.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RackhandError);
  return error as RackhandError;
}

async function backingOff() {
  const server = nova().addServer({ fail: { destroy: 1 } });
  const retry = { initialInterval: '10m', maximumInterval: '10m' };
  const handle = await sdk().start('terminateServer', { cloud, serverId: server.id, retry });
  await phaseOf(handle, 'backing-off');
  return handle;
}

test.concurrent('the server methods wait for their results', async () => {
  const serverId = nova().addServer().id;
  const volumeId = rig.sandbox.openstack.cinder.addVolume().id;
  expect(await sdk().attachVolume({ cloud, serverId, volumeId })).toMatchObject({ outcome: 'attached' });
  expect(await sdk().detachVolume({ cloud, serverId, volumeId })).toMatchObject({ outcome: 'detached' });
  const spare = { cloud, volumeId: rig.sandbox.openstack.cinder.addVolume().id };
  expect(await sdk().moveVolume({ ...spare, toServerId: serverId })).toMatchObject({ outcome: 'moved' });
  expect(await sdk().deleteVolume({ cloud, volumeId })).toMatchObject({ outcome: 'deleted' });
  expect(await sdk().setPower({ cloud, serverId, power: 'off' })).toMatchObject({ outcome: 'changed' });
  expect(await sdk().terminateServer({ cloud, serverId })).toMatchObject({ outcome: 'deleted' });
  expect(nova().find(serverId)).toBeUndefined();
});

test.concurrent('the host methods wait for their results', async () => {
  const bmc = { driver: 'redfish', address: 'https://sdk-1.invalid', credentialsSecret: 'rack' };
  const { hostId = '' } = await sdk().registerHost({ cloud, name: 'sdk-1', bmc });
  const image = { image: 'http://images.invalid/a.qcow2', imageChecksum: 'ab'.repeat(32) };
  expect(await sdk().inspectHost({ cloud, hostId })).toMatchObject({ outcome: 'inspected' });
  expect(await sdk().provisionHost({ cloud, hostId, ...image })).toMatchObject({ outcome: 'provisioned' });
  expect(await sdk().deprovisionHost({ cloud, hostId })).toMatchObject({ outcome: 'deprovisioned' });
});

test.concurrent('a workflow gets a readable ID and a summary', async () => {
  const serverId = randomUUID();
  const handle = await sdk().start('terminateServer', { cloud, serverId: ` ${serverId.toUpperCase()}`, dryRun: true });
  expect(handle.workflowId).toMatch(new RegExp(`^terminateServer-${serverId}-[0-9a-f]{12}$`));
  const description = await rig.client.workflow.getHandle(handle.workflowId).describe();
  expect(await description.staticSummary()).toBe(`Dry run: Terminate server ${serverId} on sandbox`);
});

test.concurrent('bad input is refused before anything starts', async () => {
  const options = { workflowId: randomUUID() };
  const heavy = { workflow: 'setPower', input: { ...stop('a').input, reason: 'x'.repeat(4000) } } as const;
  const refusals: [() => Promise<unknown>, string][] = [
    [() => sdk().terminateServer({ cloud, serverId: 'a', dry_run: true } as never, options), 'unknown field "dry_run"'],
    [() => sdk().runFleet({ operations: Array(10_001).fill(stop('a')) }, options), 'at most 10000'],
    [() => sdk().runFleet({ operations: Array(400).fill(heavy) }, options), 'at most 1.2 MB'],
    [() => sdk().start('serverLock' as never, {} as never, options), 'terminateServer'],
    [() => sdk().setPower(stop('a').input, { workflowId: '' }), 'workflowId'],
    [() => Rackhand.connect({ address: rig.env.TEMPORAL_ADDRESS, namespace: '' }), 'namespace'],
  ];
  for (const [call, cause] of refusals) {
    const { type, message, workflowId } = await errorOf(call());
    expect([type, message, workflowId]).toEqual(['InvalidInput', expect.stringContaining(cause), undefined]);
  }
  await expect(sdk().getHandle(options.workflowId).status()).rejects.toThrow(WorkflowNotFoundError);
});

test.concurrent('a failure has its type, message, details and workflow ID', async () => {
  const serverId = nova().addServer({ fail: { destroy: -1 } }).id;
  const retry = { ...quickRetry, maximumAttempts: 2 };
  const error = await errorOf(sdk().terminateServer({ cloud, serverId, retry }));
  expect(error).toMatchObject({ type: 'OperationFailed', details: { serverId, errorCount: 2 } });
  expect(error.message).toContain('The hypervisor failed');
  expect(error.workflowId).toContain(serverId);
});

test.concurrent('cancellation and termination have types of their own', async () => {
  const [cancelled, terminated] = await Promise.all([backingOff(), backingOff()]);
  await sdk().getHandle(cancelled.workflowId).cancel();
  await rig.client.workflow.getHandle(terminated.workflowId).terminate('wrong rack');
  expect(await errorOf(cancelled.result())).toMatchObject({ type: 'Cancelled' });
  expect(await errorOf(terminated.result())).toMatchObject({
    type: 'Terminated',
    message: expect.stringContaining('wrong rack'),
  });
});

test.concurrent('progress yields each change once, and ends with the workflow', async () => {
  const handle = await backingOff();
  const seen: Status[] = [];
  for await (const status of handle.progress()) {
    if (seen.push(status) === 1) await handle.retryNow();
  }
  expect(seen[0]).toMatchObject({ phase: 'backing-off', errorCount: 1 });
  expect(seen.at(-1)).toMatchObject({ phase: 'done' });
  seen.slice(1).forEach((status, index) => expect(status).not.toEqual(seen[index]));
});

test.concurrent('progress ends for a workflow that no worker ever took', async () => {
  const handle = await sdk().start('setPower', stop('a').input, { taskQueue: `unserved-${randomUUID()}` });
  await rig.client.workflow.getHandle(handle.workflowId).terminate();
  expect(await handle.progress()[Symbol.asyncIterator]().next()).toMatchObject({ done: true });
});

test.concurrent("a caller's ID joins the first call while it runs and after it has closed", async () => {
  const server = nova().addServer();
  const hold = server.behaviour.hold('destroy');
  const [input, options] = [{ cloud, serverId: server.id }, { workflowId: `order-${randomUUID()}` }];
  const handles = await Promise.all([1, 2, 3].map(() => sdk().start('terminateServer', input, options)));
  hold.release();
  const results = await Promise.all(handles.map((handle) => handle.result()));
  results.push(await sdk().terminateServer({ ...input, force: false, reason: 'again' }, options));
  // A second run would have found the server already gone.
  expect(results.map(({ outcome }) => outcome)).toEqual(Array(4).fill('deleted'));
});

test.concurrent('an ID that belongs to another request is a conflict, and not a false success', async () => {
  const [first, second] = [nova().addServer().id, nova().addServer().id];
  const options = { workflowId: `order-${randomUUID()}` };
  await sdk().terminateServer({ cloud, serverId: first, dryRun: true }, options);
  for (const other of [
    () => sdk().terminateServer({ cloud, serverId: first }, options),
    () => sdk().terminateServer({ cloud, serverId: second, dryRun: true }, options),
    () => sdk().setPower(stop(first).input, options),
  ]) {
    expect(await errorOf(other())).toMatchObject({ type: 'Conflict', ...options });
  }
});

test.concurrent('a workflow that another client started is joined only if it has the same input', async () => {
  const input = { cloud, serverId: nova().addServer().id };
  const { workflowId } = await rig.start('terminateServer', input);
  const other = { cloud, serverId: nova().addServer().id };
  expect(await errorOf(sdk().terminateServer(other, { workflowId }))).toMatchObject({ type: 'Conflict' });
  expect(await sdk().terminateServer(input, { workflowId })).toMatchObject({ outcome: 'deleted' });
});

test.concurrent('an option that is false differs from one that is left out, unless false is its default', async () => {
  const [input, options] = [{ cloud, hostId: randomUUID(), remove: true }, { workflowId: `order-${randomUUID()}` }];
  await sdk().deprovisionHost(input, options);
  await sdk().deprovisionHost({ ...input, mustExist: false }, options);
  for (const off of ['erase', 'abandonOnFailure', 'waitForReservation']) {
    expect(await errorOf(sdk().deprovisionHost({ ...input, [off]: false }, options))).toMatchObject({
      type: 'Conflict',
    });
  }
});

test.concurrent('the digest of a request, which memos keep, stays the same', async () => {
  const { workflowId } = await sdk().start('terminateServer', { cloud, serverId: 'a', dryRun: true, force: false });
  const digest = createHash('sha256').update('{"cloud":"sandbox","dryRun":true,"serverId":"a"}').digest('hex');
  expect((await rig.client.workflow.getHandle(workflowId).describe()).memo).toEqual({
    rackhandRequest: digest.slice(0, 32),
  });
});

test.concurrent('spaces around a task queue change nothing', async () => {
  const result = await sdk().terminateServer({ cloud, serverId: randomUUID() }, { taskQueue: `${rig.taskQueue} ` });
  expect(result.outcome).toBe('already-gone');
});

test.concurrent('a managed host takes changes, and its progress can be aborted', async () => {
  const bmc = { driver: 'redfish', address: 'https://sdk-2.invalid', credentialsSecret: 'rack' };
  const handle = await sdk().start('manageHost', { cloud, host: { name: 'sdk-2', bmc }, desired: { power: 'off' } });
  const watching = new AbortController();
  for await (const { phase } of handle.progress({ signal: watching.signal })) if (phase === 'steady') watching.abort();
  expect(getEventListeners(watching.signal, 'abort')).toEqual([]);

  expect(await handle.setDesired({ power: 'on' })).toMatchObject({ power: 'on' });
  expect(await errorOf(handle.setDesired({ power: 'up' as never }))).toMatchObject({ type: 'InvalidInput' });
  expect(await errorOf(handle.setDesired({ reimage: true }))).toMatchObject({
    type: 'InvalidInput',
    workflowId: handle.workflowId,
  });
  await handle.cancel();
  expect(await errorOf(handle.result())).toMatchObject({ type: 'Cancelled' });
});

test.concurrent('a fleet can be rejected, or approved, paused and resumed', async () => {
  const server = nova().addServer();
  const input = { operations: [stop(server.id)], requireApproval: true };
  const [rejected, approved] = await Promise.all([sdk().start('runFleet', input), sdk().start('runFleet', input)]);
  const [, { planId, members }] = await Promise.all([rejected.plan(), approved.plan()]);
  expect(members).toMatchObject([{ id: server.id, effects: [{ action: 'stop' }] }]);
  expect(await errorOf(approved.approve({ planID: planId } as never))).toMatchObject({ type: 'InvalidInput' });
  await rejected.reject();
  expect(await rejected.result()).toMatchObject({ outcome: 'rejected' });

  await approved.pause();
  await approved.approve({ by: 'ops', planId });
  await phaseOf(approved, 'paused');
  expect(server.power).toBe('on');
  await approved.resume();
  expect(await approved.result()).toMatchObject({ outcome: 'completed', approval: { by: 'ops', planId } });
  expect(server.power).toBe('off');
});

test.concurrent('a plan is given only once it can be approved, though its limits are slow to read', async () => {
  const { name } = nova().addServer({ name: randomUUID() });
  const select = { cloud, kind: 'server', name } as const;
  const each = { workflow: 'setPower', input: { power: 'reboot' } } as const;
  const job = { select, each, groupBy: 'zone', concurrentGroups: 1, requireApproval: true } as const;
  rig.sandbox.faults.inject({ path: '/servers/detail', times: 2 }, { kind: 'delay', ms: 1500 });
  const fleet = await sdk().start('runFleet', job);
  await fleet.plan();
  expect((await fleet.status()).phase).toBe('awaiting-approval');
  await fleet.reject();
});

test.concurrent('a selected fleet is named after what it selects, and its plan fails when it does', async () => {
  const select = { cloud: 'nowhere', kind: 'server' as const, tags: ['role=web'] };
  const fleet = await sdk().start('runFleet', { select, each: { workflow: 'terminateServer' } });
  expect(fleet.workflowId).toMatch(/^runFleet-terminateServer-role-web-[0-9a-f]{12}$/);
  expect(await errorOf(fleet.plan())).toMatchObject({ type: 'InvalidInput', workflowId: fleet.workflowId });
});

test.concurrent('a queue that no worker polls gets one warning, and a served one none', async () => {
  const [rackhand, deserted] = [sdk(), `unserved-${randomUUID()}`];
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
  for (const taskQueue of [deserted, deserted, rig.taskQueue]) {
    await rackhand.start('setPower', { ...stop('a').input, dryRun: true }, { taskQueue });
  }
  const about = (queue: string) => warn.mock.calls.filter(([message]) => String(message).includes(queue));
  expect(about(deserted)).toEqual([[expect.any(String), expect.objectContaining({ code: 'RACKHAND_NO_WORKER' })]]);
  expect(about(rig.taskQueue)).toEqual([]);
  warn.mockRestore();
});

/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { FleetPlan } from '../../src/contract/fleet';
import { type ServerSpec, volumeIdsOf } from '../../src/sandbox/openstack';
import { wholePlan } from '../../src/sdk/plan';
import { childOf, detailsOf, endingsOf, forceContinueAsNew, planned, terminating } from '../support/fleet';
import { statusOf, useRig } from '../support/rig';

const rig = useRig({
  files: {
    'rackhand.yaml':
      'requestsPerSecond: 500\nprotected: [{ tags: [keep] }]\nprotectedUnlessApproved: [{ tags: [env=prod] }]',
  },
});
const nova = () => rig.sandbox.openstack.nova;
const cinder = () => rig.sandbox.openstack.cinder;
const writesTo = (id: string) => rig.sandbox.journal.writes(id);
const op = (workflow: string, input: object) => ({ workflow, input: { cloud: 'sandbox', ...input } });
const terminate = (input: object = {}) => ({ workflow: 'terminateServer', input });
const reboot = { workflow: 'setPower', input: { power: 'reboot' } };
const stopped = { status: 'SHUTOFF', power: 'off' } as const;

function serversLike(...specs: ServerSpec[]) {
  const prefix = randomUUID().slice(0, 8);
  const servers = specs.map((spec, index) => nova().addServer({ name: `${prefix}-${index}`, ...spec }));
  const select = { cloud: 'sandbox', kind: 'server', name: `${prefix}-*` };
  return { prefix, servers, select, ids: servers.map(({ id }) => id) };
}

/** Starts a selection, and holds it between its first member and the rest. */
async function pausedAfterFirst(first: ReturnType<typeof serversLike>['servers'][0], step: string, input: object) {
  const held = first.behaviour.hold(step as 'destroy');
  const fleet = await rig.start('runFleet', { ...input, concurrency: 1 });
  await held.arrived;
  return { fleet, goOn: () => held.release() };
}

async function resetToStart(fleet: WorkflowHandle, runId?: string) {
  const { workflowId } = fleet;
  const { events } = await rig.client.workflow.getHandle(workflowId, runId).fetchHistory();
  const reset = await rig.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: events!.find((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
    requestId: randomUUID(),
  });
  return rig.client.workflow.result(workflowId, reset.runId);
}

describe('an approval', () => {
  test.concurrent('of a hold does not count for a forced deletion that has taken its workflow ID', async () => {
    const { ids, select } = serversLike({});
    const { fleet, plan } = await planned(rig, { select, each: terminate({ hold: '7d' }) });
    await fleet.terminate();
    const forced = await rig.client.workflow.start('runFleet', {
      ...{ taskQueue: rig.taskQueue, workflowId: fleet.workflowId },
      args: [{ select, each: terminate({ force: true }), requireApproval: true }],
    });
    await statusOf(forced, ({ phase }) => phase === 'awaiting-approval');
    await forced.signal('approve', { by: 'Grace', planId: plan.planId });
    expect(await statusOf(forced)).toMatchObject({
      phase: 'awaiting-approval',
      notCounted: expect.stringContaining(plan.planId),
    });
    await forced.terminate();
    expect(ids.flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('whose planId is null, as from a failed look-up, does not count', async () => {
    const { fleet } = await planned(rig, { select: serversLike({}).select, each: terminate() });
    await fleet.signal('approve', { by: 'Grace', planId: null });
    expect(await statusOf(fleet)).toMatchObject({
      phase: 'awaiting-approval',
      notCounted: expect.stringContaining('null'),
    });
    await fleet.signal('reject', { planId: null });
    expect((await fleet.result()).outcome).toBe('rejected');
  });

  test.concurrent('names one listed plan, however its job is spelt', async () => {
    const { uuid, name } = rig.sandbox.openstack.ironic.addNode({ state: 'active' }).record;
    const idOf = async (input: object, more: object = {}) =>
      (await rig.run('runFleet', { operations: [op('deprovisionHost', input)], dryRun: true, ...more })).planId;
    const [plain, respelt, unerased] = await Promise.all([
      idOf({ hostId: uuid }),
      idOf({ remove: false, hostId: name, reason: 'Rack 7' }, { requestedBy: 'Ada', requireApproval: true }),
      idOf({ hostId: uuid, erase: false }),
    ]);
    expect([respelt === plain, unerased === plain]).toEqual([true, false]);
  });

  test.concurrent('by the requester leaves a protected fleet waiting, also after a continue-as-new', async () => {
    const { ids, select } = serversLike({ metadata: { env: 'prod' } });
    const { fleet, plan } = await planned(rig, { select, each: terminate(), requestedBy: 'Ada' });
    expect(plan.needsApproval).toBe(true);
    await forceContinueAsNew(rig, fleet);
    for (const decision of [{ by: ' ADA ' }, {}]) await fleet.signal('approve', decision);
    expect(await statusOf(fleet)).toMatchObject({
      phase: 'awaiting-approval',
      notCounted: expect.stringContaining('other than the requester'),
    });
    expect(ids.flatMap(writesTo)).toEqual([]);

    await fleet.signal('approve', { by: 'Grace' });
    expect(endingsOf(await fleet.result())).toEqual(['deleted']);
    const { decision, notCounted } = await statusOf(fleet);
    expect([decision, notCounted]).toEqual(['approved', undefined]);
  });

  test.concurrent("fails a member that the plan refused with the plan's own cause", async () => {
    const { scaleway } = rig.sandbox;
    const input = { cloud: 'scaleway', serverId: scaleway.addServer().id, volumeId: scaleway.addVolume().id };
    const { fleet } = await planned(rig, { operations: [op('attachVolume', input)] });
    await fleet.signal('approve');
    expect((await fleet.result()).results).toMatchObject([
      { errorType: 'Conflict', errorMessage: expect.stringContaining('allowDowntime') },
    ]);
  });
});

describe('a selection with no approval', () => {
  test.concurrent('deletes no volume that was attached after its plan', async () => {
    const { servers, ids, select } = serversLike({}, {});
    const each = terminate({ deleteVolumes: true });
    const { fleet, goOn } = await pausedAfterFirst(servers[0]!, 'destroy', { select, each });
    const late = cinder().addVolume().id;
    nova().attach(ids[1]!, late);
    goOn();
    expect(endingsOf(await fleet.result())).toEqual(['deleted', 'PlanChanged']);
    expect([ids[1]!, late].flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('reboots no server that is stopped in its plan, or held by its turn', async () => {
    const { servers, ids, select } = serversLike(stopped, {}, {});
    const { fleet, goOn } = await pausedAfterFirst(servers[1]!, 'reboot', { select, each: reboot });
    const hold = await rig.start('terminateServer', { cloud: 'sandbox', serverId: ids[2], hold: '1h' });
    await statusOf(hold, ({ phase }) => phase === 'holding');
    goOn();
    const result = await fleet.result();
    expect(endingsOf(result)).toEqual(['not-running', 'changed', 'not-running']);
    expect(result).toMatchObject({ outcome: 'completed', succeeded: 1, skipped: 2 });
    expect(servers.map(({ status }) => status)).toEqual(['SHUTOFF', 'ACTIVE', 'SHUTOFF']);
    expect((await fleet.query<FleetPlan>('plan')).members[0]!.warning).toMatch(/not running/);
    await hold.terminate();
  });

  test.concurrent('starts no server whose stop was under way at its turn', async () => {
    const server = rig.sandbox.scaleway.addServer({ state: 'stopping' });
    const select = { cloud: 'scaleway', kind: 'server', ids: [server.id] };
    const fleet = await rig.start('runFleet', { select, each: reboot });
    await statusOf(childOf(rig, fleet, 0, 'setPower'), ({ activity }) => activity?.includes('to leave the state'));
    server.state = 'stopped';
    expect(endingsOf(await fleet.result())).toEqual(['not-running']);
    expect(writesTo(server.id)).toEqual([]);
  });

  test.concurrent('that is reset twice reboots each server once, though new matches sort first', async () => {
    const { prefix, ids, select } = serversLike({});
    const fleet = await rig.start('runFleet', { select, each: reboot, maxFailures: 9 });
    await fleet.result();
    const second = nova().addServer({ name: `${prefix}-#2` }).id;
    expect((await resetToStart(fleet)).results).toMatchObject([
      { id: ids[0], errorType: 'Conflict', workflowId: childOf(rig, fleet, 0, 'setPower').workflowId },
      { id: second, outcome: 'changed' },
    ]);
    const third = nova().addServer({ name: `${prefix}-#1` }).id;
    expect(endingsOf(await resetToStart(fleet))).toEqual(['changed', 'Conflict', 'Conflict']);
    expect([...ids, second, third].map((id) => writesTo(id).length)).toEqual([1, 1, 1]);
  });
});

test.concurrent('a server that a listed reboot only starts is no canary', async () => {
  const { servers, ids } = serversLike(stopped, {}, {});
  const canary = servers[1]!.behaviour.hold('reboot');
  const operations = ids.map((serverId) => op('setPower', { serverId, power: 'reboot' }));
  const fleet = await rig.start('runFleet', { operations, canary: 1 });
  await canary.arrived;
  expect((await statusOf(fleet)).fleet).toMatchObject({ succeeded: 1, running: 1 });
  canary.release();
  expect((await fleet.result()).succeeded).toBe(3);
});

describe('a plan', () => {
  test.concurrent('puts one deletion before 1,000 protected members, and has them all', async () => {
    const { prefix, select } = serversLike(...Array(1000).fill({ tags: ['keep'] }));
    const { id } = nova().addServer({ name: `${prefix}-last` });
    const input = { select: { ...select, max: 2000 }, each: terminate(), dryRun: true };
    const fleet = await rig.start('runFleet', input);
    const { steps, results } = await fleet.result();
    expect(steps[0]).toContain(id);
    expect(results).toContainEqual(expect.objectContaining({ id }));
    const { members } = await wholePlan(fleet);
    expect(members.filter(({ refusal }) => refusal)).toHaveLength(1000);
    expect(members[1000]!.effects).toContainEqual(expect.objectContaining({ action: 'delete', id }));
  });

  test.concurrent('shows the filter, the options, the volumes that are kept, and when it was made', async () => {
    const { servers, select } = serversLike({ volumes: [{}] });
    const { fleet, plan } = await planned(rig, { select, each: terminate({ force: true }) });
    expect(plan).toMatchObject({
      filter: [`name: ${select.name}`],
      members: [{ input: { force: true }, keptVolumeIds: volumeIdsOf(servers[0]!) }],
    });
    expect(Date.parse(plan.plannedAt!)).toBeGreaterThanOrEqual(+(await fleet.describe()).startTime);
    expect(await detailsOf(fleet)).toMatch(/Planned at 2[^]*Filter[^]*name: [^]*Options[^]*force: true/);
    await fleet.terminate();
  });

  test.concurrent('and its result name a member that finds nothing', async () => {
    const missing = randomUUID();
    const warning = expect.stringContaining(`There is no server ${missing}`);
    const { fleet, plan } = await planned(rig, { operations: [terminating(missing)] });
    expect(plan.members).toMatchObject([{ warning }]);
    await fleet.signal('approve');
    expect((await fleet.result()).results).toMatchObject([{ outcome: 'already-gone', warning }]);
    expect(await detailsOf(fleet)).toMatch(/a warning from 1 of 1[^]*First warnings/);
  });

  test.concurrent('and its result name a selected ID that matches nothing', async () => {
    const [missing, { id }] = [randomUUID(), nova().addServer()];
    const select = { cloud: 'sandbox', kind: 'server', ids: [id.toUpperCase(), missing] };
    const fleet = await rig.start('runFleet', { select, each: terminate() });
    const warning = `No server matches these of select.ids: ${missing}.`;
    expect(await fleet.result()).toMatchObject({ succeeded: 1, warning });
    expect(await fleet.query('plan')).toMatchObject({ warning });
  });
});

test.concurrent("a host's name and UUID on another task queue count as one host", async () => {
  const taskQueue = `site-${randomUUID()}`;
  await rig.startWorker({ TEMPORAL_TASK_QUEUE: taskQueue });
  const { uuid, name } = rig.sandbox.openstack.ironic.addNode({ state: 'active' }).record;
  const operations = [name, uuid].map((hostId) => ({ ...op('setPower', { hostId, power: 'off' }), taskQueue }));
  const { fleet, plan } = await planned(rig, { operations });
  expect(plan.members.map(({ after }) => after)).toEqual([undefined, 0]);
  await fleet.terminate();
});

// Plans, holds, hooks, notifications and selected fleets, on a worker that has a webhook and tells it of everything.
import type { WorkflowHandle } from '@temporalio/client';
import { HOUR } from '../../../src/contract/duration';
import { notifyEvents } from '../../../src/contract/notify';
import type { ServerSpec } from '../../../src/sandbox/openstack';
import { eventually } from '../../support/eventually';
import { childOf, endingsOf, planned, useTickets, windowBetween } from '../../support/fleet';
import { failureOf } from '../../support/rig';
import { Scene } from '../../support/scaleway-scene';
import { expectEnd, inPhase, openstack, save, useRecordingRig } from './recorder';

const tickets = useTickets(`protected: [{ tags: [keep] }]
protectedUnlessApproved: [{ tags: [env=prod] }]
notify: [{ webhook: tickets, on: [${notifyEvents.join(', ')}] }]`);
const rig = useRecordingRig(tickets.files);
const nova = () => rig.sandbox.openstack.nova;
const cinder = () => rig.sandbox.openstack.cinder;
const webhook = { type: 'webhook', name: 'tickets' };
const reboot = { workflow: 'setPower', input: { power: 'reboot' } };

const start = (workflow: string, input: object) => rig.start(workflow, { ...openstack, ...input });

async function expectFailure(name: string, handle: WorkflowHandle, type: string) {
  expect(await failureOf(handle)).toMatchObject({ type });
  await save(`${name}.failed`, handle);
}

function childOfType(parent: WorkflowHandle, type: string) {
  return eventually(async () => {
    const { events } = await parent.fetchHistory();
    const children = events!.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
    const child = children.find(({ workflowType }) => workflowType?.name === type);
    return child && rig.client.workflow.getHandle(child.workflowExecution!.workflowId!);
  });
}

/** Servers in order of name, and the selection that finds only them. */
function serversLike(prefix: string, ...specs: ServerSpec[]) {
  const servers = specs.map((spec, index) => nova().addServer({ name: `${prefix}-${index}`, ...spec }));
  return { servers, select: { cloud: 'sandbox', kind: 'server', name: `${prefix}-*` } };
}

test.concurrent("a user's own workflows as hooks", async () => {
  const taskQueue = await rig.startUserWorker();
  const input = { serverId: nova().addServer().id, power: 'reboot' };
  const hooks = (before: string) => [{ type: 'workflow', taskQueue, before, after: 'echo' }];
  const waiting = await start('setPower', { ...input, hooks: hooks('awaitGo') });
  const before = await childOfType(waiting, 'awaitGo');
  await save('setPower.workflow-hook.running', waiting);
  await before.signal('go');
  await expectEnd('setPower.workflow-hook', waiting);
  const refused = await start('setPower', { ...input, hooks: hooks('refuse') });
  await expectFailure('setPower.workflow-hook', refused, 'HookFailed');
});

test.concurrent('a hypervisor that is drained, and one that cannot be', async () => {
  const { hypervisors, ironic } = rig.sandbox.openstack;
  const [host, spare] = ['compute-1', 'compute-2'].map((name) => hypervisors.addService(name, { zone: 'racks' }).host);
  const [hostId, spareId] = [host, spare].map((name) => ironic.addNode({ name, state: 'active' }).id);
  const input = { power: 'reboot', hooks: [{ type: 'hypervisor', cloud: 'sandbox-admin' }] };
  const guest = nova().addServer({ host, fail: { migrate: 1 } });
  nova().addServer({ host, status: 'SHUTOFF' });
  const migrate = guest.behaviour.hold('migrate');
  const draining = await start('setPower', { ...input, hostId });
  await migrate.arrived;
  await save('setPower.hypervisor.running', draining);
  migrate.release();
  await expectEnd('setPower.hypervisor', draining);

  guest.behaviour.fail('migrate', -1);
  const stuck = await start('setPower', { ...input, hostId: spareId, retry: { maximumAttempts: 1 } });
  await expectFailure('setPower.hypervisor', stuck, 'HookFailed');
});

test.concurrent('webhooks that are waited for, undone after a failure, and not undone', async () => {
  const { id: serverId, behaviour } = nova().addServer();
  const input = { serverId, power: 'reboot', hooks: [webhook, webhook] };
  await expectEnd('setPower.webhook.dry-run', await start('setPower', { ...input, dryRun: true }));
  tickets.answer(serverId, () => ({ status: 503 }));
  const waiting = await start('setPower', input);
  await eventually(() => tickets.about(serverId).length);
  await save('setPower.webhook.running', waiting);
  tickets.answer(serverId, () => ({ status: 200 }));
  await expectEnd('setPower.webhook', waiting);

  behaviour.fail('stop', -1);
  const failing = await start('setPower', { ...input, power: 'off', retry: { maximumAttempts: 1 } });
  await expectFailure('setPower.webhook-undone', failing, 'OperationFailed');

  const other = nova().addServer().id;
  tickets.answer(other, ({ event }) => ({ status: event === 'after' ? 409 : 200 }));
  await expectFailure(
    'setPower.webhook-not-undone',
    await start('setPower', { ...input, serverId: other }),
    'HookFailed',
  );

  const scene = new Scene(rig);
  await expectEnd('attachVolume.webhook-window', await scene.attach(scene.local(), { hooks: [webhook] }));
  await expectEnd('serverLock.webhook-window', scene.lock);
});

test.concurrent('approved effects that have changed, and the news of it', async () => {
  const input = { serverId: nova().addServer({ name: 'web-1' }).id, expect: { name: 'web-*' } };
  const effects = async () => (await (await start('terminateServer', { ...input, dryRun: true })).result()).effects;
  const approvedEffects = await effects();
  nova().attach(input.serverId, cinder().addVolume().id, { deleteOnTermination: true });
  tickets.answer(input.serverId, () => ({ status: 503 }));
  const changed = await start('terminateServer', { ...input, approvedEffects });
  await expectFailure('terminateServer.plan-changed', changed, 'PlanChanged');

  const news = await childOfType(changed, 'sendNotification');
  await eventually(() => tickets.about(input.serverId).length);
  await save('sendNotification.running', news);
  tickets.answer(input.serverId, () => ({ status: 200 }));
  await expectEnd('sendNotification', news);
  const approved = await start('terminateServer', { ...input, approvedEffects: await effects() });
  await expectEnd('terminateServer.approved', approved);
});

test.concurrent('holds that are cancelled, spared and completed', async () => {
  const { id: serverId, behaviour } = nova().addServer();
  tickets.answer(serverId, ({ event }) => ({ status: ['before', 'after'].includes(event) ? 200 : 403 }));
  const holding = await start('terminateServer', { serverId, hold: '7d', hooks: [webhook] });
  await expectEnd('sendNotification.refused', await childOfType(holding, 'sendNotification'));
  await save('terminateServer.hold.running', holding);
  await holding.cancel();
  await expectEnd('terminateServer.hold', holding, 'CANCELLED');

  // Other work has the lock when the hold ends, and the server is started meanwhile.
  const [stop, attach] = [behaviour.hold('stop'), behaviour.hold('attach')];
  const spared = await start('terminateServer', { serverId, hold: '100ms' });
  await stop.arrived;
  await start('attachVolume', { serverId, volumeId: cinder().addVolume().id });
  await rig.queue(serverId, ({ waiting }) => waiting.length);
  stop.release();
  await attach.arrived;
  nova().update(serverId, { status: 'ACTIVE', power: 'on' });
  attach.release();
  expect(await spared.result()).toMatchObject({ outcome: 'spared' });
  await expectEnd('terminateServer.hold-spared', spared);

  await expectEnd('terminateServer.hold', await start('terminateServer', { serverId, hold: '100ms' }));
});

test.concurrent('a selected fleet that a second person approves, with groups, a canary and a cooldown', async () => {
  const { servers, select } = serversLike(
    'rollout',
    { zone: 'a', metadata: { env: 'prod' } },
    { zone: 'b' },
    { zone: 'a' },
    { zone: 'b', tags: ['keep'] },
    { zone: 'b' },
    { zone: 'b' },
  );
  const input = {
    ...{ select, each: { workflow: 'terminateServer', input: { hooks: [webhook] } }, requestedBy: 'Ada' },
    ...{ groupBy: 'zone', concurrentGroups: 1, concurrencyPerGroup: 2, canary: 1, cooldown: '500ms', maxFailures: 1 },
    maintenanceWindow: windowBetween(Date.now() - HOUR, Date.now() + HOUR),
  };
  await expectEnd('runFleet.selected.dry-run', await rig.start('runFleet', { ...input, dryRun: true }));
  const { fleet, plan } = await planned(rig, input);
  await save('runFleet.selected.approval.running', fleet);
  nova().update(servers[4]!.id, { name: 'renamed' });
  nova().attach(servers[5]!.id, cinder().addVolume().id, { deleteOnTermination: true });
  const destroy = servers[2]!.behaviour.hold('destroy');
  await fleet.signal('approve', { by: 'Grace', planId: 'stale' });
  await fleet.signal('approve', { by: 'Grace', comment: 'Ticket 12', planId: plan.planId });
  await destroy.arrived;
  await save('runFleet.selected.running', fleet);
  destroy.release();
  const endings = ['deleted', 'deleted', 'deleted', 'protected', 'no-longer-matches', 'PlanChanged'];
  expect(endingsOf(await fleet.result())).toEqual(endings);
  await expectEnd('runFleet.selected', fleet);
  await expectEnd('terminateServer.member', childOf(rig, fleet, 0, 'terminateServer'));
  await expectEnd('terminateServer.no-longer-matches', childOf(rig, fleet, 4, 'terminateServer'));
});

test.concurrent('selected fleets that are outside their window, rejected, and halted by a canary', async () => {
  const { select } = serversLike('waiting', { fail: { stop: -1 } }, {});
  const maintenanceWindow = windowBetween(Date.now() + 2 * HOUR, Date.now() + 3 * HOUR);
  const outside = await rig.start('runFleet', { select, each: reboot, maintenanceWindow });
  await inPhase(outside, 'outside-window');
  await save('runFleet.outside-window.running', outside);
  await outside.cancel();
  await expectEnd('runFleet.outside-window', outside, 'CANCELLED');

  const { fleet: rejected } = await planned(rig, { select, each: reboot });
  await rejected.signal('reject', { by: 'Grace', comment: 'Not today' });
  await expectEnd('runFleet.selected.rejected', rejected);

  const each = { workflow: 'setPower', input: { power: 'off', retry: { maximumAttempts: 1 } } };
  const halted = await rig.start('runFleet', { select, each, canary: 1, maxFailures: 9 });
  expect(await halted.result()).toMatchObject({ outcome: 'halted' });
  await expectEnd('runFleet.canary-halted', halted);
});

test.concurrent('a selected fleet that is paused, resumed, and called off while its members hold', async () => {
  const { servers, select } = serversLike('holding', {}, {});
  const stop = servers[0]!.behaviour.hold('stop');
  const each = { workflow: 'terminateServer', input: { hold: '1h' } };
  const fleet = await rig.start('runFleet', { select, each, concurrency: 1 });
  const member = (index: number) => childOf(rig, fleet, index, 'terminateServer');
  await stop.arrived;
  await fleet.signal('pause');
  stop.release();
  await inPhase(member(0), 'holding');
  await inPhase(fleet, 'paused');
  await save('runFleet.selected.paused.running', fleet);
  await fleet.signal('resume');
  await inPhase(member(1), 'holding');
  await fleet.cancel();
  await expectEnd('runFleet.selected', fleet, 'CANCELLED');
  await expectEnd('terminateServer.member-hold', member(0), 'CANCELLED');
});

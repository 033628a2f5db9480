import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkflowHandle } from '@temporalio/client';
import { Rackhand } from '../../src/sdk/rackhand';
import { createNamespace } from '../product/support/namespace';
import { eventually } from '../support/eventually';
import { detailsOf, endingsOf, planned, useTickets } from '../support/fleet';
import { novaOf } from '../support/nova-rig';
import { replayErrors } from '../support/replay';
import { endOf, failureOf, quickRetry, statusOf, useRig } from '../support/rig';
import { Scene } from '../support/scaleway-scene';
import { hostSpec, IronicSite, secretFiles } from './hosts/sites';

// A freeze of the namespace would stop every other file's work.
const namespace = `freeze-${randomUUID()}`;
beforeAll(() => createNamespace(namespace));
const logging = (word: string) => ({ exec: ['sh', '-c', `echo ${word} >>$RACKHAND_NAME.log`] });
const commands = { upgrade: logging('upgrade'), noout: logging('noout'), unset: logging('unset') };
const tickets = useTickets(`requestsPerSecond: 1000\ncommands: ${JSON.stringify(commands)}`);
beforeAll(() => void Object.assign(tickets.files, secretFiles));
const rig = useRig({ namespace, files: tickets.files });
// Older versions know no parents.
beforeAll(() => void (rig.sandbox.openstack.ironic.maxVersion = 96));

const { addServer, writesTo } = novaOf(rig);
const rackhand = () => new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
const inPhase = (run: WorkflowHandle, wanted: string) => statusOf(run, ({ phase }) => phase === wanted);
const reboot = (input: object) => rig.start('setPower', { ...input, power: 'reboot' });
const outcomeOf = async (run: WorkflowHandle) => (await run.result()).outcome;
const SAID = 'the namespace is frozen by Ada until it is thawed: Quarter end';
const drain = { type: 'kubernetes', context: 'sandbox' };
const webhook = { type: 'webhook', name: 'tickets' };

function addMachine(spec = {}) {
  const name = `m${randomUUID().slice(0, 8)}`;
  const log = join(rig.folder, `${name}.log`);
  const ran = () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []);
  return { ...addServer({ name, ...spec }), name, ran };
}

/** Keeps a run in the before half of its webhook, until the function that this returns is called. */
async function stalled(serverId: string, start: () => Promise<WorkflowHandle>) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  tickets.answer(serverId, () => released);
  const run = await start();
  await eventually(() => tickets.about(serverId)[0]);
  return { run, release };
}

/** Each story awaits `frozen`, and then `thawed`. Either returns once all the stories have come that far. */
type Story = (frozen: () => Promise<void>, thawed: () => Promise<void>) => Promise<void>;

const stories: Record<string, Story> = {
  async 'stops a campaign between two members'(frozen, thawed) {
    const servers = [addServer(), addServer()];
    const first = servers[0]!.server.behaviour.hold('destroy');
    const operations = servers.map(({ input }) => ({ workflow: 'terminateServer', input }));
    const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
    await first.arrived;
    await frozen();
    first.release();
    const status = await inPhase(fleet, 'frozen');
    expect([status.fleet?.succeeded, writesTo(servers[1]!.serverId)]).toEqual([1, []]);
    expect(await detailsOf(fleet)).toContain('Quarter end');
    await thawed();
    expect(endingsOf(await fleet.result())).toEqual(['deleted', 'deleted']);
  },

  async "stops a Schedule's next run, which holds no lock and says who froze"(frozen, thawed) {
    const { serverId, input } = addServer();
    const schedule = await rig.client.schedule.create({
      scheduleId: randomUUID(),
      spec: {},
      action: { type: 'startWorkflow', workflowType: 'terminateServer', taskQueue: rig.taskQueue, args: [input] },
    });
    await frozen();
    await schedule.trigger();
    const { action } = await eventually(async () => (await schedule.describe()).info.recentActions[0]!);
    const run = rig.client.workflow.getHandle(action.workflow.workflowId);
    expect(await inPhase(run, 'frozen')).toMatchObject({
      activity: `Waiting, because ${SAID}`,
      freeze: { requestedBy: 'Ada', reason: 'Quarter end' },
    });
    await eventually(async () => (await rig.lock(serverId).describe()).status.name === 'COMPLETED');
    expect(writesTo(serverId)).toEqual([]);
    await thawed();
    expect(await outcomeOf(run)).toBe('deleted');
  },

  async "keeps a hold's deletion waiting, and still spares a server that is started"(frozen, thawed) {
    const [doomed, wanted] = [addServer(), addServer()];
    const stops = [doomed, wanted].map(({ server }) => server.behaviour.hold('stop'));
    const [deletion, sparing] = await Promise.all(
      [doomed, wanted].map(({ input }) => rig.start('terminateServer', { ...input, hold: '1s' })),
    );
    await Promise.all(stops.map(({ arrived }) => arrived));
    await frozen();
    stops.forEach((stop) => stop.release());
    await Promise.all([deletion!, sparing!].map((run) => inPhase(run, 'frozen')));
    expect([doomed.server.status, writesTo(doomed.serverId).length]).toEqual(['SHUTOFF', 1]);
    await rig.run('setPower', { ...wanted.input, power: 'on' });
    await thawed();
    expect([await outcomeOf(deletion!), await outcomeOf(sparing!)]).toEqual(['deleted', 'spared']);
    expect(writesTo(doomed.serverId).map(({ method }) => method)).toEqual(['POST', 'DELETE']);
  },

  async 'has a blocked drain give up its cordon, and runs its hooks afresh'(frozen, thawed) {
    const { kubernetes: cluster } = rig.sandbox;
    const { serverId, input, name, ran } = addMachine();
    const node = cluster.addNode({ machineId: serverId, pool: name });
    const budget = cluster.addBudget('strict', cluster.addWorkload({ name: 'web', namespace: name }), 1);
    const run = await reboot({
      ...input,
      hooks: [webhook, { type: 'command', before: 'noout', after: 'unset' }, drain],
    });
    await statusOf(run, ({ activity }) => activity?.includes('strict'));
    await frozen();
    await inPhase(run, 'frozen');
    budget.minAvailable = 0;
    expect([node.cordonedBy, ran(), writesTo(serverId)]).toEqual([undefined, ['noout', 'unset'], []]);
    await thawed();
    expect(await run.result()).toMatchObject({ outcome: 'changed' });
    expect(ran()).toEqual(['noout', 'unset', 'noout', 'unset']);
    const events = [...new Map(tickets.about(serverId).map((event) => [event.webhookId, event])).values()];
    expect(events.map(({ event, errorType, outcome }) => errorType ?? outcome ?? event)).toEqual([
      ...['before', 'HeldBack', 'before', 'changed'],
    ]);
    expect(await replayErrors([{ workflowId: run.workflowId, history: await run.fetchHistory() }])).toEqual([]);
  },

  async 'lets no pod be evicted by a drain that was asked for before'(frozen, thawed) {
    const { kubernetes: cluster, journal } = rig.sandbox;
    const { serverId, input, name } = addMachine();
    const node = cluster.addNode({ machineId: serverId, pool: name });
    cluster.addWorkload({ name: 'web', namespace: name });
    const { run, release } = await stalled(serverId, () => reboot({ ...input, hooks: [webhook, drain] }));
    await frozen();
    release();
    await inPhase(run, 'frozen');
    expect([node.cordonedBy, journal.requests({ path: `/${name}/pods/` })]).toEqual([undefined, []]);
    await thawed();
    expect(await outcomeOf(run)).toBe('changed');
  },

  async 'lets no guest be migrated, and has its compute service enabled again'(frozen, thawed) {
    const { nova, hypervisors, ironic } = rig.sandbox.openstack;
    const host = `compute-${randomUUID().slice(0, 8)}`;
    const [service, spare] = [host, `spare-${host}`].map((name) => hypervisors.addService(name, { zone: host }));
    const hostId = ironic.addNode({ name: host, state: 'active' }).record.uuid;
    const guest = nova.addServer({ host });
    const hooks = [webhook, { type: 'hypervisor', cloud: 'sandbox-admin' }];
    const { run, release } = await stalled(hostId, () => reboot({ cloud: 'sandbox', hostId, hooks }));
    await frozen();
    release();
    await inPhase(run, 'frozen');
    expect([service!.status, writesTo(guest.id)]).toEqual(['enabled', []]);
    await thawed();
    expect([await outcomeOf(run), guest.host]).toEqual(['changed', spare!.host]);
  },

  async 'begins no hook of work that is asked for later'(frozen, thawed) {
    const { serverId, input } = addServer();
    await frozen();
    const run = await reboot({ ...input, hooks: [webhook] });
    await inPhase(run, 'frozen');
    expect(tickets.about(serverId)).toEqual([]);
    await thawed();
    expect(await outcomeOf(run)).toBe('changed');
  },

  async "stops a detach, a move, a volume's deletion and the stop that an attach needs"(frozen, thawed) {
    const [from, other, to] = [addServer({ volumes: [{}] }), addServer({ volumes: [{}] }), addServer()];
    const spare = rig.sandbox.openstack.cinder.addVolume();
    const scene = new Scene(rig);
    await frozen();
    const runs = await Promise.all([
      rig.start('detachVolume', { ...from.input, volumeId: from.volumeIds[0] }),
      rig.start('moveVolume', { cloud: 'sandbox', volumeId: other.volumeIds[0], toServerId: to.serverId }),
      rig.start('deleteVolume', { cloud: 'sandbox', volumeId: spare.id }),
      scene.attach(scene.local()),
    ]);
    await Promise.all(runs.map((run) => inPhase(run, 'frozen')));
    expect([from.serverId, other.serverId, to.serverId, spare.id, scene.id].flatMap(writesTo)).toEqual([]);
    await thawed();
    expect(await Promise.all(runs.map(outcomeOf))).toEqual(['detached', 'moved', 'deleted', 'attached']);
    expect(scene.power).toEqual({ state: 'running', stops: 1, starts: 1 });
  },

  async 'stops a command, and leaves its machine in service'(frozen, thawed) {
    const { input, ran } = addMachine();
    await frozen();
    const run = await rig.start('maintainMachine', { ...input, run: ['upgrade'] });
    expect([(await inPhase(run, 'frozen')).effects, ran()]).toEqual([[], []]);
    await thawed();
    expect([await outcomeOf(run), ran()]).toEqual(['maintained', ['upgrade']]);
  },

  async 'keeps a managed host running, and counts no failure'(frozen, thawed) {
    const site = new IronicSite(rig);
    const host = hostSpec(site.addBmc('on').address, { adopt: true });
    const manager = await site.start('manageHost', { host, desired: { power: 'on' } });
    await inPhase(manager, 'steady');
    await frozen();
    await manager.executeUpdate('setDesired', { args: [{ power: 'off' }] });
    const power = () => site.ironic.node(host.name).machine.power;
    expect([(await inPhase(manager, 'frozen')).errorCount, power()]).toEqual([0, 'on']);
    await thawed();
    await eventually(() => power() === 'off');
    await manager.cancel();
  },

  async "keeps an inspection and a deployment from cutting a child's power"(frozen, thawed) {
    const site = new IronicSite(rig);
    const hostIds = [site.addFree(), site.addFree()];
    for (const hostId of hostIds) site.ironic.node(site.addRunning()).record.parent_node = hostId;
    await frozen();
    const inspection = await site.start('inspectHost', { hostId: hostIds[0] });
    const deployment = await site.start('provisionHost', { hostId: hostIds[1], ...site.image });
    for (const run of [inspection, deployment]) await inPhase(run, 'frozen');
    await deployment.cancel();
    await endOf(deployment);
    expect([hostIds.flatMap((id) => site.writes(id)), (await statusOf(deployment)).leftBehind ?? []]).toEqual([[], []]);
    await thawed();
    expect(await outcomeOf(inspection)).toBe('inspected');
  },

  async 'stops no after half, no start and no attach'(frozen) {
    const [rebooting, stopped] = [addMachine(), addMachine({ status: 'SHUTOFF' })];
    const hooks = [{ type: 'command', before: 'noout', after: 'unset' }];
    const boot = rebooting.server.behaviour.hold('reboot');
    const run = await reboot({ ...rebooting.input, hooks });
    await boot.arrived;
    await frozen();
    boot.release();
    expect([await outcomeOf(run), rebooting.ran()]).toEqual(['changed', ['noout', 'unset']]);
    expect(await rig.run('setPower', { ...stopped.input, power: 'on', hooks })).toMatchObject({ outcome: 'changed' });
    const volumeId = rig.sandbox.openstack.cinder.addVolume().id;
    expect(await rig.run('attachVolume', { ...stopped.input, volumeId })).toMatchObject({ outcome: 'attached' });
  },

  async 'lets a termination that has begun delete its volumes'(frozen) {
    const { server, input, volumeIds } = addServer({ volumes: [{}] });
    const destroy = server.behaviour.hold('destroy');
    const run = await rig.start('terminateServer', { ...input, deleteVolumes: true });
    await destroy.arrived;
    await frozen();
    destroy.release();
    expect(await run.result()).toMatchObject({ deletedVolumeIds: volumeIds });
  },

  async 'shows in plans, and lets through what ignores it for a reason'(frozen) {
    const { input } = addServer();
    const ignoring = { ...input, ignoreFreeze: true };
    const fleetOf = (member: object) => ({ operations: [{ workflow: 'terminateServer', input: member }] });
    await frozen();
    expect((await rig.run('terminateServer', { ...input, dryRun: true })).warning).toContain(SAID);
    const refusals = [await rig.fail('terminateServer', ignoring), await rig.fail('runFleet', fleetOf(ignoring))];
    expect(refusals).toMatchObject(Array(2).fill({ type: 'InvalidInput', message: expect.stringContaining('reason') }));

    const obeying = await planned(rig, fleetOf(input));
    const { fleet, plan } = await planned(rig, { ...fleetOf(ignoring), reason: 'It is compromised' });
    expect(plan).toMatchObject({ freezes: [{ reason: 'Quarter end' }] });
    expect(plan.planId).not.toBe(obeying.plan.planId);
    await Promise.all([obeying.fleet.signal('reject'), fleet.signal('approve')]);
    expect(endingsOf(await fleet.result())).toEqual(['deleted']);
  },

  async 'has a lone operation wait only until its timeout'(frozen) {
    const { serverId, input } = addServer();
    await frozen();
    const { type } = await failureOf(await reboot({ ...input, timeout: '5s' }));
    expect([type, writesTo(serverId)]).toEqual(['TimedOut', []]);
  },
};

/** Calls `action` once every story has either arrived or ended. */
function barrier(names: string[], action: () => Promise<unknown>) {
  const missing = new Set(names);
  let open!: (done: Promise<unknown>) => void;
  const opened = new Promise<unknown>((resolve) => (open = resolve));
  return async (name: string) => {
    if (missing.delete(name) && missing.size === 0) open(action());
    await opened;
  };
}

describe('a freeze that outlasts its worker', () => {
  const endings = new Map<string, Promise<void>>();

  beforeAll(async () => {
    const names = Object.keys(stories);
    const frozen = barrier(names, () => rackhand().freeze({ reason: 'Quarter end', requestedBy: 'Ada' }));
    const thawed = barrier(names, async () => {
      // A worker that stops hands its waits on at once, however long they have lasted.
      await rig.workers[0]!.stop('SIGTERM');
      await rackhand().thaw({ requestedBy: 'Grace', reason: 'Books closed' });
      await rig.startWorker();
    });
    for (const [name, story] of Object.entries(stories)) {
      const told = story(
        () => frozen(name),
        () => thawed(name),
      );
      endings.set(
        name,
        told.finally(() => frozen(name).then(() => thawed(name))),
      );
    }
    await Promise.allSettled(endings.values());
  }, 240_000);

  test.each(Object.keys(stories))('%s', (name) => expect(endings.get(name)).resolves.toBeUndefined());
});

/** Once a line has each of these words. */
async function auditLines(...words: string[]) {
  const lines = () =>
    rig.workers.flatMap((worker) => worker.output().split('\n')).filter((line) => /"audit":true/.test(line));
  return Promise.all(
    words.map(async (word) => JSON.parse(await eventually(() => lines().find((line) => line.includes(word))!))),
  );
}

test('a freeze and a thaw are audit lines, though no worker ran at the thaw', async () => {
  expect(await auditLines('Quarter end', 'Books closed', 'It is compromised","ignoreFreeze')).toMatchObject([
    { action: 'freeze', requestedBy: 'Ada' },
    { action: 'thaw', result: 'thawed', requestedBy: 'Grace' },
    { ignoreFreeze: true, result: 'accepted' },
  ]);
});

test("a cloud's freeze binds every name of its endpoint and no other, is never shortened, and survives a crash", async () => {
  const first = await rackhand().freeze({ cloud: 'sandbox-admin', reason: 'Storage incident', for: '1h' });
  const { serverId, input } = addServer();
  const run = await reboot(input);
  await inPhase(run, 'frozen');
  expect(await new Scene(rig).run('setPower', { power: 'off' })).toMatchObject({ outcome: 'changed' });
  const again = (more: object) => rig.run('freeze', { cloud: 'sandbox', reason: 'Again', ...more });
  expect(await again({ for: '1s' })).toEqual({ outcome: 'already-frozen', freeze: first.freeze });
  expect(await again({})).toMatchObject({ outcome: 'frozen' });
  await statusOf(run, ({ freeze }) => freeze?.reason === 'Again');

  await rig.workers.at(-1)!.stop('SIGKILL');
  await rig.startWorker();
  expect([await rackhand().thaw(), writesTo(serverId)]).toEqual([{ outcome: 'not-frozen' }, []]);
  expect(await rig.run('thaw', { cloud: 'sandbox' })).toMatchObject({ outcome: 'thawed' });
  expect([await outcomeOf(run), writesTo(serverId).length]).toEqual(['changed', 1]);
});

test.each([
  ['sandbox', 'sandbox-application'],
  ['sandbox-application', 'sandbox'],
  ['sandbox-application', 'sandbox-application/RegionOne'],
])('a freeze of %s binds %s, though only one of them names the region', async (frozen, cloud) => {
  await rackhand().freeze({ cloud: frozen, reason: 'Storage incident' });
  const { serverId, input } = addServer();
  const run = await rig.start('terminateServer', { ...input, cloud });
  await inPhase(run, 'frozen');
  expect(writesTo(serverId)).toEqual([]);
  await rackhand().thaw({ cloud: frozen });
  expect(await outcomeOf(run)).toBe('deleted');
});

test("a freeze of one region leaves another's work alone", async () => {
  await rackhand().freeze({ cloud: 'sandbox/RegionTwo', reason: 'Storage incident' });
  for (const cloud of ['sandbox', 'sandbox-application'])
    expect(await outcomeOf(await reboot({ ...addServer().input, cloud }))).toBe('changed');
  await rackhand().thaw({ cloud: 'sandbox/RegionTwo' });
});

test('a freeze lapses by itself, with an audit line', async () => {
  const { freeze } = await rackhand().freeze({ reason: 'Brief', for: '2s' });
  const { serverId, input } = addServer();
  await rig.run('terminateServer', { ...input, retry: quickRetry });
  expect(writesTo(serverId)[0]!.receivedAt).toBeGreaterThanOrEqual(Date.parse(freeze.until!));
  expect(await auditLines('"lapsed"')).toMatchObject([{ action: 'thaw', at: freeze.until }]);
});

test('a freeze whose memo cannot be read holds', async () => {
  const options = { workflowId: 'rackhand-freeze', taskQueue: 'nobody', memo: { rackhandFreeze: { until: 'soon' } } };
  await rig.client.workflow.start('freezeMarker', options);
  const run = await reboot(addServer().input);
  expect((await inPhase(run, 'frozen')).activity).toContain('cannot be read');
  await rackhand().thaw();
  expect(await outcomeOf(run)).toBe('changed');
});

test.each([
  [{}, 'reason'],
  [{ reason: ' ' }, 'reason'],
  [{ reason: 'x', for: 60 }, 'needs a unit'],
  [{ reason: 'x', cloud: 'sandbx' }, 'Unknown cloud'],
  [{ reason: 'x', cloud: null }, 'whole namespace'],
  [{ reason: 'x', clod: 'sandbox' }, 'unknown field'],
])('the workflow freeze fails for %j', async (input, words) => {
  expect(await rig.fail('freeze', input)).toMatchObject({
    type: 'InvalidInput',
    message: expect.stringContaining(words),
  });
});

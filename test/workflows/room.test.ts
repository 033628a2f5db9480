import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listEntries } from '../../src/cli/ls';
import { freePort } from '../../src/dev/ports';
import { createNamespace } from '../product/support/namespace';
import { eventually } from '../support/eventually';
import { detailsOf, endingsOf, useTickets } from '../support/fleet';
import { shortTimeout } from '../support/nova-rig';
import { replayErrors } from '../support/replay';
import { endOf, failureOf, statusOf, useRig } from '../support/rig';
import { outcomeOf, roomOf, teamPolicies, waitingBehind } from '../support/room';
import { Scene } from '../support/scaleway-scene';
import { hostSpec, IronicSite, secretFiles } from './hosts/sites';

const policies = {
  ...teamPolicies(21),
  instances: { select: { cloud: 'scaleway', kind: 'server' } },
  hosts: { select: { cloud: 'sandbox', kind: 'host' } },
  nodes: {
    select: { cloud: 'sandbox', kind: 'server', tags: ['role=node'] },
    hooks: [{ type: 'kubernetes', context: 'sandbox' }],
  },
};
const commands = {
  slow: { exec: ['sh', '-c', 'touch begun; until [ -e go -o ! -e $PWD/rackhand.yaml ]; do sleep 0.1; done'] },
};
const tickets = useTickets(
  `requestsPerSecond: 1000\npolicies: ${JSON.stringify(policies)}\ncommands: ${JSON.stringify(commands)}`,
);
const env: Record<string, string> = {};
beforeAll(async () => {
  Object.assign(tickets.files, secretFiles);
  env.RACKHAND_METRICS_ADDRESS = `127.0.0.1:${await freePort()}`;
});
// A listing of a shared namespace would query every run that other files have left, with no worker to answer.
const namespace = `room-${randomUUID()}`;
beforeAll(() => createNamespace(namespace));
const rig = useRig({ namespace, files: tickets.files, env });
const { addMachine, newTeam, mostOut, reset } = roomOf(rig);
const webhook = { type: 'webhook', name: 'tickets' };
const drain = { type: 'kubernetes', context: 'sandbox' };

/** Keeps a run in the before half of its webhook, until the function that this returns is called. */
function stall(id: string) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  tickets.answer(id, () => released);
  return { release, arrived: eventually(() => tickets.about(id)[0]) };
}

/** A run must get its room, or its place in the line, before it times out. */
const inputFor = async (ending: string) =>
  ending === 'times out' ? { timeout: 11_000 + (await shortTimeout(rig)) } : {};

async function gaugeOf(policy: string) {
  const text = await (await fetch(`http://${env.RACKHAND_METRICS_ADDRESS}/metrics`)).text();
  return new RegExp(`rackhand_policy_machines_out\\{.*"${policy}".*\\} (\\d+)`).exec(text)?.[1];
}

test.concurrent('reboots take turns in order of arrival, and wait with no lock and no hook', async () => {
  const add = newTeam();
  const [first, second, third] = [add(), add(), add()];
  const { run, release } = await first.takeOut();
  const next = await second.reboot({ hooks: [webhook] });
  const status = await waitingBehind(next, first.id);
  const last = await third.reboot();
  await waitingBehind(last, first.id);
  expect(status.blockedBy).toEqual([
    { id: first.id, name: first.name, why: `it is out for setPower ${run.workflowId}` },
  ]);
  expect(status.needsPerson).toBeUndefined();
  expect(await detailsOf(next)).toMatch(new RegExp(`Blocked by.*${first.name}`));
  expect(tickets.about(second.id)).toEqual([]);
  await expect(rig.lock(second.id).describe()).rejects.toThrow('not found');
  await eventually(async () => (await gaugeOf(add.policy)) === '1');

  release();
  expect(await Promise.all([run, next, last].map(outcomeOf))).toEqual(['changed', 'changed', 'changed']);
  expect(second.writes()[0]!.sequence).toBeLessThan(third.writes()[0]!.sequence);
  expect(mostOut([first.id, second.id, third.id])).toBe(1);
  expect(await replayErrors([{ workflowId: next.workflowId, history: await next.fetchHistory() }])).toEqual([]);
  await eventually(async () => (await gaugeOf(add.policy)) === '0');
});

test.concurrent('two fleets that each go one at a time never have two out between them', async () => {
  const add = newTeam();
  const machines = [add(), add(), add(), add()];
  const boot = machines[0]!.server.behaviour.hold('reboot');
  const fleetOf = (own: typeof machines) =>
    rig.start('runFleet', {
      operations: own.map(({ input }) => ({ workflow: 'setPower', input: { ...input, power: 'reboot' } })),
      concurrency: 1,
    });
  const one = await fleetOf(machines.slice(0, 2));
  await boot.arrived;
  const other = await fleetOf(machines.slice(2));
  await statusOf(other, ({ phase }) => phase === 'waiting-for-room');
  boot.release();
  for (const fleet of [one, other]) expect(endingsOf(await fleet.result())).toEqual(['changed', 'changed']);
  expect(mostOut(machines.map(({ id }) => id))).toBe(1);
});

test.concurrent('a broken machine needs a person, and may itself be repaired or started', async () => {
  const add = newTeam();
  const [broken, stopped, well] = [add({ status: 'ERROR' }), add({ status: 'SHUTOFF' }), add()];
  const run = await well.reboot();
  expect(await waitingBehind(run, broken.id)).toMatchObject({ needsPerson: true });
  const listed = await eventually(async () => {
    const entries = await listEntries(rig.client, { attention: true, since: 1, taskQueue: rig.taskQueue });
    return entries.find(({ workflowId, phase }) => workflowId === run.workflowId && phase !== 'unknown');
  });
  expect(listed).toMatchObject({ phase: 'waiting-for-room', cause: expect.stringContaining(broken.name) });
  expect(await run.query('trouble')).toMatchObject({ why: expect.stringContaining('it waits for room') });
  expect(await outcomeOf(await broken.start('terminateServer'))).toBe('deleted');
  expect(well.writes()).toEqual([]);
  expect(await outcomeOf(await stopped.start('setPower', { power: 'on' }))).toBe('changed');
  expect(await outcomeOf(run)).toBe('changed');
});

test.concurrent('a machine that breaks during the before halves makes the run undo them, and wait', async () => {
  const add = newTeam();
  const [machine, other] = [add(), add()];
  const node = rig.sandbox.kubernetes.addNode({ machineId: machine.id });
  const hook = stall(machine.id);
  const run = await machine.reboot({ hooks: [drain, webhook] });
  await hook.arrived;
  other.set('ERROR');
  hook.release();
  await waitingBehind(run, other.id);
  expect([node.cordonedBy, machine.writes()]).toEqual([undefined, []]);
  other.set('ACTIVE');
  expect(await outcomeOf(run)).toBe('changed');
  const events = tickets.about(machine.id).map(({ event, errorType }) => errorType ?? event);
  expect(events).toEqual(['before', 'HeldBack', 'before', 'after']);
});

test.concurrent('a repair whose Node recovers needs room after all, though it has cordoned that Node', async () => {
  const [machine, other] = [1, 2].map(() => addMachine({ metadata: { role: 'node' } }));
  const nodes = [machine!, other!].map(({ id }) => rig.sandbox.kubernetes.addNode({ machineId: id, ready: 'Unknown' }));
  const hook = stall(machine!.id);
  const run = await machine!.reboot({ hooks: [webhook] });
  await hook.arrived;
  nodes[0]!.ready = 'True';
  hook.release();
  await waitingBehind(run, other!.id);
  expect([nodes[0]!.cordonedBy, machine!.writes()]).toEqual([undefined, []]);
  nodes[1]!.ready = 'True';
  expect(await outcomeOf(run)).toBe('changed');
});

test.concurrent('a run that is held back again and again pauses before its next turn', async () => {
  const add = newTeam();
  const [machine, other] = [add(), add()];
  let turns = 0;
  tickets.answer(machine.id, ({ event }) => void other.set(event === 'before' && ++turns <= 3 ? 'ERROR' : 'ACTIVE'));
  const run = await machine.reboot({ hooks: [webhook] });
  expect([await outcomeOf(run), turns]).toEqual(['changed', 4]);
  const { events } = await run.fetchHistory();
  const summaries = events!.map(({ userMetadata }) => Buffer.from(userMetadata?.summary?.data ?? []).toString());
  expect(summaries.filter((summary) => summary.includes('Pause before asking for room'))).toHaveLength(1);
});

test.concurrent('a tag that comes after the run began puts it under the policy', async () => {
  const broken = newTeam()({ status: 'ERROR' });
  const machine = addMachine();
  const hook = stall(machine.id);
  const run = await machine.reboot({ hooks: [webhook] });
  await hook.arrived;
  Object.assign(machine.server.metadata, broken.server.metadata);
  hook.release();
  await waitingBehind(run, broken.id);
  expect(machine.writes()).toEqual([]);
  broken.set('ACTIVE');
  expect(await outcomeOf(run)).toBe('changed');
});

test.concurrent('a server in a hold takes no room', async () => {
  const add = newTeam();
  const [held, other] = [add(), add()];
  const stop = held.server.behaviour.hold('stop');
  const termination = await held.start('terminateServer', { hold: '1h', hooks: [webhook] });
  await stop.arrived;
  const run = await other.reboot();
  await waitingBehind(run, held.id);
  stop.release();
  expect(await outcomeOf(run)).toBe('changed');
  expect([(await statusOf(termination)).phase, held.server.status]).toEqual(['holding', 'SHUTOFF']);
  await termination.cancel();
  await endOf(termination);
});

test.concurrent('a control-plane Node waits while another is unreachable, with no policy', async () => {
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  const machines = [addMachine(), addMachine(), addMachine()];
  const nodes = machines.map(({ id }) => rig.sandbox.kubernetes.addNode({ machineId: id, labels }));
  nodes[2]!.ready = 'Unknown';
  const runs = await Promise.all(machines.slice(0, 2).map((machine) => machine.reboot({ hooks: [drain] })));
  for (const run of runs) await statusOf(run, ({ blockedBy }) => blockedBy?.[0]?.name === nodes[2]!.name);
  expect([nodes[0]!.cordonedBy, machines[0]!.writes()]).toEqual([undefined, []]);
  nodes[2]!.ready = 'True';
  expect(await Promise.all(runs.map(outcomeOf))).toEqual(['changed', 'changed']);
  expect(mostOut(machines.map(({ id }) => id))).toBe(1);
});

test.concurrent('volume changes that stop a server wait for room, and a move takes it for both servers', async () => {
  const [from, to, stopped] = [new Scene(rig), new Scene(rig), new Scene(rig, { state: 'stopped' })];
  const volume = from.local();
  const attach = await from.attach(volume);
  await waitingBehind(attach, stopped.id);
  expect(from.actions).toEqual([]);
  await stopped.run('setPower', { power: 'on' });
  expect(await attach.result()).toMatchObject({ outcome: 'attached', powerCycled: true });
  const move = { cloud: 'scaleway', volumeId: volume.id, toServerId: to.id, allowDowntime: true };
  expect(await rig.run('moveVolume', move)).toMatchObject({ outcome: 'moved' });
});

test.concurrent('a managed host stays on until there is room, and counts no failure', async () => {
  const site = new IronicSite(rig);
  const other = site.addRunning();
  await site.run('setPower', { hostId: other, power: 'off', force: true });
  const host = hostSpec(site.addBmc('on').address, { adopt: true });
  const manager = await site.start('manageHost', { host, desired: { power: 'on' } });
  await statusOf(manager, ({ phase }) => phase === 'steady');
  await manager.executeUpdate('setDesired', { args: [{ power: 'off' }] });
  const power = () => site.ironic.node(host.name).machine.power;
  expect([(await waitingBehind(manager, other)).errorCount, power()]).toEqual([0, 'on']);
  await site.run('setPower', { hostId: other, power: 'on' });
  await eventually(() => power() === 'off');
  await manager.cancel();
});

test.concurrent("a managed host stays on if its cloud's name would take room from another ledger", async () => {
  const site = new IronicSite(rig);
  const host = hostSpec(site.addBmc('on').address, { adopt: true });
  const manager = await site.start('manageHost', { cloud: 'sandbox-application', host, desired: { power: 'on' } });
  await statusOf(manager, ({ phase }) => phase === 'steady');
  await manager.executeUpdate('setDesired', { args: [{ power: 'off' }] });
  const { activity } = await statusOf(manager, ({ needsPerson }) => needsPerson);
  expect(activity).toContain('the two names differ in their region');
  expect(site.ironic.node(host.name).machine.power).toBe('on');
  await manager.cancel();
});

describe('room comes back when its holder', () => {
  test.concurrent.each(['is cancelled', 'is terminated', 'is reset', 'times out'])('%s', async (ending) => {
    const add = newTeam();
    const [first, second] = [add(), add()];
    const { run, release } = await first.takeOut(await inputFor(ending));
    const next = await second.reboot();
    await waitingBehind(next, first.id);
    if (ending === 'is cancelled') await run.cancel();
    if (ending === 'is terminated') await run.terminate();
    if (ending === 'is reset') await reset(run);
    // Its machine is still restarting, and that counts.
    await statusOf(next, ({ needsPerson }) => needsPerson);
    expect(second.writes()).toEqual([]);
    release();
    expect(await outcomeOf(next)).toBe('changed');
    expect(mostOut([first.id, second.id])).toBe(1);
  });

  test.concurrent('is terminated in a command, and the command has ended', async () => {
    const add = newTeam();
    const [first, second] = [add(), add()];
    const run = await first.start('maintainMachine', { run: ['slow'] });
    await eventually(() => existsSync(join(rig.folder, 'begun')));
    const next = await second.reboot();
    await waitingBehind(next, first.id);
    await run.terminate();
    rig.writeFile('go', '');
    await statusOf(next, ({ needsPerson }) => needsPerson);
    expect(second.writes()).toEqual([]);
    await rig.run('setPower', { ...first.input, power: 'on' });
    expect(await outcomeOf(next)).toBe('changed');
  });
});

describe('the line moves on when a waiter', () => {
  test.concurrent.each(['is cancelled', 'is terminated', 'is reset', 'times out'])('%s', async (ending) => {
    const add = newTeam();
    const [first, second, third] = [add(), add(), add()];
    const { release } = await first.takeOut();
    const waiter = await second.reboot(await inputFor(ending));
    if (ending !== 'times out') await waitingBehind(waiter, first.id);
    const last = await third.reboot();
    await waitingBehind(last, first.id);
    if (ending === 'is cancelled') await waiter.cancel();
    if (ending === 'is terminated') await waiter.terminate();
    const failure = ending === 'times out' ? await failureOf(waiter) : undefined;
    expect(failure?.message.includes(`waiting for room: ${first.name}`)).not.toBe(false);
    const again = ending === 'is reset' ? await reset(waiter) : void (await endOf(waiter));
    release();
    expect(await outcomeOf(last)).toBe('changed');
    // A reset run gets its turn, in which it refuses to repeat a reboot that it may have sent.
    const refusal = again && (await failureOf(again));
    expect(refusal?.message.includes('reset this workflow')).not.toBe(false);
    expect(second.writes()).toEqual([]);
    expect(mostOut([first.id, second.id, third.id])).toBe(1);
  });
});

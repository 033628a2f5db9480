/** @jest-environment ./test/support/one-pool.js */
import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import type { Server, ServerSpec } from '../../src/sandbox/openstack';
import { eventually } from '../support/eventually';
import { childOf, detailsOf, forceContinueAsNew } from '../support/fleet';
import { endOf, statusOf, useRig } from '../support/rig';

const rig = useRig({
  files: {
    'rackhand.yaml': `
requestsPerSecond: 500
policies:
  zones: { select: { cloud: sandbox, kind: server, tags: [zoned] }, groupBy: zone }
`,
  },
});
const nova = () => rig.sandbox.openstack.nova;
const each = { workflow: 'setPower', input: { power: 'reboot' } };
const zoneAtATime = { each, groupBy: 'zone', concurrentGroups: 1 };
const [broken, mended] = [{ status: 'ERROR' }, { status: 'ACTIVE' }];
const rebootsOf = (servers: Server[]) => servers.map(({ behaviour }) => behaviour.attempts('reboot'));
const waiting = (fleet: WorkflowHandle) =>
  statusOf(fleet, ({ phase, blockedBy }) => phase === 'waiting-for-room' && blockedBy);

async function startsOf(fleet: WorkflowHandle) {
  const { events } = await fleet.fetchHistory();
  return events!.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes).length;
}

/** One server for each letter, in the zone of that name. */
function site(zones: string, spec: ServerSpec = {}) {
  const prefix = randomUUID().slice(0, 8);
  const servers = [...zones].map((letter, index) =>
    nova().addServer({ name: `${prefix}-${index}`, zone: `${prefix}-${letter}`, delay: { reboot: 200 }, ...spec }),
  );
  /** As the simulator saw it, whenever a reboot began. */
  const worst = { zones: 0, inOneZone: 0 };
  rig.sandbox.journal.listen((record) => {
    if (record.kind !== 'change' || !record.to?.includes('REBOOT') || !servers.some(({ id }) => id === record.resource))
      return;
    const down = servers.filter(({ status }) => status !== 'ACTIVE').map(({ zone }) => zone);
    worst.zones = Math.max(worst.zones, new Set(down).size);
    worst.inOneZone = Math.max(worst.inOneZone, ...down.map((zone) => down.filter((other) => other === zone).length));
  });
  return {
    servers: servers as [Server, Server, Server, Server],
    worst,
    select: { cloud: 'sandbox', kind: 'server', name: `${prefix}-*` },
  };
}

/** A fleet that has rebooted its canary, which has then fallen over, so that the other zone waits. */
async function stuckFleet(settings: object = {}) {
  const made = site('abb');
  const [canary] = made.servers;
  const held = canary.behaviour.hold('reboot');
  const fleet = await rig.start('runFleet', { select: made.select, ...zoneAtATime, canary: 1, ...settings });
  await held.arrived;
  await fleet.signal('pause');
  held.release();
  await statusOf(fleet, (status) => status.fleet?.succeeded === 1);
  nova().update(canary.id, broken);
  await fleet.signal('resume');
  return { ...made, fleet, canary, status: await waiting(fleet) };
}

describe('a zone at a time', () => {
  test.concurrent('halts at a zone in ERROR, whose reboots are refused, and leaves the other zone up', async () => {
    const { servers, select } = site('aabb');
    for (const { id } of servers.slice(2)) nova().update(id, broken);
    const result = await rig.run('runFleet', { select, ...zoneAtATime });
    expect(result).toMatchObject({ outcome: 'halted', haltedBecause: expect.stringMatching(/-[23] failed: .*ERROR/) });
    expect(rebootsOf(servers)).toEqual([0, 0, 0, 0]);
  });

  test.concurrent('waits for a zone in ERROR to be mended, if its failures are allowed', async () => {
    const { servers, select, worst } = site('aabb');
    for (const { id } of servers.slice(2)) nova().update(id, broken);
    const fleet = await rig.start('runFleet', { select, ...zoneAtATime, maxFailures: 2 });
    await statusOf(fleet, (status) => status.phase === 'waiting-for-room' && status.fleet?.failed === 2);
    for (const { id } of servers.slice(2)) nova().update(id, mended);
    expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 2 });
    expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1, 0, 0], 1]);
  });

  test.concurrent('waits for a canary that fell over after its turn, also across a continue-as-new', async () => {
    const { fleet, canary, servers, status, worst } = await stuckFleet();
    expect(status).toMatchObject({ blockedBy: [{ id: canary.id, name: canary.name }], fleet: { running: 0 } });
    expect(await detailsOf(fleet)).toContain('#### Waiting');
    await forceContinueAsNew(rig, fleet);
    await waiting(fleet);
    expect(rebootsOf(servers)).toEqual([1, 0, 0]);
    nova().update(canary.id, mended);
    expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 3 });
    expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1, 1], 1]);
  });

  test.concurrent('does not count a server that was off in the plan', async () => {
    const { servers, select } = site('ab');
    nova().update(servers[1].id, { status: 'SHUTOFF', power: 'off' });
    expect(await rig.run('runFleet', { select, ...zoneAtATime })).toMatchObject({ succeeded: 1, skipped: 1 });
  });

  test.concurrent('does not count the servers that it has turned off', async () => {
    const { select } = site('ab');
    const input = { select, ...zoneAtATime, each: { workflow: 'setPower', input: { power: 'off' } } };
    expect(await rig.run('runFleet', input)).toMatchObject({ succeeded: 2 });
  });

  test.concurrent('does not count a host that it has given back, which another tenant has taken', async () => {
    const tags = [`pool-${randomUUID().slice(0, 8)}`];
    const machines = ['a', 'b'].map((zone) =>
      Object.assign(rig.sandbox.maas.addMachine({ status: 'Deployed', tags }), { zone, rival: {} }),
    );
    const select = { cloud: 'maas', kind: 'host', tags };
    const result = await rig.run('runFleet', { select, ...zoneAtATime, each: { workflow: 'deprovisionHost' } });
    expect(result).toMatchObject({ outcome: 'completed', succeeded: 2 });
    expect(machines.map(({ status }) => status)).toEqual(['Allocated', 'Allocated']);
  });

  test.concurrent('holds when the same job is run twice', async () => {
    const { servers, select, worst } = site('ab');
    const held = servers[1].behaviour.hold('reboot');
    const first = await rig.start('runFleet', { select, ...zoneAtATime });
    await held.arrived;
    const second = await rig.start('runFleet', { select, ...zoneAtATime });
    await statusOf(second, ({ blockedBy }) => blockedBy?.[0]?.id === servers[1].id);
    held.release();
    expect(await Promise.all([first.result(), second.result()])).toMatchObject([{ succeeded: 2 }, { succeeded: 2 }]);
    expect([rebootsOf(servers), worst.zones]).toEqual([[2, 2], 1]);
  });

  test.concurrent('goes by the zone that a server has moved to since the plan', async () => {
    const { servers, select, worst } = site('aab');
    const holds = servers.map(({ behaviour }) => behaviour.hold('reboot'));
    const fleet = await rig.start('runFleet', { select, ...zoneAtATime, requireApproval: true });
    await statusOf(fleet, ({ phase }) => phase === 'awaiting-approval');
    nova().update(servers[1].id, { zone: servers[2].zone });
    await fleet.signal('approve');
    await statusOf(fleet, ({ blockedBy }) => blockedBy);
    for (const held of holds) held.release();
    expect(await fleet.result()).toMatchObject({ succeeded: 3 });
    expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1, 1], 1]);
  });

  test.concurrent('holds when the fleet is reset in the middle of a reboot', async () => {
    const { servers, select, worst } = site('ab');
    const held = servers[0].behaviour.hold('reboot');
    const { workflowId } = await rig.start('runFleet', { select, ...zoneAtATime, maxFailures: 5 });
    await held.arrived;
    const fleet = rig.client.workflow.getHandle(workflowId);
    const { events } = await fleet.fetchHistory();
    await rig.client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId },
      workflowTaskFinishEventId: events!.find((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
      requestId: randomUUID(),
    });
    expect((await waiting(fleet)).blockedBy).toMatchObject([{ id: servers[0].id }]);
    held.release();
    expect(await fleet.result()).toMatchObject({ succeeded: 1, failed: 1 });
    expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1], 1]);
  });
});

describe('members that wait for room', () => {
  test.concurrent('stand back during a pause, and are started again after it', async () => {
    const { fleet, canary, servers } = await stuckFleet();
    await fleet.signal('pause');
    expect(await childOf(rig, fleet, 1, 'setPower').result()).toMatchObject({ outcome: 'stood-back' });
    nova().update(canary.id, mended);
    await fleet.signal('resume');
    expect(await fleet.result()).toMatchObject({ succeeded: 3 });
    expect(rebootsOf(servers)).toEqual([1, 1, 1]);
  });

  test.concurrent('give their fleet twice as long to answer once they have stood back', async () => {
    const { fleet, canary } = await stuckFleet();
    await fleet.signal('pause');
    const member = childOf(rig, fleet, 1, 'setPower');
    await member.result();
    await fleet.signal('resume');
    await eventually(async () => (await statusOf(member)).phase === 'waiting-for-room', 'the member to wait again');
    nova().update(canary.id, mended);
    await fleet.result();
    const { events } = await member.fetchHistory();
    const timers = events!.map((event) => Number(event.timerStartedEventAttributes?.startToFireTimeout?.seconds));
    expect(timers).toContain(10);
    expect(timers).not.toContain(5);
  });

  test.concurrent('count as skipped when the fleet is cancelled', async () => {
    const { fleet, servers } = await stuckFleet({ concurrency: 1 });
    await fleet.cancel();
    expect(await endOf(fleet)).toBe('CANCELLED');
    expect((await statusOf(fleet)).fleet).toEqual({ total: 3, succeeded: 1, failed: 0, skipped: 2, running: 0 });
    expect(rebootsOf(servers)).toEqual([1, 0, 0]);
  });
});

describe('under a policy of one for each zone', () => {
  const zoned = { tags: ['zoned'] };

  /** Takes the room of that server's zone, and is in no fleet. */
  const breakZoneOf = ({ zone }: Server) => nova().addServer({ zone, ...zoned, ...broken });

  test.concurrent('a fleet takes one of each zone at once, and starts nobody who would wait', async () => {
    const { servers, select, worst } = site('aabb', zoned);
    const holds = [servers[0], servers[2]].map(({ behaviour }) => behaviour.hold('reboot'));
    const fleet = await rig.start('runFleet', { select, each });
    await Promise.all(holds.map(({ arrived }) => arrived));
    expect(await startsOf(fleet)).toBe(2);
    for (const held of holds) held.release();
    expect(await fleet.result()).toMatchObject({ succeeded: 4 });
    expect(worst).toEqual({ zones: 2, inOneZone: 1 });
  });

  test.concurrent('a fleet goes on with the zone that has room, within its own concurrency', async () => {
    const { servers, select, worst } = site('aabb', zoned);
    const stranger = breakZoneOf(servers[0]);
    const held = servers[3].behaviour.hold('reboot');
    const fleet = await rig.start('runFleet', { select, each, concurrency: 1 });
    await held.arrived;
    const { runId } = await childOf(rig, fleet, 0, 'setPower').describe();
    nova().update(stranger.id, mended);
    expect(await rig.client.workflow.result(`${fleet.workflowId}-0-setPower`, runId)).toMatchObject({
      outcome: 'stood-back',
    });
    held.release();
    expect(await fleet.result()).toMatchObject({ succeeded: 4 });
    expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1, 1, 1], 1]);
  });

  test.concurrent('a halt ends the wait', async () => {
    const { servers, select } = site('ab', zoned);
    breakZoneOf(servers[0]);
    servers[1].behaviour.fail('stop', -1);
    const input = { power: 'off', retry: { maximumAttempts: 1 } };
    const result = await rig.run('runFleet', { select, each: { ...each, input }, concurrency: 1 });
    expect(result).toMatchObject({ outcome: 'halted', failed: 1, skipped: 1 });
    expect(result.haltedBecause).toContain(`${servers[1].name} `);
    expect(servers[0].power).toBe('on');
  });
});

test('a frozen fleet says so, starts no more than it must, and keeps its concurrency after the thaw', async () => {
  const { servers, select, worst } = site('abcd');
  await rig.run('freeze', { cloud: 'sandbox', reason: 'Quarter end', requestedBy: 'ops' });
  const fleet = await rig.start('runFleet', { select, each, concurrency: 1 });
  const { activity } = await statusOf(fleet, ({ phase }) => phase === 'frozen');
  expect(activity).toBe(
    `${servers[0].name} waits, because cloud sandbox is frozen by ops until it is thawed: Quarter end`,
  );
  expect(await startsOf(fleet)).toBe(1);
  expect(rebootsOf(servers)).toEqual([0, 0, 0, 0]);
  await rig.run('thaw', { cloud: 'sandbox' });
  expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 4 });
  expect([rebootsOf(servers), worst.zones]).toEqual([[1, 1, 1, 1], 1]);
});

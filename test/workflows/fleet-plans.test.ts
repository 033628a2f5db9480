import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { HOUR } from '../../src/contract/duration';
import type { FleetPlan } from '../../src/contract/fleet';
import { SANDBOX_IMAGE, type ServerSpec, volumeIdsOf } from '../../src/sandbox/openstack';
import { eventually } from '../support/eventually';
import {
  childOf,
  detailsOf,
  endingsOf,
  forceContinueAsNew,
  planned,
  useTickets,
  windowBetween,
} from '../support/fleet';
import { endOf, quickRetry, statusOf, useRig } from '../support/rig';
import { MaasSite } from './hosts/sites';

const tickets = useTickets(`requestsPerSecond: 500
protected: [{ tags: [keep] }]
protectedUnlessApproved: [{ tags: [env=prod] }]`);
const rig = useRig({ files: tickets.files });
const nova = () => rig.sandbox.openstack.nova;
const cinder = () => rig.sandbox.openstack.cinder;
const ironic = () => rig.sandbox.openstack.ironic;
const writesTo = (id: string) => rig.sandbox.journal.writes(id);
const op = (workflow: string, input: object) => ({ workflow, input: { cloud: 'sandbox', ...input } });
const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);
const effectsIn = ({ members }: FleetPlan) =>
  members.map(({ effects }) => effects.map(({ action, id }) => `${action} ${id}`));
const image = { image: 'http://images.invalid/new.qcow2', imageChecksum: SANDBOX_IMAGE.image_checksum };
const terminate = { workflow: 'terminateServer' };
const reboot = { workflow: 'setPower', input: { power: 'reboot' } };

/** Servers in order of name, which are created backwards, and the selection that finds only them. */
function serversLike(...specs: ServerSpec[]) {
  const prefix = randomUUID().slice(0, 8);
  const named = specs.map((spec, index) => ({ name: `${prefix}-${index}`, ...spec }));
  const servers = named
    .toReversed()
    .map((spec) => nova().addServer(spec))
    .reverse();
  return {
    servers,
    ids: servers.map(({ id }) => id),
    select: { cloud: 'sandbox', kind: 'server', name: `${prefix}-*` },
  };
}

async function approved(fleet: WorkflowHandle, decision?: object) {
  await fleet.signal('approve', decision);
  return fleet.result();
}

describe('an approved fleet', () => {
  test.concurrent('does nothing that its plan did not show, also after a continue-as-new', async () => {
    const { ids } = serversLike({}, { status: 'SOFT_DELETED', power: 'off' }, { volumes: [{ name: 'data' }] });
    const [gains, restored, same] = ids as [string, string, string];
    const stopped = rig.sandbox.scaleway.addServer({ state: 'stopped' });
    const local = { cloud: 'scaleway', serverId: stopped.id, volumeId: rig.sandbox.scaleway.addVolume().id };
    const operations = [
      ...ids.map((serverId) => op('terminateServer', { serverId, deleteVolumes: serverId !== restored })),
      op('attachVolume', { ...local, allowDowntime: true }),
    ];
    const { fleet, plan } = await planned(rig, { operations, maxFailures: 9 });
    const [data] = volumeIdsOf(nova().server(same));
    expect(effectsIn(plan)).toEqual([
      [`stop ${gains}`, `delete ${gains}`],
      [],
      [`stop ${same}`, `delete ${same}`, `delete ${data}`],
      [],
    ]);
    expect((await fleet.query<FleetPlan>('plan', { from: 2, limit: 1 })).members).toMatchObject([
      { index: 2, id: same, name: nova().server(same).name },
    ]);

    const late = cinder().addVolume().id;
    nova().attach(gains, late);
    nova().update(restored, { status: 'ACTIVE', power: 'on' });
    await rig.run('setPower', { cloud: 'scaleway', serverId: stopped.id, power: 'on' });
    await forceContinueAsNew(rig, fleet);
    const result = await approved(fleet);
    expect(endingsOf(result)).toEqual(['PlanChanged', 'PlanChanged', 'deleted', 'PlanChanged']);
    expect(result.results[0].errorMessage).toContain(late);
    expect([gains, late, restored].flatMap(writesTo)).toEqual([]);
    expect(rig.sandbox.scaleway.powerHistory(stopped.id).stops).toBe(0);
    expect(await fleet.query('plan')).toEqual(plan);
    expect(await detailsOf(fleet)).toMatch(
      /completed, with 3 failed of 4[^]*\[`[\w-]+`\]\(\/namespaces\/default\/workflows\/[\w-]+-0-terminateServer\/[^]*#### Plan/,
    );
  });

  test.concurrent('touches the host that had the name when it was planned', async () => {
    const [meant, other] = [1, 2].map(() => ironic().addNode({ state: 'active' }).record);
    const name = meant!.name;
    const { fleet } = await planned(rig, { operations: [op('setPower', { hostId: name, power: 'off' })] });
    ironic().update(meant!.uuid, { name: `${name}-old` });
    ironic().update(other!.uuid, { name });
    expect((await approved(fleet)).results).toMatchObject([{ outcome: 'changed', id: meant!.uuid }]);
    expect(writesTo(other!.uuid)).toEqual([]);
  });

  test.concurrent('plans a member with the volumes that those before it bring and take away', async () => {
    const server = nova().addServer({ volumes: [{}, {}] });
    const [serverId, [saved, doomed], brought] = [server.id, volumeIdsOf(server), cinder().addVolume().id];
    const operations = [
      op('attachVolume', { serverId, volumeId: brought }),
      op('moveVolume', { volumeId: saved, toServerId: nova().addServer().id }),
      op('terminateServer', { serverId, deleteVolumes: true }),
    ];
    const { fleet, plan } = await planned(rig, { operations });
    expect(plan.members.map(({ after }) => after)).toEqual([undefined, 0, 1]);
    expect(effectsIn(plan)[2]).toEqual([
      `stop ${serverId}`,
      ...[serverId, doomed, brought].map((id) => `delete ${id}`),
    ]);
    expect(endingsOf(await approved(fleet))).toEqual(['attached', 'moved', 'deleted']);
    expect([saved!, doomed!, brought].map((id) => cinder().find(id)?.status)).toEqual(['in-use', undefined, undefined]);
  });

  test.concurrent('detaches a volume before it attaches it elsewhere, and shows no refusal', async () => {
    const from = nova().addServer({ volumes: [{}], delay: { detach: 300 } });
    const [volumeId] = volumeIdsOf(from);
    const operations = [
      op('detachVolume', { serverId: from.id, volumeId }),
      op('attachVolume', { serverId: nova().addServer().id, volumeId }),
    ];
    const { fleet, plan } = await planned(rig, { operations });
    expect(plan).toMatchObject({ totals: { refused: 0 }, members: [{}, { after: 0 }] });
    expect(endingsOf(await approved(fleet))).toEqual(['detached', 'attached']);
  });

  test.concurrent('saves a volume that one member brings to a doomed server and another moves on', async () => {
    const [serverId, toServerId, volumeId] = [nova().addServer().id, nova().addServer().id, cinder().addVolume().id];
    const operations = [
      op('attachVolume', { serverId, volumeId }),
      op('moveVolume', { volumeId, toServerId }),
      op('terminateServer', { serverId, deleteVolumes: true }),
    ];
    const { fleet, plan } = await planned(rig, { operations });
    expect(effectsIn(plan)[2]).toEqual([`stop ${serverId}`, `delete ${serverId}`]);
    expect(endingsOf(await approved(fleet))).toEqual(['attached', 'moved', 'deleted']);
    expect([...cinder().volume(volumeId).attachments.keys()]).toEqual([toServerId]);
  });

  test.concurrent(
    'plans a member that expects what an earlier one does, and frees a volume for a later one',
    async () => {
      const server = nova().addServer({ volumes: [{ deleteOnTermination: true }, {}] });
      const [serverId, [doomed, volumeId]] = [server.id, volumeIdsOf(server)];
      const operations = [
        op('setPower', { serverId, power: 'off' }),
        op('terminateServer', { serverId, expect: { power: 'off' } }),
        op('attachVolume', { serverId: nova().addServer().id, volumeId }),
      ];
      const { fleet, plan } = await planned(rig, { operations });
      expect([effectsIn(plan)[1], plan.members[2]!.after]).toEqual([expect.arrayContaining([`delete ${doomed}`]), 1]);
      expect(endingsOf(await approved(fleet))).toEqual(['changed', 'deleted', 'attached']);
    },
  );

  test.concurrent('reboots a server that is listed twice only once, and says so', async () => {
    const { id } = nova().addServer();
    const operations = [id, id.toUpperCase()].map((serverId) => op('setPower', { serverId, power: 'reboot' }));
    const { fleet, plan } = await planned(rig, { operations });
    expect(effectsIn(plan)).toEqual([[`stop ${id}`], []]);
    expect([endingsOf(await approved(fleet)), writesTo(id).length]).toEqual([['changed', 'unchanged'], 1]);
  });

  test.concurrent('tears down the tenancy that an earlier member made', async () => {
    const { name: hostId, uuid } = ironic().addNode({ state: 'available' }).record;
    const operations = [op('provisionHost', { hostId, ...image }), op('deprovisionHost', { hostId })];
    const { fleet, plan } = await planned(rig, { operations });
    expect(effectsIn(plan)).toEqual([[], [`stop ${uuid}`, `wipe ${uuid}`]]);
    expect(endingsOf(await approved(fleet))).toEqual(['provisioned', 'deprovisioned']);
  });

  test.concurrent('records who approved which plan, and counts no other approval', async () => {
    const { ids, select } = serversLike({ metadata: { env: 'prod' } });
    const input = { select, each: terminate, requestedBy: 'Ada' };
    const { fleet, plan } = await planned(rig, input);
    expect(plan.members).toMatchObject([{ needsApproval: true }]);
    expect(await rig.run('runFleet', { ...input, dryRun: true })).toMatchObject({
      planId: plan.planId,
      needsApproval: true,
    });
    for (const junk of [{ not: 'expected' }, 'text', [1]]) {
      for (const signal of ['memberHolding', 'approve', 'reject']) await fleet.signal(signal, junk);
    }
    await fleet.signal('approve', { by: 'Grace', planID: plan.planId });
    expect((await statusOf(fleet)).activity).toMatch(/was not \{by, comment, planId\}/);
    await fleet.signal('approve', { by: 'Grace', planId: 'stale' });
    expect(await statusOf(fleet)).toMatchObject({
      phase: 'awaiting-approval',
      activity: expect.stringContaining('"stale"'),
    });

    const approval = { by: 'Grace', comment: 'Ticket 12', planId: plan.planId };
    const result = await approved(fleet, approval);
    expect(result).toMatchObject({ succeeded: 1, approval });
    const markers = (await fleet.fetchHistory()).events!.map((event) => event.markerRecordedEventAttributes);
    const recorded = markers.map((marker) => String(marker?.details?.result?.payloads?.[0]?.data));
    expect(recorded).toContain(String(Date.parse(result.approval.at)));
    expect(await detailsOf(fleet)).toMatch(/Approved by:\*\* `Grace, at .*: Ticket 12`/);
    const audit = (text: string) =>
      rig.workers[0]!.output()
        .split('\n')
        .find((line) => /"audit":true(?!.*"action":"plan")/.test(line) && line.includes(text));
    expect(JSON.parse((await eventually(() => audit(plan.planId))) as string)).toMatchObject({
      ...approval,
      action: 'approve',
      workflowId: fleet.workflowId,
    });
    expect(JSON.parse(audit(ids[0]!)!)).toMatchObject({ requestedBy: 'Ada', approvedBy: 'Grace' });
  });
});

describe('one request acts once', () => {
  test.concurrent('a second deprovisionHost leaves the next tenant alone', async () => {
    const node = ironic().addNode({ state: 'active' });
    const { uuid: hostId } = node.record;
    const clean = node.behaviour.hold('clean');
    const fleet = await rig.start('runFleet', { operations: [1, 2].map(() => op('deprovisionHost', { hostId })) });
    await clean.arrived;
    await fleet.signal('pause');
    clean.release();
    await statusOf(fleet, (status) => status.fleet?.succeeded === 1);
    ironic().update(hostId, { provision_state: 'active', instance_uuid: randomUUID(), instance_info: SANDBOX_IMAGE });
    await fleet.signal('resume');
    expect(endingsOf(await fleet.result())).toEqual(['deprovisioned', 'reassigned']);
  });

  test.concurrent('a fleet that is reset repeats no member', async () => {
    const { ids, select } = serversLike({});
    const fleet = await rig.start('runFleet', { select, each: reboot });
    await fleet.result();
    const { workflowId } = fleet;
    const { events } = await fleet.fetchHistory();
    const { runId } = await rig.client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId },
      workflowTaskFinishEventId: events!.find((event) => event.workflowTaskCompletedEventAttributes)!.eventId,
      requestId: randomUUID(),
    });
    expect((await rig.client.workflow.result(workflowId, runId)).results).toMatchObject([{ errorType: 'Conflict' }]);
    expect(ids.flatMap(writesTo)).toHaveLength(1);
  });

  test.concurrent('a cron fleet too large for one history is refused in favour of a Schedule', async () => {
    const input = { select: { ...serversLike().select, max: 1001 }, each: reboot };
    const options = { taskQueue: rig.taskQueue, workflowId: randomUUID(), cronSchedule: '@every 1s' };
    const fleet = await rig.client.workflow.start('runFleet', { ...options, args: [input] });
    const first = rig.client.workflow.getHandle(fleet.workflowId, fleet.firstExecutionRunId);
    const { errorMessage } = await inPhase(first, 'failed');
    await rig.client.workflow.getHandle(fleet.workflowId).terminate();
    expect(errorMessage).toContain('use a Temporal Schedule');
  });

  test.concurrent('a cancelled member whose deletion was sent is not unfinished', async () => {
    const { servers, ids, select } = serversLike({}, {});
    const destroy = servers[0]!.behaviour.hold('destroy');
    const fleet = await rig.start('runFleet', { select, each: terminate, concurrency: 1 });
    const child = childOf(rig, fleet, 0, 'terminateServer');
    await statusOf(child, ({ activity }) => activity?.startsWith('Waiting'));
    await child.cancel();
    expect(await fleet.result()).toMatchObject({
      results: [{ errorType: 'Cancelled', errorMessage: expect.stringContaining('cannot be recalled') }],
      unfinished: [[1, 1]],
      unfinishedIds: [ids[1]],
    });
    destroy.release();
  });
});

describe('a selected fleet', () => {
  test.concurrent('is planned from the listing alone, in order of name, with its hooks and groups', async () => {
    const { ids, select } = serversLike(
      { zone: 'b', volumes: [{ deleteOnTermination: true }] },
      { zone: 'a', power: 'off', status: 'SHUTOFF' },
      { zone: 'a', tags: ['keep'] },
    );
    const each = { ...terminate, input: { hooks: [{ type: 'webhook', name: 'tickets' }] } };
    const fleet = await rig.start('runFleet', { select, each, groupBy: 'zone', concurrentGroups: 1, dryRun: true });
    expect(await fleet.result()).toMatchObject({
      outcome: 'planned',
      succeeded: 2,
      skipped: 1,
      totals: { downtime: 1, dataLoss: 2, refused: 1 },
    });
    const plan = await fleet.query<FleetPlan>('plan');
    const [volume] = volumeIdsOf(nova().server(ids[0]!));
    expect(effectsIn(plan)).toEqual([
      [`stop ${ids[0]}`, `delete ${ids[0]}`, `delete ${volume}`],
      [`delete ${ids[1]}`],
      [],
    ]);
    expect(plan).toMatchObject({
      hooks: ['webhook tickets'],
      members: [{ group: 'b' }, { group: 'a' }, { refusal: expect.stringMatching(/^Protected/) }],
    });
    expect(plan.rollout).toContain('Groups, 1 at a time in this order: b (1), a (2).');
    expect(ids.flatMap((resource) => rig.sandbox.journal.requests({ resource }))).toEqual([]);
  });

  test.concurrent('keeps its list, and skips what is protected or no longer matches at its turn', async () => {
    const { ids, select } = serversLike({}, {}, {}, { tags: ['keep'] }, {});
    const { fleet } = await planned(rig, { select, each: terminate });
    nova().update(ids[1]!, { name: 'renamed' });
    nova().update(ids[2]!, { tags: ['keep'] });
    const newcomer = nova().addServer({ name: select.name.replace('*', 'new') });
    const result = await approved(fleet);
    expect(endingsOf(result)).toEqual(['deleted', 'no-longer-matches', 'protected', 'protected', 'deleted']);
    expect(result).toMatchObject({
      outcome: 'completed',
      succeeded: 2,
      failed: 0,
      skipped: 3,
      unfinishedIds: ids.slice(1, 4),
    });
    expect([...ids.slice(1, 4), newcomer.id].flatMap(writesTo)).toEqual([]);
  });

  test.concurrent.each([
    ['more matches than max', { max: 1 }, {}, 'Conflict', /2 servers match, and select.max is 1/],
    ['a group that nobody has', {}, { groupBy: 'tag:rack' }, 'Conflict', /no member has a value/],
    [
      'an unknown webhook',
      {},
      { each: { ...terminate, input: { hooks: [{ type: 'webhook', name: 'x' }] } } },
      'InvalidInput',
      /each: Unknown webhook/,
    ],
    ['a kind that the cloud cannot list', { cloud: 'maas' }, {}, 'Unsupported', /cannot list servers/],
  ])('refuses %s, with nothing done', async (_, filters, more, type, message) => {
    const { ids, select } = serversLike({}, {});
    const failure = await rig.fail('runFleet', { select: { ...select, ...filters }, each: terminate, ...more });
    expect(failure).toMatchObject({ type, message: expect.stringMatching(message) });
    expect(ids.flatMap(writesTo)).toEqual([]);
  });

  test.concurrent('completes when nothing matches', async () => {
    const result = await rig.run('runFleet', { select: serversLike().select, each: terminate, groupBy: 'zone' });
    expect(result).toMatchObject({ outcome: 'completed', succeeded: 0, unfinishedIds: [] });
  });

  test.concurrent.each([
    ['volumes', 'deleted', () => ({ id: cinder().addVolume().id, kind: 'volume', each: { workflow: 'deleteVolume' } })],
    [
      'volumes to move',
      'moved',
      () => ({
        id: volumeIdsOf(nova().addServer({ volumes: [{}] }))[0],
        kind: 'volume',
        each: { workflow: 'moveVolume', input: { toServerId: nova().addServer().id } },
      }),
    ],
    [
      'servers in any zone of Scaleway',
      'deleted',
      () => ({
        id: rig.sandbox.scaleway.addServer({ zone: 'nl-ams-1' }).id,
        cloud: 'scaleway',
        kind: 'server',
        each: { ...terminate, input: { deleteVolumes: true } },
      }),
    ],
    [
      "Ironic's hosts",
      'provisioned',
      () => ({
        id: ironic().addNode({ state: 'active' }).record.uuid,
        kind: 'host',
        each: { workflow: 'provisionHost', input: { ...image, reimage: true } },
      }),
    ],
    [
      "MAAS's hosts",
      'deprovisioned',
      () => ({
        id: new MaasSite(rig).addRunning(),
        cloud: 'maas',
        kind: 'host',
        each: { workflow: 'deprovisionHost' },
      }),
    ],
  ])('plans %s with the effects that their runs then have', async (_, outcome, seed) => {
    const { id, each, ...where } = seed();
    const { fleet, plan } = await planned(rig, { select: { cloud: 'sandbox', ...where, ids: [id] }, each });
    expect((await approved(fleet)).results).toMatchObject([{ id, outcome }]);
    expect((await childOf(rig, fleet, 0, each.workflow).result()).effects).toEqual(plan.members[0]!.effects);
  });
});

describe('a rollout', () => {
  test.concurrent(
    'runs its canary alone, and then finishes one zone before the next, across a continue-as-new',
    async () => {
      const { servers, ids } = serversLike(...[...'abaab'].map((zone) => ({ zone })));
      const reboots = servers.map(({ behaviour }) => behaviour.hold('reboot'));
      const operations = ids.map((serverId) => op('setPower', { serverId, power: 'reboot' }));
      const fleet = await rig.start('runFleet', {
        operations,
        groupBy: 'zone',
        concurrentGroups: 1,
        concurrencyPerGroup: 2,
        canary: 1,
      });
      for (const turn of [[0], [2, 3], [1, 4]]) {
        await Promise.all(turn.map((index) => reboots[index]!.arrived));
        if (turn[0] === 2) await forceContinueAsNew(rig, fleet);
        expect((await statusOf(fleet)).runningLongest).toEqual(turn.map((index) => servers[index]!.name));
        for (const index of turn) reboots[index]!.release();
      }
      expect(await fleet.result()).toMatchObject({ outcome: 'completed', succeeded: 5 });
      expect((await statusOf(fleet)).groups).toMatchObject([
        { name: 'a', succeeded: 3 },
        { name: 'b', succeeded: 2 },
      ]);
    },
  );

  test.concurrent('halts when a canary fails, and takes no unchanged member for one', async () => {
    const { select } = serversLike({ status: 'SHUTOFF', power: 'off' }, { fail: { stop: -1 } }, {});
    const each = { workflow: 'setPower', input: { power: 'off', retry: { ...quickRetry, maximumAttempts: 1 } } };
    const result = await rig.run('runFleet', { select, each, canary: 1, maxFailures: 9 });
    expect(result).toMatchObject({
      outcome: 'halted',
      haltedBecause: expect.stringMatching(/^The canary [\w-]+-1 failed: ./),
      succeeded: 1,
      skipped: 1,
    });
  });

  test.concurrent('halts when a hook is not undone, but not when one only refuses', async () => {
    const { ids, select } = serversLike({}, {}, {});
    tickets.answer(ids[0]!, ({ event }) => ({ status: event === 'before' ? 403 : 200 }));
    tickets.answer(ids[1]!, ({ event }) => ({ status: event === 'after' ? 403 : 200 }));
    const each = { workflow: 'setPower', input: { power: 'reboot', hooks: [{ type: 'webhook', name: 'tickets' }] } };
    const result = await rig.run('runFleet', { select, each, concurrency: 1, maxFailures: 9 });
    expect(result).toMatchObject({
      outcome: 'halted',
      haltedBecause: expect.stringMatching(/-1 is unhealthy: the hook webhook tickets failed/),
      failed: 2,
      skipped: 1,
    });
  });

  test.concurrent('lets a cooldown pass before the next member starts', async () => {
    const fleet = await rig.start('runFleet', {
      select: serversLike({}, {}).select,
      each: reboot,
      concurrency: 1,
      cooldown: '1s',
    });
    await fleet.result();
    const [first, second] = await Promise.all([0, 1].map((index) => childOf(rig, fleet, index, 'setPower').describe()));
    expect(+second!.startTime - +first!.closeTime!).toBeGreaterThanOrEqual(1000);
  });

  test.concurrent("gives a holding member's slot to the next, but not its group's", async () => {
    const { servers, select } = serversLike(...[...'aab'].map((rack) => ({ metadata: { rack } })));
    const each = { ...terminate, input: { hold: '1h' } };
    const fleet = await rig.start('runFleet', {
      select,
      each,
      concurrency: 1,
      groupBy: 'tag:rack',
      concurrencyPerGroup: 1,
    });
    await inPhase(childOf(rig, fleet, 2, 'terminateServer'), 'holding');
    expect((await statusOf(fleet)).runningLongest).toEqual([servers[0]!.name, servers[2]!.name]);
    await fleet.cancel();
    expect(await endOf(fleet)).toBe('CANCELLED');
    expect(servers.map(({ status }) => status)).toEqual(['ACTIVE', 'ACTIVE', 'ACTIVE']);
  });

  test.concurrent('waits for its window on one timer, and runs in one that is open', async () => {
    const { ids, select } = serversLike({});
    const opensAt = Math.ceil(Date.now() / HOUR + 1) * HOUR;
    const fleet = await rig.start('runFleet', {
      select,
      each: reboot,
      maintenanceWindow: windowBetween(opensAt, opensAt + HOUR),
    });
    await inPhase(fleet, 'outside-window');
    await forceContinueAsNew(rig, fleet);
    expect((await inPhase(fleet, 'outside-window')).nextWindowAt).toBe(new Date(opensAt).toISOString());
    const { events } = await rig.client.workflow.getHandle(fleet.workflowId).fetchHistory();
    expect(
      events!.filter((event) => event.timerStartedEventAttributes ?? event.activityTaskScheduledEventAttributes),
    ).toHaveLength(1);
    await fleet.cancel();
    expect([await endOf(fleet), ids.flatMap(writesTo)]).toEqual(['CANCELLED', []]);

    const maintenanceWindow = windowBetween(Date.now() - HOUR, Date.now() + HOUR);
    expect(await rig.run('runFleet', { select, each: reboot, maintenanceWindow })).toMatchObject({ succeeded: 1 });
  });
});

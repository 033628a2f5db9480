import { randomUUID } from 'node:crypto';
import { MINUTE } from '../../src/contract/duration';
import type { HookEvent } from '../../src/contract/hooks';
import { eventually } from '../support/eventually';
import { endingsOf, expectCompleted, planned, terminating, useTickets, windowBetween } from '../support/fleet';
import { statusOf } from '../support/rig';
import { type Faults, type ServerFields, useLab } from './lab';

const tickets = useTickets('protectedUnlessApproved: [{ tags: [env=staging] }]');
const { lab, rig } = useLab({ files: tickets.files });
// For the test that kills its worker, which would lose the queries and timing of the others.
const { rig: crashing } = useLab({ files: tickets.files });
const cloud = 'lab-demo';
const webhook = { type: 'webhook', name: 'tickets' };
const seeded = { servers: [] as string[], volumes: [] as string[] };

/** Servers in order of name, with a tag that no other test's have. */
async function seedServers(fields: ServerFields[], faults: Faults = {}) {
  const job = randomUUID().slice(0, 8);
  const ids = await Promise.all(
    fields.map(({ metadata, ...own }, index) =>
      lab.seedServer(faults, { name: `${job}-${index}`, metadata: { job, ...metadata }, ...own }),
    ),
  );
  seeded.servers.push(...ids);
  return { ids, job, select: { cloud, kind: 'server', tags: [`job=${job}`] } };
}

async function attachNewVolume(serverId: string, { job = '', goesWithServer = false } = {}) {
  const volumeId = await lab.seedVolume({}, { metadata: { job } });
  seeded.volumes.push(volumeId);
  const volumeAttachment = { volumeId, delete_on_termination: goesWithServer };
  await lab.demo.call('nova', 'POST', `/servers/${serverId}/os-volume_attachments`, { volumeAttachment });
  await eventually(async () => (await lab.demo.volume(volumeId)).status === 'in-use');
  return volumeId;
}

const serverStates = (ids: string[]) => Promise.all(ids.map(async (id) => (await lab.demo.server(id))?.status));
const volumeStates = (ids: string[]) => Promise.all(ids.map(async (id) => (await lab.demo.volume(id))?.status));

afterAll(async () => {
  for (const id of seeded.servers) await lab.demo.send('nova', 'DELETE', `/servers/${id}`);
  await eventually(async () => !(await serverStates(seeded.servers)).some(Boolean));
  for (const id of seeded.volumes) await lab.demo.send('cinder', 'DELETE', `/volumes/${id}`);
});

test.concurrent(
  'a volume attached between plan and approval saves its server, and the rest are terminated',
  async () => {
    const { ids } = await seedServers([{}, {}, {}]);
    const operations = ids
      .map((id) => terminating(id, cloud))
      .map(({ workflow, input }) => ({ workflow, input: { ...input, deleteVolumes: true } }));
    const { fleet, plan } = await planned(rig, { operations, maxFailures: 1 });
    const volumeId = await attachNewVolume(ids[1]!);
    await fleet.signal('approve', { planId: plan.planId });
    expect(endingsOf(await fleet.result())).toEqual(['deleted', 'PlanChanged', 'deleted']);
    expect(await serverStates(ids)).toEqual([undefined, 'ACTIVE', undefined]);
    expect(await volumeStates([volumeId])).toEqual(['in-use']);
  },
);

test.concurrent("the servers of one tag go with a second person's approval, and their volumes stay", async () => {
  const { ids, select } = await seedServers(Array(2).fill({ metadata: { env: 'staging' } }));
  const volumeIds = await Promise.all(ids.map((id, index) => attachNewVolume(id, { goesWithServer: index === 0 })));
  const input = {
    select,
    each: { workflow: 'terminateServer', input: { keepVolumes: true } },
    requestedBy: 'requester',
  };
  expect(endingsOf(await rig.run('runFleet', input))).toEqual(['protected', 'protected']);

  const { fleet, plan } = await planned(rig, input);
  expect(plan.members.flatMap(({ effects }) => effects).filter(({ kind }) => kind === 'volume')).toEqual([]);
  const approval = { by: 'approver', planId: plan.planId };
  await fleet.signal('approve', approval);
  const result = await fleet.result();
  expectCompleted(result, 2);
  expect(result.approval).toMatchObject(approval);
  expect(await serverStates(ids)).toEqual([undefined, undefined]);
  await eventually(async () => (await volumeStates(volumeIds)).every((status) => status === 'available'));
});

test.concurrent('Schedules sweep old build servers and then their volumes, and never more than 20', async () => {
  const { ids, job, select } = await seedServers([{}, {}]);
  const volumeIds = await Promise.all(ids.map((id) => attachNewVolume(id, { job })));
  async function sweep(filters: object, workflow: string) {
    const input = { select: { ...select, max: 20, ...filters }, each: { workflow } };
    const schedule = await rig.client.schedule.create({
      scheduleId: randomUUID(),
      spec: { calendars: [{ hour: 3, month: 'FEBRUARY', dayOfMonth: 29 }] },
      action: { type: 'startWorkflow', workflowType: 'runFleet', taskQueue: rig.taskQueue, args: [input] },
    });
    let runs = 0;
    return async () => {
      await schedule.trigger('BUFFER_ALL');
      const place = runs++;
      const started = await eventually(async () => (await schedule.describe()).info.recentActions[place]);
      return rig.client.workflow.result(started!.action.workflow.workflowId);
    };
  }
  const sweepVolumes = await sweep({ kind: 'volume', unattached: true }, 'deleteVolume');
  expectCompleted(await sweepVolumes(), 0);
  expectCompleted(await (await sweep({ olderThan: '6h' }, 'terminateServer'))(), 0);
  expectCompleted(await (await sweep({ olderThan: '1s' }, 'terminateServer'))(), 2);
  await eventually(async () => (await volumeStates(volumeIds)).every((status) => status === 'available'));
  expectCompleted(await sweepVolumes(), 2);
  expect([...(await serverStates(ids)), ...(await volumeStates(volumeIds))]).toEqual(Array(4).fill(undefined));

  const tooMany: string[] = [];
  while (tooMany.length < 21)
    tooMany.push(...(await Promise.all([1, 2, 3].map(() => lab.seedVolume({}, { metadata: { job } })))));
  seeded.volumes.push(...tooMany);
  await expect(sweepVolumes()).rejects.toMatchObject({
    cause: { type: 'Conflict', message: expect.stringContaining('21 volumes match') },
  });
  expect(tooMany.flatMap((id) => lab.writes(id))).toEqual([]);
});

test.concurrent('a member that the closing window catches undoes its hook, and runs in the next', async () => {
  const { ids, select } = await seedServers([{}]);
  tickets.answer(ids[0]!, ({ event }) => ({ status: event === 'before' ? 503 : 200 }));
  const each = { workflow: 'setPower', input: { power: 'reboot', hooks: [webhook] } };
  const opensAt = Math.ceil(Date.now() / MINUTE + 0.5) * MINUTE + MINUTE;
  // It is open all day, but for the minute before `opensAt`.
  const fleet = await rig.start('runFleet', {
    select,
    each,
    maintenanceWindow: windowBetween(opensAt, opensAt - MINUTE),
  });
  const closed = await eventually(
    () => statusOf(fleet, ({ phase, fleet: counts }) => phase === 'outside-window' && counts?.running === 0),
    'the window to close',
    2 * MINUTE,
  );
  expect(closed).toMatchObject({ nextWindowAt: new Date(opensAt).toISOString(), fleet: { failed: 0, skipped: 0 } });
  expect(tickets.about(ids[0]!).at(-1)).toMatchObject({ event: 'after', effects: [] });
  expect(lab.writes(ids[0]!)).toEqual([]);

  tickets.answer(ids[0]!, () => undefined);
  expectCompleted(await fleet.result(), 1);
  expect(+(await fleet.describe()).closeTime!).toBeGreaterThan(opensAt);
});

test.concurrent(
  'eight servers reboot zone by zone through both kinds of hook, though the worker is killed midway',
  async () => {
    const zones = Array.from({ length: 8 }, (_, index) => (index % 2 ? 'zone-b' : 'zone-a'));
    const { ids, select } = await seedServers(zones.map((zone) => ({ zone })));
    const posted: HookEvent[] = [];
    for (const id of ids) tickets.answer(id, (event) => void posted.push(event));
    const taskQueue = await crashing.startUserWorker();
    const hooks = [webhook, { type: 'workflow', taskQueue, before: 'echo', after: 'echo' }];
    const each = { workflow: 'setPower', input: { power: 'reboot', hooks } };
    const pace = { groupBy: 'zone', concurrentGroups: 1, concurrencyPerGroup: 2, canary: 1 };
    const fleet = await crashing.start('runFleet', { select, each, ...pace });
    await eventually(() => lab.writes(ids[2]!).length > 0, 'the second reboot', 3 * MINUTE);
    await crashing.workers[0]!.stop('SIGKILL');
    await crashing.startWorker();
    const result = await fleet.result();
    const ownRuns = await eventually(async () => {
      const runs = [];
      for await (const run of crashing.client.workflow.list({ query: `TaskQueue = "${taskQueue}"` })) runs.push(run);
      return runs.length >= 16 ? runs.sort((a, b) => +a.startTime - +b.startTime) : undefined;
    });
    const echoed: HookEvent[] = await Promise.all(
      ownRuns!.map(({ workflowId }) => crashing.client.workflow.result(workflowId)),
    );
    expect(echoed).toHaveLength(16);

    expectCompleted(result, 8);
    expect(ids.map((id) => lab.writes(id).filter(({ status }) => status < 300).length)).toEqual(Array(8).fill(1));
    for (const events of [echoed, posted]) {
      // A call that was under way when the worker died is repeated.
      const halves = [...new Set(events.map(({ event, target }) => `${event} ${ids.indexOf(target.id!)}`))];
      expect(halves.slice(0, 2)).toEqual(['before 0', 'after 0']);
      expect(halves.map((half) => zones[Number(half.at(-1))])).toEqual([
        ...Array(8).fill('zone-a'),
        ...Array(8).fill('zone-b'),
      ]);
      for (const index of ids.keys())
        expect(halves.filter((half) => half.endsWith(` ${index}`))).toEqual([`before ${index}`, `after ${index}`]);
    }
  },
);

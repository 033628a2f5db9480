import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { Rackhand } from '../../src/sdk/rackhand';
import { eventually } from '../support/eventually';
import { endingsOf, terminating, useTickets } from '../support/fleet';
import { statusOf } from '../support/rig';
import { useLab } from './lab';

const tickets = useTickets('');
const { lab, rig } = useLab({ files: tickets.files });
const cloud = 'lab-demo';
const seeded: string[] = [];
const rackhand = () => new Rackhand({ client: rig.client, taskQueue: rig.taskQueue });
const inPhase = (run: WorkflowHandle, wanted: string) => statusOf(run, ({ phase }) => phase === wanted);
const states = () => Promise.all(seeded.map(async (id) => (await lab.demo.server(id))?.status));

afterEach(async () => {
  await rackhand().thaw({ cloud });
  for (const id of seeded) await lab.demo.send('nova', 'DELETE', `/servers/${id}`);
});

test("a freeze stops a campaign between members, a Schedule's next run and a hold's deletion, until the thaw", async () => {
  seeded.push(...(await Promise.all([1, 2, 3, 4].map(() => lab.seedServer()))));
  const [first, second, scheduled, held] = seeded as [string, string, string, string];
  const schedule = await rig.client.schedule.create({
    scheduleId: randomUUID(),
    spec: {},
    action: {
      type: 'startWorkflow',
      workflowType: 'terminateServer',
      taskQueue: rig.taskQueue,
      args: [{ cloud, serverId: scheduled }],
    },
  });

  // The first member stays in its after half until there is a freeze, which comes as soon as the hold has its stop.
  let isFrozen = false;
  tickets.answer(first, ({ event }) => ({ status: event === 'after' && !isFrozen ? 503 : 200 }));
  const hooks = [{ type: 'webhook', name: 'tickets' }];
  const operations = [
    { workflow: 'terminateServer', input: { cloud, serverId: first, hooks } },
    terminating(second, cloud),
  ];
  const fleet = await rig.start('runFleet', { operations, concurrency: 1 });
  await eventually(() => tickets.about(first).some(({ event }) => event === 'after'));
  const hold = await rig.start('terminateServer', { cloud, serverId: held, hold: '10s' });
  await eventually(() => lab.writes(held)[0]);
  await rackhand().freeze({ cloud, reason: 'Quarter end' });
  isFrozen = true;

  await schedule.trigger();
  const { action } = await eventually(async () => (await schedule.describe()).info.recentActions[0]!);
  const nightly = rig.client.workflow.getHandle(action.workflow.workflowId);
  await Promise.all([fleet, nightly, hold].map((run) => inPhase(run, 'frozen')));
  expect(await states()).toEqual([undefined, 'ACTIVE', 'ACTIVE', 'SHUTOFF']);
  expect(seeded.map((id) => lab.writes(id).length)).toEqual([1, 0, 0, 1]);

  await rackhand().thaw({ cloud });
  expect(endingsOf(await fleet.result())).toEqual(['deleted', 'deleted']);
  expect(await Promise.all([nightly.result(), hold.result()])).toMatchObject(Array(2).fill({ outcome: 'deleted' }));
  expect(await states()).toEqual(Array(4).fill(undefined));
});

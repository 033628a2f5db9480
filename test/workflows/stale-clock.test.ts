import { randomUUID } from 'node:crypto';
import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { terminating, windowBetween } from '../support/fleet';
import { novaOf } from '../support/nova-rig';
import { replayErrors } from '../support/replay';
import { useRig } from '../support/rig';

const MINUTE = 60_000;
const rig = useRig();
const { addServer } = novaOf(rig);

const historyOf = async (fleet: WorkflowHandle) => (await fleet.fetchHistory()).events ?? [];
const has = (attributes: string) => async (fleet: WorkflowHandle) =>
  (await historyOf(fleet)).some((event) => event[attributes as keyof typeof event]);

async function replayErrorsOf(fleets: WorkflowHandle[]) {
  const histories = fleets.map(async (fleet) => ({
    workflowId: fleet.workflowId,
    history: await fleet.fetchHistory(),
  }));
  return replayErrors(await Promise.all(histories));
}

/** Asks about one fleet at a time, since polling them all would slow the server that they wait for. */
async function all(fleets: WorkflowHandle[], test: (fleet: WorkflowHandle) => Promise<unknown>, what: string) {
  for (const fleet of fleets) await eventually(() => test(fleet), `${what}, at ${fleet.workflowId}`, 2 * MINUTE);
}

// A query that meets a run which is not cached makes the SDK handle the next event with the time of the task before.
test(
  "36 fleets that are queried through a worker's restart all go on after their cooldown or in their window",
  async () => {
    const opensAt = Math.ceil((Date.now() + 20_000) / MINUTE) * MINUTE;
    const servers = Array.from({ length: 54 }, () => addServer());
    const operations = servers.map(({ serverId }) => terminating(serverId));
    const cooling = { concurrency: 1, cooldown: `${Math.round((opensAt - Date.now()) / 1000)}s` };
    const maintenanceWindow = windowBetween(opensAt, opensAt + 60 * MINUTE);
    const fleets = await Promise.all(
      Array.from({ length: 36 }, (_, index) =>
        rig.start(
          'runFleet',
          index % 2
            ? { ...cooling, operations: operations.splice(0, 2) }
            : { maintenanceWindow, operations: operations.splice(0, 1) },
        ),
      ),
    );
    await all(fleets, has('timerStartedEventAttributes'), 'every fleet to sleep');

    await rig.workers[0]!.stop('SIGTERM');
    await eventually(() => Date.now() > opensAt - 3000, 'the first timers to be near', 2 * MINUTE);
    const queries = fleets.map((fleet) => fleet.query('status').catch(() => undefined));
    await all(fleets, has('timerFiredEventAttributes'), 'every timer to fire');
    await rig.startWorker();
    await Promise.all(queries);

    await all(fleets, async (fleet) => (await fleet.describe()).status.name === 'COMPLETED', 'every fleet to complete');
    expect(servers.filter(({ server }) => !server.gone)).toEqual([]);
    expect(await replayErrorsOf(fleets)).toEqual([]);
  },
  5 * MINUTE,
);

// Such a query also takes the first events of a task by themselves, where a replay gets them with the rest.
test("fleets that are queried, resumed and paused through a worker's restart still replay", async () => {
  const startPaused = () =>
    rig.client.workflow.signalWithStart('runFleet', {
      workflowId: randomUUID(),
      taskQueue: rig.taskQueue,
      // Nobody serves the member, so the fleet stays open.
      args: [{ operations: [{ ...terminating(addServer().serverId), taskQueue: 'nobody' }] }],
      signal: 'pause',
    });
  const fleets = await Promise.all(Array.from({ length: 60 }, startPaused));
  const signal = (name: string) => Promise.all(fleets.map((fleet) => fleet.signal(name)));
  const isIdle = async (fleet: WorkflowHandle) => !(await fleet.describe()).raw.pendingWorkflowTask;
  await all(fleets, isIdle, 'every fleet to rest');
  for (const worker of rig.workers) await worker.stop('SIGTERM');

  const queries = fleets.map((fleet) => fleet.query('status').catch(() => undefined));
  // A query that comes after a signal waits for the signal's task, and runs ahead of nothing.
  for (const fleet of fleets) await fleet.describe();
  await signal('resume');
  await Promise.all([rig.startWorker(), Promise.race(queries).then(() => signal('pause')), ...queries]);

  await all(fleets, isIdle, 'every fleet to rest again');
  expect(await replayErrorsOf(fleets)).toEqual([]);
});

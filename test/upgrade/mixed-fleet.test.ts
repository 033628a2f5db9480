import { eventually } from '../support/eventually';
import { childOf, endingsOf, forceContinueAsNew, terminating } from '../support/fleet';
import { statusOf, useRig } from '../support/rig';
import { startReleasedWorker } from './released-worker';

jest.setTimeout(300_000);

const rig = useRig();

test('a fleet stays bound to its plan while workers of both releases share its queue', async () => {
  const { nova, cinder } = rig.sandbox.openstack;
  const ids = [1, 2, 3].map(() => nova.addServer().id);
  // Only a worker of 0.1.0 serves the members at first, so it is sure to get each of them.
  const taskQueue = `${rig.taskQueue}-site`;
  const operations = ids.map((id) => ({
    workflow: 'terminateServer',
    input: { ...terminating(id).input, deleteVolumes: true },
    taskQueue,
  }));
  await startReleasedWorker(rig, { TEMPORAL_TASK_QUEUE: taskQueue });
  const unbound = await rig.run('runFleet', { operations: [{ ...terminating(nova.addServer().id), taskQueue }] });
  expect(endingsOf(unbound)).toEqual(['deleted']);

  const fleet = await rig.start('runFleet', { operations, requireApproval: true, maxFailures: 1 });
  const dryRun = rig.client.workflow.getHandle(`${fleet.workflowId}-0-terminateServer-plan`);
  const { runId } = await eventually(() => dryRun.describe());
  await eventually(async () => (await dryRun.describe()).runId !== runId, 'the dry run to be started again');
  const todays = await rig.startWorker({ TEMPORAL_TASK_QUEUE: taskQueue });
  await eventually(() => statusOf(fleet, ({ phase }) => phase === 'awaiting-approval'), 'the plan', 180_000);

  // The next run's first task is made to go to a worker of 0.1.0, by leaving it no other.
  const planning = rig.workers[0]!;
  await startReleasedWorker(rig);
  await forceContinueAsNew(rig, fleet);
  const current = rig.client.workflow.getHandle(fleet.workflowId);
  await eventually(
    async () => (await current.fetchHistory()).events!.some((event) => event.workflowTaskCompletedEventAttributes),
    'a first task to reset to',
    180_000,
  );
  await planning.stop();
  const [firstTask] = (await current.fetchHistory()).events!.filter(
    (event) => event.workflowTaskStartedEventAttributes,
  );
  await rig.client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: fleet.workflowId },
    workflowTaskFinishEventId: firstTask!.eventId!.add(1),
    requestId: fleet.workflowId,
  });
  await eventually(async () =>
    (await current.fetchHistory()).events!.some((event) =>
      /slice is not a function/.test(event.workflowTaskFailedEventAttributes?.failure?.message ?? ''),
    ),
  );
  await rig.startWorker();

  await todays.stop();
  nova.attach(ids[1]!, cinder.addVolume().id);
  await fleet.signal('approve');
  const member = childOf(rig, fleet, 1, 'terminateServer');
  await eventually(
    async () => (await member.describe()).status.name === 'FAILED',
    'a worker of 0.1.0 to refuse it',
    180_000,
  );
  await rig.startWorker({ TEMPORAL_TASK_QUEUE: taskQueue });
  expect(endingsOf(await current.result())).toEqual(['deleted', 'PlanChanged', 'deleted']);
  expect(rig.sandbox.journal.writes(ids[1])).toEqual([]);
});

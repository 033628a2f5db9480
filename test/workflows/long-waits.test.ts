import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from '../support/eventually';
import { novaOf } from '../support/nova-rig';
import { endOf, statusOf, useRig } from '../support/rig';

const rig = useRig();

const pendingOf = async (handle: WorkflowHandle) => (await handle.describe()).raw.pendingActivities ?? [];

function waitOf(handle: WorkflowHandle, heartbeatTimeoutSeconds: number) {
  return eventually(async () =>
    (await pendingOf(handle)).find(
      ({ activityType, activityOptions, lastStartedTime }) =>
        activityType?.name === 'awaitChange' &&
        lastStartedTime &&
        Number(activityOptions?.heartbeatTimeout?.seconds) === heartbeatTimeoutSeconds,
    ),
  );
}

/** The test ends the young wait as the wait itself would after 45 s. */
async function terminationInLongWait() {
  const { server, input } = novaOf(rig).addServer();
  const hypervisor = server.behaviour.hold('destroy');
  const handle = await rig.start('terminateServer', input);
  await statusOf(handle, ({ providerState }) => providerState === 'ACTIVE/deleting');
  const { activityId } = await waitOf(handle, 6);
  const aged = { notes: { waitedMs: 5000 } };
  await rig.client.activity.complete({ workflowId: handle.workflowId, activityId: activityId! }, { aged });
  await waitOf(handle, 90);
  return { handle, hypervisor };
}

test.concurrent('a wait that is no longer young still notices a change', async () => {
  const { handle, hypervisor } = await terminationInLongWait();
  hypervisor.release();
  expect(await handle.result()).toMatchObject({ outcome: 'deleted' });
});

test.concurrent('cancelling does not wait for its next heartbeat, and leaves no activity pending', async () => {
  const { handle } = await terminationInLongWait();
  await handle.cancel();
  expect(await endOf(handle)).toBe('CANCELLED');
  expect(await pendingOf(handle)).toEqual([]);
  const types = (await handle.fetchHistory()).events!.flatMap((event) => Object.keys(event));
  expect(types).not.toContain('activityTaskCanceledEventAttributes');
  expect(types).not.toContain('workflowTaskFailedEventAttributes');
});

import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { POLL_GAP_MS } from '../model/stored/check';

const WORKFLOW_TASKS = 1;

/** Whether no worker has polled the queue lately. In doubt, false. */
export async function isUnserved(client: Client, name: string): Promise<boolean> {
  const request = { namespace: client.options.namespace, taskQueue: { name }, taskQueueType: WORKFLOW_TASKS };
  const queue = await client.workflowService.describeTaskQueue(request).catch(() => undefined);
  const polledAt = queue?.pollers.map(({ lastAccessTime }) => Number(lastAccessTime?.seconds ?? 0) * SECOND);
  return polledAt?.every((time) => Date.now() - time >= POLL_GAP_MS) ?? false;
}

/** A workflow cannot hear of its cancellation without a worker, so only a termination ends it. */
export async function endIfUnserved(
  client: Client,
  workflowId: string,
  taskQueue: string,
): Promise<{ began: boolean } | null> {
  if (!(await isUnserved(client, taskQueue))) return null;
  const handle = client.workflow.getHandle(workflowId);
  await handle.terminate(`Cancelled, and no worker polls task queue ${taskQueue}`).catch((error: unknown) => {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  });
  const { events } = await handle.fetchHistory();
  return { began: events?.some((event) => event.workflowTaskCompletedEventAttributes) ?? false };
}

import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';

/** A live worker polls once a minute at least. Temporal lists a dead one for five. */
const POLL_GAP_MS = 75 * SECOND;
const TIMEOUT_MS = 3 * SECOND;
const WORKFLOW_QUEUE = 1;

/** Whether Temporal says that no worker has polled the queue lately. In doubt, false. */
export async function isUnserved(client: Client, name: string): Promise<boolean> {
  const request = { namespace: client.options.namespace, taskQueue: { name }, taskQueueType: WORKFLOW_QUEUE };
  try {
    const { pollers } = await client.withDeadline(Date.now() + TIMEOUT_MS, () =>
      client.workflowService.describeTaskQueue(request),
    );
    return pollers.every(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * SECOND > POLL_GAP_MS);
  } catch {
    return false;
  }
}

export function noWorkerOn(client: Client, taskQueue: string): string {
  return `No worker polls task queue "${taskQueue}" in namespace "${client.options.namespace}"`;
}

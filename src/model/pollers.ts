/* eslint-disable no-restricted-syntax -- Only activities and clients ask. */
import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';

/** A live worker polls once a minute at least. Temporal lists a dead one for five. */
const POLL_GAP_MS = 75 * SECOND;
const TIMEOUT_MS = 3 * SECOND;
const queueTypes = { workflow: 1, activity: 2 } as const;

/** For each worker that has polled the queue lately, how many milliseconds ago. */
export async function pollAges(
  client: Client,
  name: string,
  type: keyof typeof queueTypes,
  timeoutMs: number,
): Promise<number[]> {
  const request = { namespace: client.options.namespace, taskQueue: { name }, taskQueueType: queueTypes[type] };
  const { pollers } = await client.withDeadline(Date.now() + timeoutMs, () =>
    client.workflowService.describeTaskQueue(request),
  );
  const ages = pollers.map(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds ?? 0) * SECOND);
  return ages.filter((age) => age < POLL_GAP_MS);
}

/** Whether Temporal says that no worker has polled the queue lately. In doubt, false. */
export function isUnserved(client: Client, name: string): Promise<boolean> {
  return pollAges(client, name, 'workflow', TIMEOUT_MS).then(
    (ages) => ages.length === 0,
    () => false,
  );
}

export function noWorkerOn(client: Client, taskQueue: string): string {
  return `No worker polls task queue "${taskQueue}" in namespace "${client.options.namespace}"`;
}

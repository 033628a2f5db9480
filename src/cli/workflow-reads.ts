import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { historyOf, schedules } from '../activities/earlier-runs';
import { decodeOf } from '../activities/runs';
import { SECOND } from '../contract/duration';
import { isUnserved, noWorkerOn } from '../model/pollers';
import type { CommandRequest } from '../model/stored/commands';

const READERS = 16;
/** Time for a worker that was started a moment ago. */
const WORKER_GRACE_MS = 3 * SECOND;

export async function forEachRun(
  client: Client,
  query: string,
  visit: (run: WorkflowExecutionInfo) => Promise<void>,
): Promise<void> {
  const runs = client.workflow.list({ query })[Symbol.asyncIterator]();
  const read = async (): Promise<void> => {
    for (let next = await runs.next(); !next.done; next = await runs.next()) await visit(next.value);
  };
  await Promise.all(Array.from({ length: READERS }, read));
}

export function briefly<T>(client: Client, call: () => Promise<T>, ms = 5 * SECOND): Promise<T> {
  return client.withDeadline(Date.now() + ms, call);
}

export async function describeExisting(client: Client, workflowId: string): Promise<WorkflowExecutionDescription> {
  try {
    return await client.workflow.getHandle(workflowId).describe();
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    throw new Error(`Namespace "${client.options.namespace}" has no workflow "${workflowId}".`, { cause: error });
  }
}

export async function requireWorkers(client: Client, queues: string[]): Promise<void> {
  const giveUpAt = Date.now() + WORKER_GRACE_MS;
  for (const queue of new Set(queues)) {
    for (; await isUnserved(client, queue); await sleep(SECOND / 2)) {
      if (Date.now() < giveUpAt) continue;
      throw new Error(`${noWorkerOn(client, queue)}. Start "rackhand worker", or "npm start" for simulated clouds.`);
    }
  }
}

export function attribute({ typedSearchAttributes }: WorkflowExecutionInfo, name: string): unknown[] {
  return typedSearchAttributes.getAll().flatMap(({ key, value }): unknown => (key.name === name ? value : []));
}

/** Each command that the run has tried to begin, in order. */
export async function commandsOf(
  client: Client,
  { workflowId, runId }: { workflowId: string; runId: string },
): Promise<CommandRequest[]> {
  const events = (await historyOf(client, workflowId, runId)) ?? [];
  const requests = events
    .filter((event) => schedules(event, ['runCommand']))
    .map(({ activityTaskScheduledEventAttributes: task }) =>
      decodeOf<CommandRequest>(client, workflowId, task?.activityId ?? '', task?.input?.payloads),
    );
  return (await Promise.all(requests)).filter((request) => request !== undefined);
}

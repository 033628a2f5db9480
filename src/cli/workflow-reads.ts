import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { SECOND } from '../contract/duration';

const READERS = 16;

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

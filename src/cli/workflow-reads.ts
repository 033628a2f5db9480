import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../contract/duration';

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

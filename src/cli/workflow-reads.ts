import { status as grpcStatus } from '@grpc/grpc-js';
import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { grpcCodeOf } from '../runtime/temporal-client';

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

/** What the caller passed, which only the first of a workflow's runs has. Undefined once retention has removed it. */
export async function inputOf(client: Client, workflowId: string, runId: string): Promise<unknown> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request).catch((error: unknown) => {
    if (grpcCodeOf(error) !== grpcStatus.NOT_FOUND) throw error;
    return { history: undefined };
  });
  const { input, firstExecutionRunId } = history?.events?.[0]?.workflowExecutionStartedEventAttributes ?? {};
  if (firstExecutionRunId && firstExecutionRunId !== runId) return inputOf(client, workflowId, firstExecutionRunId);
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let payloads = input?.payloads ?? [];
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads[0] && payloadConverter.fromPayload(payloads[0]);
}

import { status as grpcStatus } from '@grpc/grpc-js';
import { type Client, isGrpcServiceError } from '@temporalio/client';
import { decodeFor } from '../activities/runs';
import { respelled } from '../model/stored/accepted-input';

/** What the caller passed, which only the first of a workflow's runs has. Undefined once retention has removed it. */
export async function inputOf(client: Client, workflowId: string, runId: string): Promise<unknown> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request).catch((error: unknown) => {
    if (!isGrpcServiceError(error) || error.code !== grpcStatus.NOT_FOUND) throw error;
    return { history: undefined };
  });
  const { input, firstExecutionRunId } = history?.events?.[0]?.workflowExecutionStartedEventAttributes ?? {};
  if (firstExecutionRunId && firstExecutionRunId !== runId) return inputOf(client, workflowId, firstExecutionRunId);
  return respelled(await decodeFor(client, workflowId, input?.payloads));
}

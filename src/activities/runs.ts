import {
  type Client,
  isGrpcServiceError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/internal/internal-non-workflow';
import { status as grpcStatus } from '@grpc/grpc-js';
import { ORPHANED_WRITE_LIMIT_MS } from '../model/stored/lock';
import { type Notes, notesContext } from './heartbeat';
import { writeIdOf } from './write';

const CLOSE_EVENT_ONLY = 2;

export async function describeRun(
  client: Client,
  workflowId: string,
  runId?: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(workflowId, runId).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** Returns false if there is no such running workflow. */
export async function signalIfRunning(
  client: Client,
  { workflowId, runId }: { workflowId: string; runId?: string },
  signal: string,
  ...args: unknown[]
): Promise<boolean> {
  try {
    await client.workflow.getHandle(workflowId, runId).signal(signal, ...args);
    return true;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/** Temporal sends no notice of a workflow's death, so this long-polls for its close event. */
export async function untilClosed(client: Client, workflowId: string, runId: string): Promise<void> {
  for (;;) {
    try {
      const { history } = await client.workflowService.getWorkflowExecutionHistory({
        namespace: client.options.namespace,
        execution: { workflowId, runId },
        waitNewEvent: true,
        historyEventFilterType: CLOSE_EVENT_ONLY,
        skipArchival: true,
      });
      if (history?.events?.length) return;
    } catch (error) {
      const code = isGrpcServiceError(error) ? Number(error.code) : undefined;
      if (code === grpcStatus.NOT_FOUND) return;
      if (code !== grpcStatus.DEADLINE_EXCEEDED) throw error;
    }
  }
}

/** The write that a closed run had sent and not yet heard back from, if any. */
export async function writeInFlight(client: Client, run: WorkflowExecutionDescription): Promise<string | undefined> {
  if (Date.now() - (run.closeTime?.getTime() ?? Infinity) > ORPHANED_WRITE_LIMIT_MS) return undefined;
  for (const { activityId, heartbeatDetails } of run.raw.pendingActivities ?? []) {
    const context = notesContext(client, run.workflowId, activityId ?? '');
    const { loadedDataConverter } = client.options;
    const notes = await decodeFromPayloadsAtIndex<Notes | undefined>(
      loadedDataConverter,
      0,
      heartbeatDetails?.payloads,
      context,
    );
    if (notes?.writeInFlight) return writeIdOf(run.runId, activityId ?? '');
  }
  return undefined;
}

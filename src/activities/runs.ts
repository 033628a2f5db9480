import { status as grpcStatus } from '@grpc/grpc-js';
import {
  ActivityNotFoundError,
  type Client,
  isGrpcServiceError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/internal/internal-non-workflow';
import type { LastWrite } from '../model/stored/activities';
import { ORPHANED_WRITE_LIMIT_MS } from '../model/stored/lock';
import { writeIdOf } from './fence';
import { type Notes, notesContext } from './heartbeat';

const CLOSE_EVENT_ONLY = 2;

type Run = WorkflowExecutionDescription;
type Address = { workflowId: string; runId?: string };

/** For a `catch`: rethrows, unless Temporal has no such workflow or activity, or no longer runs it. */
export function unlessGone(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError || error instanceof ActivityNotFoundError) return undefined;
  if (isGrpcServiceError(error) && error.code === grpcStatus.NOT_FOUND) return undefined;
  throw error;
}

/** For a `catch`: rethrows, unless the error is of this class. */
export function unless(expected: abstract new (...args: never[]) => Error): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof expected)) throw error;
    return undefined;
  };
}

export function describeRun(client: Client, workflowId: string, runId?: string): Promise<Run | undefined> {
  return client.workflow.getHandle(workflowId, runId).describe().catch(unlessGone);
}

/** Returns false if there is no such running workflow. */
export async function signalIfRunning(
  client: Client,
  to: Address,
  signal: string,
  ...args: unknown[]
): Promise<boolean> {
  const sent = client.workflow.getHandle(to.workflowId, to.runId).signal(signal, ...args);
  return (await sent.then(() => true, unlessGone)) ?? false;
}

/** Temporal does not announce a workflow's death, so this long-polls for its close event. */
export async function untilClosed(
  client: Client,
  workflowId: string,
  runId: string,
  signal: AbortSignal,
): Promise<void> {
  for (;;) {
    signal.throwIfAborted();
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
export async function writeInFlight(client: Client, run: Run): Promise<string | undefined> {
  if (Date.now() - (run.closeTime?.getTime() ?? Infinity) > ORPHANED_WRITE_LIMIT_MS) return undefined;
  const [write] = await writesInFlight(client, run);
  return write && writeIdOf(run.runId, write.activityId);
}

/** The same, or a command that a worker still runs for it, which no other worker can see. */
export async function lastWriteOf(client: Client, run: Run): Promise<LastWrite> {
  for (const { activityId, command } of await writesInFlight(client, run)) {
    const limitMs = (command?.endsBy ?? 0) + ORPHANED_WRITE_LIMIT_MS - Date.now();
    if (limitMs > 0) return { writeInFlight: writeIdOf(run.runId, activityId), limitMs };
  }
  return { writeInFlight: await writeInFlight(client, run) };
}

/** Until when a write may land whose try has died. Temporal keeps that try's notes for the next one. */
export async function orphanedWriteUntil(client: Client, { workflowId, runId }: Address): Promise<number | null> {
  const run = await describeRun(client, workflowId, runId);
  const writes = run ? await writesInFlight(client, run) : [];
  const orphan = writes.find(({ attempt, lastWrite }) => lastWrite && lastWrite.attempt < attempt);
  return orphan?.lastWrite?.mayLandUntil ?? null;
}

async function writesInFlight(client: Client, run: Run): Promise<(Notes & { activityId: string; attempt: number })[]> {
  const activities = (run.raw.pendingActivities ?? []).map(async ({ activityId, attempt, heartbeatDetails }) => {
    const notes = await decodeOf<Notes>(client, run.workflowId, activityId ?? '', heartbeatDetails?.payloads);
    return { ...notes, activityId: activityId ?? '', attempt: attempt ?? 1 };
  });
  return (await Promise.all(activities)).filter((activity) => activity.writeInFlight);
}

/** Decodes a workflow's input, or a signal's. */
export function decodeFor<T>(client: Client, workflowId: string, payloads: Payload[] | null | undefined): Promise<T> {
  const { loadedDataConverter, namespace } = client.options;
  return decodeFromPayloadsAtIndex<T>(loadedDataConverter, 0, payloads, { type: 'workflow', namespace, workflowId });
}

/** Decodes an activity's input, notes or result. */
export function decodeOf<T>(
  client: Client,
  workflowId: string,
  activityId: string,
  payloads: Payload[] | null | undefined,
): Promise<T | undefined> {
  const context = notesContext(client, workflowId, activityId);
  return decodeFromPayloadsAtIndex<T | undefined>(client.options.loadedDataConverter, 0, payloads, context);
}

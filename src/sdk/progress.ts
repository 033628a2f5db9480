import { setTimeout as sleep } from 'node:timers/promises';
import {
  isGrpcServiceError,
  ServiceError,
  type WorkflowExecutionDescription,
  type WorkflowHandle,
} from '@temporalio/client';
import { type Status, statusQuery } from '../contract/messages';
import { status as grpcStatus } from '@grpc/grpc-js';
import { queryRun } from '../model/query';

const POLL_MS = 500;
/** How a query ends when no worker answers it. */
const UNANSWERED = [grpcStatus.DEADLINE_EXCEEDED, grpcStatus.FAILED_PRECONDITION];

/** Yields the status whenever it differs, and last as the workflow left it. */
export async function* progressOf(handle: WorkflowHandle, signal?: AbortSignal): AsyncGenerator<Status> {
  let askedAt: string | undefined;
  let said: string | undefined;
  try {
    for (;;) {
      const description = await abortable(handle, signal, () => handle.describe());
      const position = positionOf(description);
      const status = position === askedAt ? undefined : await abortable(handle, signal, () => statusIfAnswered(handle));
      if (status) {
        askedAt = position;
        const text = JSON.stringify(status);
        if (text !== said) yield status;
        said = text;
      }
      if (!['RUNNING', 'CONTINUED_AS_NEW'].includes(description.status.name)) return;
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

/** The status changes only when this does, so an idle workflow need not be queried. */
export function positionOf({ runId, historyLength }: WorkflowExecutionDescription): string {
  return `${runId}/${historyLength}`;
}

/** Temporal's client never removes its listener from a signal, so each call gets a signal of its own. */
async function abortable<T>(
  handle: WorkflowHandle,
  signal: AbortSignal | undefined,
  call: () => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const own = new AbortController();
  const abort = (): void => own.abort();
  signal?.addEventListener('abort', abort);
  try {
    return await handle.client.withAbortSignal(own.signal, call);
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

async function statusIfAnswered(handle: WorkflowHandle): Promise<Status | undefined> {
  try {
    return await queryRun(handle, statusQuery);
  } catch (error) {
    const cause = error instanceof ServiceError ? error.cause : undefined;
    if (isGrpcServiceError(cause) && UNANSWERED.includes(cause.code)) return undefined;
    throw error;
  }
}

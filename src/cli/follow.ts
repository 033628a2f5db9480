import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  type Client,
  QueryNotRegisteredError,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { z } from 'zod';
import { SECOND } from '../contract/duration';
import { status as grpcStatus } from '@grpc/grpc-js';
import { grpcCodeOf, reasonOf } from '../runtime/temporal-client';
import { positionOf } from '../sdk/progress';

const QUERY_TIMEOUT_MS = 5 * SECOND;
const count = z.number().nonnegative();
const words = z.string().optional();

/** Loose, since the worker may be of another version. */
const statusSchema = z.looseObject({
  phase: z.string(),
  activity: words,
  providerState: words,
  providerMessage: words,
  errorCount: count.default(0),
  errorType: words,
  errorMessage: words,
  nextRetryAt: words,
  lastCallError: words,
  waitingFor: words,
  fleet: z.looseObject({ total: count, succeeded: count, failed: count, skipped: count, running: count }).optional(),
});

export type SeenStatus = z.output<typeof statusSchema>;
export type Change = { event: 'status'; status: SeenStatus } | { event: 'notice'; message: string };
export type Ending =
  | { event: 'completed'; result: unknown }
  | { event: 'failed'; type: string; message: string; details?: unknown }
  | { event: 'cancelled' | 'terminated'; message: string };

/** Reports each change of status that polling sees, and resolves when the workflow ends. Outlasts an outage. */
export async function follow(
  client: Client,
  handle: WorkflowHandle,
  onChange: (change: Change) => void,
  gapMs = SECOND / 2,
): Promise<Ending> {
  let hasEnded = false;
  const poll = async (): Promise<void> => {
    let answeredAt: string | undefined;
    for (let last = ''; !hasEnded; await sleep(gapMs)) {
      const position = await briefly(client, () => handle.describe()).then(positionOf, () => undefined);
      if (position !== undefined && position === answeredAt) continue;
      const change = await look(client, handle);
      answeredAt = change.event === 'status' ? position : undefined;
      const text = JSON.stringify(change);
      if (!hasEnded && text !== last) onChange(change);
      last = text;
    }
  };
  void poll();
  try {
    return await endOf(handle);
  } finally {
    hasEnded = true;
  }
}

async function look(client: Client, handle: WorkflowHandle): Promise<Change> {
  const notice = (message: string): Change => ({ event: 'notice', message });
  const foreign = notice("This workflow does not report Rackhand's status; waiting for its end");
  try {
    const answer = await briefly(client, () => handle.query('status'));
    const status = statusSchema.safeParse(answer);
    return status.success ? { event: 'status', status: status.data } : foreign;
  } catch (error) {
    if (error instanceof QueryNotRegisteredError) return foreign;
    if (grpcCodeOf(error) === grpcStatus.UNAVAILABLE) return notice('Temporal does not answer; waiting for it');
    return notice("No status yet; is a worker polling the workflow's task queue?");
  }
}

function briefly<T>(client: Client, call: () => Promise<T>): Promise<T> {
  return client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, call);
}

async function endOf(handle: WorkflowHandle): Promise<Ending> {
  for (; ; await sleep(SECOND)) {
    try {
      return { event: 'completed', result: await handle.result() };
    } catch (error) {
      if (error instanceof WorkflowFailedError) return endingOf(error);
      const code = grpcCodeOf(error);
      if (error instanceof WorkflowNotFoundError || code === undefined) throw error;
      if ([grpcStatus.NOT_FOUND, grpcStatus.PERMISSION_DENIED, grpcStatus.UNAUTHENTICATED].includes(code)) {
        throw new Error(`Temporal ended the watch: ${reasonOf(error)}.`, { cause: error });
      }
    }
  }
}

function endingOf({ cause, message }: WorkflowFailedError): Ending {
  if (cause instanceof CancelledFailure) return { event: 'cancelled', message: 'The workflow was cancelled' };
  if (cause instanceof TerminatedFailure) return { event: 'terminated', message: cause.message };
  if (cause instanceof TimeoutFailure) return { event: 'terminated', message: "It hit Temporal's own timeout" };
  if (!(cause instanceof ApplicationFailure)) return { event: 'failed', type: cause?.name ?? 'Error', message };
  return { event: 'failed', type: cause.type ?? 'Error', message: cause.message, details: cause.details?.[0] };
}

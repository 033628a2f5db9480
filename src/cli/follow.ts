import { setTimeout as sleep } from 'node:timers/promises';
import { status as grpcStatus } from '@grpc/grpc-js';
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
import { isUnserved, noWorkerOn } from '../model/pollers';
import { queryRun } from '../model/query';
import { grpcCodeOf, reasonOf } from '../runtime/temporal-client';
import { positionOf } from '../sdk/progress';
import { briefly } from './workflow-reads';

const count = z.number().nonnegative();
const words = z.string().optional();
const progress = z.looseObject({ total: count, succeeded: count, failed: count, skipped: count, running: count });

/** Loose, since the worker may be of another version. */
const statusSchema = z.looseObject({
  phase: z.string(),
  name: words,
  activity: words,
  summary: words,
  providerState: words,
  providerMessage: words,
  errorCount: count.default(0),
  errorType: words,
  errorMessage: words,
  nextRetryAt: words,
  lastCallError: words,
  waitingFor: words,
  holdUntil: words,
  blockedBy: z.array(z.looseObject({ id: z.string(), name: words, why: z.string() })).optional(),
  needsPerson: z.boolean().optional(),
  fleet: progress.optional(),
  runningLongest: z.array(z.string()).optional(),
  groups: z.array(progress.extend({ name: z.string() })).optional(),
});

export type SeenStatus = z.output<typeof statusSchema>;
export type Change = { event: 'status'; status: SeenStatus } | { event: 'notice'; message: string };
export type Ending =
  | { event: 'completed'; result: unknown }
  | { event: 'failed'; type: string; message: string; details?: unknown }
  | { event: 'cancelled' | 'terminated'; message: string; summary?: string };

/** Reports each change of status that polling sees, until the workflow ends or `until` resolves. Outlasts an outage. */
export async function follow<Stopped = never>(
  client: Client,
  handle: WorkflowHandle,
  onChange: (change: Change) => void,
  { gapMs = SECOND / 2, until }: { gapMs?: number; until?: Promise<Stopped> },
): Promise<Ending | Stopped> {
  let isOver = false;
  const poll = async (): Promise<void> => {
    let answeredAt: string | undefined;
    for (let last = ''; !isOver; await sleep(gapMs)) {
      const description = await briefly(client, () => handle.describe()).catch(() => undefined);
      const position = description && positionOf(description);
      if (position !== undefined && position === answeredAt) continue;
      const change = await changeOf(client, handle, description?.taskQueue);
      answeredAt = change.event === 'status' ? position : undefined;
      const text = JSON.stringify(change);
      if (!isOver && text !== last) onChange(change);
      last = text;
    }
  };
  void poll();
  const ending = endOf(handle, () => isOver).then(async (ended): Promise<Ending> => {
    if (ended.event !== 'cancelled') return ended;
    // A cancellation carries no result, so only the status says how far the work got.
    const last = await changeOf(client, handle);
    return { ...ended, summary: last.event === 'status' ? last.status.summary : undefined };
  });
  return (until ? Promise.race([ending, until]) : ending).finally(() => (isOver = true));
}

export async function changeOf(client: Client, handle: WorkflowHandle, taskQueue?: string): Promise<Change> {
  const notice = (message: string): Change => ({ event: 'notice', message });
  const foreign = notice("This workflow does not report Rackhand's status; waiting for its end");
  try {
    const answer = await briefly(client, () => queryRun(handle, 'status'));
    const status = statusSchema.safeParse(answer);
    return status.success ? { event: 'status', status: status.data } : foreign;
  } catch (error) {
    if (error instanceof QueryNotRegisteredError) return foreign;
    if (grpcCodeOf(error) === grpcStatus.UNAVAILABLE) return notice('Temporal does not answer; waiting for it');
    if (taskQueue && (await isUnserved(client, taskQueue))) return notice(noWorkerOn(client, taskQueue));
    return notice("No status yet; is a worker polling the workflow's task queue?");
  }
}

/** Otherwise Temporal passes off the end of a run that it retried, or that a cron repeats, as a continue-as-new. */
const TRUE_ENDINGS = { 'supported-features': 'follows-next-run-id' };

export async function endOf(handle: WorkflowHandle, isOver = (): boolean => false): Promise<Ending> {
  for (; ; await sleep(SECOND)) {
    try {
      return { event: 'completed', result: await handle.client.withMetadata(TRUE_ENDINGS, () => handle.result()) };
    } catch (error) {
      if (error instanceof WorkflowFailedError) return endingOf(error);
      const code = grpcCodeOf(error);
      if (isOver() || error instanceof WorkflowNotFoundError || code === undefined) throw error;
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

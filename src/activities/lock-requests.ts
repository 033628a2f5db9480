import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { MINUTE, SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { type Queue, queueQuery } from '../contract/messages';
import { messageOf } from '../contract/text';
import { queryRun } from '../model/query';
import type { Delivery } from '../model/stored/activities';
import {
  type Answer,
  isTicketOf,
  LOCK_MEMO_KEY,
  LOCK_REQUEST_SIGNAL,
  LOCK_VERSION,
  LOCK_WORKFLOW,
  type LockMemo,
  type LockRequest,
  type LockState,
  ORPHANED_WRITE_LIMIT_MS,
  type OwedStart,
} from '../model/stored/lock';
import { finalFailure } from './failed-calls';
import { resetUnderLock } from './fence';
import { describeRun, signalIfRunning, writeInFlight } from './runs';

/** Gets a request to a lock that may be running, closing, finished, terminated, reset or deleted. */
export async function deliverLockRequest(
  client: Client,
  taskQueue: string,
  lockId: string,
  request: LockRequest,
  owedStart?: OwedStart,
): Promise<Delivery> {
  const { lockRunId, sequence } = request;
  if (!isTicketOf(request.runId, request.ticket)) {
    // The lock sees the old run close, and then waits for its last write.
    if (request.wants === 'release' && !request.awaitsRestart) return { answer: { sequence, serverDown: false } };
    throw finalFailure(resetUnderLock());
  }
  const reaches = (runId: string, lostStart?: OwedStart): Promise<boolean> => {
    const stamped = { ...request, lostStart, sentAt: Date.now() };
    return signalIfRunning(client, { workflowId: lockId, runId }, LOCK_REQUEST_SIGNAL, stamped);
  };
  if (lockRunId && (await reaches(lockRunId))) return { runId: lockRunId };
  const isLost = lockRunId !== undefined && memoIsLost(await describeRun(client, lockId, lockRunId));
  const lostStart = isLost ? owedStart : undefined;

  for (;;) {
    const last = await describeRun(client, lockId);
    if (last?.status.name === 'RUNNING') {
      if (await reaches(last.runId, lostStart)) return { runId: last.runId };
      continue;
    }

    const inherited = await stateLeftBy(client, last);
    if (inherited.recovering || isLost) {
      await startLock(client, taskQueue, lockId, { owedStart: lostStart, recovering: {}, ...inherited });
    } else if (request.wants === 'release') {
      return { answer: { sequence, serverDown: false } };
    } else {
      const answer = await startHeld(client, taskQueue, lockId, request, inherited);
      if (answer && request.wants === 'turn') return { answer };
    }
  }
}

/** No successor reads the memo of a run that was deleted or reset. */
function memoIsLost(run: WorkflowExecutionDescription | undefined): boolean {
  return !run || !!run.raw.workflowExtendedInfo?.resetRunId;
}

export async function whenStuck(client: Client, lockId: string, fallback: number): Promise<number | null> {
  const ask = (): Promise<Queue> => queryRun(client.workflow.getHandle(lockId), queueQuery);
  const queue = await client.withDeadline(Date.now() + 5 * SECOND, ask).catch(() => undefined);
  if (!queue) return fallback;
  return queue.stuckAt ? Date.parse(queue.stuckAt) : null;
}

export async function takeLockIfFree(
  client: Client,
  taskQueue: string,
  lockId: string,
  request: LockRequest,
): Promise<Answer | undefined> {
  const last = await describeRun(client, lockId);
  if (last && last.status.name !== 'COMPLETED') return undefined;
  return startHeld(client, taskQueue, lockId, request, await stateLeftBy(client, last));
}

/** Whoever starts an idle lock holds it, which keeps the uncontended path to one call. */
async function startHeld(
  client: Client,
  taskQueue: string,
  lockId: string,
  holder: LockRequest,
  { settle }: LockMemo,
): Promise<Answer | undefined> {
  const lockRunId = await startLock(client, taskQueue, lockId, { holder, settle });
  return lockRunId === undefined ? undefined : { sequence: holder.sequence, serverDown: false, lockRunId, settle };
}

/** Returns the new run's ID, unless somebody else was quicker. */
async function startLock(
  client: Client,
  taskQueue: string,
  lockId: string,
  state: LockState,
): Promise<string | undefined> {
  const { holder, owedStart, settle, recovering } = state;
  const memo: LockMemo = { holder, owedStart, settle, awaitedWrite: recovering?.writeInFlight };
  try {
    const { firstExecutionRunId } = await client.workflow.start(LOCK_WORKFLOW, {
      workflowId: lockId,
      taskQueue,
      args: [{ ...state, version: LOCK_VERSION }],
      memo: { [LOCK_MEMO_KEY]: memo },
      staticSummary: 'Lets one Rackhand workflow at a time change this resource',
    });
    return firstExecutionRunId;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
    throw refusalIfTooLong(error, lockId) ?? error;
  }
}

/** Each server has its own limit: 1,000 bytes by default, but its SQL tables hold only 255. */
function refusalIfTooLong(error: unknown, lockId: string): Error | undefined {
  const cause = error instanceof Error ? error.cause : undefined;
  const bytes = Buffer.byteLength(lockId);
  if (bytes <= 255 || !/exceeds|too long/i.test(messageOf(cause))) return undefined;
  const message = `The ID, name or idempotencyKey is too long for this Temporal server: its lock's ID would have ${bytes} bytes.`;
  return finalFailure(new Refusal('InvalidInput', message));
}

/**
 * A lock that was cut short passes on its holder, and a server to start again. One that finished passes on only work to
 * wait for.
 */
async function stateLeftBy(client: Client, last: WorkflowExecutionDescription | undefined): Promise<LockState> {
  if (!last) return {};
  const { awaitedWrite, ...memo } = (last.memo?.[LOCK_MEMO_KEY] ?? {}) as LockMemo;
  if (last.status.name !== 'COMPLETED') {
    const stillAwaited = Date.now() - last.startTime.getTime() < ORPHANED_WRITE_LIMIT_MS ? awaitedWrite : undefined;
    return { ...memo, recovering: { writeInFlight: (await writeInFlight(client, last)) ?? stillAwaited } };
  }
  return Date.now() - (last.closeTime?.getTime() ?? 0) < 5 * MINUTE ? { settle: memo.settle } : {};
}

import {
  type Client,
  isGrpcServiceError,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { MINUTE } from '../contract/duration';
import { Refusal } from '../contract/failures';
import type { Delivery } from '../model/stored/activities';
import {
  type Answer,
  type LockRequest,
  LOCK_REQUEST_SIGNAL,
  LOCK_MEMO_KEY,
  LOCK_WORKFLOW,
  type LockMemo,
  type LockState,
} from '../model/stored/lock';
import { finalFailure } from './failed-calls';
import { describeRun, signalIfRunning, writeInFlight } from './runs';

/** Gets a claim to a lock that may be running, closing, finished or terminated. */
export async function deliverLockRequest(
  client: Client,
  taskQueue: string,
  lockId: string,
  claim: LockRequest,
): Promise<Delivery> {
  const reaches = (runId: string): Promise<boolean> =>
    signalIfRunning(client, { workflowId: lockId, runId }, LOCK_REQUEST_SIGNAL, claim);
  if (claim.lockRunId && (await reaches(claim.lockRunId))) return { runId: claim.lockRunId };

  for (;;) {
    const last = await describeRun(client, lockId);
    if (last?.status.name === 'RUNNING') {
      if (await reaches(last.runId)) return { runId: last.runId };
      continue;
    }

    const { recovering, ...memo } = await inheritance(client, last);
    if (recovering) {
      await startLock(client, taskQueue, lockId, { ...memo, recovering });
    } else if (claim.wants === 'release') {
      return { answer: { sequence: claim.sequence, serverDown: false } };
    } else {
      const answer = await startHeld(client, taskQueue, lockId, claim, memo);
      if (answer && claim.wants === 'turn') return { answer };
    }
  }
}

export async function takeLockIfFree(
  client: Client,
  taskQueue: string,
  lockId: string,
  claim: LockRequest,
): Promise<Answer | undefined> {
  const last = await describeRun(client, lockId);
  if (last && last.status.name !== 'COMPLETED') return undefined;
  return startHeld(client, taskQueue, lockId, claim, await inheritance(client, last));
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
  const { holder, owedStart, settle } = state;
  try {
    const { firstExecutionRunId } = await client.workflow.start(LOCK_WORKFLOW, {
      workflowId: lockId,
      taskQueue,
      args: [state],
      memo: { [LOCK_MEMO_KEY]: { holder, owedStart, settle } satisfies LockMemo },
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
  if (bytes <= 255 || !isGrpcServiceError(cause) || !/exceeds|too long/i.test(cause.details)) return undefined;
  const message = `The ID, name or idempotencyKey is too long for this Temporal server: its lock's ID would have ${bytes} bytes.`;
  return finalFailure(new Refusal('InvalidInput', message));
}

/** A lock that was cut short leaves its holder and the start that it owed. One that finished leaves only loose ends. */
async function inheritance(client: Client, last: WorkflowExecutionDescription | undefined): Promise<LockState> {
  if (!last) return {};
  const memo = (last.memo?.[LOCK_MEMO_KEY] ?? {}) as LockMemo;
  if (last.status.name !== 'COMPLETED')
    return { ...memo, recovering: { writeInFlight: await writeInFlight(client, last) } };
  return Date.now() - (last.closeTime?.getTime() ?? 0) < 5 * MINUTE ? { settle: memo.settle } : {};
}

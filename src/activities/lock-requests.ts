import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { MINUTE } from '../contract/duration';
import type { Delivery } from '../model/stored/activities';
import {
  type LockRequest,
  LOCK_REQUEST_SIGNAL,
  LOCK_MEMO_KEY,
  LOCK_WORKFLOW,
  type LockMemo,
  type LockState,
} from '../model/stored/lock';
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

    const { recovering, ...memo } = inheritance(last);
    const start = (state: LockState, kept: LockMemo): Promise<{ firstExecutionRunId: string }> =>
      client.workflow.start(LOCK_WORKFLOW, {
        workflowId: lockId,
        taskQueue,
        args: [state],
        memo: { [LOCK_MEMO_KEY]: kept },
        staticSummary: 'Lets one Rackhand workflow at a time change this resource',
      });
    const answer = { sequence: claim.sequence, serverDown: false };
    try {
      if (recovering) {
        await start({ ...memo, recovering }, memo);
      } else if (claim.wants === 'release') {
        return { answer };
      } else {
        // Whoever starts an idle lock holds it, which keeps the uncontended path to this one call.
        const held = { holder: claim, settle: memo.settle };
        const { firstExecutionRunId: lockRunId } = await start(held, held);
        if (claim.wants === 'turn') return { answer: { ...answer, lockRunId, settle: memo.settle } };
      }
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  }
}

/** A lock that was cut short leaves its holder and the start that it owed. One that finished leaves only loose ends. */
function inheritance(last: WorkflowExecutionDescription | undefined): LockState {
  if (!last) return {};
  const memo = (last.memo?.[LOCK_MEMO_KEY] ?? {}) as LockMemo;
  if (last.status.name !== 'COMPLETED') return { ...memo, recovering: { writeInFlight: writeInFlight(last) } };
  return Date.now() - (last.closeTime?.getTime() ?? 0) < 5 * MINUTE ? { settle: memo.settle } : {};
}

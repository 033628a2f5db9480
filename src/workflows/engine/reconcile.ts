import { condition, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../contract/duration';
import { attemptsUsedUp, backoffMs } from '../../model/backoff';
import type { Goal } from '../../model/stored/goal';
import { AttemptsUsedUp, type FailedAttempt } from './failures';
import { Reconciler, type ReconcileOptions, superseded } from './reconciler';
import type { Context } from './context';
import { summaryOf } from '../../model/ui-text';

/** Temporal terminates a workflow at 51,200 events, with no clean-up. Unlimited attempts stop well short of that. */
const MAX_HISTORY_LENGTH = 20_000;

/** How a workflow reaches a goal, and what it does about failed attempts. */
export type Reconcile = (context: Context, goal: Goal, options: ReconcileOptions) => Promise<Reconciler>;

/** The one counted-attempt step: pursues the goal, backing off after each failed attempt until they are used up. */
export const reconcile: Reconcile = async (context, goal, options) => {
  const reconciler = new Reconciler(context, goal, options);
  for (let failure = await reconciler.attempt(); failure; failure = await reconciler.attempt()) {
    const count = countFailure(context, failure);
    const { historyLength } = workflowInfo();
    if (attemptsUsedUp(context.retry.policy, count) || historyLength > MAX_HISTORY_LENGTH)
      throw new AttemptsUsedUp(failure, count);
    await backOff(context, failure, count);
  }
  return reconciler;
};

export function countFailure(context: Context, { type, reason }: FailedAttempt): number {
  const errorCount = context.progress.status.errorCount + 1;
  context.retry.requested = false;
  context.progress.set({ errorCount, errorType: type, errorMessage: reason });
  return errorCount;
}

/** Keeps the lock, but not the server down. */
async function backOff(context: Context, failure: FailedAttempt, count: number): Promise<void> {
  const { progress } = context;
  const lock = context.locks.held;
  const isSuperseded = lock?.supersededFromNow() ?? ((): boolean => false);
  if (lock?.serverDown && !isSuperseded()) await lock.startServer();
  const delay = backoffMs(context.retry.policy, count, Math.random());
  const nextRetryAt = new Date(Date.now() + delay).toISOString();
  progress.set({ phase: 'backing-off', activity: `Backing off after failed attempt ${count}`, nextRetryAt });
  const summary = summaryOf(`Back off ${formatDuration(delay)} after failed attempt ${count}: ${failure.reason}`);
  await condition(() => context.retry.requested || isSuperseded(), delay, { summary });
  if (isSuperseded()) throw superseded(`backed off after: ${failure.reason}`);
}

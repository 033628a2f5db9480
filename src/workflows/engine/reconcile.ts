import { condition } from '@temporalio/workflow';
import { attemptsLeftAfter, attemptsUsedUp, backoffMs } from '../../model/backoff';
import type { Goal } from '../../model/stored/goal';
import { AttemptsUsedUp, type FailedAttempt } from './failures';
import { historyIsFull, Reconciler, type ReconcileOptions, superseded } from './reconciler';
import type { Context, HeldLock } from './context';
import { backoffLabel } from './details';

/** How a workflow reaches a goal, and what it does about failed attempts. */
export type Reconcile = (context: Context, goal: Goal, options: ReconcileOptions) => Promise<Reconciler>;

/** The one counted-attempt step: works towards the goal, backing off after each failed attempt until they are used up. */
export const reconcile: Reconcile = async (context, goal, options) => {
  const reconciler = new Reconciler(context, goal, options);
  let ownFailures = 0;
  for (let failure = await reconciler.attempt(); failure; failure = await reconciler.attempt()) {
    const errorCount = countFailure(context, failure);
    const count = options.countsAlone ? ++ownFailures : errorCount;
    if (attemptsUsedUp(context.retry.policy, count) || historyIsFull()) throw new AttemptsUsedUp(failure, count);
    await backOff(context, reconciler.lock, failure, count);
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
async function backOff(
  context: Context,
  lock: HeldLock | undefined,
  failure: FailedAttempt,
  count: number,
): Promise<void> {
  const { progress } = context;
  const isSuperseded = lock?.supersededFromNow() ?? ((): boolean => false);
  if (lock?.serverDown && !isSuperseded()) await lock.startServer();
  const delay = backoffMs(context.retry.policy, count, Math.random());
  const nextRetryAt = new Date(context.clock.estimate + delay).toISOString();
  const attemptsLeft = attemptsLeftAfter(context.retry.policy, count);
  progress.set({
    phase: 'backing-off',
    activity: `Backing off after failed attempt ${count}`,
    nextRetryAt,
    attemptsLeft,
  });
  const summary = backoffLabel(delay, attemptsLeft, failure.reason);
  await condition(() => context.retry.requested || isSuperseded(), delay, { summary });
  if (isSuperseded()) throw superseded(`backed off after: ${failure.reason}`);
}

import { condition, workflowInfo } from '@temporalio/workflow';
import { formatDuration } from '../../contract/duration';
import { attemptsUsedUp, backoffMs } from '../../model/backoff';
import type { Goal } from '../../model/goal';
import { AttemptsUsedUp, type FailedAttempt } from './failures';
import { Pursuit, type PursuitOptions, superseded } from './pursuit';
import type { Run } from './run';
import { summaryOf } from '../../model/ui-text';

/** Temporal terminates a workflow at 51,200 events, with no clean-up. Unlimited attempts stop well short of that. */
const MAX_HISTORY_LENGTH = 20_000;

/** How a workflow reaches a goal, and what it does about failed attempts. */
export type Converge = (run: Run, goal: Goal, options: PursuitOptions) => Promise<Pursuit>;

/** The one counted-attempt step: pursues the goal, backing off after each failed attempt until they are used up. */
export const converge: Converge = async (run, goal, options) => {
  const pursuit = new Pursuit(run, goal, options);
  for (let failure = await pursuit.attempt(); failure; failure = await pursuit.attempt()) {
    const count = countFailure(run, failure);
    const { historyLength } = workflowInfo();
    if (attemptsUsedUp(run.policy, count) || historyLength > MAX_HISTORY_LENGTH)
      throw new AttemptsUsedUp(failure, count);
    await backOff(run, failure, count);
  }
  return pursuit;
};

export function countFailure(run: Run, { type, reason }: FailedAttempt): number {
  const errorCount = run.progress.status.errorCount + 1;
  run.retryRequested = false;
  run.progress.set({ errorCount, errorType: type, errorMessage: reason });
  return errorCount;
}

/** Keeps the lock, but not the server down. */
async function backOff(run: Run, failure: FailedAttempt, count: number): Promise<void> {
  const { lease, progress } = run;
  const isSuperseded = lease?.supersededFromNow() ?? ((): boolean => false);
  if (lease?.serverDown && !isSuperseded()) await lease.startServer();
  const delay = backoffMs(run.policy, count, Math.random());
  const nextRetryAt = new Date(Date.now() + delay).toISOString();
  progress.set({ phase: 'backing-off', activity: `Backing off after failed attempt ${count}`, nextRetryAt });
  const summary = summaryOf(`Back off ${formatDuration(delay)} after failed attempt ${count}: ${failure.reason}`);
  await condition(() => run.retryRequested || isSuperseded(), delay, { summary });
  if (isSuperseded()) throw superseded(`backed off after: ${failure.reason}`);
}

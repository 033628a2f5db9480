import {
  ActivityCancellationType,
  CancellationScope,
  proxyActivities,
  proxyLocalActivities,
} from '@temporalio/workflow';
import type { ValidationActivities, CoordinationActivities, ProviderActivities } from '../../model/stored/activities';
import { stopIfCancelled } from './scopes';
import { summaryOf } from '../../model/ui-text';

// A failed call sets its own delay. This policy covers a worker that died, where the next try should come at once.
const retry = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '1s' } as const;
const heartbeatTimeout = '6s';
const AS_LONG_AS_IT_TAKES = '365 days';

/** Cancelling waits for the activity to end: no lock is released under a write, and no poller outlives its workflow. */
export function provider(summary: string): ProviderActivities {
  const activities = proxyActivities<ProviderActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: AS_LONG_AS_IT_TAKES,
    heartbeatTimeout,
    retry,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
  return {
    look: (request) => endingAsCancelled(activities.look(request)),
    write: (request) => endingAsCancelled(activities.write(request)),
    waitForChange: (request) => endingAsCancelled(activities.waitForChange(request)),
  };
}

/** Temporal does not retry a cancelled activity, so it may end with a failed call or a dead worker's timeout instead. */
async function endingAsCancelled<T>(activity: Promise<T>): Promise<T> {
  try {
    return await activity;
  } catch (error) {
    await stopIfCancelled();
    throw error;
  }
}

/** For a watch that thousands of workflows keep for months: rare heartbeats, and nobody waits for it to end. */
export function idleWatch(summary: string): Pick<ProviderActivities, 'waitForChange'> {
  return proxyActivities<ProviderActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: AS_LONG_AS_IT_TAKES,
    heartbeatTimeout: '60s',
    retry,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

export function workflowWatch(summary: string): Pick<CoordinationActivities, 'awaitClose'> {
  return proxyActivities<CoordinationActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: AS_LONG_AS_IT_TAKES,
    heartbeatTimeout,
    retry,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

type LocalActivities = ValidationActivities & Omit<CoordinationActivities, 'awaitClose'>;

/** Local activities are brief, and always run to their end, so that the workflow knows what they did. */
export function locally<T>(summary: string, call: (activities: LocalActivities) => Promise<T>): Promise<T> {
  const activities = proxyLocalActivities<LocalActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: '30s',
    retry,
  });
  return CancellationScope.nonCancellable(() => call(activities));
}

import {
  ActivityCancellationType,
  type ActivityOptions,
  CancellationScope,
  proxyActivities,
  proxyLocalActivities,
  scheduleActivity,
} from '@temporalio/workflow';
import {
  type CoordinationActivities,
  type HookActivities,
  legacyActivityNames,
  type ProviderActivities,
  type ValidationActivities,
  type WriteRequest,
  type WriteResult,
} from '../../model/stored/activities';
import { stopIfCancelled } from './scopes';
import { summaryOf } from '../../model/ui-text';

// A failed call sets its own delay. This policy covers a worker that died, where the next try should come at once.
const retry = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '1s' } as const;
const heartbeatTimeout = '6s';
const AS_LONG_AS_IT_TAKES = '365 days';

type Release = { readonly legacy: boolean };

/** Cancelling waits for the activity to end: no lock is released under a write, and no poller outlives its workflow. */
function awaited(summary: string): ActivityOptions {
  return {
    summary: summaryOf(summary),
    startToCloseTimeout: AS_LONG_AS_IT_TAKES,
    heartbeatTimeout,
    retry,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  };
}

function named({ legacy }: Release, name: keyof ProviderActivities): string {
  return legacy ? legacyActivityNames[name] : name;
}

export function provider(run: Release, summary: string): Omit<ProviderActivities, 'gatedWrite'> {
  const call = <Result>(name: keyof ProviderActivities, request: unknown): Promise<Result> =>
    endingAsCancelled(scheduleActivity<Result>(named(run, name), [request], awaited(summary)));
  return {
    observe: (request) => call('observe', request),
    awaitChange: (request) => call('awaitChange', request),
  };
}

/** Only for `sendWrite`. */
export function writing(run: Release, summary: string, request: WriteRequest): Promise<WriteResult> {
  return scheduleActivity(named(run, 'gatedWrite'), [request], awaited(summary));
}

export function webhooks(summary: string): HookActivities {
  const activities = proxyActivities<HookActivities>(awaited(summary));
  return { callWebhook: (request) => endingAsCancelled(activities.callWebhook(request)) };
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
export function idleWatch(run: Release, summary: string): Pick<ProviderActivities, 'awaitChange'> {
  const options = {
    ...awaited(summary),
    heartbeatTimeout: '60s',
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  } as const;
  return { awaitChange: (request) => scheduleActivity(named(run, 'awaitChange'), [request], options) };
}

export function workflowWatch(summary: string): Pick<CoordinationActivities, 'awaitClose'> {
  return proxyActivities<CoordinationActivities>({
    ...awaited(summary),
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

type LocalActivities = ValidationActivities & Omit<CoordinationActivities, 'awaitClose'>;

/** Local activities always run to their end, so that the workflow knows what they did. So their retries are few. */
export function locally<T>(summary: string, call: (activities: LocalActivities) => Promise<T>): Promise<T> {
  const activities = proxyLocalActivities<LocalActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: '30s',
    scheduleToCloseTimeout: '1m',
    retry: { ...retry, maximumAttempts: 15 },
  });
  return CancellationScope.nonCancellable(() => call(activities));
}

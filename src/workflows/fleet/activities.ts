import { CancellationScope, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { FleetActivities, FleetChecks } from '../../model/stored/fleet';
import { summaryOf } from '../../model/ui-text';

const retry = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '5s' } as const;

export function checking<T>(summary: string, check: (checks: FleetChecks) => Promise<T>): Promise<T> {
  const checks = proxyLocalActivities<FleetChecks>({ summary, startToCloseTimeout: '2 minutes', retry });
  return CancellationScope.nonCancellable(() => check(checks));
}

/** These only read, so nobody waits for one that is cancelled. */
export function reading(summary: string, taskQueue?: string): FleetActivities {
  return proxyActivities<FleetActivities>({
    summary: summaryOf(summary),
    taskQueue,
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '6s',
    retry,
    cancellationType: 'TRY_CANCEL',
  });
}

import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { FleetActivities } from '../../model/stored/fleet';
import { summaryOf } from '../../model/ui-text';

const retry = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '5s' } as const;

export const admission = proxyLocalActivities<Pick<FleetActivities, 'checkFleet'>>({
  summary: 'Check every operation',
  startToCloseTimeout: '2 minutes',
  retry,
});

/** These only read, so nobody waits for one that is cancelled. */
export function reading(summary: string): Omit<FleetActivities, 'checkFleet'> {
  return proxyActivities<FleetActivities>({
    summary: summaryOf(summary),
    startToCloseTimeout: '365 days',
    heartbeatTimeout: '6s',
    retry,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

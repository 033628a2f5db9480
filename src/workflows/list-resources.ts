import { ActivityFailure, ApplicationFailure, proxyActivities } from '@temporalio/workflow';
import type { ListActivities, ListRequest, ListResult } from '../model/stored/listing';
import type { Packed } from '../model/stored/packed';

/** A person is waiting, so it gives up soon. */
const activities = proxyActivities<ListActivities>({
  startToCloseTimeout: '6m',
  heartbeatTimeout: '20s',
  retry: { maximumAttempts: 4 },
});

/** For `rackhand get` and for names, since only workers have the clouds' credentials. */
export function listResources(request: ListRequest): Promise<Packed<ListResult>> {
  return activities.listResources(request).catch((error: unknown) => {
    throw error instanceof ActivityFailure && error.cause instanceof ApplicationFailure ? error.cause : error;
  });
}

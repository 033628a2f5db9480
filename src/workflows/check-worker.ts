import { proxyLocalActivities } from '@temporalio/workflow';
import type { CheckActivities, CheckRequest, Finding } from '../model/stored/check';

/** For `rackhand check`. A local activity, so that the worker which takes the workflow is the one that answers. */
export function checkWorker(request: CheckRequest): Promise<Finding[]> {
  const options = { startToCloseTimeout: '3m', retry: { maximumAttempts: 1 } } as const;
  return proxyLocalActivities<CheckActivities>(options).checkClouds(request);
}

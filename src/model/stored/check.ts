export const CHECK_WORKFLOW = 'checkWorker';

/** One line of `rackhand check`. */
export type Finding = [verdict: 'ok' | 'note' | 'FAIL', subject: string, text: string];

export interface CheckRequest {
  /** All of them if empty. */
  clouds: string[];
}

export interface CheckActivities {
  checkClouds(request: CheckRequest): Promise<Finding[]>;
}

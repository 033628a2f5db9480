import { HOUR, MINUTE, SECOND } from '../contract/duration';
import type { RetryInput } from '../contract/fields';

export type RetryPolicy = { [Key in keyof RetryInput]-?: number };

export const serverRetry: RetryPolicy = {
  initialInterval: 5 * SECOND,
  backoffCoefficient: 2,
  maximumInterval: MINUTE,
  maximumAttempts: 3,
};

export const hostRetry: RetryPolicy = {
  initialInterval: MINUTE,
  backoffCoefficient: 2,
  maximumInterval: 8 * HOUR,
  maximumAttempts: 5,
};

export function retryPolicy(defaults: RetryPolicy, given: RetryInput = {}): RetryPolicy {
  const initialInterval = given.initialInterval ?? defaults.initialInterval;
  return {
    initialInterval,
    backoffCoefficient: given.backoffCoefficient ?? defaults.backoffCoefficient,
    maximumInterval: given.maximumInterval ?? Math.max(defaults.maximumInterval, initialInterval),
    maximumAttempts: given.maximumAttempts ?? defaults.maximumAttempts,
  };
}

/** The wait after the nth failure. `random`, from 0 to 1, adds up to half. */
export function backoffMs(policy: Omit<RetryPolicy, 'maximumAttempts'>, failures: number, random: number): number {
  const grown = policy.initialInterval * policy.backoffCoefficient ** (failures - 1);
  return Math.round(Math.min(grown, policy.maximumInterval) * (1 + random / 2));
}

export function attemptsUsedUp(policy: RetryPolicy, failures: number): boolean {
  return policy.maximumAttempts > 0 && failures >= policy.maximumAttempts;
}

/** Nothing if there is no limit. */
export function attemptsLeftAfter(policy: RetryPolicy, failures: number): number | undefined {
  return policy.maximumAttempts > 0 ? policy.maximumAttempts - failures : undefined;
}

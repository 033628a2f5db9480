import { ActivityFailure, ApplicationFailure, isCancellation, log } from '@temporalio/workflow';
import { type FailureDetails, type FailureType, isFailureType, Refusal } from '../../contract/failures';
import { messageOf } from '../../contract/text';
import type { Reporting } from '../../model/stored/reporting';
import { withoutFullStop } from '../../model/ui-text';
import { HeldBack } from './held-back';

/** How some work ended: undefined if it succeeded. */
export type Failure = { error: unknown } | undefined;

/** The provider reported failure, or quietly undid a change. */
export interface FailedAttempt {
  type: FailureType;
  reason: string;
}

export class AttemptsUsedUp extends Refusal {
  constructor({ type, reason }: FailedAttempt, count = 1) {
    super(type, count > 1 ? `${withoutFullStop(reason)} (${count} failed attempts)` : withoutFullStop(reason));
  }
}

/** Any error but a cancellation, in the contract's terms. Even a bug must end the workflow, and so free its lock. */
export function refusalFrom(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure && isFailureType(cause.type)) {
    return new Refusal(cause.type, cause.message, (cause.details?.[0] as FailureDetails | undefined)?.requestId);
  }
  log.error('Rackhand met an unexpected error', { error: cause });
  return new Refusal('OperationFailed', `Rackhand met an unexpected error: ${messageOf(cause)}`);
}

/** What a refusal of the input carries besides. */
export function reportingIn(error: unknown): Reporting | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  return cause instanceof ApplicationFailure ? (cause.details?.[1] as Reporting | undefined) : undefined;
}

/** For a `catch` that handles failures and lets a cancellation or a hold-back through. */
export function refusalOrRethrow(error: unknown): Refusal {
  if (isCancellation(error) || error instanceof HeldBack) throw error;
  return refusalFrom(error);
}

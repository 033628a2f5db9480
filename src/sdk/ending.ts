import { ApplicationFailure, CancelledFailure, TerminatedFailure, TimeoutFailure } from '@temporalio/common';
import { type FailureDetails, type FailureType, isFailureType } from '../contract/failures';
import { messageOf } from '../contract/text';

/** A workflow's own failure types, and the two ways in which somebody else can end it. */
export type ErrorType = FailureType | 'Cancelled' | 'Terminated';

export interface Ending {
  type: ErrorType;
  message: string;
  details: FailureDetails;
}

/** Reads the cause that Temporal gives for a workflow, or an update, that did not succeed. */
export function endingOf(workflowId: string, cause: unknown): Ending {
  const ended = (type: ErrorType, how: string): Ending => ({
    type,
    message: `Workflow ${workflowId} ${how}`,
    details: {},
  });
  if (cause instanceof ApplicationFailure && isFailureType(cause.type)) {
    return { type: cause.type, message: cause.message, details: cause.details?.[0] ?? {} };
  }
  if (cause instanceof CancelledFailure) return ended('Cancelled', 'was cancelled.');
  if (cause instanceof TerminatedFailure)
    return ended('Terminated', `was terminated, with no clean-up: ${cause.message}`);
  if (cause instanceof TimeoutFailure) return ended('Terminated', "hit Temporal's own timeout, with no clean-up.");
  return ended('OperationFailed', `failed: ${messageOf(cause)}`);
}

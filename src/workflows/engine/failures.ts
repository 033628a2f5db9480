import { ActivityFailure, ApplicationFailure, isCancellation } from '@temporalio/workflow';
import { type FailureDetails, type FailureType, isFailureType, Refusal } from '../../contract/failures';
import { messageOf, oneLine } from '../../contract/text';
import type { Observation } from '../../model/stored/observation';
import type { Context } from './context';
import { withoutFullStop } from '../../model/ui-text';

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

export function throwIfRefused({ next }: Observation): void {
  if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
}

/** Any error but a cancellation, in the contract's terms. Even a bug must end the workflow, and so free its lock. */
export function refusalFrom(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure && isFailureType(cause.type)) {
    return new Refusal(cause.type, cause.message, (cause.details?.[0] as FailureDetails | undefined)?.requestId);
  }
  return new Refusal('OperationFailed', `Rackhand met an unexpected error: ${messageOf(cause)}`);
}

/** For a `catch` that handles failures and lets cancellation through. */
export function refusalOrRethrow(error: unknown): Refusal {
  if (isCancellation(error)) throw error;
  return refusalFrom(error);
}

/** Records how the run ended, and returns the error for the workflow to throw. */
export function endingFor(context: Context, error: unknown): unknown {
  const { progress } = context;
  const idle = { activity: undefined, nextRetryAt: undefined, waitingFor: undefined, lockHolder: undefined };
  const leftBehind = [...context.report.leftBehind.values()];
  if (isCancellation(error) && context.cancelled) {
    progress.verdict = ['Cancelled', ...leftBehind].join('; ');
    progress.set({ ...idle, phase: 'cancelled' });
    return error;
  }

  const { type, message: cause, requestId = context.report.requestId } = refusalFrom(error);
  const said = [withoutFullStop(oneLine(cause, 1500)), ...leftBehind].join('; ');
  const message = progress.title ? `Could not ${progress.title}: ${said}.` : `${said}.`;
  const { providerState, providerMessage, errorCount, lastCallError } = progress.status;
  const details: FailureDetails = {
    cloud: context.caller.cloud || undefined,
    ...context.report.subject,
    providerState,
    providerMessage,
    requestId,
    errorCount,
    lastCallError,
    leftBehind,
  };
  progress.set({ ...idle, phase: 'failed', errorType: type, errorMessage: message });
  return ApplicationFailure.nonRetryable(message, type, details);
}

import { WorkflowFailedError, WorkflowUpdateFailedError } from '@temporalio/client';
import { type FailureDetails, Refusal } from '../contract/failures';
import { type Ending, endingOf, type ErrorType } from './ending';

/** An operation that was refused or did not succeed. Trouble in reaching Temporal is Temporal's own error instead. */
export class RackhandError extends Error {
  override readonly name = 'RackhandError';
  readonly type: ErrorType;
  readonly details: FailureDetails;
  /** Missing if the input was refused before anything started. */
  readonly workflowId?: string;

  constructor({ type, message, details, workflowId }: Ending & { workflowId?: string }, options?: ErrorOptions) {
    super(message, options);
    this.type = type;
    this.details = details;
    this.workflowId = workflowId;
  }
}

/** For what is refused before any workflow starts. */
export function refusal(type: ErrorType, message: string): RackhandError {
  return new RackhandError({ type, message, details: {} });
}

export function validated<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Refusal ? refusal(error.type, error.message) : error;
  }
}

export async function outcomeOf<T>(workflowId: string, pending: Promise<T>): Promise<T> {
  try {
    return await pending;
  } catch (error) {
    if (!(error instanceof WorkflowFailedError || error instanceof WorkflowUpdateFailedError)) throw error;
    throw new RackhandError({ ...endingOf(workflowId, error.cause), workflowId }, { cause: error });
  }
}

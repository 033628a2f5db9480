import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  getExternalWorkflowHandle,
  isCancellation,
  startChild,
  uuid4,
} from '@temporalio/workflow';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import type { FailureDetails } from '../contract/failures';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { jsonBytes } from '../contract/text';
import type { Input, Result, WorkflowName } from '../operations/schemas';
import { type Controls, type FleetControls, signalsOf, type StartOptions } from './controls';
import { type Ending, endingOf, type ErrorType } from './ending';
import { summaryFor, workflowIdFor } from './naming';

/** Temporal's own limit. Past it, the child would never get to refuse its input, and the parent would not survive. */
const UNSENDABLE_BYTES = 2_000_000;

/** A child that did not succeed. Left uncaught, it fails the parent with the same type, message and details. */
export class RackhandFailure extends ApplicationFailure {
  declare readonly type: ErrorType;
  declare readonly details: [FailureDetails];
  readonly workflowId: string;

  constructor({ type, message, details, workflowId }: Ending & { workflowId: string }, cause?: Error) {
    super(message, type, true, [details], cause);
    this.workflowId = workflowId;
  }
}

export type ChildHandle<Name extends WorkflowName = WorkflowName> = Controls<Name> &
  ([Name] extends ['runFleet'] ? FleetControls : unknown);

/**
 * Starts a child without waiting for it. The child checks its own input: a verdict reached here could differ on
 * replay under a later version.
 */
export async function start<Name extends WorkflowName>(
  workflow: Name,
  input: Input<Name>,
  options: StartOptions = {},
): Promise<ChildHandle<Name>> {
  const { workflowId = workflowIdFor(workflow, input, uuid4()), taskQueue = DEFAULT_TASK_QUEUE } = options;
  if (jsonBytes(input) > UNSENDABLE_BYTES) {
    const message = `Invalid ${workflow} input: it is too large for Temporal to send.`;
    throw new RackhandFailure({ type: 'InvalidInput', message, details: {}, workflowId });
  }
  const scope = CancellationScope.current();
  const rethrow = (error: unknown): never => {
    // The caller's own cancellation has to stay one, or the parent would end as failed.
    throw isCancellation(error) && scope.consideredCancelled ? error : failureFrom(workflowId, error);
  };
  const child = await startChild(workflow as string, {
    args: [input],
    workflowId,
    taskQueue: taskQueue.trim(),
    staticSummary: summaryFor(workflow, input),
    // Temporal's default terminates the child, which would skip its clean-up.
    parentClosePolicy: 'REQUEST_CANCEL',
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
  }).catch(rethrow);
  const controls: Controls<Name> & FleetControls = {
    workflowId,
    result: () => (child.result() as Promise<Result<Name>>).catch(rethrow),
    cancel: () => getExternalWorkflowHandle(workflowId).cancel(),
    ...signalsOf(child),
  };
  return controls;
}

export function childRunner<Name extends WorkflowName>(
  workflow: Name,
): (input: Input<Name>, options?: StartOptions) => Promise<Result<Name>> {
  return async (input, options) => (await start(workflow, input, options)).result();
}

function failureFrom(workflowId: string, error: unknown): unknown {
  if (error instanceof WorkflowExecutionAlreadyStartedError) {
    const message = `Workflow ID ${workflowId} is in use, and a child cannot join a running workflow.`;
    return new RackhandFailure({ type: 'Conflict', message, details: {}, workflowId }, error);
  }
  if (!(error instanceof ChildWorkflowFailure)) return error;
  return new RackhandFailure({ ...endingOf(workflowId, error.cause), workflowId }, error);
}

import {
  ChildWorkflowCancellationType,
  ChildWorkflowFailure,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  startChild,
} from '@temporalio/workflow';
import { messageOf } from '../../contract/text';
import { type ChildRun, type Ending, endingOfFailure, endingOfResult } from '../../model/stored/fleet';
import { summaryOf } from '../../model/ui-text';
import { reading } from './activities';
import type { Fleet } from './fleet';
import { type Operation, titleOf } from './operations';
import { approvedInput } from './plan';

export interface Started {
  runId?: string;
  ending: Promise<Ending>;
}

/** Never rejects: a child that cannot start has failed. */
export async function start(fleet: Fleet, operation: Operation): Promise<Started> {
  const planning = fleet.stage === 'planning';
  const { input, workflow, taskQueue } = operation;
  if (operation.refusedAs) {
    const errorMessage = 'It was not started: the approved plan showed this teardown as refused.';
    return { ending: Promise.resolve({ errorType: operation.refusedAs, errorMessage }) };
  }
  const workflowId = fleet.childId(operation);
  const handedDown = {
    ...(planning ? { ...input, dryRun: true } : approvedInput(operation)),
    reason: input.reason ?? fleet.settings.reason,
    requestedBy: input.requestedBy ?? fleet.settings.requestedBy,
  };
  try {
    const child = await startChild(workflow, {
      workflowId,
      taskQueue: taskQueue || undefined,
      args: [handedDown],
      staticSummary: summaryOf(`${titleOf(operation)}${planning ? ' (dry run)' : ''}`),
      // A task that dies with its worker waits this long, and the default of 10 s would be the slowest part of recovery.
      workflowTaskTimeout: '8s',
      // Continuing as new closes this run, and must not touch its children.
      parentClosePolicy: ParentClosePolicy.ABANDON,
      cancellationType: ChildWorkflowCancellationType.ABANDON,
    });
    return { runId: child.firstExecutionRunId, ending: child.result().then(endingOfResult, endingOfError) };
  } catch (error) {
    const isTaken = error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError';
    const errorMessage = `Workflow ${workflowId} is still running, perhaps for an earlier fleet of this ID.`;
    return { ending: Promise.resolve(isTaken ? { errorType: 'Conflict', errorMessage } : endingOfError(error)) };
  }
}

export function watchInherited(child: ChildRun): Promise<Ending> {
  return reading(`Wait for ${child.workflowId}`).awaitEnding(child).catch(endingOfError);
}

export function askToCancel({ workflowId, runId }: ChildRun): Promise<void> {
  // This fails only for a child that has ended already.
  return getExternalWorkflowHandle(workflowId, runId)
    .cancel()
    .catch(() => undefined);
}

function endingOfError(error: unknown): Ending {
  if (error instanceof ChildWorkflowFailure) return endingOfFailure(error.cause);
  return { errorType: 'OperationFailed', errorMessage: messageOf(error) };
}

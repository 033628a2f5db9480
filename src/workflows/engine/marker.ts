import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { condition, ParentClosePolicy, startChild, workflowInfo } from '@temporalio/workflow';
import type { Manager } from '../../model/stored/activities';

/** Does nothing but exist under a resource's ID, for as long as its parent's run has that resource to itself. */
export function marker(): Promise<void> {
  return condition(() => false).catch(() => undefined);
}

/** Starts a marker that the activity `findManager` traces back to this workflow. False if its ID is taken. */
export async function startMarker(
  type: 'hostManagerMarker' | 'holdMarker' | 'controlPlaneMarker',
  markerId: string,
  meaning: string,
): Promise<boolean> {
  const { workflowId, firstExecutionRunId: firstRunId } = workflowInfo();
  try {
    await startChild(type, {
      workflowId: markerId,
      memo: { manager: { workflowId, firstRunId } satisfies Manager },
      staticSummary: `${meaning}. It is terminated when its parent run ends`,
      // Termination needs no worker, so a marker cannot outlive its parent.
      parentClosePolicy: ParentClosePolicy.TERMINATE,
    });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}

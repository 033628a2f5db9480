import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { condition, ParentClosePolicy, startChild, workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import type { Manager } from '../../../model/stored/activities';
import { locally } from '../../engine/activities';
import { pause } from '../../engine/scopes';

/** Does nothing but exist under a host's ID, for as long as its parent's run manages that host. */
export function hostManagerMarker(): Promise<void> {
  return condition(() => false).catch(() => undefined);
}

/** Makes this workflow the host's only manager, and findable by a `deprovisionHost`. False means: ask again. */
export async function markAsManaged(markerId: string): Promise<boolean> {
  const { workflowId, firstExecutionRunId: firstRunId } = workflowInfo();
  const other = await locally('Check that nobody else manages the host', (activities) =>
    activities.findManager({ markerId }),
  );
  if (other && other.firstRunId !== firstRunId)
    throw new Refusal('Conflict', `workflow ${other.workflowId} already manages it`);
  try {
    await startChild(hostManagerMarker, {
      workflowId: markerId,
      memo: { manager: { workflowId, firstRunId } satisfies Manager },
      staticSummary: 'Marks the host as managed. It is terminated when its parent run ends',
      // Termination needs no worker, so a marker cannot outlive its manager.
      parentClosePolicy: ParentClosePolicy.TERMINATE,
    });
    return true;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    await pause(500, "Wait for the last manager's marker to end");
    return false;
  }
}

/** Tells the host's manager, if it has one, that a teardown has begun. */
export function endManagement(markerId: string): Promise<void> {
  return locally("End the host's management, if any", (activities) => activities.releaseManager({ markerId }));
}

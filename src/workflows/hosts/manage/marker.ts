import { workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import { locally } from '../../engine/activities';
import { startMarker } from '../../engine/marker';
import { pause } from '../../engine/scopes';

/** Makes this workflow the host's only manager, and findable by a `deprovisionHost`. False means: ask again. */
export async function markAsManaged(markerId: string): Promise<boolean> {
  const other = await locally('Check that nobody else manages the host', (activities) =>
    activities.findManager({ markerId }),
  );
  if (other && other.firstRunId !== workflowInfo().firstExecutionRunId)
    throw new Refusal('Conflict', `workflow ${other.workflowId} already manages it`);
  if (await startMarker('hostManagerMarker', markerId, 'Marks the host as managed')) return true;
  await pause(500, "Wait for the last manager's marker to end");
  return false;
}

/** Tells the host's manager, if it has one, that a teardown has begun. */
export function endManagement(markerId: string): Promise<void> {
  return locally("End the host's management, if any", (activities) => activities.releaseManager({ markerId }));
}

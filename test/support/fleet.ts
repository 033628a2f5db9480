import type { WorkflowHandle } from '@temporalio/client';
import { eventually } from './eventually';
import type { Rig } from './rig';

export const terminating = (serverId: string, cloud = 'sandbox') => ({
  workflow: 'terminateServer',
  input: { cloud, serverId },
});

export function childOf(rig: Rig, fleet: WorkflowHandle, index: number, workflow: string) {
  return rig.client.workflow.getHandle(`${fleet.workflowId}-${index}-${workflow}`);
}

/** Fills the history with large signals until Temporal suggests continuing as new, and waits for the next run. */
export async function forceContinueAsNew(rig: Rig, fleet: WorkflowHandle) {
  const { runId } = await fleet.describe();
  const run = rig.client.workflow.getHandle(fleet.workflowId, runId);
  await eventually(async () => {
    const { status, historySize = 0, raw } = await run.describe();
    if (status.name === 'CONTINUED_AS_NEW') return true;
    // A signal that arrives during a workflow task keeps that task from closing the run.
    if (raw.pendingWorkflowTask) return false;
    const fillers = historySize < 4.3e6 ? Array(3).fill('x'.repeat(490_000)) : [''];
    await Promise.all(fillers.map((filler) => run.signal('retryNow', filler)));
    return false;
  }, 'the fleet to continue as new');
}

export async function detailsOf(handle: WorkflowHandle) {
  return (await handle.query<{ currentDetails: string }>('__temporal_workflow_metadata')).currentDetails;
}

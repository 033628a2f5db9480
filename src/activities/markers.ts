import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { Manager } from '../model/stored/activities';
import { describeRun, unlessGone, untilClosed } from './runs';

/** A closed marker counts too: its manager may be continuing as new, and about to start the next one. */
export async function findManager(client: Client, markerId: string): Promise<Manager | null> {
  const marker = await describeRun(client, markerId);
  return marker ? ownerOf(client, marker) : null;
}

export async function isMarked(client: Client, markerId: string): Promise<boolean> {
  const marker = await describeRun(client, markerId);
  return marker?.status.name === 'RUNNING' && (!marker.parentExecution || !!(await ownerOf(client, marker)));
}

/** Returns once the marker or its parent's run has closed. After a reset, only the second does. */
export async function untilMarkerOrParentCloses(client: Client, markerId: string, signal: AbortSignal): Promise<void> {
  const marker = await describeRun(client, markerId);
  if (!marker) return;
  const done = new AbortController();
  const closings = [marker, marker.parentExecution ?? marker].map(({ workflowId, runId }) =>
    untilClosed(client, workflowId ?? '', runId ?? '', AbortSignal.any([signal, done.signal])),
  );
  await Promise.race(closings).finally(() => done.abort());
}

/** Temporal keeps the children of a run that is reset, so a marker that has lost its owner is ended here. */
async function ownerOf(client: Client, marker: WorkflowExecutionDescription): Promise<Manager | null> {
  const owner = marker.memo?.manager as Manager | undefined;
  if (!owner) return null;
  // Room does not pass to a reset run, while a hold and a managed host do.
  const runId = marker.type === 'controlPlaneMarker' ? (marker.parentExecution?.runId ?? undefined) : undefined;
  const run = await describeRun(client, owner.workflowId, runId);
  if (run?.status.name === 'RUNNING' && run.raw.workflowExecutionInfo?.firstRunId === owner.firstRunId) return owner;
  if (marker.status.name === 'RUNNING')
    await client.workflow.getHandle(marker.workflowId, marker.runId).terminate('Its owner has ended').catch(unlessGone);
  return null;
}

import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import {
  type CoordinationActivities,
  type DeliverLockRequest,
  HOST_RELEASED_SIGNAL,
  type Manager,
} from '../model/stored/activities';
import { deliverLockRequest, takeLockIfFree } from './lock-requests';
import { describeRun, signalIfRunning, untilClosed, writeInFlight } from './runs';
import { uninterrupted } from './uninterrupted';
import { watching } from './watching';

const deliver: DeliverLockRequest = ({ lockId, claim }) =>
  uninterrupted((client) => deliverLockRequest(client, Context.current().info.taskQueue, lockId, claim));

export const coordinationActivities: CoordinationActivities = {
  takeLock: deliver,
  takeLockIfFree: async ({ lockId, claim }) =>
    (await uninterrupted((client) => takeLockIfFree(client, Context.current().info.taskQueue, lockId, claim))) ?? null,
  stopServer: deliver,
  startServer: deliver,
  releaseLock: deliver,

  awaitClose: ({ workflowId, runId }) =>
    watching(async (client) => {
      await untilClosed(client, workflowId, runId);
      const run = await describeRun(client, workflowId, runId);
      return { writeInFlight: run && (await writeInFlight(client, run)) };
    }),

  isWorkflowClosed: ({ workflowId }) =>
    uninterrupted(async (client) => (await describeRun(client, workflowId))?.status.name !== 'RUNNING'),

  findManager: ({ markerId }) => uninterrupted((client) => findManager(client, markerId)),

  releaseManager: ({ markerId }) =>
    uninterrupted(async (client) => {
      const manager = await findManager(client, markerId);
      if (manager) await signalIfRunning(client, { workflowId: manager.workflowId }, HOST_RELEASED_SIGNAL);
    }),
};

/** A closed marker counts too: its manager may be continuing as new, and about to start the next one. */
async function findManager(client: Client, markerId: string): Promise<Manager | null> {
  const marker = await describeRun(client, markerId);
  const owner = marker?.memo?.manager as Manager | undefined;
  const run = owner && (await describeRun(client, owner.workflowId));
  const isRunning = run?.status.name === 'RUNNING' && run.raw.workflowExecutionInfo?.firstRunId === owner?.firstRunId;
  return isRunning && owner ? owner : null;
}

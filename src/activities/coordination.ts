import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { REPLICA_LAG_MS } from '../model/goals';
import { isUnserved } from '../model/pollers';
import { type CoordinationActivities, type DeliverLockRequest, HOST_RELEASED_SIGNAL } from '../model/stored/activities';
import { isTicketOf } from '../model/stored/lock';
import { ageing } from './ageing';
import { recallEarlierRuns } from './earlier-runs';
import { deliverLockRequest, takeLockIfFree, whenStuck } from './lock-requests';
import { findManager, untilMarkerOrParentCloses } from './markers';
import { describeRun, lastWriteOf, orphanedWriteUntil, signalIfRunning, unlessGone, untilClosed } from './runs';
import { uninterrupted } from './uninterrupted';
import { watching } from './watching';

const deliver: DeliverLockRequest = ({ lockId, claim: request, owedStart }) =>
  uninterrupted(async (client) => {
    const delivery = await deliverLockRequest(client, Context.current().info.taskQueue, lockId, request, owedStart);
    return { ...delivery, ticket: request.ticket };
  });

function ownRun(): { workflowId: string; runId: string } {
  return Context.current().info.workflowExecution ?? { workflowId: '', runId: '' };
}

export const coordinationActivities: CoordinationActivities = {
  readClock: () => Promise.resolve(Date.now()),

  takeLock: deliver,
  async takeLockIfFree({ lockId, claim: request }) {
    const { taskQueue } = Context.current().info;
    const answer = await uninterrupted((client) => takeLockIfFree(client, taskQueue, lockId, request));
    return answer ? { answer, ticket: request.ticket } : null;
  },
  stopServer: deliver,
  startServer: deliver,
  releaseLock: deliver,

  whenStuck: ({ lockId, fallback }) => uninterrupted((client) => whenStuck(client, lockId, fallback)),
  findOrphanedWrite: () => uninterrupted((client) => orphanedWriteUntil(client, ownRun())),
  recallEarlierRuns: ({ runId, wasReset }) =>
    uninterrupted((client) => recallEarlierRuns(client, ownRun().workflowId, runId, wasReset)),

  awaitClose: ageing(({ workflowId, runId, ticket }) =>
    watching(async (client, signal) => {
      if (ticket && !isTicketOf(ownRun().runId, ticket)) return {};
      await untilClosed(client, workflowId, runId, signal);
      const run = await describeRun(client, workflowId, runId);
      // A run that was cut short could not wait for reads to show its last write, as one that ends by itself does.
      if (run?.status.name === 'TERMINATED' || run?.status.name === 'TIMED_OUT') await sleep(REPLICA_LAG_MS);
      return run ? lastWriteOf(client, run) : {};
    }),
  ),

  awaitMarker: ageing(({ markerId }) =>
    watching((client, signal) => untilMarkerOrParentCloses(client, markerId, signal)),
  ),

  endReads: ({ activityIds }) => uninterrupted((client) => endReads(client, activityIds)),

  isWorkflowClosed: ({ workflowId }) =>
    uninterrupted(async (client) => (await describeRun(client, workflowId))?.status.name !== 'RUNNING'),

  isUnserved: ({ taskQueue }) => uninterrupted((client) => isUnserved(client, taskQueue)),
  endIfUnserved: ({ workflowId, taskQueue }) => uninterrupted((client) => endIfUnserved(client, workflowId, taskQueue)),

  findManager: ({ markerId }) => uninterrupted((client) => findManager(client, markerId)),

  releaseManager: ({ markerId }) =>
    uninterrupted(async (client) => {
      const manager = await findManager(client, markerId);
      if (manager) await signalIfRunning(client, { workflowId: manager.workflowId }, HOST_RELEASED_SIGNAL);
    }),
};

/** A workflow cannot hear of its cancellation without a worker, so only a termination ends it. */
async function endIfUnserved(client: Client, workflowId: string, queue: string): Promise<{ began: boolean } | null> {
  if (!(await isUnserved(client, queue))) return null;
  const handle = client.workflow.getHandle(workflowId);
  await handle.terminate(`Cancelled, and no worker polls task queue ${queue}`).catch(unlessGone);
  const { events } = await handle.fetchHistory();
  return { began: events?.some((event) => event.workflowTaskCompletedEventAttributes) ?? false };
}

/** Temporal accepts a cancellation only once its request is in history, which may come with this very task. */
async function endReads(client: Client, activityIds: string[]): Promise<void> {
  const end = (activityId: string): Promise<void> =>
    client.activity.complete({ ...ownRun(), activityId }, 'No longer needed').catch(unlessGone);
  await Promise.all(activityIds.map(end));
}

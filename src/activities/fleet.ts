import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { Refusal } from '../contract/failures';
import { statusQuery } from '../contract/messages';
import {
  type ChildRun,
  type Ending,
  endingOfFailure,
  endingOfResult,
  type FleetActivities,
} from '../model/stored/fleet';
import type { Clouds } from '../providers/registry';
import { observe } from './observe';
import { callingProvider } from './failed-calls';
import { untilClosed } from './runs';
import { watching } from './watching';

const QUEUEING_PATIENCE_MS = 20 * SECOND;
const QUEUEING_POLL_MS = 50;

export function fleetActivities(clouds: Clouds): Omit<FleetActivities, 'checkFleet'> {
  async function findHostId(cloud: string, hostId: string, signal: AbortSignal): Promise<string | null> {
    try {
      const request = { cloud, goal: { kind: 'hostObserved', hostId } as const, trail: [] };
      const { facts } = await observe(clouds, request, { purpose: 'act', signal });
      return (facts.exists && facts.id) || null;
    } catch (error) {
      // The operation itself will meet the same refusal, and report it.
      if (error instanceof Refusal) return null;
      throw error;
    }
  }

  return {
    findHostIds: ({ hosts }) =>
      callingProvider(hosts[0]?.cloud ?? '', ({ context }) =>
        Promise.all(hosts.map(({ cloud, name }) => findHostId(cloud, name, context.cancellationSignal))),
      ),
    awaitQueued: (child) => watching((client, signal) => untilQueued(client, child, signal)),
    awaitEnding: (child) => watching((client) => untilEnded(client, child)),
  };
}

/** A volume operation leaves the phase `starting` only once the lock has its claim. */
async function untilQueued(client: Client, { workflowId, runId }: ChildRun, signal: AbortSignal): Promise<boolean> {
  const handle = client.workflow.getHandle(workflowId, runId);
  for (const giveUpAt = Date.now() + QUEUEING_PATIENCE_MS; Date.now() < giveUpAt;) {
    const status = await client.withDeadline(giveUpAt, () => handle.query(statusQuery)).catch(() => undefined);
    if (status && status.phase !== 'starting') return true;
    await sleep(status ? QUEUEING_POLL_MS : SECOND, undefined, { signal });
  }
  return false;
}

async function untilEnded(client: Client, { workflowId, runId }: ChildRun): Promise<Ending> {
  await untilClosed(client, workflowId, runId);
  try {
    return endingOfResult(await client.workflow.result(workflowId, runId, { followRuns: false }));
  } catch (error) {
    if (error instanceof WorkflowFailedError) return endingOfFailure(error.cause);
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    return { errorType: 'NotFound', errorMessage: 'Its history was deleted before the fleet could read its outcome.' };
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import { type Status, statusQuery } from '../../contract/messages';
import type { ChildRun, MemberEnding, FleetActivities } from '../../model/stored/fleet';
import { endingOfFailure, endingOfResult } from '../../model/member-ending';
import { queryRun } from '../../model/query';
import { pack, unpack } from '../../model/stored/packed';
import type { Clouds } from '../../providers/registry';
import { ageing } from '../ageing';
import { callingProvider } from '../failed-calls';
import { readFacts } from '../observe';
import { quotasOf } from './quotas';
import { untilClosed } from '../runs';
import { watching } from '../watching';

const STATUS_PATIENCE_MS = 20 * SECOND;
const STATUS_POLL_MS = 50;

export function fleetActivities(clouds: Clouds): Omit<FleetActivities, 'selectMembers' | 'locateTargets'> {
  async function findHostId(cloud: string, hostId: string, signal: AbortSignal): Promise<string | null> {
    try {
      const facts = await readFacts(clouds, cloud, 'host', hostId, signal);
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
    findQuotas: ({ machines }) => {
      const all = unpack(machines);
      return callingProvider(all[0]?.cloud ?? '', async () => pack(await quotasOf(clouds, all)));
    },
    awaitMemberQueued: awaitQueued,
    awaitMemberEnding: ageing(awaitEnding),
  };
}

/** A volume operation leaves the phase `starting` only once the lock has its request, unless it fails first. */
function awaitQueued(child: ChildRun): Promise<boolean> {
  const isQueued = ({ phase }: Status): boolean => phase !== 'starting' && phase !== 'failed';
  return watching(async (client, signal) => (await statusOnce(isQueued, client, child, signal)) !== undefined);
}

function awaitEnding(child: ChildRun): Promise<MemberEnding> {
  return watching(async (client, signal) => {
    const ending = await untilEnded(client, child, signal);
    const status = ending.errorType === 'Cancelled' && (await statusOnce(() => true, client, child, signal));
    if (!status) return ending;
    const { name, summary, outOfService, unhealthy, deletionSent } = status;
    return {
      ...ending,
      errorMessage: summary ? `${summary}.` : ending.errorMessage,
      name,
      outOfService,
      unhealthy,
      deletionSent,
    };
  });
}

/** Undefined if no worker gives such a status in time. */
async function statusOnce(
  test: (status: Status) => boolean,
  client: Client,
  { workflowId, runId }: ChildRun,
  signal: AbortSignal,
): Promise<Status | undefined> {
  const handle = client.workflow.getHandle(workflowId, runId);
  for (const giveUpAt = Date.now() + STATUS_PATIENCE_MS; Date.now() < giveUpAt;) {
    const status = await client.withDeadline(giveUpAt, () => queryRun(handle, statusQuery)).catch(() => undefined);
    if (status && test(status)) return status;
    await sleep(status ? STATUS_POLL_MS : SECOND, undefined, { signal });
  }
  return undefined;
}

async function untilEnded(client: Client, { workflowId, runId }: ChildRun, signal: AbortSignal): Promise<MemberEnding> {
  await untilClosed(client, workflowId, runId, signal);
  try {
    return endingOfResult(await client.workflow.result(workflowId, runId, { followRuns: false }));
  } catch (error) {
    if (error instanceof WorkflowFailedError) return endingOfFailure(error.cause);
    if (!(error instanceof WorkflowNotFoundError)) throw error;
    const errorMessage = 'Its history was deleted before the fleet could read its outcome.';
    return { errorType: 'NotFound', errorMessage, outOfService: true };
  }
}

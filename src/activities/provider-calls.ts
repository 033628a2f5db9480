import { LRUCache } from 'lru-cache';
import { definitionOf } from '../model/goals';
import type { ObserveRequest, ProviderActivities } from '../model/stored/activities';
import type { LiveObservation } from '../providers/cloud';
import type { Clouds } from '../providers/registry';
import { ageing } from './ageing';
import { callingProvider } from './failed-calls';
import type { Heartbeat } from './heartbeat';
import { observe } from './observe';
import { toObservation } from './to-observation';
import { waitForChange } from './wait';
import { write } from './write';

const FRESH_FOR_MS = 2000;

export function providerActivities(clouds: Clouds): ProviderActivities {
  const recentObservations = new RecentObservations();
  const runOf = ({ context }: Heartbeat): string => context.info.workflowExecution?.runId ?? '';

  return {
    observe: ageing((request) =>
      callingProvider(request.cloud, async (heartbeat) => {
        const signal = heartbeat.context.cancellationSignal;
        const live = await observe(clouds, request, { purpose: 'act', signal });
        recentObservations.keep(runOf(heartbeat), request, live);
        return toObservation(live);
      }),
    ),

    gatedWrite: (request) =>
      callingProvider(request.cloud, (heartbeat) => {
        const recent = recentObservations.take(runOf(heartbeat), request);
        return write(clouds, request, heartbeat, heartbeat.context.info.attempt === 1 ? recent : undefined);
      }),

    awaitChange: ageing((request) =>
      callingProvider(request.cloud, (heartbeat) => waitForChange(clouds, request, heartbeat)),
    ),
  };
}

/**
 * What this worker observed a moment ago, for the same run, is the observation before that run's write. It serves
 * once, so a retry always reads again. Hosts always do: a tenant can change in any moment.
 */
class RecentObservations {
  private readonly recent = new LRUCache<string, LiveObservation>({ max: 1000, ttl: FRESH_FOR_MS });

  keep(runId: string, request: ObserveRequest, live: LiveObservation): void {
    const key = keyOf(runId, request);
    const { kind } = definitionOf(request.goal).target;
    const isDue = live.next.kind === 'step' && !live.next.needsStop;
    if (isDue && (kind === 'server' || kind === 'volume')) this.recent.set(key, live);
    else this.recent.delete(key);
  }

  take(runId: string, request: ObserveRequest): LiveObservation | undefined {
    const key = keyOf(runId, request);
    const live = this.recent.get(key);
    this.recent.delete(key);
    return live;
  }
}

function keyOf(runId: string, { cloud, goal, trail, consent }: ObserveRequest): string {
  return JSON.stringify([runId, cloud, goal, trail, consent]);
}

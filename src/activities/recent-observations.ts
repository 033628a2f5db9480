import { LRUCache } from 'lru-cache';
import { definitionOf } from '../model/goals';
import type { ObserveRequest } from '../model/stored/activities';
import type { LiveObservation } from '../providers/cloud';

const FRESH_FOR_MS = 2000;

/**
 * What this worker observed a moment ago, for the same run, is the observation before that run's write. It serves
 * once, so a retry always reads again. Hosts always do: a tenant can change in any moment.
 */
export class RecentObservations {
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

import { definitionOf } from '../model/goals';
import type { ObserveRequest } from '../model/stored/activities';
import type { LiveObservation } from '../providers/cloud';

const FRESH_FOR_MS = 2000;

/**
 * A look that this worker made a moment ago, for the same run, is the look before that run's write. It serves once,
 * so a retry always reads again. Hosts always do: a tenant can change in any moment.
 */
export class RecentObservations {
  private readonly looks = new Map<string, { assessment: LiveObservation; at: number }>();

  keep(runId: string, request: ObserveRequest, assessment: LiveObservation): void {
    for (const [key, { at }] of this.looks) {
      if (performance.now() - at <= FRESH_FOR_MS) break;
      this.looks.delete(key);
    }
    const key = keyOf(runId, request);
    this.looks.delete(key);
    const { next } = assessment;
    if (definitionOf(request.goal).target.kind !== 'host' && next.kind === 'step' && !next.needsStop) {
      this.looks.set(key, { assessment, at: performance.now() });
    }
  }

  take(runId: string, request: ObserveRequest): LiveObservation | undefined {
    const key = keyOf(runId, request);
    const look = this.looks.get(key);
    this.looks.delete(key);
    return look && performance.now() - look.at <= FRESH_FOR_MS ? look.assessment : undefined;
  }
}

function keyOf(runId: string, { cloud, goal, trail }: ObserveRequest): string {
  return JSON.stringify([runId, cloud, goal, trail]);
}

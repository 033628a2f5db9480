import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { SECOND } from '../contract/duration';
import type { Goal } from '../model/stored/goal';
import type { Refuse, Wait } from '../model/stored/observation';
import type { Planner } from './cloud';

/** A read that is not a poll waits this long itself, so that a dry run is refused too. */
export const BRIEFLY_MS = 3 * SECOND;
const RECHECK_MS = SECOND;
/** Longer than the gap between two polls. What was not seen for this long may have come and gone. */
const FORGET_MS = 20 * SECOND;

interface LimitedWait extends Wait {
  limit: { ms: number; refusal: Refuse };
}

/** For a state that is normal in passing and a fault if it stays, such as two records that disagree. */
export function waitAtMost(wait: Wait, ms: number, refusal: Refuse): LimitedWait {
  return { ...wait, limit: { ms, refusal } };
}

/** Times a planner's `waitAtMost` waits by this worker's own clock, since providers' change times do not tell. */
export function withWaitLimits<G extends Goal>(planner: Planner<G>): Planner<G> {
  const seen = new LRUCache<string, { what: string; since: number }>({ max: 20_000, ttl: FORGET_MS });
  return async (goal, read) => {
    const key = JSON.stringify(goal);
    for (;;) {
      const observation = await planner(goal, read);
      if (!('limit' in observation.next)) {
        seen.delete(key);
        return observation;
      }
      const { limit, ...wait } = observation.next as LimitedWait;
      const what = `${observation.stamp} ${limit.refusal.message}`;
      const earlier = seen.get(key);
      const since = earlier?.what === what ? earlier.since : Date.now();
      seen.set(key, { what, since });
      const leftMs = since + limit.ms - Date.now();
      if (leftMs <= 0) return { ...observation, next: limit.refusal };
      if (read.purpose === 'poll' || leftMs > BRIEFLY_MS) return { ...observation, next: wait };
      await sleep(Math.min(leftMs, RECHECK_MS));
    }
  };
}

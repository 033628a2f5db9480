import { z } from 'zod';
import { SECOND } from '../../contract/duration';
import type { Write } from '../cloud';
import type { KubernetesApi } from './api';
import { type Budget, nameOf, type Pod } from './objects';
import { type Blocked, underBudgets } from './pods';

const SIDE_BY_SIDE = 16;

/** What the evictions so far have shown, and no listing does. It is the step's memo, and so a stored format. */
export const evictionsMemo = z.object({
  accepted: z.number().default(0),
  /** When the latest was accepted, or else the first was asked for. */
  progressAt: z.number().optional(),
  /** When every pod was last asked for. */
  askedAt: z.number().default(0),
  /** The keys of pods that a budget held back. A listing shows when it has room. */
  overBudget: z.array(z.string()).default([]),
  /** The keys of pods that were declined for a reason that only asking shows, as by an admission webhook. */
  declined: z.array(z.string()).default([]),
  /** The API's words for one of those. */
  why: z.string().optional(),
});
export type Evictions = z.output<typeof evictionsMemo>;

export interface Round {
  /** To ask for now: those that should be let go, and then those whose budget seems to have no room. */
  likely: Pod[];
  unlikely: Pod[];
  /** Not to ask for yet. */
  blocked: Blocked[];
  declined: Pod[];
}

const keyOf = ({ metadata }: Pod): string => metadata.uid.slice(-12);

/**
 * Every pod is asked for, room or not, since an operator may move its pod only when the eviction reaches its webhook.
 * One that was refused is asked for again once its budget has room, or after a gap.
 */
export function nextRound(pods: Pod[], budgets: Budget[], evictions: Evictions, now: number): Round {
  const asksAll = now >= evictions.askedAt + gapMs(evictions);
  const rests = (pod: Pod, keys: string[]): boolean => !asksAll && keys.includes(keyOf(pod));
  const { free, blocked } = underBudgets(
    pods.filter((pod) => !rests(pod, evictions.declined)),
    budgets,
  );
  return {
    likely: free,
    unlikely: blocked.map(({ pod }) => pod).filter((pod) => !rests(pod, evictions.overBudget)),
    blocked: blocked.filter(({ pod }) => rests(pod, evictions.overBudget)),
    declined: pods.filter((pod) => rests(pod, evictions.declined)),
  };
}

/** It grows while nothing moves, as each request adds history. kubectl's is always 5 s. */
function gapMs({ askedAt, progressAt = askedAt, declined }: Evictions): number {
  const standstillMs = askedAt - progressAt;
  return declined.length > 0 ? Math.max(5 * SECOND, standstillMs / 10) : Math.max(15 * SECOND, standstillMs);
}

export async function evictRound(
  api: KubernetesApi,
  round: Round,
  before: Evictions,
  write: Write,
): Promise<Evictions> {
  const overBudget = round.blocked.map(({ pod }) => keyOf(pod));
  const declined = round.declined.map(keyOf);
  const askedAt = overBudget.length + declined.length === 0 ? Date.now() : before.askedAt;
  const after = { ...before, progressAt: before.progressAt ?? askedAt, askedAt, overBudget, declined };
  // One request at a time checks that it may still be sent. Once a check fails, none is sent.
  let leave: Promise<void> = Promise.resolve();
  const call = { ...write, beforeSend: (): Promise<void> => (leave = leave.then(write.beforeSend)) };

  for (const pods of [round.likely, round.unlikely]) {
    await sideBySide(pods, write.windDown, async (pod) => {
      const answer = await api.evict(pod, call);
      if (answer.kind === 'accepted') {
        write.audit?.(`Evict pod ${nameOf(pod)} from Node ${pod.spec.nodeName}`, answer.requestId);
        after.accepted++;
        after.progressAt = Date.now();
      } else if (answer.kind === 'not-yet' && answer.byBudget && pods === round.unlikely) overBudget.push(keyOf(pod));
      else {
        declined.push(keyOf(pod));
        if (answer.kind === 'not-yet') after.why = answer.why;
      }
    });
  }
  return after;
}

/** After an error it begins no more, and throws once every request has its answer. */
async function sideBySide(
  pods: Pod[],
  stop: AbortSignal | undefined,
  work: (pod: Pod) => Promise<void>,
): Promise<void> {
  const queue = pods.values();
  const errors: unknown[] = [];
  const lane = async (): Promise<void> => {
    for (const pod of queue) {
      if (errors.length > 0 || stop?.aborted) return;
      await work(pod).catch((error: unknown) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: SIDE_BY_SIDE }, lane));
  if (errors.length > 0) throw errors[0];
}

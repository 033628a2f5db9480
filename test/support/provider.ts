import { setTimeout as sleep } from 'node:timers/promises';
import { secretsIn } from '../../src/config/secrets';
import type { Goal } from '../../src/model/stored/goal';
import {
  hasOtherTenant,
  type Observation,
  sentStep,
  type SentStep,
  type SentSteps,
  withPatienceSpent,
  withObservation,
} from '../../src/model/stored/observation';
import type { LiveObservation, Planner, Call, Cloud } from '../../src/providers/cloud';
import { AttemptFailure, CallFailure, Refusal } from '../../src/providers/errors';
import { RateLimiter } from '../../src/providers/http/rate-limiter';
import { HttpClient } from '../../src/providers/http/client';
import type { CloudKit } from '../../src/providers/provider';

const STALE_POLLS = 30;
const MAX_FAILED_CALLS = 20;

export function kitFor({ secretsDir }: { secretsDir?: string } = {}): CloudKit {
  const limiter = new RateLimiter(10_000);
  return { http: (options) => new HttpClient(options, limiter, () => {}), secrets: secretsIn(secretsDir) };
}

/** One observation of a goal. */
export function observe(
  cloud: Cloud,
  goal: Goal,
  sentSteps: SentSteps = [],
  purpose: Call['purpose'] = 'act',
): Promise<LiveObservation> {
  const planner = cloud.goals[goal.kind] as Planner<Goal> | undefined;
  if (!planner) throw new Refusal('Unsupported', `${cloud.provider} has no goal ${goal.kind}.`);
  return planner(goal, { purpose, sentSteps });
}

/** What polls of a goal say once its state has stayed the same for this long. */
export async function afterLasting(ms: number, cloud: Cloud, goal: Goal, sentSteps: SentSteps = []) {
  const began = Date.now();
  const clock = jest.spyOn(Date, 'now');
  try {
    clock.mockReturnValue(began);
    await observe(cloud, goal, sentSteps, 'poll');
    clock.mockReturnValue(began + ms);
    return (await observe(cloud, goal, sentSteps, 'poll')).next;
  } finally {
    clock.mockRestore();
  }
}

export interface Driven {
  /** The last one: reached, refused, a step that needs a stop or is barred by the tenancy, or the last failed attempt. */
  observation: Observation;
  sentSteps: SentSteps;
  /** The reason of each failed attempt. */
  failures: string[];
}

/**
 * The workflows' loop, without Temporal or backoff. It throws a `Refusal` from an observation or a write, and a
 * `CallFailure` once calls have failed many times.
 */
export async function drive(
  cloud: Cloud,
  goal: Goal,
  { maxAttempts = 3, timeoutMs = 20_000, pollMs = 10 } = {},
): Promise<Driven> {
  cloud.validate?.(goal);
  const deadline = Date.now() + timeoutMs;
  const failures: string[] = [];
  let sentSteps: SentSteps = [];
  let failedCalls = 0;

  async function tolerate(error: unknown) {
    if (!(error instanceof CallFailure) || ++failedCalls > MAX_FAILED_CALLS) throw error;
    await sleep(pollMs);
  }

  async function read(purpose: Call['purpose']): Promise<LiveObservation> {
    for (;;) {
      try {
        return await observe(cloud, goal, sentSteps, purpose);
      } catch (error) {
        await tolerate(error);
      }
    }
  }

  let observation = await read('act');
  let stateAtWrite = '';
  let stalePolls = 0;
  const counted = new Set([observation.failure?.id]);

  async function poll() {
    await sleep(pollMs);
    observation = await read('poll');
    sentSteps = withObservation(sentSteps, observation);
  }

  /** Returns the reason if the attempt failed. */
  async function write(name: string): Promise<string | undefined> {
    const before = (observation = await read('act'));
    if (before.next.kind !== 'step' || before.next.name !== name || isBarred(before)) return undefined;
    const accept = (known: Partial<SentStep>) => {
      sentSteps = [
        ...sentSteps.filter((sent) => sent.name !== name),
        { name, stamp: before.stamp, at: Date.now(), ...known },
      ];
      stateAtWrite = before.state;
      stalePolls = 0;
    };
    try {
      accept(await before.next.perform({ purpose: 'write' }));
    } catch (error) {
      if (error instanceof AttemptFailure) return error.message;
      if (!(error instanceof Refusal)) await tolerate(error);
      observation = await read('act');
      const sameStep = observation.next.kind === 'step' && observation.next.name === name;
      if (error instanceof Refusal && sameStep) throw error;
      const unmoved = sameStep && observation.state === before.state && observation.stamp === before.stamp;
      if (!(error instanceof CallFailure) || error.options.harmless || unmoved) return undefined;
      accept({ unconfirmed: true });
    }
    observation = await read('poll');
    sentSteps = withObservation(sentSteps, observation);
    return undefined;
  }

  function isBarred({ next, facts }: Observation) {
    return (next.kind === 'step' && next.needsStop) || ('tenancy' in goal && hasOtherTenant(facts, goal.tenancy));
  }

  while (Date.now() < deadline) {
    const { failure, next } = observation;
    let reason: string | undefined;
    if (failure && !counted.has(failure.id)) {
      counted.add(failure.id);
      reason = failure.reason;
    } else if (next.kind === 'wait') await poll();
    else if (next.kind !== 'step' || isBarred(observation)) return { observation, sentSteps, failures };
    else {
      const sent = sentStep(sentSteps, next.name);
      if (!sent || next.repeats) reason = await write(next.name);
      else if (observation.state === stateAtWrite && observation.stamp === sent.stamp && ++stalePolls <= STALE_POLLS) {
        if (stalePolls === STALE_POLLS) sentSteps = withPatienceSpent(sentSteps);
        await poll();
      } else reason = `The provider undid the step "${next.name}"`;
    }
    if (reason === undefined) continue;
    failures.push(reason);
    sentSteps = sentSteps.map((sent) => ({ ...sent, failed: true }));
    if (failures.length === maxAttempts) return { observation, sentSteps, failures };
    observation = await read('act');
  }
  throw new Error(`${goal.kind} was not reached: ${JSON.stringify({ observation, sentSteps, failures })}`);
}

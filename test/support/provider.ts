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

const POLL_MS = 10;
const STALE_POLLS = 30;
const MAX_FAILED_CALLS = 20;

export function kitFor({ secretsDir }: { secretsDir?: string } = {}): CloudKit {
  const budget = new RateLimiter(10_000);
  return { http: (options) => new HttpClient(options, budget, () => {}), secrets: secretsIn(secretsDir) };
}

/** One look at a goal. */
export function observe(
  cloud: Cloud,
  goal: Goal,
  trail: SentSteps = [],
  purpose: Call['purpose'] = 'act',
): Promise<LiveObservation> {
  const planner = cloud.goals[goal.kind] as Planner<Goal> | undefined;
  if (!planner) throw new Refusal('Unsupported', `${cloud.provider} has no goal ${goal.kind}.`);
  return planner(goal, { purpose, sentSteps: trail });
}

export interface Driven {
  /** The last one: reached, refused, a step that needs a stop or is barred by the tenancy, or the last failed attempt. */
  reading: Observation;
  trail: SentSteps;
  /** The reason of each failed attempt. */
  failures: string[];
}

/**
 * The workflows' loop, without Temporal or backoff. It throws a `Refusal` from a look or a write, and a
 * `CallFailure` once calls have failed many times.
 */
export async function drive(cloud: Cloud, goal: Goal, { maxAttempts = 3, timeoutMs = 20_000 } = {}): Promise<Driven> {
  cloud.validate?.(goal);
  const deadline = Date.now() + timeoutMs;
  const failures: string[] = [];
  let trail: SentSteps = [];
  let failedCalls = 0;

  async function tolerate(error: unknown) {
    if (!(error instanceof CallFailure) || ++failedCalls > MAX_FAILED_CALLS) throw error;
    await sleep(POLL_MS);
  }

  async function look(purpose: Call['purpose']): Promise<LiveObservation> {
    for (;;) {
      try {
        return await observe(cloud, goal, trail, purpose);
      } catch (error) {
        await tolerate(error);
      }
    }
  }

  let reading = await look('act');
  let stateAtWrite = '';
  let stalePolls = 0;
  const counted = new Set([reading.failure?.id]);

  async function poll() {
    await sleep(POLL_MS);
    reading = await look('poll');
    trail = withObservation(trail, reading);
  }

  /** Returns the reason if the attempt failed. */
  async function write(name: string): Promise<string | undefined> {
    const before = (reading = await look('act'));
    if (before.next.kind !== 'step' || before.next.name !== name || isBarred(before)) return undefined;
    const accept = (known: Partial<SentStep>) => {
      trail = [...trail.filter((sent) => sent.name !== name), { name, stamp: before.stamp, ...known }];
      stateAtWrite = before.state;
      stalePolls = 0;
    };
    try {
      accept({ requestId: (await before.next.perform({ purpose: 'write' })).requestId });
    } catch (error) {
      if (error instanceof AttemptFailure) return error.message;
      if (!(error instanceof Refusal)) await tolerate(error);
      reading = await look('act');
      const sameStep = reading.next.kind === 'step' && reading.next.name === name;
      if (error instanceof Refusal && sameStep) throw error;
      const unmoved = sameStep && reading.state === before.state && reading.stamp === before.stamp;
      if (!(error instanceof CallFailure) || error.options.harmless || unmoved) return undefined;
      accept({ unconfirmed: true });
    }
    reading = await look('poll');
    trail = withObservation(trail, reading);
    return undefined;
  }

  function isBarred({ next, facts }: Observation) {
    return (next.kind === 'step' && next.needsStop) || ('tenancy' in goal && hasOtherTenant(facts, goal.tenancy));
  }

  while (Date.now() < deadline) {
    const { failure, next } = reading;
    let reason: string | undefined;
    if (failure && !counted.has(failure.id)) {
      counted.add(failure.id);
      reason = failure.reason;
    } else if (next.kind === 'wait') await poll();
    else if (next.kind !== 'step' || isBarred(reading)) return { reading, trail, failures };
    else {
      const sent = sentStep(trail, next.name);
      if (!sent) reason = await write(next.name);
      else if (reading.state === stateAtWrite && reading.stamp === sent.stamp && ++stalePolls <= STALE_POLLS) {
        if (stalePolls === STALE_POLLS) trail = withPatienceSpent(trail);
        await poll();
      } else reason = `The provider undid the step "${next.name}"`;
    }
    if (reason === undefined) continue;
    failures.push(reason);
    trail = trail.map((sent) => ({ ...sent, failed: true }));
    if (failures.length === maxAttempts) return { reading, trail, failures };
    reading = await look('act');
  }
  throw new Error(`${goal.kind} was not reached: ${JSON.stringify({ reading, trail, failures })}`);
}

import { scrub } from '../config/redaction';
import type { ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { messageOf, oneLine } from '../contract/text';
import { definitionOf } from '../model/goals';
import { observingOf } from '../model/goals-of';
import type { ObserveRequest } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import type { Facts, Observation } from '../model/stored/observation';
import type { LiveObservation, Planner, Call, Cloud } from '../providers/cloud';
import { CallFailure } from '../providers/errors';
import type { Clouds } from '../providers/registry';
import { gate } from './gate';

export function plannerFor(cloud: Cloud, cloudName: string, goal: Goal): Planner<Goal> {
  const planner = cloud.goals[goal.kind] as Planner<Goal> | undefined;
  if (planner) return planner;
  throw new Refusal('Unsupported', `Cloud "${cloudName}" (${cloud.provider}) cannot ${definitionOf(goal).offer}.`);
}

/** One fresh observation, as the gate lets it through. */
export async function observe(clouds: Clouds, request: ObserveRequest, call: Call): Promise<LiveObservation> {
  const { goal, trail } = request;
  const planner = plannerFor(cloudInUse(clouds, request.cloud), request.cloud, goal);
  return gate(clouds, request, await planner(goal, { ...call, sentSteps: trail }));
}

/** What one resource is like now, for a reader that has no goal for it. */
export async function readFacts(
  clouds: Clouds,
  cloud: string,
  kind: ResourceKind,
  id: string,
  signal: AbortSignal,
): Promise<Facts> {
  return (await observe(clouds, { cloud, goal: observingOf(kind, id), trail: [] }, { purpose: 'act', signal })).facts;
}

/** The operation was admitted by a worker that has the cloud, so one that lacks it must not end it. */
function cloudInUse(clouds: Clouds, name: string): Cloud {
  try {
    return clouds.get(name);
  } catch (error) {
    throw new CallFailure(`This worker cannot use the cloud: ${messageOf(error)}`, { harmless: true });
  }
}

// Scrubbing these would change what they refer to, and they hold no free text.
const IDENTIFIERS = new Set([
  'id',
  'hostId',
  'reservationId',
  'tenancy',
  'stamp',
  'kind',
  'type',
  'power',
  'stage',
  'obstacle',
]);

/** The part of an observation that may enter history: no closure, no secret, nothing long. */
export function toObservation(live: LiveObservation): Observation {
  const { next } = live;
  const text = JSON.stringify(live, (key, value: unknown) => {
    if (key === 'tags') return undefined;
    if (Array.isArray(value)) return value.slice(0, 256) as unknown[];
    if (typeof value !== 'string') return value;
    if (key === 'stamp') return value.slice(0, 500);
    const isOurs = IDENTIFIERS.has(key) || (key === 'name' && next.kind === 'step' && value === next.name);
    return oneLine(isOurs ? value : scrub(value), key === 'image' ? 2048 : 700);
  });
  return JSON.parse(text) as Observation;
}

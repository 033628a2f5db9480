import { setTimeout as sleep } from 'node:timers/promises';
import type { Action, ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { messageOf } from '../contract/text';
import { refOf } from '../model/commands';
import { mayBeRunning } from '../model/effects';
import { definitionOf, observingOf, REPLICA_LAG_MS } from '../model/goals';
import type { ObserveRequest } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import { type Facts, hasOtherTenant } from '../model/stored/observation';
import type { Call, Cloud, LiveObservation, Planner } from '../providers/cloud';
import { commandRunningOn } from '../providers/commands/work';
import { CallFailure } from '../providers/errors';
import { waitFor } from '../providers/next';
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
  const look = (): Promise<LiveObservation> => planner(goal, { ...call, sentSteps: trail });
  let found = await look();
  // A lagging replica may still show the last tenant.
  if (wouldSpareHost(request, found))
    found = await sleep(REPLICA_LAG_MS, undefined, { signal: call.signal }).then(look);
  const observation = gate(clouds, request, found);
  const command = await commandInTheWay(clouds, request, observation, call);
  return command ? { ...observation, next: waitFor(command) } : observation;
}

function wouldSpareHost({ goal, trail }: ObserveRequest, { facts }: LiveObservation): boolean {
  const isTeardown = goal.kind === 'hostReleased' || goal.kind === 'hostRemoved';
  return isTeardown && trail.length === 0 && hasOtherTenant(facts, goal.tenancy);
}

/** A command can outlive its operation, and so its lock. Nothing may take the machine down under it. */
async function commandInTheWay(
  clouds: Clouds,
  { cloud, goal, trail }: ObserveRequest,
  { next, facts }: LiveObservation,
  call: Call,
): Promise<string | undefined> {
  const { kind } = definitionOf(goal).target;
  const disrupts = ({ does = [] }: { does?: readonly Action[] }): boolean => does.some((action) => action !== 'detach');
  const isFirstDisruption = next.kind === 'step' && !next.needsStop && disrupts(next) && !trail.some(disrupts);
  if (!isFirstDisruption || !mayBeRunning(facts) || (kind !== 'server' && kind !== 'host')) return undefined;
  return commandRunningOn(clouds, refOf(cloud, kind, facts), call);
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

/** Another worker knew this cloud when it checked the input, so a worker that does not must not fail the operation. */
function cloudInUse(clouds: Clouds, name: string): Cloud {
  try {
    return clouds.get(name);
  } catch (error) {
    throw new CallFailure(`This worker cannot use the cloud: ${messageOf(error)}`, { harmless: true });
  }
}

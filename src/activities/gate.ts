import type { Protection } from '../config/protection';
import type { FailureType } from '../contract/failures';
import type { Match } from '../contract/match';
import { actionsOf, definitionOf, destroys, listedVolumes } from '../model/goals';
import {
  describeResource,
  doomedVolumes,
  effectsAhead,
  erasuresOf,
  isErasure,
  planChange,
  volumeFates,
} from '../model/effects';
import { comparing, differencesIn } from '../model/match';
import type { ObserveRequest } from '../model/stored/activities';
import type { Goal } from '../model/stored/goal';
import type { Selected } from '../model/stored/membership';
import type { Facts, Identity, Refuse } from '../model/stored/observation';
import type { LiveObservation } from '../providers/cloud';
import { refuse } from '../providers/next';
import type { Clouds } from '../providers/registry';

/**
 * Every observation passes here, and a write can only be taken from an observation. So this is the one place that
 * checks a write against what the caller expected, the lists of protection, and the effects that were approved.
 */
export function gate(clouds: Clouds, request: ObserveRequest, observation: LiveObservation): LiveObservation {
  const { goal, trail: sent, consent = {} } = request;
  const { facts, next } = observation;
  // Once a write has been sent, refusing would not undo it, so the work goes on.
  if (!facts.exists || (next.kind !== 'step' && sent.length > 0)) return observation;

  const ahead = effectsAhead(goal, observation, sent);
  const stepDestroys = next.kind === 'step' && (next.does.some(destroys) || ahead.some(isErasure));
  const protection = managedProtection(goal, facts, request.select) ?? protectionOf(clouds, goal, facts, stepDestroys);
  const yields = protection?.list === 'protectedUnlessApproved' && (consent.secondPerson || consent.dryRun);
  const deselection =
    mismatch(goal, request.select, facts, 'NotFound', 'no longer matches the selection') ??
    exception(goal, request.select?.except, facts);
  const change = consent.effects && planChange(ahead, consent.effects);
  const refusal =
    deselection ??
    mismatch(goal, request.expect, facts, 'Conflict', 'is not the one that was expected') ??
    (protection && !yields ? refuse('Protected', protection.reason) : undefined) ??
    (change ? refuse('PlanChanged', change) : undefined);
  const verdicts = { needsApproval: yields || undefined, deselected: deselection && true };
  return { ...observation, facts: { ...facts, ...verdicts }, next: refusal ?? next };
}

/** Why rackhand.yaml guards what the goal would destroy, if it does. */
export function protectionOf(clouds: Clouds, goal: Goal, facts: Facts, destructive = false): Protection | undefined {
  if (!destructive && !actionsOf(goal).some(destroys) && !erasuresOf(goal, facts)[0]) return undefined;
  const doomed: Identity[] = [facts, ...(goal.kind === 'serverGone' ? doomedVolumes(goal, facts) : [])];
  const found = doomed.map((resource) => clouds.protections.of(resource));
  return found.find((each) => each?.list === 'protected') ?? found.find(Boolean);
}

/** A wildcard deletes no volume that Kubernetes manages, unless it says so. An ID that is given outright is obeyed. */
export function managedProtection(goal: Goal, facts: Facts, select: Selected | undefined): Protection | undefined {
  let doomed: Identity[] = [];
  if (goal.kind === 'volumeGone' && select && !select.includeManaged) doomed = [facts];
  if (goal.kind === 'serverGone' && (select || goal.deleteVolumes === true) && !goal.includeManaged) {
    doomed = volumeFates(goal, facts).withServer;
  }
  const { id = '', name, managedBy } = doomed.find((volume) => volume.managedBy) ?? {};
  if (!managedBy) return undefined;
  const volume = describeResource({ kind: 'volume', id, name });
  return { list: 'protected', reason: `The ${volume} belongs to ${managedBy}. Set includeManaged to delete it.` };
}

/** What rackhand.yaml guards before any call, when there is only the caller's spelling to go by. */
export function protectedSpelling(clouds: Clouds, goal: Goal): string | undefined {
  if (!actionsOf(goal).some(destroys)) return undefined;
  return [definitionOf(goal).target.id, ...listedVolumes(goal)].find((id) => clouds.protections.hasId(id));
}

function exception(goal: Goal, except: Match | undefined, facts: Facts): Refuse | undefined {
  const { kind, id } = definitionOf(goal).target;
  if (!except || differencesIn(comparing(except)(facts), `${kind} ${id}`).length > 0) return undefined;
  return refuse('NotFound', `The ${kind} no longer matches the selection: select.except now leaves it out.`);
}

function mismatch(
  goal: Goal,
  match: Match | undefined,
  facts: Facts,
  type: FailureType,
  verdict: string,
): Refuse | undefined {
  const { kind, id } = definitionOf(goal).target;
  const differences = match ? differencesIn(comparing(match)(facts), `${kind} ${id}`) : [];
  return differences[0] ? refuse(type, `The ${kind} ${verdict}: ${differences.join(', and ')}.`) : undefined;
}

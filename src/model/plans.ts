import type { Effect, ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { costsOf, dependentStops, describeResource, distinct, isErasure } from './effects';
import type { WorkPlan } from './stored/commands';
import type { Goal } from './stored/goal';
import type { Facts, Next, Observation } from './stored/observation';

// What the plans in operations/ are made of.

export interface Found {
  /** The operation's target, measured against the first goal that it has. */
  target: Observation;
  /** What the later goals were measured against, in their order. Each plan says which it takes. */
  later?: Observation[];
  /** A move that was begun or approved before its detach was an effect. */
  withoutDetachEffect?: boolean;
  /** For an operation that has `work`: what the worker made of it. */
  work?: WorkPlan;
  /** Likewise: an earlier run left the machine out. */
  wasLeftOut?: boolean;
}

export interface Plan {
  /** Empty if nothing is to be done. */
  steps: string[];
  effects: Effect[];
  /** Whether there is anything to write. */
  writes: boolean;
  warning?: string;
}

export interface PlannedStep {
  text: string;
  effects?: Effect[];
  /** It only says what is left alone or waited for. */
  readOnly?: boolean;
}

export const DOWNTIME_NOT_ALLOWED = 'the server must be stopped for this, and allowDowntime is not set';

export function throwIfRefused({ next }: Observation): void {
  if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
}

export function isReached({ next }: Observation): boolean {
  return next.kind === 'reached';
}

/** The fields of a dry run's result that tell its plan. */
export function dryRunOf({ steps, effects }: Plan): Pick<Plan, 'steps' | 'effects'> & ReturnType<typeof costsOf> {
  return { steps: steps.length > 0 ? steps : ['Nothing to do: it is already so.'], effects, ...costsOf(effects) };
}

/** Fails as the real run would if anything that was observed is refused. */
export function planOf({ target, later = [] }: Found, candidates: (PlannedStep | false | undefined)[]): Plan {
  [target, ...later].forEach(throwIfRefused);
  const own = candidates.filter((step) => !!step);
  const waiting = own.length > 0 && target.next.kind === 'wait' ? [`Wait for ${target.next.for}.`] : [];
  const steps = own.map(({ text, effects = [] }) => {
    const { downtime, dataLoss } = costsOf(effects);
    const costs = [downtime && 'downtime', dataLoss && 'data loss'].filter(Boolean).join(' and ');
    return `${text}${costs && ` (${costs})`}.`;
  });
  const effects = distinct(own.flatMap((step) => step.effects ?? []));
  return { steps: [...waiting, ...steps], effects, writes: own.some(({ readOnly }) => !readOnly) };
}

export function named(kind: ResourceKind, given: string, { facts }: Observation, cloud?: string): string {
  return describeResource({ kind, id: facts.id ?? given, name: facts.name }, cloud);
}

export function requireExisting({ facts }: Observation, mustExist: boolean): void {
  if (mustExist && !facts.exists) throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
}

/** A teardown in the wrong cloud, or of a mistyped ID, finds nothing too. */
export function warnIfMissing(plan: Plan, { facts }: Observation, resource: string, cloud: string): Plan {
  if (facts.exists) return plan;
  const places = Object.entries(facts.location ?? {}).flatMap(([kind, name]) => (name ? [`${kind} ${name}`] : []));
  const where = [`cloud "${cloud}"`, ...places].join(', ');
  return { ...plan, warning: `There is no ${resource} in ${where}. Set mustExist to make that a failure.` };
}

export function whose(managedBy: string | undefined): string {
  return managedBy ? `, which belongs to ${managedBy}` : '';
}

export function needsStop({ next }: Observation): boolean {
  return next.kind === 'step' && next.needsStop === true;
}

export function erasureSteps(effects: Effect[]): PlannedStep[] {
  return effects.filter(isErasure).map((erasure) => ({
    text: `Erase ${describeResource(erasure)}, as scratch storage does not outlast a stop`,
    effects: [erasure],
  }));
}

export function dependentSteps(goal: Goal, { facts }: Observation): PlannedStep[] {
  const lasting = 'power' in goal && goal.power === 'reboot' ? '' : ', and leave it off';
  return dependentStops(goal, facts).map((stop) => ({
    text: `Stop ${describeResource(stop)}, which draws its power from it${lasting}`,
    effects: [stop],
  }));
}

/** Stands in for an observation where there is only a listing. */
export function fromListing(facts: Facts, reached = false, needsStop = false): Observation {
  const next: Next = reached ? { kind: 'reached' } : { kind: 'step', name: '', summary: '', needsStop };
  return { state: '', stamp: '', facts, next };
}

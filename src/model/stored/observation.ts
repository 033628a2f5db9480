import type { Action } from '../../contract/effects';
import type { FailureType } from '../../contract/failures';
import type { Hardware, Location } from '../../contract/results';
import type { HypervisorFacts } from './hypervisor';
import type { ControlPlaneNode, NodeFacts } from './kubernetes';

/** History keeps this many items of each list in an observation. */
export const MAX_LISTED = 256;

/** A resource as it was just read, measured against a goal. */
export interface Observation {
  /** The provider's own name for the state, known to us or not. */
  state: string;
  /** The provider's own words about it. */
  message?: string;
  /** The revision: the provider's change time, or whatever else moves when the resource leaves a state and comes back to it. */
  stamp: string;
  /** Set while the resource shows a failure. `id` tells a repeat from an old one that was already counted. */
  failure?: ProviderFailure;
  facts: Facts;
  next: Next;
}

export interface ProviderFailure {
  id: string;
  reason: string;
}

export type Next = Reached | Wait | Step | Refuse;

export interface Reached {
  kind: 'reached';
}

export interface Wait {
  kind: 'wait';
  /** Completes "Waiting for …". */
  for: string;
  /** A teardown could interrupt what is going on, so it need not queue behind this wait. */
  abortable?: boolean;
  /** How many things others refuse to let go, such as pods under a budget. While it does not fall, the work is blocked. */
  blocked?: number;
}

/**
 * One write. A step is taken at most once in an attempt: proposing it again means that the provider undid it, and
 * counts as a failed attempt. So a route that uses one verb twice gives it two names.
 */
export interface Step {
  kind: 'step';
  name: string;
  /** An imperative for the UI and the audit log, naming the resource: "Delete server 1234". */
  summary: string;
  /** What it does to the goal's target. Only steps in older histories lack it. */
  does?: readonly Action[];
  /** The step cannot be taken until the server, which runs or is on standby, has been stopped. */
  needsStop?: boolean;
  /** It does a part of the work each time, so proposing it again is no failure. Its planner must bound that. */
  repeats?: boolean;
}

export interface Refuse {
  kind: 'refuse';
  type: FailureType;
  /** One sentence: what, on which resource, and why. */
  message: string;
}

/**
 * What a match is held against. A value that is undefined is withheld or not kept by the provider; a resource that
 * is known to have none has an empty one.
 */
export interface Identity {
  /** The canonical ID. */
  id?: string;
  name?: string;
  /** Other names that it answers to, such as an FQDN. */
  aliases?: string[];
  /** Metadata counts as `key=value`. Tags are matched in the worker, and never enter history. */
  tags?: string[];
  /** Some of its tags are withheld, so only those in `tags` are certain. */
  tagsIncomplete?: boolean;
  /** The failure domain: availability zone, zone or conductor group. */
  zone?: string;
  /** ISO 8601, with a time zone. */
  createdAt?: string;
  /** Of a volume: when it was last detached or otherwise changed, likewise. */
  changedAt?: string;
  /** Of a volume that Kubernetes made: words for its owner, such as `the Kubernetes claim shop/data-db-0`. */
  managedBy?: string;
  /** `standby` is halted but not released; `changing` is on its way between the others. */
  power?: 'on' | 'off' | 'standby' | 'changing' | 'unknown';
  /** Of a volume: the ID of each server that has or has reserved it, or else words for its holder. */
  holders?: string[];
}

export interface Facts extends Identity, HypervisorFacts {
  /** False only on the provider's own not-found for the goal's target. */
  exists: boolean;
  location?: Location;
  /** What a successful result should still tell an operator, in a sentence. */
  warning?: string;
  /** Set by the gate: `protectedUnlessApproved` covers what the goal destroys. */
  needsApproval?: boolean;
  /** Set by the gate: it no longer matches what its fleet selected it by. */
  deselected?: boolean;

  /** Of a host that a script reboots. Changes with that script. */
  rebootDigest?: string;

  /** Of a Kubernetes Node. */
  node?: NodeFacts;
  controlPlane?: ControlPlaneNode[];

  /** For `serverPower` with `offSince`. A provider that keeps no record of starts can only say `changed`. */
  sinceOff?: 'started' | 'changed';

  /** For `serverGone`. */
  softDeleted?: boolean;
  /** For `serverGone`. */
  volumes?: AttachedVolume[];
  /** The volumes whose data a stop of the server erases. A reboot keeps it. */
  scratchVolumes?: { id: string }[];

  /** The host's occupation: the same from its start to its end, and missing while the host is empty. */
  tenancy?: string;
  /** `unverified` has never been reached; `free` is idle with no tenant; `provisioned` runs its tenant's image. */
  stage?: 'unverified' | 'free' | 'busy' | 'provisioned' | 'failed';
  /**
   * For `hostProvisioned`, when it is refused because of what is on the host. Nothing has run under an `unfinished`
   * deployment, so it can be taken up under its tenancy. Only a teardown replaces an `occupation`.
   */
  obstacle?: 'unfinished' | 'occupation';
  /** The running hosts that draw their power from this one. Given in listings, and for goals that cut its power. */
  dependents?: Dependent[];
  image?: string;
  addresses?: string[];
  hardware?: Hardware;
  /** An operator, not the provider itself, put the host in maintenance. */
  maintenance?: boolean;
  /** The host is in maintenance, whether an operator or the provider itself put it there. */
  inMaintenance?: boolean;
  /** The BMC details or the worker's secret differ from what the provider has. */
  bmcOutdated?: boolean;
  /** The hardware reservation that the host stands on. */
  reservationId?: string;
  /** For `reservationObserved`. */
  reservation?: { provisionable: boolean; hostId?: string };
}

export interface Dependent {
  id: string;
  name?: string;
}

/** All of its identity is needed only if it would be deleted. */
export interface AttachedVolume extends Identity {
  id: string;
  /** The server boots from it. A `local` root disk is part of the server, and no volume in its own right. */
  rootDisk?: 'local' | 'volume';
  /** A local root disk, or marked delete-on-termination. */
  goesWithServer: boolean;
  /** Another server has it too. Need be true only if the goal asks to delete volumes. */
  shared: boolean;
}

/** A step that the provider accepted during this goal, or may have. */
export interface SentStep {
  name: string;
  /** The revision just before the write. While it has not moved, a read may be stale. */
  stamp: string;
  /** No earlier than the write, in milliseconds on a worker's clock. Older histories lack it. */
  at?: number;
  does?: readonly Action[];
  requestId?: string;
  /** What the write learnt that no read shows, for its planner alone. It enters history, so it is small and scrubbed. */
  memo?: unknown;
  /** No reply came, so the provider may never have had it. */
  unconfirmed?: boolean;
  /** A later observation showed the power changing. */
  seenUnderWay?: boolean;
  /** The provider confirmed it, and a read can no longer be older than the write. */
  outwaited?: boolean;
  /** The step belongs to an attempt that has since failed. */
  failed?: boolean;
}

/** The latest use of each step, oldest first. */
export type SentSteps = SentStep[];

/** The step, if it was sent in the current attempt. */
export function sentStep(sentSteps: SentSteps, name: string): SentStep | undefined {
  return sentSteps.find((step) => step.name === name && !step.failed);
}

/** Equal for two observations exactly when the second tells the workflow nothing new. */
export function fingerprint({ state, stamp, failure, next, facts }: Observation): string {
  const move = next.kind === 'step' ? [next.name, next.needsStop ?? false] : next.kind === 'wait' && !!next.abortable;
  const { exists, power, tenancy, stage, maintenance, bmcOutdated, reservation } = facts;
  // Providers touch their change time throughout long work, and history must not grow with time.
  const moved = next.kind === 'step' ? stamp : '';
  const standing = [exists, power, tenancy, stage, maintenance, bmcOutdated];
  return JSON.stringify([
    state,
    moved,
    failure?.id,
    next.kind,
    move,
    standing,
    reservation?.provisionable,
    reservation?.hostId,
  ]);
}

/** Whether someone other than the goal's tenant has the host. An empty host has no new tenant. */
export function hasOtherTenant(facts: Facts, tenancy: string | null): boolean {
  return facts.tenancy !== undefined && facts.tenancy !== tenancy;
}

/** The sent steps, with this one added. */
export function withStep(sentSteps: SentSteps, step: SentStep): SentSteps {
  return [...sentSteps.filter(({ name }) => name !== step.name), step];
}

/** Whether an observation of this revision is from after the step. Not every provider's revision moves for a reboot. */
export function hasLanded(sent: SentStep, stamp: string): boolean {
  return sent.stamp !== stamp || sent.seenUnderWay === true || sent.outwaited === true;
}

export function showsPowerChanging({ next, facts }: Observation): boolean {
  return next.kind === 'wait' && facts.power === 'changing';
}

/** The sent steps, with what an observation from after the latest adds to it. */
export function withObservation(sentSteps: SentSteps, observation: Observation): SentSteps {
  const latest = sentSteps.at(-1);
  if (!latest || latest.failed || !showsPowerChanging(observation)) return sentSteps;
  return withStep(sentSteps, { ...latest, seenUnderWay: true });
}

/** The sent steps, once the latest has had all its time to show. */
export function withPatienceSpent(sentSteps: SentSteps): SentSteps {
  const latest = sentSteps.at(-1);
  if (!latest || latest.failed || latest.unconfirmed) return sentSteps;
  return withStep(sentSteps, { ...latest, outwaited: true });
}

/** Whether the resource shows any sign of having changed between two observations. */
export function hasMoved(before: Observation, after: Observation): boolean {
  return before.state !== after.state || before.stamp !== after.stamp;
}

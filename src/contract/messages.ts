import type { QueryDefinition, SignalDefinition, UpdateDefinition } from '@temporalio/common';
import type { Effect } from './effects';
import type { FailureType } from './failures';
import type { Attribution, Decision, FleetPlan, FleetStatus, PlanPage } from './fleet';
import type { Freeze } from './freeze';
import type { Desired, SetDesiredInput } from './hosts';

export const phases = [
  'starting',
  'queued',
  'frozen',
  'waiting-for-room',
  'settling',
  'planning',
  'before-hooks',
  'after-hooks',
  'holding',
  'stopping',
  'restarting',
  'terminating',
  'deleting-volumes',
  'attaching',
  'detaching',
  'powering-on',
  'powering-off',
  'rebooting',
  'maintaining',
  'registering',
  'inspecting',
  'allocating',
  'provisioning',
  'deprovisioning',
  'removing',
  'watching-reservation',
  'backing-off',
  'steady',
  'maintenance',
  'resting',
  'awaiting-approval',
  'running',
  'paused',
  'outside-window',
  'halting',
  'cleaning-up',
  'done',
  'failed',
  'cancelled',
] as const;

export type Phase = (typeof phases)[number];

/** The answer to the `status` query. */
export interface Status extends FleetStatus {
  phase: Phase;
  /** What the workflow is doing or waiting for, in plain words. */
  activity?: string;
  providerState?: string;
  providerMessage?: string;
  /** Failed attempts. Cleared only when the whole operation succeeds. */
  errorCount: number;
  /** Cleared when the next attempt is accepted. */
  errorType?: FailureType;
  errorMessage?: string;
  /** ISO 8601. */
  nextRetryAt?: string;
  /** During a backoff, unless attempts are unlimited. */
  attemptsLeft?: number;
  /** Set while calls to the provider fail and are retried. */
  lastCallError?: string;
  /** The ID of the workflow ahead in the server's queue. */
  waitingFor?: string;
  /** The ID of the workflow that holds the server's lock, while this one waits. */
  lockHolder?: string;
  /** In the phase `frozen`: what it waits out. */
  freeze?: Freeze;
  /** In the phase `waiting-for-room`: the machines that use up the room. */
  blockedBy?: { id: string; name?: string; why: string }[];
  /** In that phase: no running operation explains the wait, so somebody has to mend what blocks it. */
  needsPerson?: boolean;
  /** The target's name at the provider, once it is known. */
  name?: string;
  /** What an operation has set going. */
  effects?: Effect[];
  /** When a hold ends, in ISO 8601. */
  holdUntil?: string;
  /** The other workflows that shared its power window. */
  sharedWith?: string[];
  /** How it ended, in plain words, unless it failed. */
  summary?: string;
  /** After a failure or a cancellation, as in the failure's details. */
  leftBehind?: string[];
  outOfService?: boolean;
  /** After a cancellation: why its machine is unhealthy, if it is. */
  unhealthy?: string;
  /** After a cancellation, as in a failure's details. */
  halfDone?: boolean;
  /** It was cancelled after the provider had accepted the deletion of its target. */
  deletionSent?: boolean;
}

export interface QueueEntry {
  workflowId: string;
  runId: string;
  operation: string;
  /** When the operation began, in ISO 8601. */
  since: string;
}

/** The answer to a lock's `queue` query. */
export interface Queue {
  holder: QueueEntry | null;
  waiting: QueueEntry[];
  /** Whether the lock has stopped the server and owes it a start. */
  powerWindowOpen: boolean;
  /** When the lock's own stop or start, if it is at one, counts as stuck. In ISO 8601. */
  stuckAt?: string;
}

// Plain objects rather than defineQuery() and its kin, so that clients need not load the workflow library.
export const statusQuery = { type: 'query', name: 'status' } as QueryDefinition<Status>;
export const queueQuery = { type: 'query', name: 'queue' } as QueryDefinition<Queue>;
export const planQuery = { type: 'query', name: 'plan' } as QueryDefinition<FleetPlan, [PlanPage?]>;
export const retryNowSignal = { type: 'signal', name: 'retryNow' } as SignalDefinition;
export const approveSignal = { type: 'signal', name: 'approve' } as SignalDefinition<[Decision?]>;
export const rejectSignal = { type: 'signal', name: 'reject' } as SignalDefinition<[Decision?]>;
export const pauseSignal = { type: 'signal', name: 'pause' } as SignalDefinition<[Attribution?]>;
export const resumeSignal = { type: 'signal', name: 'resume' } as SignalDefinition<[Attribution?]>;
export const setDesiredUpdate = { type: 'update', name: 'setDesired' } as UpdateDefinition<Desired, [SetDesiredInput]>;

import type { FailureType } from '../../contract/failures';
import type { Freeze } from '../../contract/freeze';
import type { HookEvent } from '../../contract/hooks';
import type { Match } from '../../contract/match';
import type { HookSpec } from '../../hooks';
import type { AfterResult, BeforeResult, HookCall, HookPlan, HookStep } from '../../hooks/definition';
import type { WorkNames } from './commands';
import type { Goal } from './goal';
import type { Clearance, HoldBack } from './hold-back';
import type { Answer, Caller, LockRequest, OwedStart } from './lock';
import type { Selected } from './membership';
import type { Facts, Observation, SentStep, SentSteps } from './observation';
import type { Notification, Reporting } from './reporting';

// Activity names, arguments and results are in histories: only add to them.

/** Sent by an activity to its own workflow: the last call error, or null once calls work again. */
export const CALL_ERROR_SIGNAL = 'providerCallError';
/** Sent to a `manageHost` workflow when its host is deprovisioned from outside. */
export const HOST_RELEASED_SIGNAL = 'hostReleased';

/** The second argument of an activity that may wait long: `youngForMs` for the first, `notes` for its successor. */
export interface Age {
  youngForMs?: number;
  notes?: object;
}

/** What such an activity returns once it is no longer young. */
export interface AgedResult {
  aged: Age;
}

/** The activities that call a provider. */
export interface ProviderActivities {
  observe: (request: ObserveRequest) => Promise<Observation>;
  /** Observes again, and takes the step only if it is still the next one and the gate lets it pass. */
  gatedWrite: (request: WriteRequest) => Promise<WriteResult>;
  awaitChange: (request: WaitRequest) => Promise<WaitResult>;
}

export interface HookActivities {
  runHook(request: {
    spec: HookSpec;
    id: string;
    step: HookStep;
    call: HookCall;
  }): Promise<HookPlan | BeforeResult | AfterResult | void>;
  /** `id` is the `webhook-id` of all repeats. */
  callWebhook(request: { name: string; id: string; body: HookEvent | Notification['body'] }): Promise<void>;
}

/** What the gate holds a write against. */
export interface Consent {
  /** From `consentTo`. Missing if the run is bound to no plan. */
  effects?: string[];
  /** Somebody other than the caller has approved it. */
  secondPerson?: boolean;
  dryRun?: boolean;
}

/** What the target must be, until the operation begins to change it. */
export interface Expectation {
  expect?: Match;
  select?: Selected;
}

export interface ObserveRequest extends Expectation {
  cloud: string;
  goal: Goal;
  /** The steps that were sent for this goal. */
  trail: SentSteps;
  consent?: Consent;
}

export interface WriteRequest extends ObserveRequest, Caller, Clearance {
  step: string;
  /** Failures that the workflow has accounted for. Any other one stops the write. */
  knownFailures: string[];
  /** From this time on, in epoch milliseconds, a write that has not been sent is skipped. */
  notAfter?: number;
  /** The lock to tell when the write has ended, should its workflow be gone by then. */
  lockId?: string;
  /** The ticket under which the lock is held. No other run than the ticket's may write. */
  ticket?: string;
  /** Observe again right after the write, which saves a round trip where the change is quick. */
  readBack?: boolean;
}

/** The part of a write's heartbeat details that tells others whether the provider may be at it. */
export interface WriteNotes {
  writeInFlight?: boolean;
  /** Which try sent it. */
  lastWrite?: { attempt: number; mayLandUntil: number };
}

/** What a closed run had sent and not yet heard back from. */
export interface LastWrite {
  writeInFlight?: string;
  /** How much longer it may take, if it is a command that runs on a worker. */
  limitMs?: number;
}

export type WriteResult =
  | { kind: 'sent'; step: SentStep; before: Observation; after?: Observation }
  | { kind: 'skipped'; reading: Observation }
  | { kind: 'held-back'; by: HoldBack }
  | { kind: 'failed'; type: FailureType; reason: string; requestId?: string };

export interface WaitRequest extends ObserveRequest, Clearance {
  /** The fingerprint of the last observation. */
  since: string;
  /** Return after this long even if nothing has changed. */
  patienceMs?: number;
  /** The server is down or going down, so every late poll is downtime. */
  urgent?: boolean;
}

export interface WaitResult {
  reading: Observation;
  changed: boolean;
  /** A drain that is blocked gives up its cordon for a freeze. */
  heldBack?: HoldBack;
  /** The sent steps, if the wait learnt something about the latest. */
  trail?: SentSteps;
}

/** Local activities that check an operation before it begins. They call no provider. */
export interface ValidationActivities {
  /** `accepted` input has passed an earlier check, perhaps an earlier release's: its fleet's, or its last run's. */
  checkInput(request: { workflow: string; args: unknown[]; accepted?: boolean }): Promise<ValidInput>;
  checkOperation(request: ValidateRequest): Promise<Validation>;
}

export interface ValidInput extends Reporting {
  /** The `Parsed` input. */
  input: unknown;
  /** The run that checked it. Unlike `workflowInfo().runId`, this is the same on replay after a reset. */
  runId?: string;
  /** In epoch milliseconds. Older histories lack it. */
  checkedAt?: number;
}

export interface ValidateRequest {
  cloud: string;
  goals: Goal[];
  /** An ID as the caller spelt it. */
  id?: string;
  idempotencyKey?: string;
  manages?: boolean;
  hooks?: HookSpec[];
  work?: WorkNames;
  /** Its plan is to say whether there is a freeze. */
  dryRun?: boolean;
  /** That can rule out the policies of its endpoint. */
  mayReadMachine?: boolean;
  /** The operation starts its machine, and has no hooks. */
  onlyStarts?: boolean;
  /** The operation reboots its machine, and has no hooks. */
  onlyReboots?: boolean;
}

export interface Validation {
  scope: string;
  canonicalId?: string;
  /** For `dryRun`. */
  freeze?: Freeze;
  /** The UUID that all runs with this idempotency key share. */
  keyMarker?: string;
  /** For `onlyStarts`: a failed maintenance left the machine out, which no read can mend. */
  entersLedger?: boolean;
  /** For `onlyStarts` and `onlyReboots`: an earlier run left the machine out, or may yet. */
  wasLeftOut?: boolean;
  /** The cloud's hosts are reached only over ssh. Each has its name as its ID, and powers no other. */
  hasPlainHosts?: boolean;
  /** A policy may cover the target, or a server of the volume that it moves. */
  hasPolicies?: boolean;
  /** The endpoint has a policy for hosts, which may cover a child of the target. */
  hasHostPolicies?: boolean;
}

/** The activities that talk to other workflows. All but `awaitClose` are local. */
export interface CoordinationActivities {
  /** The time, in epoch milliseconds. */
  readClock(): Promise<number>;
  takeLock: DeliverLockRequest;
  /** Returns null, and does not queue, if the lock is in use. */
  takeLockIfFree(request: { lockId: string; claim: LockRequest }): Promise<Delivery | null>;
  stopServer: DeliverLockRequest;
  startServer: DeliverLockRequest;
  releaseLock: DeliverLockRequest;
  /** When the lock's own stop or start counts as stuck, if it is at one. A lock that cannot say gets the `fallback`. */
  whenStuck(request: { lockId: string; fallback: number }): Promise<number | null>;
  /** Until when a write of this run, whose worker has died, may still land. */
  findOrphanedWrite(): Promise<number | null>;
  /** Returns null if Temporal no longer has one of them. */
  recallEarlierRuns(request: { runId: string; wasReset: boolean }): Promise<EarlierRuns | null>;
  /** Returns once the run has ended, however it ends, and at once if the `ticket` is from before a reset. */
  awaitClose(request: { workflowId: string; runId: string; ticket?: string }): Promise<LastWrite>;
  /** Returns once the marker may be free. */
  awaitMarker(request: { markerId: string }): Promise<void>;
  /** Ends activities of the calling run at once, wherever they run. */
  endReads(request: { activityIds: string[] }): Promise<void>;
  /** True also for one that Temporal no longer remembers. */
  isWorkflowClosed(request: { workflowId: string }): Promise<boolean>;
  /** Whether no worker has polled this task queue lately. In doubt, false. */
  isUnserved(request: { taskQueue: string }): Promise<boolean>;
  /** Terminates a workflow that no worker is there to run, and says whether any of it had run. Otherwise null. */
  endIfUnserved(request: { workflowId: string; taskQueue: string }): Promise<{ began: boolean } | null>;
  /** The running `manageHost` that owns this marker, if any. */
  findManager(request: { markerId: string }): Promise<Manager | null>;
  releaseManager(request: { markerId: string }): Promise<void>;
}

/** Signals the lock, starting it if need be. It has a name for each request, as the UI shows a local activity by name. */
export type DeliverLockRequest = (request: {
  lockId: string;
  claim: LockRequest;
  /** What the sender knows the lock to owe, should the lock have forgotten. */
  owedStart?: OwedStart;
}) => Promise<Delivery>;

/** With `answer`, no update will follow. `ticket` puts the request's own in history; older histories lack it. */
export type Delivery = ({ runId: string } | { answer: Answer }) & { ticket?: string };

/** What the runs before a retry or a reset did about the same request. */
export interface EarlierRuns {
  firstRunId: string;
  /** The target as the first of them found it. */
  firstSeen?: Facts;
  mayHaveWritten: boolean;
}

export interface Manager {
  workflowId: string;
  firstRunId: string;
}

import type { FailureType } from '../../contract/failures';
import type { WorkflowName } from '../../contract/inputs';
import type { Goal } from './goal';
import type { Answer, Caller, LockRequest } from './lock';
import type { Observation, SentStep, SentSteps } from './observation';

// Activity names, arguments and results are in histories: only add to them.

/** Sent by an activity to its own workflow: the last call error, or null once calls work again. */
export const CALL_ERROR_SIGNAL = 'providerCallError';
/** Sent to a `manageHost` workflow when its host is deprovisioned from outside. */
export const HOST_RELEASED_SIGNAL = 'hostReleased';

/** The activities that call a provider. */
export interface ProviderActivities {
  look(request: ObserveRequest): Promise<Observation>;
  /** Looks again, and takes the step only if it is still the next one. */
  write(request: WriteRequest): Promise<WriteResult>;
  waitForChange(request: WaitRequest): Promise<WaitResult>;
}

export interface ObserveRequest {
  cloud: string;
  goal: Goal;
  trail: SentSteps;
}

export interface WriteRequest extends ObserveRequest, Caller {
  step: string;
  /** Failures that the workflow has accounted for. Any other one stops the write. */
  knownFailures: string[];
  /** The lock to tell when the write has ended, should its workflow be gone by then. */
  lockId?: string;
  /** Look again right after the write, which saves a round trip where the change is quick. */
  readBack?: boolean;
}

export type WriteResult =
  | { kind: 'sent'; step: SentStep; before: Observation; after?: Observation }
  | { kind: 'skipped'; reading: Observation }
  | { kind: 'failed'; type: FailureType; reason: string; requestId?: string };

export interface WaitRequest extends ObserveRequest {
  /** The fingerprint of the last reading. */
  since: string;
  /** Return after this long even if nothing has changed. */
  patienceMs?: number;
  /** The server is down or going down, so every late poll is downtime. */
  urgent?: boolean;
}

export interface WaitResult {
  reading: Observation;
  changed: boolean;
  /** The trail, if the wait learnt something about its latest step. */
  trail?: SentSteps;
}

/** Local activities that check an operation before it begins. They call no provider. */
export interface ValidationActivities {
  checkInput(request: { workflow: WorkflowName; args: unknown[] }): Promise<ValidInput>;
  checkOperation(request: ValidateRequest): Promise<Validation>;
}

export interface ValidInput {
  /** The `Parsed` input. */
  input: unknown;
  /** Those of our search attributes that the namespace has. */
  searchAttributes: string[];
}

export interface ValidateRequest {
  cloud: string;
  goals: Goal[];
  /** An ID as the caller spelt it. */
  id?: string;
  idempotencyKey?: string;
  manages?: boolean;
}

export interface Validation {
  scope: string;
  canonicalId?: string;
  /** The UUID that all runs with this idempotency key share. */
  keyMarker?: string;
}

/** The activities that talk to other workflows. All but `awaitClose` are local. */
export interface CoordinationActivities {
  takeLock: DeliverLockRequest;
  stopServer: DeliverLockRequest;
  startServer: DeliverLockRequest;
  releaseLock: DeliverLockRequest;
  /** Returns once the run has ended, however it ends. */
  awaitClose(request: { workflowId: string; runId: string }): Promise<{ writeInFlight?: string }>;
  /** True also for one that Temporal no longer remembers. */
  isWorkflowClosed(request: { workflowId: string }): Promise<boolean>;
  /** The running `manageHost` that owns this marker, if any. */
  findManager(request: { markerId: string }): Promise<Manager | null>;
  releaseManager(request: { markerId: string }): Promise<void>;
}

/** Signals the lock, starting it if need be. It has a name for each wish, as the UI shows a local activity by name. */
export type DeliverLockRequest = (request: { lockId: string; claim: LockRequest }) => Promise<Delivery>;

/** With `answer`, no notice will follow. */
export type Delivery = { runId: string } | { answer: Answer };

export interface Manager {
  workflowId: string;
  firstRunId: string;
}

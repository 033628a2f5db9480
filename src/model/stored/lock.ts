import { SECOND } from '../../contract/duration';
import type { FailureType } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import type { Goal } from './goal';

// Old and new workers meet at a lock, so everything here is a stored format: only add to it.

export const LOCK_WORKFLOW = 'serverLock';
export const LOCK_MEMO_KEY = 'rackhand';
export const LOCK_REQUEST_SIGNAL = 'lockClaim';
export const LOCK_UPDATE_SIGNAL = 'lockNotice';
export const WRITE_ENDED_SIGNAL = 'lockWriteEnded';

/** Longer than any provider call may take. It runs out only if nobody is left to say that the write has ended. */
export const ORPHANED_WRITE_LIMIT_MS = 80 * SECOND;

/** `lock` guards a server or host; the others guard a host's name, an idempotency key, and who manages a host. */
export type LockKind = 'lock' | 'name-lock' | 'key-lock' | 'manager';

/** A UUID names one server wherever it is reached from; any other ID only within its endpoint. */
export function lockIdFor(kind: LockKind, scope: string, id: string): string {
  // Cut to fit Temporal's 1,000 bytes. Two IDs that differ only later merely share a queue.
  const key = [...id.toLowerCase()].slice(0, 200).join('');
  return isUuid(id) ? `rackhand-${kind}:${key}` : `rackhand-${kind}:${key}@${scope.slice(0, 150)}`;
}

/** `volume` work tolerates a stopped server; `power` and `teardown` decide the power themselves. */
export type Intent = 'work' | 'volume' | 'power' | 'teardown';

/** On whose behalf a provider is called. */
export interface Caller {
  cloud: string;
  reason?: string;
  requestedBy?: string;
  approvedBy?: string;
}

/** Work that may go on at the provider after its workflow has let go. */
export interface UnfinishedWork {
  cloud: string;
  goal: Goal;
}

/** All that a workflow wants from a lock just now. Sending it again is harmless. */
export interface LockRequest {
  /** One for each time that a run takes the lock. */
  ticket: string;
  /** Rises with each new wish under one ticket. */
  sequence: number;
  wants: 'turn' | 'server-down' | 'server-up' | 'release';
  workflowId: string;
  runId: string;
  operation: string;
  intent: Intent;
  /** For a host's teardown: the tenancy that it is to end, or null if the host was empty. */
  tenancy?: string | null;
  /** When the operation began, in epoch milliseconds. It orders the queue. */
  since: number;
  /** What the next holder should let settle if this one does not finish. */
  looseEnd?: UnfinishedWork;
  /** The run of the lock that last answered, which saves looking it up. */
  lockRunId?: string;
  /** With `server-down`. */
  server?: Caller & { serverId: string };
  /** With `release`: the work was done, so nothing is left to settle. */
  finished?: boolean;
  /** With `release`: answer once the power window has closed. */
  awaitsRestart?: boolean;
  /** With `release`: the server is gone or has the power that was asked for, so no start is owed. */
  powerDecided?: boolean;
}

export interface Answer {
  sequence: number;
  lockRunId?: string;
  /** The lock has stopped the server and owes it a start. */
  serverDown: boolean;
  settle?: UnfinishedWork[];
  /** The stop or the start failed. A `final` failure is not worth another attempt. */
  failure?: { type: FailureType; message: string; final: boolean };
}

/** What a lock tells one of its users. Notices can overtake each other, so `at` orders them. */
export interface LockUpdate {
  lockId: string;
  ticket: string;
  at: number;
  holding: boolean;
  answer?: Answer;
  ahead?: string;
  holder?: string;
  teardownWaiting?: boolean;
  /** The tenancies that the waiting teardowns are to end. Missing if one of them takes whatever it finds. */
  teardownTenancies?: (string | null)[];
  /** Why the lock's own stop or start is taking long. */
  trouble?: string;
}

export interface OwedStart extends Caller {
  serverId: string;
  since: number;
}

/** What a lock keeps in its memo, so that a successor can go on if it is terminated. */
export interface LockMemo {
  holder?: LockRequest;
  owedStart?: OwedStart;
  settle?: UnfinishedWork[];
}

/** The lock workflow's argument. */
export interface LockState extends LockMemo {
  waiting?: LockRequest[];
  /** Former holders that wait for the power window to close. */
  members?: LockRequest[];
  /** Tickets that have left the queue, whose late claims are ignored. */
  dismissed?: string[];
  /** Writes of terminated workflows that are known to have ended. */
  endedWrites?: string[];
  /** The run before this one was cut short, perhaps in the middle of a write of its own. */
  recovering?: { writeInFlight?: string };
}

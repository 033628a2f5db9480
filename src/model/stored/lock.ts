import { SECOND } from '../../contract/duration';
import type { FailureType } from '../../contract/failures';
import { isUuid } from '../../contract/ids';
import type { Goal } from './goal';
import type { Clearance, HoldBack } from './hold-back';
import type { Facts } from './observation';

// Everything here is in histories or memos: only add to it.

export const LOCK_WORKFLOW = 'serverLock';
/** Tells replay which commands a run of the lock issues. */
export const LOCK_VERSION = 1;
export const LOCK_MEMO_KEY = 'rackhand';
export const LOCK_REQUEST_SIGNAL = 'lockClaim';
export const LOCK_UPDATE_SIGNAL = 'lockNotice';
export const WRITE_ENDED_SIGNAL = 'lockWriteEnded';

/** Longer than any provider call may take. It runs out only if nobody is left to say that the write has ended. */
export const ORPHANED_WRITE_LIMIT_MS = 80 * SECOND;

/** A start that has taken this long counts as stuck. It is still owed, but no longer holds anybody up. */
export const START_STUCK_AFTER_MS = 40 * SECOND;

/** `lock` guards a server or host; the others guard a host's name, an idempotency key, who manages a host, and who holds a server. */
export type LockKind = 'lock' | 'name-lock' | 'key-lock' | 'manager' | 'hold';

/** A UUID names one server wherever it is reached from; any other ID only within its endpoint. */
export function lockIdFor(kind: LockKind, scope: string, id: string): string {
  // Cut to fit Temporal's 1,000 bytes. Two IDs that differ only later merely share a queue.
  const key = [...id.toLowerCase()].slice(0, 200).join('');
  return isUuid(id) ? `rackhand-${kind}:${key}` : `rackhand-${kind}:${key}@${scope.slice(0, 150)}`;
}

/** Names the `number`th time that a run takes a lock. */
export function ticketFor(runId: string, number: number): string {
  return `${runId}/${number}`;
}

export function numberOf(ticket: string): number {
  return Number(ticket.slice(ticket.lastIndexOf('/') + 1));
}

/** A reset makes a new run, which inherits the old one's history and tickets, but not its locks. */
export function isTicketOf(runId: string | undefined, ticket: string): boolean {
  return ticket.startsWith(`${runId}/`);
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
  /** Rises with each new request under one ticket. */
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
  /** When an activity sent this, in epoch milliseconds. The lock tells the time by it. */
  sentAt?: number;
  /** What the next holder should let settle if this one does not finish. */
  looseEnd?: UnfinishedWork;
  /** The run of the lock that last answered, which saves looking it up. */
  lockRunId?: string;
  /** With `server-down`. */
  server?: Caller & { serverId: string };
  /** With `server-down`. */
  clearance?: Clearance;
  /** With `release`: the work was done, so nothing is left to settle. */
  finished?: boolean;
  /** With `release`: answer once the power window has closed. */
  awaitsRestart?: boolean;
  /** With `release`: the server is gone or has the power that was asked for, so no start is owed. */
  powerDecided?: boolean;
  /** The start that was owed by a run of the lock which has since been deleted or reset. */
  lostStart?: OwedStart;
}

export interface Answer {
  sequence: number;
  lockRunId?: string;
  /** The lock has stopped the server and owes it a start. */
  serverDown: boolean;
  /** With `serverDown`. */
  owedStart?: OwedStart;
  /** Once the power window has closed, if this run of the lock saw it. */
  cycle?: PowerCycle;
  settle?: UnfinishedWork[];
  /** The stop or the start failed. A `final` failure is not worth another attempt. */
  failure?: { type: FailureType; message: string; final: boolean; heldBack?: HoldBack };
}

/** How a power window ended. */
export interface PowerCycle {
  /** False if the stop never took effect. */
  stopped: boolean;
  /** The server as the lock read it after the restart. Missing if a holder decided the power instead. */
  after?: { state: string; power: Facts['power'] };
  /** The first few of the other operations that shared it. */
  sharedWith?: string[];
}

/** What a lock tells one of its users. Updates can overtake each other, so `at` orders them. */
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
  /** The write of the run before, which this one began by waiting for. */
  awaitedWrite?: string;
}

/** The lock workflow's argument. */
export interface LockState extends LockMemo {
  /** `LOCK_VERSION` when the run was started. Older runs lack it. */
  version?: number;
  waiting?: LockRequest[];
  /** Former holders that wait for the power window to close. */
  members?: LockRequest[];
  /** Tickets that have left the queue, whose late requests are ignored. */
  dismissed?: string[];
  /** Writes of terminated workflows that are known to have ended. */
  endedWrites?: string[];
  /** The run before this one was cut short, perhaps in the middle of a write of its own. */
  recovering?: { writeInFlight?: string };
}

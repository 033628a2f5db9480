import { setTimeout as sleep } from 'node:timers/promises';
import { ActivityCancelledError, ActivityNotFoundError } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { type Refusal, unsafeToRepeat } from '../contract/failures';
import { REPLICA_LAG_MS } from '../model/goals';
import type { WriteRequest } from '../model/stored/activities';
import { isTicketOf, ORPHANED_WRITE_LIMIT_MS, WRITE_ENDED_SIGNAL } from '../model/stored/lock';
import { CallFailure } from '../providers/errors';
import type { Heartbeat } from './heartbeat';
import { uninterrupted } from './uninterrupted';

/** After this long, Temporal is asked again whether this try is still the current one. */
const RENEW_AFTER_MS = SECOND;
/** Below the heartbeat timeout, after which another worker may have been given the write. */
const VOID_AFTER_MS = 4 * SECOND;

/** Lets a request leave only while this try of the activity still has the right to write. */
export class Fence {
  /** The fence stopped the write's first request, so the provider has had nothing. */
  blocked = false;
  /** By the end of the write, Temporal no longer knew this try. */
  isOrphaned = false;
  private askedAt = -Infinity;
  private requests = 0;

  constructor(
    private readonly request: Pick<WriteRequest, 'lockId' | 'ticket'>,
    private readonly heartbeat: Heartbeat,
  ) {}

  /** Stores that a write is in flight. Fails if the workflow is gone, or another worker has been given the activity. */
  async open(): Promise<void> {
    const { ticket } = this.request;
    if (ticket && !isTicketOf(this.runId, ticket)) throw resetUnderLock();
    await this.renew();
  }

  /** For `Call.beforeSend`: a worker can wait, or be frozen, between `open` and each request. */
  readonly beforeSend = async (): Promise<void> => {
    this.blocked = this.requests === 0;
    if (Date.now() - this.askedAt > RENEW_AFTER_MS) await this.renew();
    this.blocked = false;
    this.requests++;
  };

  async close(): Promise<void> {
    const { heartbeat } = this;
    heartbeat.notes = { ...heartbeat.notes, writeInFlight: false };
    await heartbeat.commit().catch((error: unknown) => {
      this.isOrphaned = error instanceof ActivityNotFoundError;
      return this.isOrphaned ? this.reportOrphanedWrite() : undefined;
    });
  }

  private async renew(): Promise<void> {
    const { heartbeat } = this;
    this.askedAt = Date.now();
    const lastWrite = { attempt: heartbeat.context.info.attempt, mayLandUntil: this.askedAt + ORPHANED_WRITE_LIMIT_MS };
    heartbeat.notes = { ...heartbeat.notes, writeInFlight: true, lastWrite };
    await heartbeat.commit().catch((error: unknown) => {
      // A step of several requests is finished once it has begun.
      if (!(error instanceof ActivityCancelledError && this.requests > 0)) throw error;
    });
    if (Date.now() - this.askedAt <= VOID_AFTER_MS) return;
    throw new CallFailure('The worker or Temporal was too slow to send a write safely', {
      harmless: this.requests === 0,
    });
  }

  /** The workflow was terminated during this write. Its lock blocks the next writer until it gets this signal. */
  private async reportOrphanedWrite(): Promise<void> {
    const { lockId } = this.request;
    const writeId = writeIdOf(this.runId, this.heartbeat.context.info.activityId);
    // The next writer's first read must not miss this write.
    await sleep(REPLICA_LAG_MS);
    // If the lock was the one terminated, its successor takes a moment to appear.
    for (let tries = 0; lockId !== undefined && tries < 4; tries++) {
      try {
        return await uninterrupted((client) => client.workflow.getHandle(lockId).signal(WRITE_ENDED_SIGNAL, writeId));
      } catch {
        await sleep(SECOND);
      }
    }
  }

  private get runId(): string {
    return this.heartbeat.context.info.workflowExecution?.runId ?? '';
  }
}

export function writeIdOf(runId: string, activityId: string): string {
  return `${runId}/${activityId}`;
}

export function resetUnderLock(): Refusal {
  return unsafeToRepeat('This workflow was reset, and its turn at the lock ended with the old run');
}

import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { ActivitySerializationContext } from '@temporalio/common';
import { SECOND } from '../contract/duration';
import type { WriteNotes } from '../model/stored/activities';
import type { Observation, SentStep } from '../model/stored/observation';
import { Aged, ageOf } from './ageing';
import { uninterrupted } from './uninterrupted';

/** What an activity leaves for its own next try, and for a lock that finds its workflow dead. A stored format. */
export interface Notes extends WriteNotes {
  /** For the UI's Pending Activities. */
  providerState?: string;
  /** How long the activity had waited before it was started again with a longer heartbeat timeout. */
  waitedMs?: number;
  /** Calls that have failed in a row, counted until their backoff stops growing. */
  failedCalls?: number;
  /** Since when they have all failed in a way that only a person can fix. */
  lastingSince?: number;
  /** The call error that the workflow was last told of, and when. */
  reported?: { error: string; at: number };
  /** How often the workflow has been told of calls failing or working again, and when they last failed in a row. */
  reports?: number;
  failedAt?: number;
  /** The observation before a write that may have landed. */
  sentAfter?: Observation;
  /** The command may have begun. `memo` is what its start returned. One on the worker is stopped at `endsBy`. */
  command?: Pick<SentStep, 'unconfirmed' | 'memo'> & { starts: number; endsBy?: number };
  /** The last words for `status.activity`, and how long the next must wait. */
  shown?: { text: string; at: number; gapMs: number };
  /** A hook's own. */
  hook?: Record<string, unknown>;
}

/** What the SDK tells a payload codec about an activity's notes, since the codec may choose its key by it. */
export function notesContext(
  client: Client,
  workflowId: string | undefined,
  activityId: string,
): ActivitySerializationContext {
  return { type: 'activity', namespace: client.options.namespace, workflowId, activityId, isLocal: false };
}

/** Temporal Cloud bills each heartbeat, so one is sent only when half its timeout, or this, is left. */
const MAX_SPARE_MS = 30 * SECOND;

/** Keeps one try of an activity alive, and carries its notes. */
export class Heartbeat {
  readonly context = Context.current();
  private readonly age = ageOf(this.context);
  notes = (this.context.info.heartbeatDetails ?? this.age.notes ?? {}) as Notes;
  private stored = JSON.stringify(this.notes);
  private readonly triedAt = performance.now();
  private timer?: NodeJS.Timeout;
  private hasBeaten = false;

  static async during<T>(work: (heartbeat: Heartbeat) => Promise<T>): Promise<T> {
    const heartbeat = new Heartbeat();
    heartbeat.endIfAged();
    heartbeat.schedule();
    try {
      return await work(heartbeat);
    } finally {
      clearInterval(heartbeat.timer);
    }
  }

  /** Over all tries. */
  get elapsedMs(): number {
    const { currentAttemptScheduledTimestampMs, scheduledTimestampMs } = this.context.info;
    const earlierTriesMs = currentAttemptScheduledTimestampMs - scheduledTimestampMs;
    return (this.notes.waitedMs ?? 0) + earlierTriesMs + performance.now() - this.triedAt;
  }

  get youthLeftMs(): number {
    return (this.age.youngForMs ?? Infinity) - this.elapsedMs;
  }

  get aged(): Aged {
    return new Aged({ ...this.notes, waitedMs: Math.round(this.elapsedMs) });
  }

  endIfAged(): void {
    if (this.youthLeftMs <= 0) throw this.aged;
  }

  /** Leaves the notes for the next try, if they have changed. They are sent soon, or with the failure. */
  save(): void {
    if (JSON.stringify(this.notes) !== this.stored) this.beat();
  }

  /** Stores the notes before returning. Throws if this try was cancelled, has timed out, or lost its workflow. */
  async commit(): Promise<void> {
    // The SDK may still hold an older beat, which would land later and undo this one.
    if (this.hasBeaten) this.beat();
    this.stored = '';
    const { taskToken, workflowExecution, activityId } = this.context.info;
    const serializationContext = notesContext(this.context.client, workflowExecution?.workflowId, activityId);
    await uninterrupted((client) => client.activity.heartbeat(taskToken, this.notes, { serializationContext }));
    this.stored = JSON.stringify(this.notes);
  }

  private beat(): void {
    this.hasBeaten = true;
    this.stored = JSON.stringify(this.notes);
    this.context.heartbeat(this.notes);
  }

  private schedule(): void {
    const { heartbeatTimeoutMs = 2 * SECOND } = this.context.info;
    this.timer = setInterval(() => this.beat(), heartbeatTimeoutMs - Math.min(heartbeatTimeoutMs / 2, MAX_SPARE_MS));
  }
}

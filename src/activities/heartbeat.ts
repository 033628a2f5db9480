import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { ActivitySerializationContext } from '@temporalio/common';
import { SECOND } from '../contract/duration';
import type { WriteNotes } from '../model/stored/activities';
import type { Observation } from '../model/stored/observation';
import { uninterrupted } from './uninterrupted';

/** What an activity leaves for its own next try, and for a lock that finds its workflow dead. A stored format. */
export interface Notes extends WriteNotes {
  /** For the UI's Pending Activities. */
  providerState?: string;
  /** Calls that have failed in a row. */
  failedCalls?: number;
  /** Since when they have all failed in a way that only a person can mend. */
  lastingSince?: number;
  /** The call error that the workflow was last told of, and when. */
  reported?: { error: string; at: number };
  /** How often the workflow has been told of calls failing or working again, and when they last failed in a row. */
  reports?: number;
  failedAt?: number;
  /** The observation before a write that may have landed. */
  sentAfter?: Observation;
}

/** What the SDK tells a payload codec about an activity's notes, since the codec may choose its key by it. */
export function notesContext(
  client: Client,
  workflowId: string | undefined,
  activityId: string,
): ActivitySerializationContext {
  return { type: 'activity', namespace: client.options.namespace, workflowId, activityId, isLocal: false };
}

/** Cancellation arrives only with a heartbeat, so a worker beats as often as this many a second allow. */
const BEATS_PER_SECOND = 50;
let running = 0;

/** Keeps one try of an activity alive, and carries its notes. */
export class Heartbeat {
  readonly context = Context.current();
  notes: Notes = (this.context.info.heartbeatDetails as Notes | undefined) ?? {};
  private timer?: NodeJS.Timeout;
  private hasBeaten = false;

  static async during<T>(work: (heartbeat: Heartbeat) => Promise<T>): Promise<T> {
    const heartbeat = new Heartbeat();
    running++;
    heartbeat.schedule();
    try {
      return await work(heartbeat);
    } finally {
      running--;
      clearTimeout(heartbeat.timer);
    }
  }

  /** Leaves the notes for the next try. They are sent soon, or with the failure. */
  beat(): void {
    this.hasBeaten = true;
    this.context.heartbeat(this.notes);
  }

  /** Stores the notes before returning. Throws if this try was cancelled, has timed out, or lost its workflow. */
  async commit(): Promise<void> {
    // The SDK may still hold an older beat, which would land later and undo this one.
    if (this.hasBeaten) this.beat();
    const { taskToken, workflowExecution, activityId } = this.context.info;
    const serializationContext = notesContext(this.context.client, workflowExecution?.workflowId, activityId);
    await uninterrupted((client) => client.activity.heartbeat(taskToken, this.notes, { serializationContext }));
  }

  private schedule(): void {
    const latest = (this.context.info.heartbeatTimeoutMs ?? 2 * SECOND) * 0.6;
    const gap = Math.min(Math.max(SECOND, (running / BEATS_PER_SECOND) * SECOND), latest);
    this.timer = setTimeout(() => {
      this.beat();
      this.schedule();
    }, gap);
  }
}

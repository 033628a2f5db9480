import type { NotifyEvent } from '../../contract/notify';

/** Whom a run can tell of itself. It comes with the verdict on the input, valid or not, and so costs no round trip. */
export interface Reporting {
  /** Those of our search attributes that the namespace has. */
  searchAttributes: string[];
  /** The webhooks for each event that has any. */
  notify?: Partial<Record<NotifyEvent, string[]>>;
}

/** The argument of the workflow `sendNotification`. */
export interface Notification {
  webhooks: string[];
  body: { event: NotifyEvent; workflowId: string; workflow: string; text: string; [fact: string]: unknown };
}

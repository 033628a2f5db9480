import type { Action } from '../contract/report';
import { oneLine } from '../contract/text';

type Actor = Pick<Action, 'by' | 'comment' | 'identity'>;

export type AuditSinks = {
  /** Only the history says who cancelled, so the worker writes that line. */
  audit: { cancelled: () => void };
};

/** Temporal's record of a cancellation. */
interface CancelRequest {
  identity?: string | null;
  cause?: string | null;
  externalWorkflowExecution?: { workflowId?: string | null } | null;
}

/** Takes what it can from a signal's `{by, comment}`, since a pause must count whatever comes with it. */
export function actorOf(given: unknown, identity?: unknown): Actor {
  const { by, comment } = (given ?? {}) as Record<string, unknown>;
  return { by: textOf(by, 255), comment: textOf(comment, 4096), identity: textOf(identity, 255) };
}

export function cancellerOf({ identity, cause, externalWorkflowExecution: sender }: CancelRequest): Actor {
  return actorOf({ by: sender?.workflowId ? `workflow ${sender.workflowId}` : identity, comment: cause }, identity);
}

function textOf(value: unknown, maxLength: number): string | undefined {
  return (typeof value === 'string' && oneLine(value, maxLength)) || undefined;
}

import type { Effect, ResourceKind } from './effects';

/** What a webhook or a hook's workflow is given. */
export interface HookEvent {
  event: 'before' | 'after';
  workflowId: string;
  workflow: string;
  cloud: string;
  /** A host that is yet to be allocated or registered has no `id`. */
  target: { kind: ResourceKind; id?: string; name?: string };
  /** Before, those that are planned; afterwards, those that were set going. */
  effects: Effect[];
  reason?: string;
  requestedBy?: string;
  /** Afterwards, for a server or a host: it runs, and every after half so far has passed. If false, give it no work. */
  healthy?: boolean;
  outcome?: string;
  /** A failure type, `Cancelled`, or `HeldBack` if the run waits for room or a thaw and will then begin again. */
  errorType?: string;
}

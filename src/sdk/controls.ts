import type { Attribution, Decision } from '../contract/fleet';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal, retryNowSignal } from '../contract/messages';
import type { Result, WorkflowName } from '../operations/schemas';

export interface StartOptions {
  /** By default a new, readable ID. */
  workflowId?: string;
  /** The queue of the workers that serve this cloud. */
  taskQueue?: string;
}

/** What a client and a parent workflow can both do with a workflow. */
export interface Controls<Name extends WorkflowName> {
  readonly workflowId: string;
  /** Waits for the workflow to end. */
  result(): Promise<Result<Name>>;
  /** Asks it to stop at the next safe point and clean up. `result()` tells when it has. */
  cancel(): Promise<void>;
  /** Ends a backoff at once. */
  retryNow(): Promise<void>;
}

export interface FleetControls {
  /** Counts only in phase `awaiting-approval`, and with a `planId` only for that plan. */
  approve(decision?: Decision): Promise<void>;
  reject(decision?: Decision): Promise<void>;
  /** Starts no more operations. Those that run go on. */
  pause(who?: Attribution): Promise<void>;
  resume(who?: Attribution): Promise<void>;
}

export function signalsOf(handle: {
  signal(name: string, ...args: unknown[]): Promise<void>;
}): FleetControls & Pick<Controls<WorkflowName>, 'retryNow'> {
  const send = (name: string) => (said?: Decision) => (said ? handle.signal(name, said) : handle.signal(name));
  return {
    retryNow: () => handle.signal(retryNowSignal.name),
    approve: send(approveSignal.name),
    reject: send(rejectSignal.name),
    pause: send(pauseSignal.name),
    resume: send(resumeSignal.name),
  };
}

import type { WorkflowName } from '../contract/inputs';
import { approveSignal, pauseSignal, rejectSignal, resumeSignal, retryNowSignal } from '../contract/messages';
import type { Result } from '../contract/results';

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
  /** Counts only once the plan is ready, in phase `awaiting-approval`. */
  approve(): Promise<void>;
  reject(): Promise<void>;
  /** Starts no more operations. Those that run go on. */
  pause(): Promise<void>;
  resume(): Promise<void>;
}

export function signalsOf(handle: {
  signal(name: string): Promise<void>;
}): FleetControls & Pick<Controls<WorkflowName>, 'retryNow'> {
  return {
    retryNow: () => handle.signal(retryNowSignal.name),
    approve: () => handle.signal(approveSignal.name),
    reject: () => handle.signal(rejectSignal.name),
    pause: () => handle.signal(pauseSignal.name),
    resume: () => handle.signal(resumeSignal.name),
  };
}

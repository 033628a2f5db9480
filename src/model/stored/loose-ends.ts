import type { SignalDefinition } from '@temporalio/common';
import type { Attribution } from '../../contract/fleet';
import type { Goal } from './goal';

// Everything here is in histories or memos: only add to it.

export const LOOSE_ENDS_WORKFLOW = 'looseEnds';
export const LOOSE_ENDS_MEMO_KEY = 'looseEnds';

/** Says that what was left of the resource with this ID may stay as it is. */
export const releaseSignal = { type: 'signal', name: 'release' } as SignalDefinition<[{ id: string } & Attribution]>;

export function looseEndsIdFor(runId: string): string {
  return `rackhand-loose-ends:${runId}`;
}

/** Something that a run began, and would have finished had it gone on. */
export interface LooseEnd {
  kind:
    | 'off'
    | 'registering'
    | 'allocated'
    | 'deploying'
    | 'rebuilding'
    | 'releasing'
    | 'migration'
    | 'detached'
    | 'undeleted'
    | 'fleet';
  /** `id` is a tenancy for a host that the run had yet to learn. */
  target: { kind: 'server' | 'host' | 'volume' | 'fleet'; id: string; name?: string };
  /** What to read, to learn whether it is mended. A fleet has none. */
  read?: { cloud: string; goal: Goal };
  /** `quiet` looks well so far, but the run's last request may still take effect. Missing until it has been read. */
  state?: 'quiet' | 'open';
}

/** The argument and the memo of the workflow that watches what one closed run has left. */
export interface LooseEnds {
  by: { workflowId: string; runId: string; firstRunId: string; workflow: string };
  ending: 'was cancelled' | 'was terminated' | 'was reset' | "hit Temporal's own timeout";
  /** In epoch milliseconds. */
  closedAt: number;
  ends: LooseEnd[];
}

export interface LooseEndActivities {
  /** Returns those that are left, once any has changed. It announces those that are open. */
  watchLooseEnds(left: LooseEnds): Promise<LooseEnd[]>;
}

import type { Freeze, FreezeResult, ThawResult } from '../../contract/freeze';

// Everything here is in histories or memos: only add to it.

export const FREEZE_MARKER_WORKFLOW = 'freezeMarker';
export const FREEZE_AUDIT_WORKFLOW = 'freezeAudit';
export const FREEZE_MEMO_KEY = 'rackhandFreeze';

/** A freeze is a running workflow with this ID: one for the namespace, and one for each endpoint. */
export function freezeIdFor(scope?: string): string {
  return scope === undefined ? 'rackhand-freeze' : `rackhand-freeze:${scope.slice(0, 200)}`;
}

export interface FreezeWatch {
  /** Local. The freeze that binds the cloud, if any. */
  findFreeze(request: { cloud: string }): Promise<Freeze | null>;
  /** Returns once that is no longer the `known` one. */
  watchFreeze(request: { cloud: string; known: Freeze }): Promise<Freeze | null>;
}

/** One run of a marker. */
export interface PlacedFreeze {
  workflowId: string;
  runId: string;
  freeze: Freeze;
}

export interface FreezeEnding {
  how: 'thawed' | 'lapsed' | 'replaced';
  by?: string;
  reason?: string;
  /** In ISO 8601. */
  at: string;
}

export interface FreezeActivities {
  /** These two are local, and check their workflow's arguments. */
  placeFreeze(request: { args: unknown[] }): Promise<FreezeResult>;
  liftFreeze(request: { args: unknown[] }): Promise<ThawResult>;
  awaitFreezeEnding(request: PlacedFreeze): Promise<FreezeEnding>;
}

import type { Freeze } from '../../contract/freeze';

// Everything here is in histories or memos: only add to it.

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

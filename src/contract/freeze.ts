/** While one holds, nothing is disrupted, deleted, detached, evicted or migrated. */
export interface Freeze {
  reason: string;
  requestedBy?: string;
  /** Missing for a freeze of the whole namespace. */
  cloud?: string;
  /** In ISO 8601. */
  since: string;
  /** When it lapses, in ISO 8601. Missing if it holds until it is thawed. */
  until?: string;
}

export interface FreezeResult {
  /** A freeze never shortens the one that holds, so that one may stay. */
  outcome: 'frozen' | 'already-frozen';
  /** The one that holds from here on. */
  freeze: Freeze;
}

export interface ThawResult {
  outcome: 'thawed' | 'not-frozen';
  /** The one that has ended. */
  freeze?: Freeze;
}

// This is in memos: only add to it.

/** A key in the memo of a fleet that continues another. */
export const SET_ASIDE_MEMO = 'rackhandSetAside';

/** The earlier fleet's members that this one does not run, and for which no failed run of their own speaks in `ls`. */
export interface SetAsideMemo {
  count: number;
  /** The first of them. `key` is a selected member's ID, or a listed one's index. */
  members: { key: string | number; name: string }[];
}

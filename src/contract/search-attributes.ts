/** Set on workflows in a namespace that has them. Everything works with only some of them, or none. */
export const searchAttributes = {
  RackhandCloud: 'KEYWORD',
  RackhandResource: 'KEYWORD_LIST',
  RackhandPhase: 'KEYWORD',
  RackhandErrorType: 'KEYWORD',
  /** The result's outcome, `failed` or `cancelled`. It is `planned` for every dry run, refused or not. */
  RackhandOutcome: 'KEYWORD',
  /** A person is needed now. */
  RackhandAttention: 'BOOL',
} as const;

export type SearchAttributeName = keyof typeof searchAttributes;

/** Temporal's `IndexedValueType`. */
export const typeNumbers = { KEYWORD: 2, BOOL: 5, KEYWORD_LIST: 7 };

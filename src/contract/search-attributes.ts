/** Set on workflows in a namespace that has them. Everything works without them too. */
export const searchAttributes = {
  RackhandCloud: 'KEYWORD',
  RackhandResource: 'KEYWORD_LIST',
  RackhandPhase: 'KEYWORD',
  RackhandErrorType: 'KEYWORD',
} as const;

export type SearchAttributeName = keyof typeof searchAttributes;

/** Temporal's `IndexedValueType`. */
export const typeNumbers = { KEYWORD: 2, KEYWORD_LIST: 7 };

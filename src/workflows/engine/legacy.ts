// What exists only for runs that release 0.1.0 began. Once none is left, this file goes, and with it every branch on
// `context.legacy`.

/** A change of the later search attributes would be a command that the history lacks. */
export function releasedAttributes(registered: string[]): string[] {
  return registered.filter((name) => name !== 'RackhandOutcome' && name !== 'RackhandAttention');
}

import { patched } from '@temporalio/workflow';

// What exists only for runs that release 0.1.0 began. Once none is left, this file goes, and with it every branch on
// `context.legacy`.

/** The marker also keeps a worker of 0.1.0, which knows no gate, from taking over a later run. */
export function isLegacyRun(): boolean {
  return !patched('0.2.0');
}

/** A change of the later search attributes would be a command that the history lacks. */
export function releasedAttributes(registered: string[]): string[] {
  return registered.filter((name) => name !== 'RackhandOutcome' && name !== 'RackhandAttention');
}

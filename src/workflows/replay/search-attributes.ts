/** Without `reporting`, a change of the other two would be a command that the history lacks. */
export function withoutOutcomeAttributes(registered: string[]): string[] {
  return registered.filter((name) => name !== 'RackhandOutcome' && name !== 'RackhandAttention');
}

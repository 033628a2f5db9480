import type { PlannedLimit } from '../contract/planned-limits';
import type { Limit } from './stored/room';
import { withoutFullStop } from './ui-text';

/** Completes "room under …". */
export function limitTitle(limit: Limit): string {
  switch (limit.type) {
    case 'policy':
      return `the policy ${limit.name}`;
    case 'fleet':
      return `the group limits of fleet ${limit.workflowId}`;
    case 'control-plane':
      return `the control plane of ${limit.context}`;
  }
}

/** Whether the machine, if it is unavailable already, may be repaired with no room. A running etcd may still vote. */
export function allowsRepair(limit: Limit): boolean {
  return limit.type !== 'control-plane' || limit.isOff === true;
}

/** For a plan. */
export function limitSentences(limits: PlannedLimit[] = []): string[] {
  return limits.flatMap(({ name, rule, unavailable, unavailableCount, unreadable }) => {
    const named = unavailable.map(({ id, name, why }) => `${name || id} (${why})`);
    const rest = unavailableCount - named.length;
    const standing = unreadable
      ? `There is no room while availability cannot be read: ${withoutFullStop(unreadable)}.`
      : named.length > 0 && `Unavailable now: ${named.join(', ')}${rest > 0 ? `, and ${rest} more` : ''}.`;
    return [`Take room under ${name}${rule && `: ${rule}`}.`, standing || []].flat();
  });
}

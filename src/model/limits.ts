import type { Limit } from './stored/room';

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

import { oneLine } from '../../../contract/text';
import type { Refuse } from '../../../model/stored/observation';
import { refuse } from '../../next';
import { nameOf, type Node } from './node';

export const REMOVAL_REASON = 'Rackhand is deleting this node';

export type Maintenance = 'operator' | 'removal' | 'clean failure' | 'power failure' | 'other fault';

/** Who or what put the node in maintenance. */
export function maintenanceOf(node: Node): Maintenance | undefined {
  if (!node.maintenance) return undefined;
  if (node.fault === 'clean failure' || node.fault === 'power failure') return node.fault;
  if (node.fault) return 'other fault';
  return node.maintenance_reason === REMOVAL_REASON ? 'removal' : 'operator';
}

export function maintenanceRefusal(node: Node): Refuse | undefined {
  if (maintenanceOf(node) !== 'operator') return undefined;
  const reason = node.maintenance_reason ? `: ${oneLine(node.maintenance_reason, 200).replace(/\.$/, '')}` : '';
  return refuse('Protected', `An operator put host ${nameOf(node)} in maintenance${reason}.`);
}

export function protectionRefusal(node: Node): Refuse | undefined {
  if (!node.protected) return undefined;
  return refuse(
    'Protected',
    `Host ${nameOf(node)} is marked protected in Ironic, so it cannot be torn down or removed.`,
  );
}

import type { HostRemoved } from '../../../../model/stored/goal';
import { hasOtherTenant } from '../../../../model/stored/observation';
import { reached, refuse } from '../../../next';
import type { Host, Move, Verdict } from '../host';
import { operatorsHold, protection } from '../maintenance';
import { isOccupied, isSettled } from '../states';
import { powerFailure } from './power';

/** Ironic deletes a node in any other state only in maintenance. */
const DELETABLE = ['enroll', 'manageable', 'available', 'adopt failed'];

export function removed(host: Host, goal: HostRemoved): Verdict {
  const { node } = host;
  const stamp = node.updated_at ?? '';
  if (hasOtherTenant(host.facts, goal.tenancy)) return { next: reached, stamp };
  const next = operatorsHold(node) ?? protection(node) ?? (goal.abandon ? undefined : windDown(host)) ?? deletion(host);
  return { next, stamp, failure: powerFailure(host, 'power-off', stamp) };
}

function windDown(host: Host): Move | undefined {
  const { state, node } = host;
  // The host was released before this goal, so this is a next tenant whose tenancy looks like the last one's.
  if (isOccupied(state)) return refuse('Conflict', `Host ${host.name} is in use ("${state}"), so its record is kept.`);
  if (!isSettled(state)) return host.follow({ 'inspect wait': 'abort' }, { abortable: false });
  return state !== 'enroll' && node.power_state === 'power on' ? host.steps.power('off') : undefined;
}

function deletion({ node, state, steps }: Host): Move {
  if (node.maintenance) return steps.delete();
  if (!DELETABLE.includes(state)) return steps.setMaintenance();
  return node.instance_uuid ? steps.clearClaim() : steps.delete();
}

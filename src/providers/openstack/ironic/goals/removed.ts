import type { HostRemoved } from '../../../../model/stored/goal';
import { hasOtherTenant, type Refuse } from '../../../../model/stored/observation';
import type { LiveNext } from '../../../cloud';
import { noEffects, reached, refuse } from '../../../next';
import type { Decision, Host } from '../host';
import { maintenanceRefusal, protectionRefusal } from '../maintenance';
import { isLeased } from '../node';
import { isOccupied, isSettled } from '../states';
import { powerFailure } from './power';

/** Ironic deletes a node in any other state only in maintenance. */
const DELETABLE = ['enroll', 'manageable', 'available', 'adopt failed'];
/** Keystone's own roles below `admin`. Any other role may have been given the right to delete. */
const LESSER_ROLES = ['reader', 'member', '_member_', 'manager'];

export async function removed(host: Host, goal: HostRemoved): Promise<Decision> {
  const { node } = host;
  const revision = node.updated_at ?? '';
  if (hasOtherTenant(host.facts, goal.tenancy)) return { next: reached, revision };
  const next =
    maintenanceRefusal(node) ??
    protectionRefusal(node) ??
    (await removalRefusal(host)) ??
    (goal.abandon ? undefined : windDown(host)) ??
    deletion(host);
  return {
    next,
    revision,
    failure: powerFailure(host, 'power-off', revision),
    facts: { warning: removalWarning(host) },
  };
}

export async function removalRefusal({ api, node, name }: Host): Promise<Refuse | undefined> {
  if (isLeased(node))
    return refuse('Unauthorized', `This account only leases host ${name}, so it cannot delete its record.`);
  const { projectId, roles } = await api.service.account();
  // A project that sees a node which it does not own is under the site's own policy, of which its roles tell nothing.
  if (projectId !== undefined && projectId !== node.owner) return undefined;
  if (roles.length === 0 || !roles.every((role) => LESSER_ROLES.includes(role.toLowerCase()))) return undefined;
  return refuse(
    'Unauthorized',
    `Deleting the record of host ${name} needs the role admin, and this account has only ${roles.toSorted().join(', ')}.`,
  );
}

export function removalWarning({ node, name, facts }: Host): string | undefined {
  if (!node.disable_power_off || facts.power === 'off') return undefined;
  return `Host ${name} is left powered on, since it has disable_power_off set in Ironic.`;
}

function windDown(host: Host): LiveNext | undefined {
  const { state, node } = host;
  // The host was released before this goal, so this is a next tenant whose tenancy looks like the last one's.
  if (isOccupied(state)) return refuse('Conflict', `Host ${host.name} is in use ("${state}"), so its record is kept.`);
  if (!isSettled(state)) return host.follow({ 'inspect wait': 'abort' }, { abortable: false });
  if (state === 'enroll' || node.power_state !== 'power on' || node.disable_power_off) return undefined;
  // The host is empty, so nothing of anybody's stops.
  return host.steps.power('power-off', noEffects);
}

function deletion({ node, state, steps }: Host): LiveNext {
  if (node.maintenance) return steps.delete();
  if (!DELETABLE.includes(state)) return steps.setMaintenance();
  return node.instance_uuid ? steps.clearInstance(noEffects) : steps.delete();
}

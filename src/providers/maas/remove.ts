import type { HostRemoved } from '../../model/stored/goal';
import { hasOtherTenant, sentStep } from '../../model/stored/observation';
import type { LiveObservation, Read, PerformableStep } from '../cloud';
import { gone, reached, refuse, step } from '../next';
import type { MaasApi } from './api';
import { errorOf, reasonOf } from './errors';
import { hasPowerControl } from './machine';
import { Sighting } from './sighting';
import { isChanging } from './status';
import { powerOffStep } from './steps';
import { isDerived, keepsAgentName, tenancyOf } from './tenancy';

export async function hostRemoved(api: MaasApi, goal: HostRemoved, read: Read): Promise<LiveObservation> {
  const machine = await api.machine(goal.hostId, read);
  if (!machine) return gone(reached);
  const seen = new Sighting(api, machine, read);
  const facts = { exists: true, tenancy: await tenancyDuring(seen, goal) };
  if (hasOtherTenant(facts, goal.tenancy)) return seen.brief(reached, { facts });
  return seen.brief(route(seen, goal, facts.tenancy !== undefined), { facts });
}

/** MAAS deletes a machine in any status, with no release, erase or power-off. All the care is here. */
function route(seen: Sighting, goal: HostRemoved, inUse: boolean): LiveObservation['next'] {
  const { machine, label, read } = seen;
  if (machine.locked) return seen.refuseLocked();
  if (goal.abandon) return deleteStep(seen);
  if (isChanging(machine.status) && machine.status !== 'Deploying') return seen.waitToSettle();
  if (inUse || machine.status === 'Deployed' || machine.status === 'Deploying') {
    return refuse('Conflict', `Machine ${label} is "${machine.state}" and in use, so its record is kept.`);
  }
  const runs = machine.power_state === 'on' && hasPowerControl(machine) && !sentStep(read.sentSteps, 'power-off');
  return runs ? powerOffStep(seen) : deleteStep(seen);
}

async function tenancyDuring(seen: Sighting, goal: HostRemoved): Promise<string | undefined> {
  const tenancy = await tenancyOf(seen, goal.tenancy);
  if (tenancy === undefined || goal.tenancy === null || isDerived(goal.tenancy)) return tenancy;
  // A release that failed has dropped the marker, and some servers keep no copy of it.
  const unmarked = isDerived(tenancy) && !keepsAgentName(seen.machine) && (await seen.log()).occupationId === 0;
  return unmarked && goal.abandon ? goal.tenancy : tenancy;
}

function deleteStep({ api, machine, label }: Sighting): PerformableStep {
  // Never with `force`, which would delete a VM host's guests too.
  return step('delete', `Delete the record of machine ${label}`, ['delete'], (call) =>
    api.delete(machine.id, call, (reply) =>
      /VM hosts must be removed/i.test(reasonOf(reply) ?? '')
        ? reply.refusal('Conflict', reasonOf(reply))
        : errorOf(reply),
    ),
  );
}

import type { HostRemoved } from '../../model/stored/goal';
import { hasOtherTenant, sentStep } from '../../model/stored/observation';
import type { LiveNext, LiveObservation, PerformableStep } from '../cloud';
import { reached, refuse, step } from '../next';
import { hasPowerControl } from './machine';
import { ObservedMachine } from './observed';
import { unlessAdmin } from './preconditions';
import { isChanging } from './status';
import { powerOffStep } from './steps';
import { isDerived, keepsAgentName, tenancyOf } from './tenancy';

export async function hostRemoved(observed: ObservedMachine, goal: HostRemoved): Promise<LiveObservation> {
  const { api, read } = observed;
  const facts = { exists: true, tenancy: await tenancyDuring(observed, goal) };
  if (hasOtherTenant(facts, goal.tenancy)) return observed.observation(reached, { facts });
  const next = route(observed, goal, facts.tenancy !== undefined);
  const refusal = next.kind === 'step' ? await unlessAdmin(api, 'delete a machine', read) : undefined;
  return observed.observation(refusal ?? next, { facts });
}

/** MAAS deletes a machine in any status, with no release, erase or power-off. So every check is made here. */
function route(observed: ObservedMachine, goal: HostRemoved, inUse: boolean): LiveNext {
  const { machine, label, read } = observed;
  if (machine.locked) return observed.refuseLocked();
  if (goal.abandon) return deleteStep(observed);
  if (isChanging(machine.status) && machine.status !== 'Deploying') return observed.waitToSettle();
  if (inUse || machine.status === 'Deployed' || machine.status === 'Deploying') {
    return refuse('Conflict', `Machine ${label} is "${machine.state}" and in use, so its record is kept.`);
  }
  const runs = machine.power_state === 'on' && hasPowerControl(machine) && !sentStep(read.sentSteps, 'power-off');
  return runs ? powerOffStep(observed) : deleteStep(observed);
}

async function tenancyDuring(observed: ObservedMachine, goal: HostRemoved): Promise<string | undefined> {
  const tenancy = await tenancyOf(observed, goal.tenancy);
  if (tenancy === undefined || goal.tenancy === null || isDerived(goal.tenancy)) return tenancy;
  // A release that failed has dropped the marker, and some servers keep no copy of it.
  const unmarked = isDerived(tenancy) && !keepsAgentName(observed.machine) && (await observed.log()).occupationId === 0;
  return unmarked && goal.abandon ? goal.tenancy : tenancy;
}

function deleteStep({ api, machine, label }: ObservedMachine): PerformableStep {
  // Never with `force`, which would delete a VM host's guests too.
  return step('delete', `Delete the record of machine ${label}`, ['delete'], (call) => api.delete(machine.id, call));
}

import { throwIfRefused } from '../../model/plans';
import type { ComputeService, HypervisorGoal } from '../../model/stored/hypervisor';
import type { Observation } from '../../model/stored/observation';
import type { MarkOwner } from '../definition';
import type { HookReader } from '../run';

export async function observeOrRefuse(reader: HookReader, goal: HypervisorGoal, cloud: string): Promise<Observation> {
  const observation = await reader.observe(goal, cloud);
  throwIfRefused(observation);
  return observation;
}

export function serviceIn({ facts }: Observation): ComputeService {
  if (!facts.computeService) throw new Error('The observation is not of a compute service');
  return facts.computeService;
}

/** Later runs read this back from Nova, so its wording is a stored format. */
function reasonPrefix({ namespace }: MarkOwner): string {
  return `Rackhand: namespace ${encodeURI(namespace)}, workflow `;
}

export function ownReason(owner: MarkOwner): string {
  return reasonPrefix(owner) + encodeURI(owner.workflowId);
}

/** Whether this run disabled the service, or an earlier one that has let go. Another namespace's may still be running. */
export async function isOurs(reader: HookReader, { disabled, disabledReason = '' }: ComputeService): Promise<boolean> {
  if (!disabled || !disabledReason.startsWith(reasonPrefix(reader))) return false;
  const owner = disabledReason.slice(reasonPrefix(reader).length);
  // Anything else has been edited by hand.
  if (!/^([^\s%]|%[0-9A-F]{2})+$/.test(owner)) return false;
  return disabledReason === ownReason(reader) || reader.hasLetGo(decodeURI(owner));
}

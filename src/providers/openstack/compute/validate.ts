import { listedVolumes } from '../../../model/goals';
import type { Goal } from '../../../model/stored/goal';
import { Refusal } from '../../errors';

/**
 * Nova and Cinder decode a path before they route it, so these would reach something other than a server or volume.
 * Their not-found also garbles text outside ASCII, which would then never be recognised.
 */
const UNADDRESSABLE = /\/|[^ -~]|^(detail|summary)$/;

export function validateComputeGoal(goal: Goal): void {
  if ('serverId' in goal && goal.serverId) validateId('serverId', goal.serverId);
  if (goal.kind === 'serverPower' && goal.force && goal.power === 'off')
    throw new Refusal(
      'Unsupported',
      'Nova can force a reboot, but always asks a server before it stops it: leave out force.',
    );
  if ('volumeId' in goal) validateId('volumeId', goal.volumeId);
  for (const id of listedVolumes(goal)) validateId('deleteVolumes', id);
}

function validateId(field: string, id: string): void {
  if (UNADDRESSABLE.test(id))
    throw new Refusal('InvalidInput', `${field}: "${id}" is not an OpenStack ID; give a UUID.`);
}

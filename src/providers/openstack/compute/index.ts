import { listedVolumes } from '../../../model/goals';
import type { Goal } from '../../../model/stored/goal';
import type { Cloud } from '../../cloud';
import { Refusal } from '../../errors';
import { withWaitLimits } from '../../limited-wait';
import type { Service } from '../service';
import { planAttachment } from './attachment';
import { Cinder } from './cinder';
import { listServers, listVolumes } from './listings';
import { Nova } from './nova';
import { planServerPower } from './power';
import { planServerGone } from './teardown';
import { planVolumeGone, planVolumeObserved } from './volume-deletion';

/**
 * Nova and Cinder decode a path before they route it, so these would reach something other than a server or volume.
 * Their not-found also garbles text outside ASCII, which would then never be recognised.
 */
const UNADDRESSABLE = /\/|[^ -~]|^(detail|summary)$/;

export function openCompute(nova: Service, cinder: Service): Required<Pick<Cloud, 'goals' | 'listings'>> {
  const apis = { nova: new Nova(nova), cinder: new Cinder(cinder) };
  return {
    goals: {
      serverGone: (goal, read) => planServerGone(apis, goal, read),
      volumeGone: withWaitLimits((goal, read) => planVolumeGone(apis, goal, read)),
      volumeObserved: (goal, read) => planVolumeObserved(apis, goal, read),
      volumeAttached: withWaitLimits((goal, read) => planAttachment(apis, goal, read)),
      volumeDetached: withWaitLimits((goal, read) => planAttachment(apis, goal, read)),
      serverPower: (goal, read) => planServerPower(apis.nova, goal, read),
    },
    listings: {
      server: (call, hints) => listServers(apis, call, hints),
      volume: (call, { allProjects }) => listVolumes(apis, call, allProjects),
    },
  };
}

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

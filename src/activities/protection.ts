import type { Goal } from '../model/stored/goal';
import type { Facts } from '../model/stored/observation';
import type { Clouds } from '../providers/registry';

/** Why rackhand.yaml forbids this goal, if it does. Facts add the other spellings, and the volumes that would go too. */
export function protectedTarget(clouds: Clouds, goal: Goal, facts?: Facts): string | undefined {
  const target = destroyedBy(goal, facts).find((id) => id !== undefined && clouds.isProtected(id));
  return target && `${target} is listed as protected in rackhand.yaml.`;
}

function destroyedBy(goal: Goal, facts: Facts | undefined): (string | undefined)[] {
  switch (goal.kind) {
    case 'serverGone': {
      const { deleteVolumes } = goal;
      const doomed = facts?.volumes?.filter(
        (volume) => volume.goesWithServer || (deleteVolumes === true && !volume.shared),
      );
      const listed = Array.isArray(deleteVolumes) ? deleteVolumes : [];
      return [goal.serverId, facts?.id, facts?.name, ...listed, ...(doomed ?? []).map(({ id }) => id)];
    }
    case 'volumeGone':
      return [goal.volumeId];
    case 'hostReleased':
    case 'hostRemoved':
      return [goal.hostId, facts?.id, facts?.name];
    default:
      return [];
  }
}

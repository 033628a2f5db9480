import type { Planners } from '../../cloud';
import type { Service } from '../service';
import { planAttachment } from './attachment';
import { Cinder } from './cinder';
import { Nova } from './nova';
import { planServerPower } from './power';
import { planServerGone, planVolumeGone } from './teardown';

export function computeGoals(novaService: Service, cinderService: Service): Planners {
  const nova = new Nova(novaService);
  const cinder = new Cinder(cinderService);
  return {
    serverGone: (goal, read) => planServerGone(nova, cinder, goal, read),
    volumeGone: (goal, read) => planVolumeGone(cinder, goal, read),
    volumeAttached: (goal, read) => planAttachment(nova, cinder, goal, read),
    volumeDetached: (goal, read) => planAttachment(nova, cinder, goal, read),
    serverPower: (goal, read) => planServerPower(nova, goal, read),
  };
}

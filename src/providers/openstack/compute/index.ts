import type { Assessors } from '../../cloud';
import type { Service } from '../service';
import { assessAttachment } from './attachment';
import { Cinder } from './cinder';
import { Nova } from './nova';
import { assessServerPower } from './power';
import { assessServerGone, assessVolumeGone } from './teardown';

export function computeGoals(novaService: Service, cinderService: Service): Assessors {
  const nova = new Nova(novaService);
  const cinder = new Cinder(cinderService);
  return {
    serverGone: (goal, look) => assessServerGone(nova, cinder, goal, look),
    volumeGone: (goal, look) => assessVolumeGone(cinder, goal, look),
    volumeAttached: (goal, look) => assessAttachment(nova, cinder, goal, look),
    volumeDetached: (goal, look) => assessAttachment(nova, cinder, goal, look),
    serverPower: (goal, look) => assessServerPower(nova, goal, look),
  };
}

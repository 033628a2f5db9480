import type { Cloud } from '../../cloud';
import { withWaitLimits } from '../../limited-wait';
import type { Service } from '../service';
import { planAttachment } from './attachment';
import { Cinder } from './cinder';
import { listServers, listVolumes } from './listings';
import { Nova } from './nova';
import { planServerPower } from './power';
import { planServerGone } from './teardown';
import { planVolumeGone, planVolumeObserved } from './volume-deletion';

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
    listings: { server: (call) => listServers(apis, call), volume: (call) => listVolumes(apis, call) },
  };
}

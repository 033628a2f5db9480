import type { Goal } from '../../model/goal';
import type { Cloud } from '../cloud';
import { Refusal } from '../errors';
import type { CloudKit } from '../provider';
import { hostAllocated } from './allocate';
import { canonicalId, MaasApi } from './api';
import { endpointOf } from './bmc';
import { hostInspected } from './inspect';
import type { ApiKey } from './oauth';
import { hostPower } from './power';
import { hostProvisioned } from './provision';
import { hostRecorded } from './record';
import { hostObserved, hostRegistered } from './register';
import { hostReleased } from './release';
import { hostRemoved } from './remove';

export interface MaasSettings {
  url: URL;
  key: ApiKey;
  /** PEM text. */
  ca?: string;
}

export function openMaas({ url, key, ca }: MaasSettings, kit: CloudKit): Cloud {
  const root = url.origin + url.pathname.replace(/(\/api(\/2\.0)?)?\/*$/, '');
  const api = new MaasApi(kit.http({ service: 'MAAS', tls: { ca } }), new URL(`${root}/api/2.0`), key);
  const { secrets } = kit;
  return {
    provider: 'maas',
    scope: root,
    canonicalId,
    vet,
    goals: {
      hostObserved: (goal, look) => hostObserved(api, secrets, goal, look),
      hostRecorded: (goal, look) => hostRecorded(api, secrets, goal, look),
      hostRegistered: (goal, look) => hostRegistered(api, secrets, goal, look),
      hostInspected: (goal, look) => hostInspected(api, goal, look),
      hostAllocated: (goal, look) => hostAllocated(api, goal, look),
      hostProvisioned: (goal, look) => hostProvisioned(api, secrets, goal, look),
      hostReleased: (goal, look) => hostReleased(api, goal, look),
      hostRemoved: (goal, look) => hostRemoved(api, goal, look),
      hostPower: (goal, look) => hostPower(api, goal, look),
    },
    async check(call) {
      // A filter that matches nothing proves the key without listing the whole site.
      await api.machines({ agent_name: 'rackhand-check' }, call);
      return `MAAS at ${root} accepts the API key`;
    },
  };
}

function vet(goal: Goal): void {
  if ('host' in goal && goal.host) endpointOf(goal.host.bmc);
  if (goal.kind === 'hostProvisioned' && goal.image.includes('://')) {
    throw new Refusal('InvalidInput', 'On MAAS, image must be a series such as "jammy" or "ubuntu/jammy", not a URL.');
  }
}

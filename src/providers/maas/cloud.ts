import type { Goal } from '../../model/stored/goal';
import type { Cloud } from '../cloud';
import { Refusal } from '../errors';
import type { CloudKit } from '../provider';
import { hostAllocated } from './allocate';
import { canonicalId, MaasApi } from './api';
import { endpointOf } from './bmc';
import { hostInspected } from './inspect';
import { factsOf } from './machine';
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
  const api = new MaasApi(
    kit.http({ service: 'MAAS', caSetting: 'caFile or MAAS_API_CACERT', tls: { ca } }),
    new URL(`${root}/api/2.0`),
    key,
  );
  const { secrets } = kit;
  return {
    provider: 'maas',
    scope: root,
    canonicalId,
    validate,
    goals: {
      hostObserved: (goal, read) => hostObserved(api, secrets, goal, read),
      hostRecorded: (goal, read) => hostRecorded(api, secrets, goal, read),
      hostRegistered: (goal, read) => hostRegistered(api, secrets, goal, read),
      hostInspected: (goal, read) => hostInspected(api, goal, read),
      hostAllocated: (goal, read) => hostAllocated(api, secrets, goal, read),
      hostProvisioned: (goal, read) => hostProvisioned(api, secrets, goal, read),
      hostReleased: (goal, read) => hostReleased(api, secrets, goal, read),
      hostRemoved: (goal, read) => hostRemoved(api, goal, read),
      hostPower: (goal, read) => hostPower(api, goal, read),
    },
    // No filter is passed on: MAAS answers 400 to a zone or tag that it does not know.
    listings: { host: async (call) => (await api.allMachines(call)).map(factsOf) },
    async check(call) {
      // A filter that matches nothing proves the key without listing the whole site.
      await api.machines({ agent_name: 'rackhand-check' }, call);
      return `MAAS at ${root} accepts the API key`;
    },
  };
}

function validate(goal: Goal): void {
  if ('host' in goal && goal.host) {
    endpointOf(goal.host.bmc);
    if (goal.host.resourceClass !== undefined)
      throw new Refusal('Unsupported', 'MAAS has no resource classes: leave out resourceClass.');
  }
  if (goal.kind === 'hostProvisioned' && goal.image.includes('://')) {
    throw new Refusal('InvalidInput', 'On MAAS, image must be a series such as "jammy" or "ubuntu/jammy", not a URL.');
  }
}

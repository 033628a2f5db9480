import type { Secrets } from '../../../config/secrets';
import type { Goal } from '../../../model/goal';
import type { Assessor, Assessors } from '../../cloud';
import { reached } from '../../next';
import type { Service } from '../service';
import { IronicApi } from './api';
import { BmcRecords } from './bmc-records';
import { inspected } from './goals/inspected';
import { observed } from './goals/observed';
import { powered } from './goals/power';
import { provisioned } from './goals/provisioned';
import { assessRecorded } from './goals/recorded';
import { registered } from './goals/registered';
import { released } from './goals/released';
import { removed } from './goals/removed';
import { Host, missing, notFound, type Move, type Verdict } from './host';

export { vetIronicGoal } from './vet';

export function ironicGoals(service: Service, secrets: Secrets): Assessors {
  const api = new IronicApi(service);
  const bmcs = new BmcRecords(secrets);

  function assessor<G extends Goal & { hostId: string }>(
    judge: (host: Host, goal: G) => Verdict | Promise<Verdict>,
    ifMissing?: Move,
  ): Assessor<G> {
    return async (goal, look) => {
      const changesPower = goal.kind === 'hostPower' || goal.kind === 'hostRemoved';
      const node = await (changesPower ? api.wholeNode(goal.hostId, look) : api.node(goal.hostId, look));
      if (!node) return missing(api, look, ifMissing ?? notFound(goal.hostId));
      const host = new Host(api, node, look);
      return host.assessment(await judge(host, goal));
    };
  }

  return {
    hostRecorded: (goal, look) => assessRecorded(api, bmcs, goal, look),
    hostRegistered: assessor((host, goal) => registered(host, goal, bmcs)),
    hostInspected: assessor(inspected),
    hostProvisioned: assessor((host, goal) => provisioned(host, goal, secrets)),
    hostReleased: assessor(released, reached),
    hostRemoved: assessor(removed, reached),
    hostPower: assessor(powered),
    hostObserved: assessor((host, goal) => observed(host, goal, bmcs), reached),
  };
}

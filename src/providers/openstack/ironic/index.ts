import type { Secrets } from '../../../config/secrets';
import { definitionOf } from '../../../model/goals';
import { addTo } from '../../../model/lists';
import type { Goal } from '../../../model/stored/goal';
import type { Call, Cloud, Listed, LiveNext, Planner, Planners } from '../../cloud';
import { reached, refuse } from '../../next';
import type { Service } from '../service';
import { IronicApi } from './api';
import { BmcRecords } from './bmc-records';
import { asDependents, factsOf, poweredBy } from './facts';
import { inspected } from './goals/inspected';
import { powered } from './goals/power';
import { provisioned } from './goals/provisioned';
import { observed, planRecorded, registered } from './goals/registered';
import { released } from './goals/released';
import { removed } from './goals/removed';
import { type Decision, Host, missing } from './host';
import type { Node } from './node';

export { validateIronicGoal } from './validate';

async function listHosts(api: IronicApi, call: Call): Promise<Listed[]> {
  const location = await api.service.location();
  const nodes = await api.allNodes(call);
  const byParent = new Map<string | undefined, Node[]>();
  for (const node of nodes) addTo(byParent, node.parent_node, node);
  return Promise.all(
    nodes.map(async (node) => {
      const dependents = asDependents(await poweredBy(node, ({ uuid }) => byParent.get(uuid) ?? []));
      return { ...factsOf(node), id: node.uuid, location, dependents };
    }),
  );
}

export function openIronic(service: Service, secrets: Secrets): Required<Pick<Cloud, 'goals' | 'listings'>> {
  const api = new IronicApi(service);
  const bmcs = new BmcRecords(secrets);

  function planner<G extends Goal & { hostId: string }>(
    decide: (host: Host, goal: G) => Decision | Promise<Decision>,
    ifMissing?: LiveNext,
  ): Planner<G> {
    return async (goal, read) => {
      const changesPower = goal.kind === 'hostPower' || goal.kind === 'hostRemoved';
      const node = await (changesPower ? api.wholeNode(goal.hostId, read) : api.node(goal.hostId, read));
      if (!node) return missing(api, read, ifMissing ?? refuse('NotFound', `Ironic has no host ${goal.hostId}.`));
      const host = new Host(api, node, read);
      const decision = await decide(host, goal);
      const dependents = definitionOf(goal).cutsPower ? asDependents(await host.children()) : undefined;
      return host.observation({ ...decision, facts: { ...decision.facts, dependents } });
    };
  }

  const goals: Planners = {
    hostRecorded: (goal, read) => planRecorded(api, bmcs, goal, read),
    hostRegistered: planner((host, goal) => registered(host, goal, bmcs)),
    hostInspected: planner(inspected),
    hostProvisioned: planner((host, goal) => provisioned(host, goal, secrets)),
    hostReleased: planner((host, goal) => released(host, goal, secrets), reached),
    hostRemoved: planner(removed, reached),
    hostPower: planner(powered),
    hostObserved: planner((host, goal) => observed(host, goal, bmcs), reached),
  };
  return { goals, listings: { host: (call) => listHosts(api, call) } };
}

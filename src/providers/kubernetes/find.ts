import type { GoalOf } from '../../model/stored/goal';
import type { DrainRules, NodeFacts } from '../../model/stored/kubernetes';
import { MAX_LISTED, type Refuse } from '../../model/stored/observation';
import type { Call, LiveObservation } from '../cloud';
import { Refusal } from '../errors';
import { gone, reached } from '../next';
import type { ClusterReads } from './api';
import { isControlPlane } from './control-plane';
import { readyResidents } from './health';
import { localVolumesOf } from './local-volumes';
import { matchNode } from './match';
import { observed } from './node';
import { type Budget, nameOf, type Node, type Pod, type Volume } from './objects';
import { describeBlock, describeLocalData, describeOverlap, refusalOf } from './obstacles';
import { belongsToNode, lossesOf, mayComeBack, sortPods, underBudgets } from './pods';

const MAX_PODS_NAMED = 20;

/** What a drain goes by. `pods` are the Node's own; `volumes` matter only under the rule `keepLocalData`. */
export interface Listings {
  pods: Pod[];
  budgets: Budget[];
  volumes: Volume[];
}

export async function found(
  api: ClusterReads,
  cluster: string,
  goal: GoalOf<'nodeFound'>,
  call: Call,
): Promise<LiveObservation> {
  const { machine, nodeName, drain, namespace } = goal;
  const match = matchNode(await api.nodes(call), machine, nodeName);
  if (goal.mayBeMissing && !('node' in match) && match.type === 'NotFound') return gone(reached);
  if (!('node' in match)) throw new Refusal(match.type, match.message);
  const { node, by: matchedBy } = match;
  if (goal.withoutPods) return observed(node, reached, { matchedBy }, namespace);
  if (!drain) {
    const residents = readyResidents(await api.podsOn(node.metadata.name, call));
    return observed(node, reached, { matchedBy, residents }, namespace);
  }
  const { refusal, facts } = foreseeDrain(node, await listingsFor(api, node.metadata.name, drain, call), drain);
  const controlPlaneOf = isControlPlane(node) ? cluster : undefined;
  return observed(node, refusal ?? reached, { matchedBy, controlPlaneOf, ...facts }, namespace);
}

export async function listingsFor(api: ClusterReads, node: string, rules: DrainRules, call: Call): Promise<Listings> {
  const [pods, budgets, volumes] = await Promise.all([
    api.podsOn(node, call),
    api.budgets(call),
    rules.keepLocalData ? api.volumes(call) : [],
  ]);
  return { pods, budgets, volumes };
}

/** What a drain of the Node would meet, and why it would be refused. */
function foreseeDrain(
  node: Node,
  listings: Listings,
  rules: DrainRules,
): { refusal?: Refuse; facts: Partial<NodeFacts> } {
  const { pods, budgets } = listings;
  const { toEvict } = sortPods(pods, rules);
  const blocked = toEvict.flatMap((pod) => underBudgets([pod], budgets).blocked);
  const overlaps = blocked.filter((each) => each.budgets.length > 1).map(describeOverlap);
  const tolerant = pods.filter((pod) => mayComeBack(pod) && !belongsToNode(pod));
  return {
    refusal: refusalOf(node.metadata.name, [...lossesOn(node, toEvict, listings, rules), ...overlaps]),
    facts: {
      pods: toEvict.length,
      podNames: toEvict.slice(0, MAX_PODS_NAMED).map(nameOf),
      tolerant: tolerant.map(nameOf),
      tolerantIds: tolerant.length <= MAX_LISTED ? tolerant.map(({ metadata }) => metadata.uid) : undefined,
      blocked: blocked.map(describeBlock),
      residents: readyResidents(pods),
    },
  };
}

/** What would be lost without the caller's permission. */
export function lossesOn(node: Node, toEvict: Pod[], { pods, volumes }: Listings, rules: DrainRules): string[] {
  const local = rules.keepLocalData ? localVolumesOf(node, pods, volumes) : [];
  return [...local.map(describeLocalData), ...toEvict.flatMap((pod) => lossesOf(pod, rules))];
}

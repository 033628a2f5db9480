import type { GoalOf } from '../../model/stored/goal';
import type { Call, LiveObservation } from '../cloud';
import { Refusal } from '../errors';
import { reached } from '../next';
import type { KubernetesApi } from './api';
import { describeBlock, describeOverlap, refusalOf } from './obstacles';
import { observed } from './node';
import { nameOf, type Node } from './objects';
import { belongsToNode, lossesOf, mayComeBack, sortPods, underBudgets } from './pods';
import { namesMachine } from './provider-id';

export async function found(api: KubernetesApi, goal: GoalOf<'nodeFound'>, call: Call): Promise<LiveObservation> {
  const node = await nodeOf(api, goal, call);
  const { drain } = goal;
  if (!drain) return observed(node, reached);
  const { name } = node.metadata;
  const [pods, budgets] = await Promise.all([api.podsOn(name, call), api.budgets(call)]);
  const { toEvict } = sortPods(pods, drain);
  const blocked = toEvict.flatMap((pod) => underBudgets([pod], budgets).blocked);
  const obstacles = [
    ...toEvict.flatMap((pod) => lossesOf(pod, drain)),
    ...blocked.filter((each) => each.budgets.length > 1).map(describeOverlap),
  ];
  return observed(node, refusalOf(name, obstacles) ?? reached, {
    pods: toEvict.length,
    tolerant: pods.filter((pod) => mayComeBack(pod) && !belongsToNode(pod)).map(nameOf),
    blocked: blocked.map(describeBlock),
  });
}

/** The pods of a Node that does not exist can be listed, and look like a finished drain. So no doubt is let through. */
async function nodeOf(api: KubernetesApi, { machine, nodeName }: GoalOf<'nodeFound'>, call: Call): Promise<Node> {
  if (nodeName !== undefined) {
    const node = await api.node(nodeName, call);
    if (!node) throw new Refusal('NotFound', `The cluster has no Node ${nodeName}.`);
    const { providerID } = node.spec;
    if (namesMachine(providerID, machine) !== false) return node;
    throw new Refusal('Conflict', `Node ${nodeName} has the providerID ${providerID}, which is not ${machine.id}.`);
  }
  const nodes = await api.nodes(call);
  const matches = nodes.filter(({ spec }) => namesMachine(spec.providerID, machine));
  const [node, another] = matches;
  if (node && !another) return node;
  const names = matches.map(({ metadata }) => metadata.name).join(', ');
  throw node
    ? new Refusal('Conflict', `Several Nodes have the providerID of ${machine.id}: ${names}. Name one with "node".`)
    : new Refusal('NotFound', `No Node of the cluster has the providerID of ${machine.id}. Name it with "node".`);
}

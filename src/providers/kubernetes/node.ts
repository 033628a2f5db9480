import { counted } from '../../contract/text';
import type { GoalOf } from '../../model/stored/goal';
import type { NodeFacts, NodeRef } from '../../model/stored/kubernetes';
import type { Call, LiveObservation } from '../cloud';
import { gone, noEffects, reached, refuse, step, waitFor } from '../next';
import { FIELD_MANAGER, type KubernetesApi } from './api';
import { awaitedResidents } from './health';
import { type Node, readiness } from './objects';
import { fewOf } from './obstacles';

/** Its value is the ID of the workflow that made the cordon. */
const OWNER = 'rackhand/cordoned-by';
/** That workflow's Temporal namespace. Only there can it be seen whether it still runs. */
const NAMESPACE = 'rackhand/temporal-namespace';

/** Undefined also if another Node now has the name. */
export async function sameNode(api: KubernetesApi, { name, id }: NodeRef, call: Call): Promise<Node | undefined> {
  const node = await api.node(name, call);
  return node?.metadata.uid === id ? node : undefined;
}

export function observed(
  node: Node,
  next: LiveObservation['next'],
  more: Partial<NodeFacts> = {},
  namespace?: string,
): LiveObservation {
  const { metadata, spec, status } = node;
  const facts = {
    bootId: status.nodeInfo.bootID,
    cordoned: spec.unschedulable,
    cordonedBy: ownerOf(node, namespace),
    ...more,
  };
  return {
    state: `${readiness(node) === 'True' ? 'Ready' : 'NotReady'}${spec.unschedulable ? ',SchedulingDisabled' : ''}`,
    stamp: metadata.resourceVersion,
    facts: { exists: true, id: metadata.uid, name: metadata.name, node: facts },
    next,
  };
}

export function vanished({ name }: NodeRef): LiveObservation {
  return gone(refuse('NotFound', `Node ${name} has been deleted meanwhile.`));
}

/** kubectl leaves our annotation behind when it uncordons, so a later cordon is told apart by its field manager. */
export function ownerOf({ metadata, spec }: Node, namespace: string | undefined): string | undefined {
  const managers = metadata.managedFields.filter(({ fieldsV1 }) => fieldsV1?.['f:spec']?.['f:unschedulable']);
  const isOurs = spec.unschedulable && managers.every(({ manager }) => manager === FIELD_MANAGER);
  const isNear = namespace === undefined || (metadata.annotations[NAMESPACE] ?? namespace) === namespace;
  return isOurs && isNear ? metadata.annotations[OWNER] : undefined;
}

function hasBooted({ status }: Node, oldBootId: string): boolean {
  return ![oldBootId, ''].includes(status.nodeInfo.bootID);
}

export async function cordoned(api: KubernetesApi, goal: GoalOf<'nodeCordoned'>, call: Call): Promise<LiveObservation> {
  const { owner, namespace, takeOverFrom } = goal;
  const node = await sameNode(api, goal.node, call);
  if (!node) return vanished(goal.node);
  const takesOver = takeOverFrom !== undefined && takeOverFrom !== owner && ownerOf(node, namespace) === takeOverFrom;
  if (node.spec.unschedulable && !takesOver) return observed(node, reached);
  const { name } = node.metadata;
  const summary = takesOver ? `Take over the cordon of Node ${name} from ${takeOverFrom}` : `Cordon Node ${name}`;
  return observed(
    node,
    step('cordon', summary, noEffects, (write) =>
      api.patchNode(node, { unschedulable: true }, { [OWNER]: owner, [NAMESPACE]: namespace ?? null }, write),
    ),
  );
}

export async function uncordoned(
  api: KubernetesApi,
  goal: GoalOf<'nodeUncordoned'>,
  call: Call,
): Promise<LiveObservation> {
  const node = await api.node(goal.node.name, call);
  if (!node) return gone(reached);
  if (ownerOf(node, goal.namespace) !== goal.owner) return observed(node, reached);
  return observed(
    node,
    step('uncordon', `Uncordon Node ${goal.node.name}`, noEffects, (write) =>
      api.patchNode(node, { unschedulable: null }, { [OWNER]: null, [NAMESPACE]: null }, write),
    ),
  );
}

export async function ready(api: KubernetesApi, goal: GoalOf<'nodeReady'>, call: Call): Promise<LiveObservation> {
  const { name } = goal.node;
  const node = await api.node(name, call);
  if (!node) return gone(waitFor(`Node ${name} to register again`));
  // Ready alone stays true through a quick reboot.
  if (goal.oldBootId !== undefined && !hasBooted(node, goal.oldBootId)) {
    return { ...observed(node, waitFor(`Node ${name} to report a new boot ID`)), state: 'no new boot ID' };
  }
  if (readiness(node) !== 'True') return observed(node, waitFor(`Node ${name} to be Ready`));
  const missing = goal.residents?.length ? await awaitedResidents(api, name, goal.residents, call) : [];
  if (missing.length === 0) return observed(node, reached);
  const next = waitFor(`${fewOf(missing.map(({ id }) => id))} to be ready again on Node ${name}`);
  return { ...observed(node, next), state: `${counted(missing.length, 'pod')} not ready` };
}

export async function deleted(api: KubernetesApi, goal: GoalOf<'nodeGone'>, call: Call): Promise<LiveObservation> {
  const node = await sameNode(api, goal.node, call);
  if (!node) return gone(reached);
  // A running kubelet whose Node is deleted does not register again.
  if (hasBooted(node, goal.oldBootId) && readiness(node) !== 'Unknown') return observed(node, reached);
  const { name, deletionTimestamp, finalizers } = node.metadata;
  return observed(
    node,
    deletionTimestamp
      ? waitFor(`Node ${name} to go, which is held by ${finalizers.join(', ')}`)
      : step('delete-node', `Delete Node ${name}`, noEffects, (write) => api.deleteNode(node, write)),
  );
}

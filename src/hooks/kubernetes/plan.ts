import { Refusal } from '../../contract/failures';
import { counted } from '../../contract/text';
import {
  type ControlPlaneLimit,
  type DrainRules,
  KUBERNETES_CLOUD_PREFIX,
  type NodeFacts,
  type NodeRef,
  type Resident,
} from '../../model/stored/kubernetes';
import type { Facts } from '../../model/stored/observation';
import { capitalised } from '../../model/ui-text';
import type { HookSpec } from '..';
import type { HookPlan, Machine } from '../definition';
import type { HookReader } from '../run';

const MAX_NAMED = 5;

export interface FoundNode extends NodeFacts {
  ref: NodeRef;
  rules: DrainRules;
  /** The workflow that left its cordon on it. */
  leftBy?: string;
  /** The machine was left out, and its Node has been deleted. Only its name is known. */
  isMissing?: boolean;
}

/** What the ledger keeps of a Node. It is a stored format. */
interface Memory {
  node: string;
  /** The IDs of the residents that were ready before the machine went out. */
  residents: string[];
}

export async function planKubernetes(
  reader: HookReader,
  spec: HookSpec<'kubernetes'>,
  machine: Machine,
): Promise<HookPlan> {
  const node = await findNode(reader, spec, machine);
  if (!node) return { before: [], after: [] };
  const { name } = node.ref;
  const match = { title: `Node ${name}`, isByName: node.matchedBy === 'name' };
  const memory: Memory = { node: name, residents: (node.residents ?? []).map(({ id }) => id) };
  if (node.isMissing)
    return { before: [], after: [`If the machine runs, wait for Node ${name} to join again.`], memory };
  const mark = takesDown(machine) || node.cordoned ? name : undefined;
  const found = { match, memory, mark, hasLeftovers: node.leftBy !== undefined };
  const lifts = node.cordoned ? node.leftBy !== undefined : takesDown(machine);
  const uncordon = lifts ? ', and uncordon it' : '';
  if (!takesDown(machine))
    return {
      before: matchSentences(node),
      after: [`Wait for Node ${name} to be Ready${uncordon}.`],
      ...found,
    };
  const after =
    machine.planned === 'destroy'
      ? `Delete Node ${name}${machine.isRedeployed ? ', and wait for the machine to join again as a Ready Node' : ''}.`
      : `Once the machine is on again, wait for Node ${name} to be Ready with a new boot ID${uncordon}.`;
  const losses = spec.deleteLocalData && machine.planned === 'destroy' ? ['Data in local volumes is lost.'] : [];
  return {
    before: [...matchSentences(node), cordonSentence(node), ...drainSentences(node, reader.maxNamed), ...losses],
    after: [after],
    limit: controlPlaneLimit(spec, node, machine),
    ...found,
  };
}

/** Undefined if the operation neither takes the machine down nor powers it on. */
export async function findNode(
  reader: HookReader,
  spec: HookSpec<'kubernetes'>,
  machine: Machine,
): Promise<FoundNode | undefined> {
  const { workflowId, namespace } = reader;
  if (!machine.id || !(takesDown(machine) || machine.powerRequest === 'on')) return undefined;
  const identity = { id: machine.id, name: machine.name, aliases: machine.aliases, tenancy: machine.tenancy };
  const { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, deleteLocalData } = spec;
  const keepLocalData = machine.planned === 'destroy' && !deleteLocalData;
  const rules = { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, keepLocalData };
  const drain = takesDown(machine) ? rules : undefined;
  const memory = machine.memory as Memory | undefined;
  const { next, facts } = await reader.observe(
    { kind: 'nodeFound', machine: identity, nodeName: spec.node, drain, namespace, mayBeMissing: memory && true },
    KUBERNETES_CLOUD_PREFIX + spec.context,
  );
  if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
  if (!facts.exists && memory) {
    const residents = withRemembered([], memory);
    return { ref: { id: '', name: memory.node }, rules, bootId: '', cordoned: false, residents, isMissing: true };
  }
  const { id, name, node } = facts as Required<Facts>;
  const { cordonedBy } = node;
  const isLeft = cordonedBy !== undefined && (cordonedBy === workflowId || (await reader.hasLetGo(cordonedBy)));
  const residents = withRemembered(node.residents, memory);
  return { ...node, ref: { id, name }, rules, residents, leftBy: isLeft ? cordonedBy : undefined };
}

/** A pod that has not been ready since the machine was left out is still owed. */
export function withRemembered(ready: Resident[] = [], memory: unknown): Resident[] {
  const { residents = [] } = (memory ?? {}) as Partial<Memory>;
  return [...ready, ...residents.filter((id) => !ready.some((each) => each.id === id)).map((id) => ({ id }))];
}

export function takesDown({ planned }: Machine): boolean {
  return planned !== 'nothing';
}

function controlPlaneLimit(
  { context }: HookSpec<'kubernetes'>,
  { controlPlaneOf: cluster, ref: node }: FoundNode,
  { isOff }: Machine,
): ControlPlaneLimit | undefined {
  return cluster === undefined ? undefined : { type: 'control-plane', cluster, context, node, isOff };
}

function matchSentences({ ref, matchedBy }: FoundNode): string[] {
  return matchedBy && matchedBy !== 'input' ? [`Node ${ref.name} is taken for this machine by its ${matchedBy}.`] : [];
}

function cordonSentence({ ref: { name }, cordoned, cordonedBy, leftBy }: FoundNode): string {
  if (leftBy) return `Take over the cordon that workflow ${leftBy} left on Node ${name}.`;
  if (!cordoned) return `Cordon Node ${name}.`;
  return `Leave the cordon of Node ${name} to ${cordonedBy ? `workflow ${cordonedBy}` : 'whoever made it'}.`;
}

function drainSentences(node: FoundNode, maxNamed: number): string[] {
  const { ref, rules, pods = 0, podNames = [], blocked = [], tolerant = [] } = node;
  const named = podNames.slice(0, maxNamed);
  const rest = pods > named.length ? `, and ${pods - named.length} more` : '';
  const fate = rules.leaveTolerantPods
    ? 'it goes down with the machine'
    : 'it is evicted once, and a successor that comes back goes down with the machine, unless a budget covers it';
  return [
    `Evict ${counted(pods, 'pod')} from Node ${ref.name} within the disruption budgets, and wait for volumes to detach.`,
    ...(named.length > 0 ? [`Pods to evict: ${named.join(', ')}${rest}.`] : []),
    ...(rules.evictUnmanagedPods ? ['Pods that have no controller are lost.'] : []),
    ...(rules.deleteEmptyDirData ? ['Data in emptyDir volumes is lost.'] : []),
    ...blocked.slice(0, MAX_NAMED).map((why) => `${capitalised(why)} now, so the drain would wait.`),
    ...tolerant.slice(0, MAX_NAMED).map((pod) => `Pod ${pod} tolerates the cordon: ${fate}.`),
  ];
}

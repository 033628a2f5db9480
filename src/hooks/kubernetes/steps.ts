import { workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import { counted } from '../../contract/text';
import {
  type DrainRules,
  KUBERNETES_CLOUD_PREFIX,
  type NodeFacts,
  type NodeGoal,
  type NodeRef,
} from '../../model/stored/kubernetes';
import type { Facts } from '../../model/stored/observation';
import { capitalised } from '../../model/ui-text';
import type { HookSpec } from '..';
import type { AfterCall, HookCall, HookPlan, HookSteps, Machine } from '../definition';
import type { HookRun } from '../run';

const MAX_NAMED = 5;

interface FoundNode extends NodeFacts {
  ref: NodeRef;
  rules: DrainRules;
  /** The closed workflow whose cordon is on it. */
  leftBy?: string;
}

/** Drains a machine's Node before it goes down, and uncordons or deletes the Node afterwards. */
export class KubernetesSteps implements HookSteps {
  private readonly cloud: string;
  private readonly owner = workflowInfo().workflowId;
  private readonly namespace = workflowInfo().namespace;
  /** From the before half on. */
  private node?: FoundNode;
  private drains = false;

  constructor(
    private readonly run: HookRun,
    private readonly spec: HookSpec<'kubernetes'>,
  ) {
    this.cloud = KUBERNETES_CLOUD_PREFIX + spec.context;
  }

  async plan({ machine }: HookCall): Promise<HookPlan> {
    const node = await this.find(machine);
    if (!node) return { before: [], after: [] };
    const { name } = node.ref;
    const lifts = node.cordoned ? node.leftBy !== undefined : takesDown(machine);
    const uncordon = lifts ? ', and uncordon it' : '';
    if (!takesDown(machine))
      return {
        before: matchSentences(node),
        after: [`Wait for Node ${name} to be Ready${uncordon}.`],
        hasLeftovers: lifts,
      };
    const after =
      machine.planned === 'destroy'
        ? `Delete Node ${name}.`
        : `Once the machine is on again, wait for Node ${name} to be Ready with a new boot ID${uncordon}.`;
    const losses = this.spec.deleteLocalData && machine.planned === 'destroy' ? ['Data in local volumes is lost.'] : [];
    return {
      before: [...matchSentences(node), cordonSentence(node), ...drainSentences(node), ...losses],
      after: [after],
    };
  }

  async before(call: HookCall): Promise<void> {
    const { machine } = call;
    this.drains = takesDown(machine);
    // Found again, as the hooks ahead of this one may have taken hours.
    const node = (this.node = await this.find(machine));
    if (!node || !(this.drains || node.leftBy)) return;
    const { leftBehind } = this.run;
    leftBehind.set(this.cloud, `Node ${node.ref.name} is cordoned, until setPower on runs with this hook`);
    const cordon = await this.reach({
      kind: 'nodeCordoned',
      node: node.ref,
      owner: this.owner,
      namespace: this.namespace,
      takeOverFrom: node.leftBy,
    });
    if (!cordon.node?.cordonedBy || (node.cordoned && !node.leftBy)) leftBehind.delete(this.cloud);
    await this.confirm(call);
  }

  /** A pod may have come since the drain, or the Node may have rebooted by itself. */
  async confirm({ machine }: HookCall): Promise<void> {
    const { node } = this;
    if (!node || !this.drains || machine.disrupted) return;
    const { ref, rules, pods = 0, tolerantIds } = node;
    const drained = await this.reach({ kind: 'nodeDrained', node: ref, rules, pods, tolerantIds });
    node.bootId = drained.node?.bootId ?? node.bootId;
    node.residents = drained.node?.residents ?? node.residents;
  }

  async after({ machine, state, failed }: AfterCall): Promise<void> {
    if (!this.node || state === 'off') return;
    const { ref: node, bootId: oldBootId, residents } = this.node;
    const isGone = state === 'destroyed' && !(await this.reach({ kind: 'nodeGone', node, oldBootId })).exists;
    if (!isGone) {
      if (state !== 'untouched') await this.reach({ kind: 'nodeReady', node, oldBootId, residents });
      else if (machine.powerRequest === 'on' && !failed) await this.reach({ kind: 'nodeReady', node });
      await this.reach({ kind: 'nodeUncordoned', node, owner: this.owner, namespace: this.namespace });
    }
    this.run.leftBehind.delete(this.cloud);
  }

  /** Undefined if the operation neither takes the machine down nor powers it on. */
  private async find(machine: Machine): Promise<FoundNode | undefined> {
    const { run, cloud, namespace } = this;
    if (!machine.id || !(takesDown(machine) || machine.powerRequest === 'on')) return undefined;
    const identity = { id: machine.id, name: machine.name, tenancy: machine.tenancy };
    const { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, deleteLocalData } = this.spec;
    const keepLocalData = machine.planned === 'destroy' && !deleteLocalData;
    const rules = { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, keepLocalData };
    const drain = takesDown(machine) ? rules : undefined;
    const { next, facts } = await run.observe(
      { kind: 'nodeFound', machine: identity, nodeName: this.spec.node, drain, namespace },
      cloud,
    );
    if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
    const { id, name, node } = facts as Required<Facts>;
    const { cordonedBy } = node;
    const isLeft = cordonedBy !== undefined && (cordonedBy === this.owner || (await run.isClosed(cordonedBy)));
    return { ...node, ref: { id, name }, rules, leftBy: isLeft ? cordonedBy : undefined };
  }

  private async reach(goal: NodeGoal): Promise<Facts> {
    return (await this.run.reach(goal, { cloud: this.cloud })).facts;
  }
}

function takesDown({ planned }: Machine): boolean {
  return planned !== 'nothing';
}

function matchSentences({ ref, matchedBy }: FoundNode): string[] {
  const isFallback = matchedBy === 'systemUUID' || matchedBy === 'name';
  return isFallback ? [`Node ${ref.name} is taken for this machine by its ${matchedBy}.`] : [];
}

function cordonSentence({ ref: { name }, cordoned, cordonedBy, leftBy }: FoundNode): string {
  if (leftBy) return `Take over the cordon that workflow ${leftBy} left on Node ${name}.`;
  if (!cordoned) return `Cordon Node ${name}.`;
  return `Leave the cordon of Node ${name} to ${cordonedBy ? `workflow ${cordonedBy}` : 'whoever made it'}.`;
}

function drainSentences({ ref, rules, pods = 0, blocked = [], tolerant = [] }: FoundNode): string[] {
  const fate = rules.leaveTolerantPods
    ? 'it goes down with the machine'
    : 'it is evicted once, and a successor that comes back goes down with the machine, unless a budget covers it';
  return [
    `Evict ${counted(pods, 'pod')} from Node ${ref.name} within the disruption budgets, and wait for volumes to detach.`,
    ...(rules.evictUnmanagedPods ? ['Pods that have no controller are lost.'] : []),
    ...(rules.deleteEmptyDirData ? ['Data in emptyDir volumes is lost.'] : []),
    ...blocked.slice(0, MAX_NAMED).map((why) => `${capitalised(why)} now, so the drain would wait.`),
    ...tolerant.slice(0, MAX_NAMED).map((pod) => `Pod ${pod} tolerates the cordon: ${fate}.`),
  ];
}

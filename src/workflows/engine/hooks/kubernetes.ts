import { workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import type { HookEvent, HookSpecOf } from '../../../contract/hooks';
import { counted } from '../../../contract/text';
import {
  type DrainRules,
  KUBERNETES_CLOUD_PREFIX,
  type NodeFacts,
  type NodeGoal,
  type NodeRef,
} from '../../../model/stored/kubernetes';
import type { Facts } from '../../../model/stored/observation';
import { capitalised } from '../../../model/ui-text';
import type { Context } from '../context';
import { reconcile } from '../reconcile';
import type { Hook, HookPlan, HookType, MachineState } from './hook';
import { isClosed } from './owner';

const MAX_NAMED = 5;

interface FoundNode extends NodeFacts {
  ref: NodeRef;
  rules: DrainRules;
  /** The closed workflow whose cordon is on it. */
  leftBy?: string;
}

export const kubernetes: HookType<HookSpecOf<'kubernetes'>> = (context, spec, { powersOn }) =>
  new KubernetesHook(context, spec, powersOn);

class KubernetesHook implements Hook {
  readonly title: string;
  private readonly cloud: string;
  private readonly owner = workflowInfo().workflowId;
  private readonly namespace = workflowInfo().namespace;
  /** From the before half on. */
  private node?: FoundNode;
  private drains = false;

  constructor(
    private readonly context: Context,
    private readonly spec: HookSpecOf<'kubernetes'>,
    private readonly powersOn: boolean,
  ) {
    this.title = `kubernetes ${spec.context}`;
    this.cloud = KUBERNETES_CLOUD_PREFIX + spec.context;
  }

  async plan(event: HookEvent): Promise<HookPlan> {
    const node = await this.find(event);
    if (!node) return { before: [], after: [] };
    const { name } = node.ref;
    const lifts = node.cordoned ? node.leftBy !== undefined : takesDown(event);
    const uncordon = lifts ? ', and uncordon it' : '';
    if (!takesDown(event))
      return {
        before: matchSentences(node),
        after: [`Wait for Node ${name} to be Ready${uncordon}.`],
        hasLeftovers: lifts,
      };
    const after = destroysMachine(event)
      ? `Delete Node ${name}.`
      : `Once the machine is on again, wait for Node ${name} to be Ready with a new boot ID${uncordon}.`;
    const losses = this.spec.deleteLocalData && destroysMachine(event) ? ['Data in local volumes is lost.'] : [];
    return {
      before: [...matchSentences(node), cordonSentence(node), ...drainSentences(node), ...losses],
      after: [after],
    };
  }

  async before(event: HookEvent): Promise<void> {
    this.drains = takesDown(event);
    // Found again, as the hooks ahead of this one may have taken hours.
    const node = (this.node = await this.find(event));
    if (!node || !(this.drains || node.leftBy)) return;
    const { leftBehind } = this.context.report;
    leftBehind.set(this.title, `Node ${node.ref.name} is cordoned, until setPower on runs with this hook`);
    const cordon = await this.reach({
      kind: 'nodeCordoned',
      node: node.ref,
      owner: this.owner,
      namespace: this.namespace,
      takeOverFrom: node.leftBy,
    });
    if (!cordon.node?.cordonedBy || (node.cordoned && !node.leftBy)) leftBehind.delete(this.title);
    await this.confirm();
  }

  /** A pod may have come since the drain, or the Node may have rebooted by itself. */
  async confirm(): Promise<void> {
    const { node, context } = this;
    const { report } = context;
    const stillRuns =
      report.stateOf('stop') === 'failed' && !report.stateOf('wipe') && report.target?.facts?.power === 'on';
    if (!node || !this.drains || (report.effects.length > 0 && !stillRuns)) return;
    const { ref, rules, pods = 0, tolerantIds } = node;
    const drained = await this.reach({ kind: 'nodeDrained', node: ref, rules, pods, tolerantIds });
    node.bootId = drained.node?.bootId ?? node.bootId;
    node.residents = drained.node?.residents ?? node.residents;
  }

  async after(event: HookEvent, machine: MachineState): Promise<void> {
    if (!this.node || machine === 'off') return;
    const { ref: node, bootId: oldBootId, residents } = this.node;
    const isGone = machine === 'destroyed' && !(await this.reach({ kind: 'nodeGone', node, oldBootId })).exists;
    if (!isGone) {
      if (machine !== 'untouched') await this.reach({ kind: 'nodeReady', node, oldBootId, residents });
      else if (this.powersOn && !event.errorType) await this.reach({ kind: 'nodeReady', node });
      await this.reach({ kind: 'nodeUncordoned', node, owner: this.owner, namespace: this.namespace });
    }
    this.context.report.leftBehind.delete(this.title);
  }

  /** Undefined if the operation is no matter for the cluster. */
  private async find(event: HookEvent): Promise<FoundNode | undefined> {
    const { context, cloud, namespace } = this;
    const { id: machineId, name: machineName } = event.target;
    if (!machineId || !(takesDown(event) || this.powersOn)) return undefined;
    const machine = { id: machineId, name: machineName, tenancy: context.report.target?.facts?.tenancy };
    const { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, deleteLocalData } = this.spec;
    const keepLocalData = destroysMachine(event) && !deleteLocalData;
    const rules = { evictUnmanagedPods, deleteEmptyDirData, leaveTolerantPods, keepLocalData };
    const drain = takesDown(event) ? rules : undefined;
    const { next, facts } = await context.observe(
      { kind: 'nodeFound', machine, nodeName: this.spec.node, drain, namespace },
      { cloud },
    );
    if (next.kind === 'refuse') throw new Refusal(next.type, next.message);
    const { id, name, node } = facts as Required<Facts>;
    const { cordonedBy } = node;
    const isLeft = cordonedBy !== undefined && (cordonedBy === this.owner || (await isClosed(cordonedBy)));
    return { ...node, ref: { id, name }, rules, leftBy: isLeft ? cordonedBy : undefined };
  }

  private async reach(goal: NodeGoal): Promise<Facts> {
    const { phase } = this.context.progress.status;
    return (await reconcile(this.context, goal, { phase, cloud: this.cloud })).observation.facts;
  }
}

function actionsOn({ effects, target }: HookEvent): string[] {
  return effects.filter(({ kind }) => kind === target.kind).map(({ action }) => action);
}

function takesDown(event: HookEvent): boolean {
  return actionsOn(event).length > 0;
}

function destroysMachine(event: HookEvent): boolean {
  return actionsOn(event).some((action) => action !== 'stop');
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

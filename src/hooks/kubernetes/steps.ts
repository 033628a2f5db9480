import { KUBERNETES_CLOUD_PREFIX, type NodeGoal, type NodeRef } from '../../model/stored/kubernetes';
import type { Facts } from '../../model/stored/observation';
import type { HookSpec } from '..';
import type { AfterCall, AfterResult, HookCall, HookPlan, RunningHook } from '../definition';
import type { HookRun } from '../run';
import { findNode, type FoundNode, planKubernetes, takesDown, withRemembered } from './plan';

/** Drains a machine's Node before it goes down, and uncordons or deletes the Node afterwards. */
export class KubernetesSteps implements RunningHook {
  hasLostMark = false;
  private readonly cloud: string;
  /** From the before half on. */
  private node?: FoundNode;
  private drains = false;

  constructor(
    private readonly run: HookRun,
    private readonly spec: HookSpec<'kubernetes'>,
  ) {
    this.cloud = KUBERNETES_CLOUD_PREFIX + spec.context;
  }

  plan({ machine }: HookCall): Promise<HookPlan> {
    return planKubernetes(this.run, this.spec, machine);
  }

  async before(call: HookCall): Promise<void> {
    const { machine } = call;
    this.drains = takesDown(machine);
    // Found again, as the hooks ahead of this one may have taken hours.
    const node = (this.node = await findNode(this.run, this.spec, machine));
    if (!node || node.isMissing || !(this.drains || node.leftBy)) return;
    const cordon = await this.cordon(node.ref, node.leftBy);
    if (!cordon.node?.cordonedBy || (node.cordoned && !node.leftBy)) this.run.leftBehind.delete(this.cloud);
    await this.confirm(call);
  }

  /** A pod may have come since the drain, or the Node may have rebooted by itself. */
  async confirm({ machine }: HookCall): Promise<void> {
    const { node } = this;
    if (!node || node.isMissing || !this.drains || machine.disrupted) return;
    const { ref, rules, pods = 0, tolerantIds } = node;
    const drained = await this.reach({ kind: 'nodeDrained', node: ref, rules, pods, tolerantIds });
    node.bootId = drained.node?.bootId ?? node.bootId;
    node.residents = withRemembered(drained.node?.residents ?? node.residents, machine.memory);
  }

  async after({ machine, state, failed, healthy }: AfterCall): Promise<AfterResult | void> {
    if (!this.node) return;
    const { ref: node, bootId: oldBootId, residents, cordoned } = this.node;
    const { workflowId: owner, namespace, leftBehind } = this.run;
    if (state === 'destroyed' && (await this.delete(this.node))) return;
    if (!healthy) return { keptOut: this.drains || cordoned };

    if (state === 'reimaged') await this.awaitRejoin(this.node);
    if (state === 'maintained') {
      await this.reach({ kind: 'nodeReady', node, residents: residents?.map(({ id }) => ({ id })) });
    } else if (state !== 'untouched') await this.reach({ kind: 'nodeReady', node, oldBootId, residents });
    else if (machine.powerRequest === 'on' && !failed) {
      // With no boot, the containers may be the same ones.
      await this.reach({ kind: 'nodeReady', node, residents: withRemembered([], machine.memory) });
    }
    await this.reach({ kind: 'nodeUncordoned', node, owner, namespace });
    leftBehind.delete(this.cloud);
  }

  /** A new Node has no cordon, so it gets one until the pods that belong on it are ready. */
  private async awaitRejoin(old: FoundNode): Promise<void> {
    const { ref: node, bootId: oldBootId, residents = [] } = old;
    if (!(await this.delete(old)) || residents.length === 0) return;
    const { id = '' } = await this.reach({ kind: 'nodeReady', node, oldBootId });
    await this.cordon({ ...node, id });
    this.hasLostMark = false;
  }

  /** False if the machine has already joined again under the old Node, which then stays. */
  private async delete({ ref: node, bootId: oldBootId, isMissing }: FoundNode): Promise<boolean> {
    if (!isMissing && (await this.reach({ kind: 'nodeGone', node, oldBootId })).exists) return false;
    this.run.leftBehind.delete(this.cloud);
    this.hasLostMark = true;
    return true;
  }

  private cordon(node: NodeRef, takeOverFrom?: string): Promise<Facts> {
    const { workflowId: owner, namespace, leftBehind } = this.run;
    leftBehind.set(this.cloud, `Node ${node.name} is cordoned, until setPower on runs with the same hooks`);
    return this.reach({ kind: 'nodeCordoned', node, owner, namespace, takeOverFrom });
  }

  private async reach(goal: NodeGoal): Promise<Facts> {
    return (await this.run.reach(goal, { cloud: this.cloud })).facts;
  }
}

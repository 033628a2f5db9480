import { KUBERNETES_CLOUD_PREFIX, type NodeGoal } from '../../model/stored/kubernetes';
import type { Facts } from '../../model/stored/observation';
import type { HookSpec } from '..';
import type { AfterCall, HookCall, HookPlan, HookSteps } from '../definition';
import type { HookRun } from '../run';
import { findNode, type FoundNode, planKubernetes, takesDown } from './plan';

/** Drains a machine's Node before it goes down, and uncordons or deletes the Node afterwards. */
export class KubernetesSteps implements HookSteps {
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
    if (!node || !(this.drains || node.leftBy)) return;
    const { leftBehind } = this.run;
    leftBehind.set(this.cloud, `Node ${node.ref.name} is cordoned, until setPower on runs with this hook`);
    const cordon = await this.reach({
      kind: 'nodeCordoned',
      node: node.ref,
      owner: this.run.workflowId,
      namespace: this.run.namespace,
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
      await this.reach({ kind: 'nodeUncordoned', node, owner: this.run.workflowId, namespace: this.run.namespace });
    }
    this.run.leftBehind.delete(this.cloud);
  }

  private async reach(goal: NodeGoal): Promise<Facts> {
    return (await this.run.reach(goal, { cloud: this.cloud })).facts;
  }
}

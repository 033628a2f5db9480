import type { Effect, ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { distinct } from '../model/effects';
import { destroys } from '../model/goals';
import type { PowerRequest } from '../model/stored/goal';
import { hookDefinition, type HookSpec, type InWorkflow } from '.';
import { planCommand } from './command/plan';
import type { HookCall, HookPlan, Machine, Worker } from './definition';
import { planHypervisor } from './hypervisor/plan';
import { planKubernetes } from './kubernetes/plan';
import type { HookReader } from './run';
import { planWorkflow } from './workflow/plan';

// What one operation and a selection share in planning their hooks.

type Planner<Spec> = (reader: HookReader, spec: Spec, machine: Machine) => Promise<HookPlan>;

const planners: { [Type in InWorkflow]: Planner<HookSpec<Type>> } = {
  workflow: planWorkflow,
  kubernetes: planKubernetes,
  hypervisor: planHypervisor,
  command: planCommand,
};

/** The plan of any type of hook, with no workflow. */
export async function planOnWorker(reader: HookReader, call: HookCall, worker: Worker<HookSpec>): Promise<HookPlan> {
  const { spec } = worker;
  const { onWorker } = hookDefinition(spec);
  return onWorker
    ? onWorker.plan(call, worker)
    : planners[spec.type as InWorkflow](reader, spec as never, call.machine);
}

/** Empty if the hooks have no reason to run. */
export async function plansIfDue(
  writes: boolean,
  { powerRequest, staysOut, planned, isRedeployed }: Machine,
  wasLeftOut: boolean,
  planners: (() => Promise<HookPlan>)[],
): Promise<HookPlan[]> {
  if (!writes && powerRequest !== 'on') return [];
  const plans: HookPlan[] = [];
  for (const plan of planners) plans.push(await plan());
  if (staysOut && (planned !== 'destroy' || isRedeployed))
    return plans.map((plan) => (plan.mark ? { ...plan, after: [`Go on keeping work off ${plan.mark}.`] } : plan));
  return writes || wasLeftOut || plans.some(({ hasLeftovers }) => hasLeftovers) ? plans : [];
}

/** A reboot of a machine that is off is a start, and so is a deployment on one that was left out. */
export function powerRequestOf(
  { planned, powerRequest, isRedeployed }: Machine,
  wasLeftOut: boolean,
): PowerRequest | undefined {
  return planned === 'nothing' && (powerRequest === 'reboot' || (isRedeployed && wasLeftOut)) ? 'on' : powerRequest;
}

export function worstOf(effects: Effect[], kind: ResourceKind): Machine['planned'] {
  const actions = effects.filter((effect) => effect.kind === kind).map(({ action }) => action);
  return actions.some(destroys) ? 'destroy' : actions.length > 0 ? 'stop' : 'nothing';
}

export function stepsAround(plans: HookPlan[], steps: string[]): string[] {
  return [...plans.flatMap(({ before }) => before), ...steps, ...plans.toReversed().flatMap(({ after }) => after)];
}

export function withEffectsOf(plans: HookPlan[], effects: Effect[]): Effect[] {
  return distinct([...effects, ...plans.flatMap((plan) => plan.effects ?? [])]);
}

export function warningOf(plans: HookPlan[]): string | undefined {
  return [...new Set(plans.flatMap(({ warning }) => warning ?? []))].join(' ') || undefined;
}

export function hookFailure(title: string, message: string, requestId?: string): Refusal {
  return new Refusal('HookFailed', `the hook ${title} failed: ${message}`, requestId);
}

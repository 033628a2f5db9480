import { hookActivity } from '../workflows/engine/activities';
import { repeating } from '../workflows/engine/scopes';
import { releasedWebhookSteps } from '../workflows/replay/webhook-hook';
import { hookDefinition, type HookSpec, hookTitle, type InWorkflow } from '.';
import { commandSteps } from './command/steps';
import type {
  AfterResult,
  BeforeResult,
  HookCall,
  HookPlan,
  HookStep,
  HookSteps,
  RunningHook,
  WorkerSteps,
} from './definition';
import { HypervisorSteps } from './hypervisor/steps';
import { KubernetesSteps } from './kubernetes/steps';
import type { HookRun } from './run';
import { workflowSteps } from './workflow/steps';

/** The types that have no `onWorker`. A change to their commands must keep old histories replaying. */
const inWorkflow: { [Type in InWorkflow]: (run: HookRun, spec: HookSpec<Type>) => HookSteps } = {
  workflow: workflowSteps,
  kubernetes: (run, spec) => new KubernetesSteps(run, spec),
  hypervisor: (run, spec) => new HypervisorSteps(run, spec),
  command: commandSteps,
};

/** A hook's steps as a workflow runs them. They serve one run, so they can remember what they did. */
export function stepsOf(run: HookRun, spec: HookSpec): RunningHook {
  const { onWorker } = hookDefinition(spec);
  if (!onWorker) return inWorkflow[spec.type as InWorkflow](run, spec as never);
  return releasedWebhookSteps(run, spec) ?? asActivities(run, spec, onWorker);
}

function asActivities(run: HookRun, spec: HookSpec, steps: WorkerSteps<HookSpec>): RunningHook {
  const ask = <T>(step: HookStep, call: HookCall, summary: string): Promise<T> =>
    hookActivity<T>('runHook', summary, { spec, id: run.id, step, call });
  const half = <T>(call: HookCall): Promise<T> => {
    const { summary, activity } = steps.describe(spec, call.event.event);
    run.show({ activity });
    return ask(call.event.event, call, summary);
  };
  let stopRepeating: (() => Promise<void>) | undefined;
  return {
    isOnlyAfter: steps.isOnlyAfter?.(spec),
    plan: (call) => ask<HookPlan>('plan', call, `Plan the hook ${hookTitle(spec)}`),
    async before(call) {
      const result = await half<BeforeResult | undefined>(call);
      const summary = `Renew the hook ${hookTitle(spec)}`;
      if (result) stopRepeating = repeating(result.repeatAfterMs, summary, () => ask('before', call, summary));
    },
    confirm: steps.confirm && ((call) => ask('confirm', call, `Confirm the hook ${hookTitle(spec)}`)),
    async after(call) {
      if (stopRepeating) await stopRepeating();
      return half<AfterResult | void>(call);
    },
  };
}

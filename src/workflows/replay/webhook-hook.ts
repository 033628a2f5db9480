import type { HookSpec } from '../../hooks';
import type { HookCall, HookSteps } from '../../hooks/definition';
import type { HookRun } from '../../hooks/run';
import { webhook, webhookPlan } from '../../hooks/webhook';
import { hookActivity } from '../engine/activities';

/** Before `runHook`, a webhook's plan took no activity, and each half was a `callWebhook`. */
export function releasedWebhookSteps(run: HookRun, spec: HookSpec): HookSteps | undefined {
  if (spec.type !== 'webhook' || run.has('hookActivity')) return undefined;
  const post = ({ event: body }: HookCall): Promise<void> => {
    const { summary, activity } = webhook.onWorker.describe(spec, body.event);
    run.show({ activity });
    return hookActivity('callWebhook', summary, { name: spec.name, id: `${run.id}-${body.event}`, body });
  };
  return { plan: () => webhookPlan(spec.name), before: post, after: post };
}

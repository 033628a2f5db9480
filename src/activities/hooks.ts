import { hookDefinition, hookTitle } from '../hooks';
import type { AfterCall } from '../hooks/definition';
import type { HookActivities } from '../model/stored/activities';
import type { Clouds } from '../providers/registry';
import { ageing } from './ageing';
import { callingProvider } from './failed-calls';

export function hookActivities(clouds: Clouds): HookActivities {
  return {
    runHook: ageing(({ spec, id, step, call }) =>
      callingProvider(hookTitle(spec), async ({ context }) => {
        const worker = { spec, id, clouds, signal: context.cancellationSignal };
        return hookDefinition(spec).onWorker?.[step]?.(call as AfterCall, worker);
      }),
    ),

    callWebhook: ageing(({ name, id, body }) =>
      callingProvider(`webhook ${name}`, ({ context }) =>
        clouds.webhook(name).post(id, body, context.cancellationSignal),
      ),
    ),
  };
}

import { setTimeout as sleep } from 'node:timers/promises';
import { hookDefinition, hookTitle } from '../hooks';
import type { AfterCall } from '../hooks/definition';
import type { HookActivities } from '../model/stored/activities';
import type { Clouds } from '../providers/registry';
import { showingActivity } from './activity-line';
import { ageing } from './ageing';
import { callingProvider } from './failed-calls';

export function hookActivities(clouds: Clouds): HookActivities {
  return {
    runHook: ageing(({ spec, id, step, call }) =>
      callingProvider(hookTitle(spec), (heartbeat) =>
        showingActivity(heartbeat, async (show) => {
          const signal = heartbeat.context.cancellationSignal;
          const pause = async (ms: number, activity: string, isBlocked = false): Promise<void> => {
            show(activity, isBlocked);
            await sleep(ms, undefined, { signal });
            heartbeat.endIfAged();
          };
          const worker = { spec, id, clouds, signal, pause, notes: (heartbeat.notes.hook ??= {}) };
          return hookDefinition(spec).onWorker?.[step]?.(call as AfterCall, worker);
        }),
      ),
    ),

    callWebhook: ageing(({ name, id, body }) =>
      callingProvider(`webhook ${name}`, ({ context }) =>
        clouds.webhook(name).post(id, body, context.cancellationSignal),
      ),
    ),
  };
}

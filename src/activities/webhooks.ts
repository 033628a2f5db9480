import type { HookActivities } from '../model/stored/activities';
import type { Clouds } from '../providers/registry';
import { ageing } from './ageing';
import { callingProvider } from './failed-calls';

export function webhookActivities(clouds: Clouds): HookActivities {
  return {
    callWebhook: ageing(({ name, id, body }) =>
      callingProvider(`webhook ${name}`, ({ context }) =>
        clouds.webhook(name).post(id, body, context.cancellationSignal),
      ),
    ),
  };
}

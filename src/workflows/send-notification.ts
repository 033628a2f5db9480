import { log, metricMeter, proxyActivities, uuid4 } from '@temporalio/workflow';
import { messageOf } from '../contract/text';
import type { HookActivities } from '../model/stored/activities';
import type { Notification } from '../model/stored/reporting';
import { summaryOf } from '../model/ui-text';

/** A workflow of its own, so that a receiver that is down neither delays a result nor loses the news at once. */
export async function sendNotification({ webhooks, body }: Notification): Promise<void> {
  const id = uuid4();
  const post = async (name: string): Promise<void> => {
    const { callWebhook } = proxyActivities<HookActivities>({
      summary: summaryOf(`Tell webhook ${name}: ${body.event}`),
      startToCloseTimeout: '30s',
      scheduleToCloseTimeout: '30m',
      retry: { maximumInterval: '10s' },
    });
    try {
      await callWebhook({ name, id, body });
    } catch (error) {
      const { event, workflowId: about } = body;
      log.error('A notification was not delivered', { webhook: name, event, about, error: rootCauseOf(error) });
      metricMeter
        .createCounter('rackhand_notifications_lost', undefined, 'Notifications that a webhook did not take')
        .add(1, { webhook: name });
    }
  };
  await Promise.all(webhooks.map(post));
}

function rootCauseOf(error: unknown): string {
  return error instanceof Error && error.cause ? rootCauseOf(error.cause) : messageOf(error);
}

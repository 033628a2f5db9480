import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { NotifyEvent } from '../../contract/notify';
import { oneLine } from '../../contract/text';
import type { Notification } from '../../model/stored/reporting';
import { forChat, withoutFullStop } from '../../model/ui-text';
import type { Clouds } from '../../providers/registry';
import { unless } from '../runs';

const MAX_TEXT_LENGTH = 1800;

export interface News {
  /** All news with one key is sent once, however many workers notice it. */
  key: string;
  /** The workflow has told it as this event, whose webhooks need not hear it again. */
  toldAs?: NotifyEvent;
  text: string;
  workflowId: string;
  workflow: string;
  [fact: string]: unknown;
}

/** Sends `needs-attention` for a workflow that cannot send it itself. */
export async function announce(
  client: Client,
  clouds: Clouds,
  taskQueue: string,
  { key, toldAs, ...news }: News,
): Promise<void> {
  const event = 'needs-attention';
  const told = toldAs ? clouds.notified(toldAs) : [];
  const webhooks = clouds.notified(event).filter((name) => !told.includes(name));
  if (webhooks.length === 0) return;
  const text = forChat(`${withoutFullStop(oneLine(news.text, MAX_TEXT_LENGTH))}. Workflow ${news.workflowId}`);
  await client.workflow
    .start('sendNotification', {
      workflowId: `rackhand-notify:${key}`,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue,
      args: [{ webhooks, body: { event, ...news, text } } satisfies Notification],
    })
    .catch(unless(WorkflowExecutionAlreadyStartedError));
}

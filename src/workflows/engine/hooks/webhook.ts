import type { HookEvent, HookSpecOf } from '../../../contract/hooks';
import { webhooks } from '../activities';
import type { HookType } from './hook';

export const webhook: HookType<HookSpecOf<'webhook'>> = ({ progress }, { name }, { id }) => {
  const title = `webhook ${name}`;
  const post = async (body: HookEvent): Promise<void> => {
    progress.set({ activity: `Waiting for ${title} to accept "${body.event}"` });
    await webhooks(`Tell ${title}: ${body.event}`).callWebhook({ name, id: `${id}-${body.event}`, body });
  };
  return {
    title,
    plan: () => ({ before: [`Ask ${title} to go on.`], after: [`Tell ${title} how it ended.`] }),
    before: post,
    after: post,
  };
};

import { z } from 'zod';
import { label } from '../contract/fields';
import { notifyEvents } from '../contract/notify';
import type { ConfigNode } from './file';
import { httpUrl, text } from './values';

export const chatFormat = z.enum(['slack', 'teams', 'google-chat']);
export type ChatFormat = z.output<typeof chatFormat>;

export const webhookSchema = z
  .strictObject({
    url: text.optional().describe('Where to POST'),
    urlEnv: text.optional().describe('The variable that holds the URL, where the URL is the secret'),
    urlFile: text.optional().describe('The file that holds the URL, where the URL is the secret'),
    secretEnv: text.optional().describe('The variable that holds the signing secret'),
    secretFile: text.optional().describe('The file that holds the signing secret'),
    format: chatFormat.optional().describe("Post a message for this chat service, in place of the event's fields"),
  })
  .refine(
    ({ url, urlEnv, urlFile }) => [url, urlEnv, urlFile].filter(Boolean).length === 1,
    'must have exactly one of url, urlEnv and urlFile',
  );

export const notifySchema = z.strictObject({
  webhook: label.describe('A name under `webhooks`'),
  on: z.array(z.enum(notifyEvents)).min(1, 'must list at least one event'),
});

/** `webhooks` and `notify` in rackhand.yaml. Secrets are read only when a webhook is used. */
export interface Webhooks {
  entries: Map<string, ConfigNode>;
  notify: z.output<typeof notifySchema>[];
}

/** Throws `ConfigError`. */
export function webhooksIn(root: ConfigNode | undefined): Webhooks {
  const entries = new Map(root?.at('webhooks').keys.map((name) => [name, root.at('webhooks', name)]));
  for (const entry of entries.values()) {
    entry.parse(webhookSchema);
    entry.at('url').parse(httpUrl.optional());
  }
  const notify = (root?.at('notify').items ?? []).map((node) => {
    const rule = node.parse(notifySchema);
    if (entries.has(rule.webhook)) return rule;
    throw node.at('webhook').problem(`is not under "webhooks" (known: ${[...entries.keys()].join(', ') || 'none'})`);
  });
  return { entries, notify };
}

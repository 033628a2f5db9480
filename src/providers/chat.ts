import type { ChatFormat } from '../config/webhooks';
import type { HookEvent } from '../contract/hooks';
import { oneLine } from '../contract/text';
import { forChat } from '../model/ui-text';

/** Slack splits a message at 4,000 characters. Teams takes 28 KB, and Google Chat 32,000 bytes. */
const MAX_TEXT_LENGTH = 3000;
const ZERO_WIDTH_SPACE = '\u200b';
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };
/** Teams' workflows run there, and so do flows of people's own, which read the event's fields. */
const POWER_AUTOMATE = /\.(logic\.azure\.(com|us)|api\.powerplatform\.com)$/;

/** A notification, or the event of a `webhook` hook. */
type News = Partial<HookEvent> & { text?: string };

const messages: Record<ChatFormat, (text: string) => object> = {
  slack: (text) => ({
    text: text.replace(/[&<>]/g, (character) => ENTITIES[character] ?? ''),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  }),
  // It has no escapes, and reads `<users/all>` as a mention.
  'google-chat': (text) => ({
    text: `\`\`\`${text.replaceAll('`', "'").replaceAll('<', `<${ZERO_WIDTH_SPACE}`)}\`\`\``,
  }),
  // Unlike a TextBlock, a TextRun is not read as Markdown. Both evaluate `{{DATE(…)}}`.
  teams: (text) => {
    const inlines = [{ type: 'TextRun', text: text.replace(/\{(?=\{)/g, `{${ZERO_WIDTH_SPACE}`) }];
    const content = {
      $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
      type: 'AdaptiveCard',
      version: '1.2',
      body: [{ type: 'RichTextBlock', inlines }],
    };
    const card = { contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content };
    return { type: 'message', attachments: [card] };
  },
};

/** The format of a service that would drop or refuse any other. */
export function formatAt({ hostname }: URL): ChatFormat | undefined {
  if (hostname === 'chat.googleapis.com') return 'google-chat';
  return hostname.endsWith('.webhook.office.com') ? 'teams' : undefined;
}

/** What to post to this URL. */
export function bodyFor(url: URL, format: ChatFormat | undefined, news: News): object {
  if (format) return messages[format](textOf(news));
  return POWER_AUTOMATE.test(url.hostname) ? { ...news, ...messages.teams(textOf(news)) } : news;
}

/** A Teams connector answers 200 also for a message that it has dropped, and gives the real status in words. */
export function statusInTeamsReply(words: string): number | undefined {
  const status = /endpoint returned HTTP error ([45]\d\d)/i.exec(words)?.[1];
  if (status) return Number(status);
  return /delivery failed/i.test(words) ? 502 : undefined;
}

function textOf({ text, event, workflow, workflowId, cloud, target, outcome, errorType }: News): string {
  const subject = `${workflow} of ${target?.name ?? target?.id ?? 'a new host'} on ${cloud}`;
  const news = event === 'before' ? 'is about to begin' : `has ended as ${errorType ?? outcome}`;
  return oneLine(text ?? forChat(`${subject} ${news}. Workflow ${workflowId}`), MAX_TEXT_LENGTH);
}

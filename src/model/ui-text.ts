import { bareId } from '../contract/ids';
import { oneLine } from '../contract/text';

/** Temporal refuses a summary over 400 bytes, quotes and escapes included. */
const MAX_SUMMARY_BYTES = 300;
const PLAIN_WORDS = /^[A-Za-z][A-Za-z0-9]*(?:(?:[ /-]|[:,] )[A-Za-z0-9]+)*$/;
const MENTION = /\b(server|host|volume|node|machine|device) ([^\s,;()]*[^\s,;().:])/gi;

/** The UI shows the summaries of activities and timers as plain text, so they need only fit. */
export function summaryOf(text: string): string {
  let bytes = 0;
  let summary = '';
  for (const character of oneLine(text, MAX_SUMMARY_BYTES)) {
    bytes += character > '~' ? 4 : /["\\]/.test(character) ? 2 : 1;
    if (bytes > MAX_SUMMARY_BYTES) return `${summary}…`;
    summary += character;
  }
  return summary;
}

/** A workflow's own summary must fit too, and is rendered as markdown. */
export function staticSummaryOf(text: string): string {
  const summary = summaryOf(defused(text));
  return PLAIN_WORDS.test(summary) ? summary : inert(summary);
}

/** Current details render links and raw HTML, except inside a code span. */
export function inert(text: string, maxLength = 600): string {
  return `\`${defused(oneLine(text, maxLength)) || ' '}\``;
}

/** Without what could end a code span or a table's cell. */
function defused(text: string): string {
  return text.replaceAll('`', "'").replaceAll('|', '¦');
}

/** For people: "server web-1" in place of "server 6f1c…". `names` are by bare ID. */
export function withNames(text: string, names: ReadonlyMap<string, string>): string {
  return text.replace(MENTION, (_, kind: string, id: string) => `${kind} ${names.get(bareId(id)) ?? id}`);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function withoutFullStop(text: string): string {
  return text.replace(/[.\s]+$/, '');
}

/** Chat rooms read `<!channel>`, `@all` and `[text](url)` as commands, and a server's name may hold any of them. */
export function forChat(text: string): string {
  return text.replace(/<(?=[!@#]|\w+:)|(?<!\w)@(?=\w)|\](?=\()/g, '$&\u200b');
}

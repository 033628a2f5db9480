import { oneLine } from '../../contract/text';

/** Temporal refuses a summary over 400 bytes, quotes and escapes included. */
const MAX_SUMMARY_BYTES = 300;

/** The UI shows summaries as plain text, so they need only fit. */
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

/** Current details render links and raw HTML, except inside a code span. */
export function inert(text: string, maxLength = 600): string {
  return `\`${oneLine(text, maxLength).replaceAll('`', "'").replaceAll('|', '¦') || ' '}\``;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function withoutFullStop(text: string): string {
  return text.replace(/[.\s]+$/, '');
}

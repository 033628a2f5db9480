import { scrub } from '../config/redaction';
import { oneLine } from '../contract/text';

/** A provider's text, fit for a history. */
export function safe(text: string): string {
  return oneLine(scrub(text), 255);
}

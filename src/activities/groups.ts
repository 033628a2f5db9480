import { scrub } from '../config/redaction';
import { oneLine } from '../contract/text';
import type { Identity } from '../model/stored/observation';

export function groupOf({ zone, tags = [] }: Identity, groupBy: string | undefined): string | undefined {
  if (!groupBy) return undefined;
  const prefix = `${groupBy.slice('tag:'.length)}=`;
  const values = tags.filter((tag) => tag.startsWith(prefix)).map((tag) => tag.slice(prefix.length));
  const group = groupBy === 'zone' ? zone : [...new Set(values)].sort().join(',');
  return group ? safe(group) : undefined;
}

/** For a provider's text that goes into history. */
export function safe(text: string): string {
  return oneLine(scrub(text), 255);
}

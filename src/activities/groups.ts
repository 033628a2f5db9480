import type { Identity } from '../model/stored/observation';
import { safe } from './safe-text';

export function groupOf({ zone, tags = [] }: Identity, groupBy: string | undefined): string | undefined {
  if (!groupBy) return undefined;
  const prefix = `${groupBy.slice('tag:'.length)}=`;
  const values = tags.filter((tag) => tag.startsWith(prefix)).map((tag) => tag.slice(prefix.length));
  const group = groupBy === 'zone' ? zone : [...new Set(values)].sort().join(',');
  return group ? safe(group) : undefined;
}

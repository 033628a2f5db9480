import type { SearchAttributeUpdatePair } from '@temporalio/common';
import { upsertSearchAttributes } from '@temporalio/workflow';
import { type SearchAttributeName, searchAttributes } from '../../contract/search-attributes';
import { jsonBytes } from '../../contract/text';

type Value = string | boolean | string[] | undefined;

/** A run's search attributes. Setting one that the namespace lacks would block the run. */
export class SearchIndex {
  registered: string[] = [];
  private readonly indexed = new Map<string, string | undefined>();

  isOutdated(name: SearchAttributeName, value: Value): boolean {
    return this.registered.includes(name) && this.indexed.get(name) !== JSON.stringify(value);
  }

  /** An upsert costs a history event, so only changes are sent. */
  update(values: Record<SearchAttributeName, Value>): void {
    const changes: SearchAttributeUpdatePair[] = [];
    for (const [name, given] of Object.entries(values) as [SearchAttributeName, Value][]) {
      const value = Array.isArray(given) ? indexable(given) : given;
      if (!this.isOutdated(name, value) || (typeof value === 'string' && !fitsIndex(value))) continue;
      this.indexed.set(name, JSON.stringify(value));
      changes.push({ key: { name, type: searchAttributes[name] }, value: value ?? null } as SearchAttributeUpdatePair);
    }
    if (changes.length > 0) upsertSearchAttributes(changes);
  }
}

/** A value over Temporal's 255 bytes would block the workflow. */
function fitsIndex(value: string): boolean {
  return value.length * (/^[ -~]*$/.test(value) ? 1 : 4) <= 255;
}

/** So would a list over 2 KB, so the last of very many values are left out. */
function indexable(values: string[]): string[] {
  let bytes = 0;
  return values.filter((value) => fitsIndex(value) && (bytes += jsonBytes(value) + 1) <= 1500);
}

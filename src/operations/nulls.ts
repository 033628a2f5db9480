import { z } from 'zod';
import { Refusal } from '../contract/failures';
import { MAX_DEPTH } from '../contract/parse';
import { oneLine } from '../contract/text';
import { hookTypes } from '../hooks';
import { operations } from '.';

/** Each field within these narrows what is chosen. */
const FILTERS = ['select', 'expect', 'constraints'];

/** Without one of these, a job can lose data or take more down than was meant. */
const SAFEGUARDS = [
  ...['dryRun', 'requireApproval', 'approvedEffects', 'planId', 'expect'],
  ...['hooks', 'maintenanceWindow', 'days', 'canary', 'cooldown'],
  ...['concurrency', 'concurrencyPerGroup', 'concurrentGroups', 'group'],
  ...Object.values(hookTypes).flatMap(({ neverNull = [] }) => neverNull),
  ...Object.values(operations).flatMap(({ neverNull }) => neverNull),
];

export const NEEDS_A_VALUE = 'has no value; give it one, or remove it';

/** A template's unset variable gives a null. That counts as absent only where absence is harmless. */
export function needsValue(path: PropertyKey[]): boolean {
  const keys = path.map(String);
  const field = keys.slice(-2).join('.');
  if (field === 'select.includeManaged') return false;
  // The fleet's own workers may know another site by the same cloud name.
  if (field === 'each.taskQueue') return true;
  return SAFEGUARDS.includes(keys.at(-1) ?? '') || keys.slice(0, -1).some((key) => FILTERS.includes(key));
}

export function refuseHarmfulNulls(value: unknown, what: string, path: PropertyKey[] = []): void {
  if (value === null && needsValue(path)) {
    throw new Refusal('InvalidInput', oneLine(`Invalid ${what}: ${z.core.toDotPath(path)}: ${NEEDS_A_VALUE}.`));
  }
  if (typeof value !== 'object' || value === null || path.length > MAX_DEPTH) return;
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    refuseHarmfulNulls(item, what, [...path, key]);
  }
}

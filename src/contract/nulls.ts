import { hookTypes } from '../hooks';

/** Each field within these narrows what is chosen. */
const FILTERS = ['select', 'expect', 'constraints'];

/** Without one of these, a job can lose data or take more down than was meant. */
const SAFEGUARDS = [
  ...['dryRun', 'requireApproval', 'approvedEffects', 'planId', 'expect', 'expectedTenancy'],
  ...['hold', 'keepVolumes', 'erase', 'adopt', 'abandonOnFailure'],
  ...['hooks', 'maintenanceWindow', 'days', 'canary', 'cooldown'],
  ...['concurrency', 'concurrencyPerGroup', 'concurrentGroups', 'group'],
  ...Object.values(hookTypes).flatMap(({ neverNull = [] }) => neverNull),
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

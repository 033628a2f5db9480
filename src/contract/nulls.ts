import { hookTypes } from '../hooks';

/** Each field within these narrows what is chosen. */
const FILTERS = ['select', 'expect', 'constraints'];

/** Without one of these, a job hits more, goes faster, runs elsewhere or checks less. */
const SAFEGUARDS = [
  ...['dryRun', 'requireApproval', 'approvedEffects', 'planId', 'expect', 'expectedTenancy', 'mustExist'],
  ...['hold', 'keepVolumes', 'erase', 'adopt', 'abandonOnFailure', 'idempotencyKey', 'imageChecksum', 'verifyCa'],
  ...['hooks', 'taskQueue', 'maintenanceWindow', 'days', 'canary', 'cooldown'],
  ...['concurrency', 'concurrencyPerGroup', 'concurrentGroups', 'groupBy', 'group'],
  ...Object.values(hookTypes).flatMap(({ neverNull = [] }) => neverNull),
];

export const NEEDS_A_VALUE = 'has no value; give it one, or remove it';

/** A template's unset variable gives a null. That counts as absent only where absence is harmless. */
export function needsValue(path: PropertyKey[]): boolean {
  const keys = path.map(String);
  return SAFEGUARDS.includes(keys.at(-1) ?? '') || keys.slice(0, -1).some((key) => FILTERS.includes(key));
}

/** MAAS's machine statuses, each at the index of its code. */
const STATUSES = [
  'New',
  'Commissioning',
  'Failed commissioning',
  'Missing',
  'Ready',
  'Reserved',
  'Deployed',
  'Retired',
  'Broken',
  'Deploying',
  'Allocated',
  'Failed deployment',
  'Releasing',
  'Releasing failed',
  'Disk erasing',
  'Failed disk erasing',
  'Rescue mode',
  'Entering rescue mode',
  'Failed to enter rescue mode',
  'Exiting rescue mode',
  'Failed to exit rescue mode',
  'Testing',
  'Failed testing',
] as const;

export type Status = (typeof STATUSES)[number] | 'unknown';

/** The code decides, even an unknown one. The name counts only where there is no code. */
export function statusOf(code: number | null | undefined, name: string | null | undefined): Status {
  if (typeof code === 'number') return STATUSES[code] ?? 'unknown';
  const folded = name?.trim().toLowerCase();
  return STATUSES.find((status) => status.toLowerCase() === folded) ?? 'unknown';
}

export function isAmong(status: Status, ...statuses: Status[]): boolean {
  return statuses.includes(status);
}

/** MAAS is at work and will leave this status by itself, or may for all we know. */
export function isChanging(status: Status): boolean {
  return (
    isBeingReleased(status) ||
    isAmong(status, 'Commissioning', 'Testing', 'Deploying', 'Entering rescue mode', 'Exiting rescue mode', 'unknown')
  );
}

export function isBeingReleased(status: Status): boolean {
  return isAmong(status, 'Disk erasing', 'Releasing');
}

export function isFailed(status: Status): boolean {
  return status === 'Broken' || /failed/i.test(status);
}

export const notifyEvents = ['failed', 'halted', 'abandoned', 'awaiting-approval', 'holding'] as const;

export type NotifyEvent = (typeof notifyEvents)[number];

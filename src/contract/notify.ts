export const notifyEvents = [
  'failed',
  'halted',
  'abandoned',
  'awaiting-approval',
  'holding',
  'needs-attention',
] as const;

export type NotifyEvent = (typeof notifyEvents)[number];

/** What these activities were once called. Stored histories still schedule them so, and a worker serves both names. */
export const formerNames = {
  observe: 'look',
  gatedWrite: 'write',
  awaitChange: 'waitForChange',
  awaitMemberQueued: 'awaitQueued',
  awaitMemberEnding: 'awaitEnding',
} as const;

export type RenamedActivity = keyof typeof formerNames;

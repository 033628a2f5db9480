export const exitCodes = {
  ok: 0,
  /** The command ran, and what it found is bad. */
  failed: 1,
  /** The command could not run: bad usage or settings, or no Temporal. */
  trouble: 2,
  /** The workflow was cancelled or terminated, or its plan was declined. */
  stopped: 3,
  interrupted: 130,
} as const;

import { rm } from 'node:fs/promises';

/** A command outlives whoever started it, so one may still write here. `rmSync` would not list the folder again. */
export function removeFolder(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 10 });
}

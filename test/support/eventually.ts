import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `read` gives something truthy, and returns it. An error counts as "not yet" until the time is up. */
export async function eventually<T>(read: () => T | Promise<T>, what = read.toString(), limitMs = 60_000) {
  const giveUpAt = Date.now() + limitMs;
  let cause: unknown;
  for (let gap = 20; Date.now() < giveUpAt; gap = Math.min(gap * 1.5, 250)) {
    try {
      const value = await read();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(gap);
  }
  throw new Error(`Gave up waiting for: ${what}${cause ? `\nLast: ${String(cause)}` : ''}`);
}

import { once } from 'node:events';

/** Aborts when the process is asked to stop, or when the parent that forked it is gone. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  // The handlers stay, since npm passes on a Ctrl-C that the terminal has already sent.
  for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP', 'disconnect']) process.on(event, () => controller.abort());
  return controller.signal;
}

export async function aborted(signal: AbortSignal): Promise<undefined> {
  if (!signal.aborted) await once(signal, 'abort');
}

/** Throws the signal's reason if it aborts first. The work itself goes on. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return Promise.race([work, aborted(signal).then(() => Promise.reject(signal.reason as Error))]);
}

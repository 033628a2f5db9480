import { CancellationScope, isCancellation, sleep } from '@temporalio/workflow';
import { summaryOf } from '../../model/ui-text';

export const INTERRUPTED = Symbol('interrupted');

/** Runs `work`, cancelling it if `interruption` ends first, and then waiting for it to wind up. */
export async function until<T>(
  interruption: () => Promise<unknown>,
  work: () => Promise<T>,
): Promise<T | typeof INTERRUPTED> {
  const outer = CancellationScope.current();
  const scope = new CancellationScope();
  const stopWatching = inBackground(async () => {
    await interruption();
    scope.cancel();
  });
  try {
    return await scope.run(work);
  } catch (error) {
    if (isCancellation(error) && scope.consideredCancelled && !outer.consideredCancelled) return INTERRUPTED;
    throw error;
  } finally {
    stopWatching();
  }
}

export function within<T>(ms: number, summary: string, work: () => Promise<T>): Promise<T | typeof INTERRUPTED> {
  return until(() => pause(ms, summary), work);
}

/** Starts a watch, and returns the function that ends it. It also ends when `parent` is cancelled. */
export function inBackground(watch: () => Promise<void>, parent = CancellationScope.current()): () => void {
  const scope = new CancellationScope({ cancellable: true, parent });
  // Watches are timers, conditions and activities that retry for ever: only cancellation rejects them.
  scope.run(watch).catch(() => undefined);
  return () => scope.cancel();
}

/** Repeats `work`, whether it fails or the run is cancelled. The function that ends this waits for work under way. */
export function repeating(gapMs: number, summary: string, work: () => Promise<unknown>): () => Promise<void> {
  const scope = new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
  const loop = scope.run(async () => {
    while (!scope.consideredCancelled)
      await pause(gapMs, summary)
        .then(work)
        .catch(() => undefined);
  });
  return () => (scope.cancel(), loop);
}

export function pause(ms: number, summary: string): Promise<void> {
  return sleep(ms, { summary: summaryOf(summary) });
}

/** Ends the current scope's work if it was cancelled during a step that ignores cancellation. */
export async function stopIfCancelled(): Promise<void> {
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) await scope.cancelRequested;
}

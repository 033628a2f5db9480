import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { HOUR } from '../../contract/duration';
import { withoutFullStop } from '../../model/ui-text';
import type { Context } from './context';
import { refusalFrom } from './failures';
import { INTERRUPTED, within } from './scopes';

const CLEAN_UP_LIMIT_MS = HOUR;

/**
 * Runs `work`, and then, however it ends, what it pushed on the undo stack, newest first. An undo that fails does
 * not stop the others, and fails only work that had succeeded.
 */
export async function unwinding<T>({ undo: stack }: Context, work: () => Promise<T>): Promise<T> {
  const depth = stack.length;
  let result: T | undefined;
  let failure: { error: unknown } | undefined;
  try {
    result = await work();
  } catch (error) {
    failure = { error };
  }
  for (const undo of stack.splice(depth).reverse()) {
    await CancellationScope.nonCancellable(() => undo(failure)).catch((error: unknown) => (failure ??= { error }));
  }
  if (failure) throw failure.error;
  return result as T;
}

/** Whether the run was cancelled or ran out of time, as opposed to being refused or failing. */
export function wasInterrupted(failure: { error: unknown } | undefined): boolean {
  return failure !== undefined && isCancellation(failure.error);
}

/** An undo that writes. It has an hour and attempts of its own; if it fails, the report says so. Returns whether it ended well. */
export async function cleanUp(context: Context, what: string, work: () => Promise<unknown>): Promise<boolean> {
  const { leftBehind } = context.report;
  context.progress.set({ phase: 'cleaning-up', errorCount: 0, nextRetryAt: undefined });
  try {
    const result = await within(CLEAN_UP_LIMIT_MS, `Limit for ${what}`, work);
    if (result !== INTERRUPTED) return true;
    leftBehind.set(what, `${what} did not end within an hour`);
  } catch (error) {
    leftBehind.set(what, `${what} failed: ${withoutFullStop(refusalFrom(error).message)}`);
  }
  return false;
}

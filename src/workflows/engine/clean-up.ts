import { CancellationScope } from '@temporalio/workflow';
import { HOUR } from '../../contract/duration';
import { refusalFrom } from './failures';
import type { Context } from './context';
import { INTERRUPTED, within } from './scopes';
import { withoutFullStop } from '../../model/ui-text';

const CLEAN_UP_LIMIT_MS = HOUR;

/** Clean-up outlives cancellation and the deadline. If it fails, the workflow's ending says so. */
export function cleanUp(context: Context, what: string, work: () => Promise<unknown>): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const { activity } = context.progress.status;
    context.progress.set({ phase: 'cleaning-up', errorCount: 0, nextRetryAt: undefined });
    try {
      const result = await within(CLEAN_UP_LIMIT_MS, `Limit for ${what}`, work);
      if (result === INTERRUPTED) context.report.leftBehind.set(what, `${what} did not end within an hour`);
    } catch (error) {
      context.report.leftBehind.set(what, `${what} failed: ${withoutFullStop(refusalFrom(error).message)}`);
    }
    // A timeout's message tells what was going on when the deadline passed.
    context.progress.set({ activity });
  });
}

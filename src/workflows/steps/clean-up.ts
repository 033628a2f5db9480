import { CancellationScope } from '@temporalio/workflow';
import { HOUR } from '../../contract/duration';
import { refusalFrom } from './failures';
import type { Run } from './run';
import { INTERRUPTED, within } from './scopes';
import { withoutFullStop } from '../../model/ui-text';

const CLEAN_UP_LIMIT_MS = HOUR;

/** Clean-up outlives cancellation and the deadline. If it fails, the workflow's ending says so. */
export function cleanUp(run: Run, what: string, work: () => Promise<unknown>): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    const { activity } = run.progress.status;
    run.progress.set({ phase: 'cleaning-up', errorCount: 0, nextRetryAt: undefined });
    try {
      const result = await within(CLEAN_UP_LIMIT_MS, `Limit for ${what}`, work);
      if (result === INTERRUPTED) run.leftBehind.set(what, `${what} did not end within an hour`);
    } catch (error) {
      run.leftBehind.set(what, `${what} failed: ${withoutFullStop(refusalFrom(error).message)}`);
    }
    // A timeout's message tells what was going on when the deadline passed.
    run.progress.set({ activity });
  });
}

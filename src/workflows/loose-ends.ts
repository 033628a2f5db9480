import { ActivityCancellationType, isCancellation, proxyActivities, upsertMemo } from '@temporalio/workflow';
import { LOOSE_ENDS_MEMO_KEY, type LooseEndActivities, type LooseEnds } from '../model/stored/loose-ends';

const activities = proxyActivities<LooseEndActivities>({
  summary: 'Watch what was left until it is mended',
  startToCloseTimeout: '365 days',
  heartbeatTimeout: '90s',
  retry: { maximumInterval: '10s' },
  cancellationType: ActivityCancellationType.TRY_CANCEL,
});

/** Lives while something that a closed run left is not mended. Cancelling it says that it may stay as it is. */
export async function looseEnds(left: LooseEnds): Promise<void> {
  try {
    for (let { ends } = left; ends.length > 0;) {
      ends = await activities.watchLooseEnds({ ...left, ends });
      upsertMemo({ [LOOSE_ENDS_MEMO_KEY]: { ...left, ends } });
    }
  } catch (error) {
    // It completes, since only a watch that did not is started again.
    if (!isCancellation(error)) throw error;
  }
}

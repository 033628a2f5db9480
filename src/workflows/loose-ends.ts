import {
  ActivityCancellationType,
  CancellationScope,
  isCancellation,
  proxyActivities,
  setHandler,
  upsertMemo,
} from '@temporalio/workflow';
import type { Attribution } from '../contract/fleet';
import {
  LOOSE_ENDS_MEMO_KEY,
  type LooseEnd,
  type LooseEndActivities,
  type LooseEnds,
  releaseSignal,
} from '../model/stored/loose-ends';
import { audit } from './engine/audit';

const activities = proxyActivities<LooseEndActivities>({
  summary: 'Watch what was left until it is mended',
  startToCloseTimeout: '365 days',
  heartbeatTimeout: '90s',
  retry: { maximumInterval: '10s' },
  cancellationType: ActivityCancellationType.TRY_CANCEL,
});

/** Lives while something that a closed run left is not mended. Cancelling it says that it may stay as it is. */
export async function looseEnds(left: LooseEnds): Promise<void> {
  const released = new Set<unknown>();
  const kept = (ends: LooseEnd[]): LooseEnd[] => ends.filter(({ target }) => !released.has(target.id));
  let watch: CancellationScope | undefined;
  setHandler(releaseSignal, (given?: { id: string } & Attribution) => {
    const end = left.ends.find(({ target }) => target.id === given?.id);
    const { by, comment } = given ?? {};
    audit('Loose end released', 'release', { cloud: end?.read?.cloud, target: given?.id, by, comment });
    released.add(given?.id);
    watch?.cancel();
  });
  for (let ends = kept(left.ends); ends.length > 0;) {
    try {
      watch = new CancellationScope();
      ends = await watch.run(() => activities.watchLooseEnds({ ...left, ends }));
    } catch (error) {
      if (!isCancellation(error)) throw error;
      // It completes, since only a watch that did not is started again.
      if (CancellationScope.current().consideredCancelled) return;
    }
    ends = kept(ends);
    upsertMemo({ [LOOSE_ENDS_MEMO_KEY]: { ...left, ends } });
  }
}

/* eslint-disable jest/no-export -- two test files run this suite */
import type { WorkflowHandle } from '@temporalio/client';
import { type Rig, statusOf } from '../support/rig';
import { startWorkerProcess } from '../support/worker-process';

/** Each gets its work under way, and returns how to finish and check it. */
export type Stories = Record<string, (rig: Rig) => Promise<() => Promise<void>>>;

export const inPhase = (handle: WorkflowHandle, wanted: string) => statusOf(handle, ({ phase }) => phase === wanted);

/** Begins one batch of stories after another on a release's worker, kills it, and finishes them all on today's. */
export function takeOver(rig: Rig, release: string, ...batches: Stories[]) {
  describe(`after release ${release}'s worker is killed, today's finishes`, () => {
    const endings = new Map<string, Promise<void>>();

    beforeAll(async () => {
      const dist = JSON.parse(process.env.RACKHAND_TEST_RELEASED_DISTS!)[release];
      const released = await startWorkerProcess(dist, rig.env, rig.folder);
      rig.workers.push(released);
      const finishes = new Map<string, () => Promise<void>>();
      for (const stories of batches) {
        await Promise.all(Object.entries(stories).map(async ([name, begin]) => finishes.set(name, await begin(rig))));
      }
      await released.stop('SIGKILL');
      await rig.startWorker();
      // All at once, since each first waits for the dead worker's activities to time out. Its test reports a failure.
      for (const [name, finish] of finishes) endings.set(name, finish());
      void Promise.allSettled(endings.values());
    }, 240_000);

    test.each(batches.flatMap(Object.keys))('%s', (name) => expect(endings.get(name)).resolves.toBeUndefined());
  });
}

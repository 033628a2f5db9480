import { condition } from '@temporalio/workflow';
import type { Bookings } from '../../model/bookings';
import { watchRoom } from '../engine/activities';

const CENSUS_WITHIN = '10s';

/** Runs the watch whenever anybody waits. Returns only if its worker seems to have died. */
export function keepWatchingRoom(bookings: Bookings): Promise<void> {
  let isAged = false;

  async function keepWatching(): Promise<void> {
    for (;;) {
      await condition(() => bookings.hasWaiters);
      await watchRoom(() => (isAged = true));
      isAged = false;
    }
  }

  /** An aged watch's heartbeats are rare, so a late census is the first sign. One that never caught up is only slow. */
  async function untilCensusIsLate(): Promise<void> {
    do {
      await condition(() => isAged && !bookings.needsCensus);
      await condition(() => !isAged || bookings.needsCensus);
    } while (!isAged || (await condition(() => !bookings.needsCensus, CENSUS_WITHIN)));
  }

  return Promise.race([keepWatching(), untilCensusIsLate()]);
}

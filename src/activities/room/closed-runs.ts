import type { Client } from '@temporalio/client';
import { SECOND } from '../../contract/duration';
import { REPLICA_LAG_MS } from '../../model/goals';
import type { Ledger } from '../../model/ledger';
import { type Booking, ROOM_SIGNAL, type RoomAnswer } from '../../model/stored/bookings';
import { inParallel } from '../in-parallel';
import type { LedgerWatch } from '../ledger/watch';
import { tellLedger } from '../ledger/tell';
import { readLedger } from '../ledger/read';
import { describeRun, lastWriteOf, signalIfRunning } from '../runs';

/** A waiter that has closed holds up nobody until it is granted, so only a few are looked at, in turn. */
const SWEEP = { waiters: 20, everyMs: 5 * SECOND, afterAFind: 200 };

/** Returns the round that gives back the room, or the place in line, of runs that have closed. */
export function releasing(watch: LedgerWatch): (ledger: Ledger) => Promise<void> {
  let sweep = { dueAt: Date.now() + SWEEP.everyMs, turn: 0 };

  /** Returns how many have closed. */
  async function release(bookings: Booking[]): Promise<number> {
    const runIds: string[] = [];
    await inParallel(bookings, async (booking) => {
      if (await hasLetGo(watch.client, booking)) runIds.push(booking.by.runId);
    });
    if (runIds.length > 0) await watch.tell({ type: 'give-back', runIds });
    return runIds.length;
  }

  return async ({ bookings: { all } }) => {
    const waiters = all.filter(({ state }) => state !== 'granted');
    let found = await release(all.filter(({ state }) => state === 'granted'));
    if (found === 0 && Date.now() >= sweep.dueAt) {
      const first = sweep.turn < waiters.length ? sweep.turn : 0;
      sweep = { dueAt: Date.now() + SWEEP.everyMs, turn: first + SWEEP.waiters };
      found = await release(waiters.slice(first, sweep.turn));
    }
    // Runs often close together, as when their fleet is terminated.
    for (let first = 0; found > 0 && first < waiters.length; first += SWEEP.afterAFind)
      found = await release(waiters.slice(first, first + SWEEP.afterAFind));
  };
}

/** A closed run's notes say for ever that its command runs. Only the worker that ran it sees it end. */
export async function releaseAfterCommand(client: Client, ledgerId: string, runId: string): Promise<void> {
  const booking = (await readLedger(client, ledgerId)).bookings.of(runId);
  if (booking && (await hasLetGo(client, booking, true)))
    await tellLedger(client, ledgerId, { type: 'give-back', runIds: [runId] });
}

/** A holder keeps its room until its last write has landed and shows in a listing. */
async function hasLetGo(
  client: Client,
  { by: { workflowId, runId }, number, state }: Booking,
  hasLanded = false,
): Promise<boolean> {
  const run = await describeRun(client, workflowId, runId);
  if (!run) return true;
  if (run.status.name === 'RUNNING') return false;
  if (state === 'granted' && !hasLanded) {
    const isRecent = Date.now() - (run.closeTime?.getTime() ?? 0) < REPLICA_LAG_MS;
    if (isRecent || (await lastWriteOf(client, run)).writeInFlight) return false;
  }
  if (run.raw.workflowExtendedInfo?.resetRunId)
    await signalIfRunning(client, { workflowId }, ROOM_SIGNAL, { number, state: 'lost' } satisfies RoomAnswer);
  return true;
}

import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { SECOND } from '../../contract/duration';
import type { Ledger } from '../../model/ledger';
import type { LedgerActivities } from '../../model/stored/ledger';
import type { Clouds } from '../../providers/registry';
import { ageing } from '../ageing';
import { LedgerWatch } from './watch';
import { releasing } from '../room/closed-runs';
import { keepCounting } from '../room/counting';
import { findLeftOut, tellLedger } from './tell';
import { MEND_CHECKS, tending } from './tending';
import { uninterrupted } from '../uninterrupted';
import { watching } from '../watching';

/** A round asks Temporal about each outing and each holder, so it slows down as they grow in number. */
const ROUND_MS = { idle: 2 * SECOND, whileAwaited: SECOND / 2, perRun: 20 };

export function ledgerActivities(clouds: Clouds): LedgerActivities {
  return {
    findLeftOut: ({ ledgerId, id }) => uninterrupted((client) => findLeftOut(client, clouds, ledgerId, id)),
    tellLedger: ({ ledgerId, message }) => uninterrupted((client) => tellLedger(client, ledgerId, message)),
    reviveLedger: ({ ledgerId }) => uninterrupted((client) => tellLedger(client, ledgerId)),

    watchLedger: ({ runId }) =>
      watching((client, signal) => {
        const watch = new LedgerWatch(client, runId, signal);
        const tend = tending(clouds, watch, MEND_CHECKS.everyMs);
        const release = releasing(watch);
        // While anybody waits, `watchRoom` does this work.
        return watch.repeat(pace(ROUND_MS.idle), async (ledger) => {
          if (!ledger.bookings.hasWaiters) await release(ledger).then(() => tend(ledger));
        });
      }),

    watchRoom: ageing(() =>
      watching(async (client, signal) => {
        const done = new AbortController();
        const runId = Context.current().info.workflowExecution?.runId ?? '';
        const watch = new LedgerWatch(client, runId, AbortSignal.any([signal, done.signal]));
        // Most requests are granted before this.
        const lasted = sleep(ROUND_MS.whileAwaited, undefined, { signal: watch.signal });
        // Side by side, so that a slow provider does not delay the room that a closed run gives back.
        await Promise.race([
          keepCounting(clouds, watch),
          lasted.then(() => watch.repeat(pace(ROUND_MS.whileAwaited), releasing(watch))),
          lasted.then(() => watch.repeat(pace(ROUND_MS.idle), tending(clouds, watch, MEND_CHECKS.whileAwaitedMs))),
        ]).finally(() => done.abort());
      }),
    ),
  };
}

function pace(leastMs: number): (ledger: Ledger) => number {
  return ({ entries, bookings }) => {
    const holders = bookings.all.filter(({ state }) => state === 'granted');
    return Math.max(leastMs, ROUND_MS.perRun * Math.max(entries.length, holders.length));
  };
}

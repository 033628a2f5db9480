import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { SECOND } from '../../contract/duration';
import { hookTitle } from '../../hooks';
import { describeResource } from '../../model/effects';
import type { Ledger } from '../../model/ledger';
import type { LedgerActivities, LedgerEntry, LedgerMachine, LeftOut } from '../../model/stored/ledger';
import { capitalised } from '../../model/ui-text';
import type { Clouds } from '../../providers/registry';
import { ageing } from '../ageing';
import { announce } from '../attention/announce';
import { LedgerWatch } from './watch';
import { hasNoMarkInPlace, isMended } from './mended';
import { releasing } from '../room/closed-runs';
import { keepCounting } from '../room/counting';
import { cutShort, findLeftOut, tellLedger } from './tell';
import { uninterrupted } from '../uninterrupted';
import { watching } from '../watching';

/** A round asks Temporal about each outing and each holder, so it slows down as they grow in number. */
const ROUND_MS = { idle: 2 * SECOND, whileAwaited: SECOND / 2, perRun: 20 };
/** However many machines are left out, the providers are asked about only this many, in turn. */
const MEND_CHECKS = { machines: 10, everyMs: 10 * SECOND, whileAwaitedMs: 5 * SECOND };

export function ledgerActivities(clouds: Clouds): LedgerActivities {
  return {
    findLeftOut: ({ ledgerId, id }) => uninterrupted((client) => findLeftOut(client, ledgerId, id)),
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

/** Returns the round that notices runs which were cut short and machines which were mended, and announces. */
function tending(clouds: Clouds, watch: LedgerWatch, mendEveryMs: number): (ledger: Ledger) => Promise<void> {
  const { client, signal } = watch;
  let mends = { dueAt: Date.now() + mendEveryMs, turn: 0 };
  return async ({ entries }) => {
    for (const { machine, outings, leftOut } of entries) {
      for (const outing of outings) {
        const message = await cutShort(client, machine, outing);
        if (!message) continue;
        // A mark that was never made, or was lifted by the run itself, must not pass for a person's mend of another hook.
        const hasOtherHooks = outing.hooks.some(({ mark }) => !mark);
        const unmarked = hasOtherHooks && (await hasNoMarkInPlace(clouds, outing.hooks, signal));
        await watch.tell({ ...message, unmarked });
      }
      if (leftOut && !leftOut.announced) {
        await announceLeftOut(clouds, client, machine, leftOut);
        await watch.tell({ type: 'announced', machine, runId: leftOut.by.runId });
      }
    }

    if (Date.now() < mends.dueAt) return;
    const idle = entries.filter(({ outings }) => outings.length === 0);
    const first = mends.turn < idle.length ? mends.turn : 0;
    mends = { dueAt: Date.now() + mendEveryMs, turn: first + MEND_CHECKS.machines };
    const check = async ({ machine, leftOut }: LedgerEntry): Promise<void> => {
      if (leftOut && (await isMended(clouds, machine, leftOut, signal)))
        await watch.tell({ type: 'mended', machine, runId: leftOut.by.runId });
    };
    await Promise.all(idle.slice(first, mends.turn).map(check));
  };
}

function announceLeftOut(clouds: Clouds, client: Client, machine: LedgerMachine, leftOut: LeftOut): Promise<void> {
  const { cloud, ...target } = machine;
  const { by, why, toldAs } = leftOut;
  const { workflowId, workflow, requestedBy, runId: key } = by;
  const hooks = leftOut.hooks.map(({ spec }) => hookTitle(spec));
  const mend = `setPower on${hooks[0] ? ` with the hooks ${hooks.join(', ')}` : ''} puts it back`;
  const text = `${capitalised(describeResource(target))} on ${cloud} is left out: ${why}. Once it is mended, ${mend}`;
  const news = { key, toldAs, workflowId, workflow, text, cloud, target, why, hooks, requestedBy };
  return announce(client, clouds, Context.current().info.taskQueue, news);
}

import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { SECOND } from '../../contract/duration';
import { hookTitle } from '../../hooks';
import { describeResource } from '../../model/effects';
import type { Ledger } from '../../model/ledger';
import type { LedgerEntry, LedgerMachine, LeftOut } from '../../model/stored/ledger';
import { capitalised } from '../../model/ui-text';
import type { Clouds } from '../../providers/registry';
import { announce } from '../attention/announce';
import { cutShort } from './cut-short';
import { isMended, isUnmarked } from './mended';
import type { LedgerWatch } from './watch';

/** However many machines are left out, the providers are asked about only this many, in turn. */
export const MEND_CHECKS = { machines: 10, everyMs: 10 * SECOND, whileAwaitedMs: 5 * SECOND };

/** Returns the round that notices runs which were cut short and machines which were mended, and announces. */
export function tending(clouds: Clouds, watch: LedgerWatch, mendEveryMs: number): (ledger: Ledger) => Promise<void> {
  const { client, signal } = watch;
  let mends = { dueAt: Date.now() + mendEveryMs, turn: 0 };
  return async ({ entries }) => {
    for (const { machine, outings, leftOut } of entries) {
      for (const outing of outings) {
        const message = await cutShort(client, machine, outing);
        if (message) await watch.tell({ ...message, unmarked: await isUnmarked(clouds, outing, signal) });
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

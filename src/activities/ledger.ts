import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { SECOND } from '../contract/duration';
import { hookTitle } from '../hooks';
import { describeResource } from '../model/effects';
import type { LedgerActivities, LedgerEntry, LedgerMachine, LedgerMessage, LeftOut } from '../model/stored/ledger';
import { capitalised } from '../model/ui-text';
import type { Clouds } from '../providers/registry';
import { announce } from './attention/announce';
import { hasNoMarkInPlace, isMended } from './mended';
import { readLedger } from './read-ledger';
import { describeRun } from './runs';
import { cutShort, findLeftOut, tellLedger } from './tell-ledger';
import { uninterrupted } from './uninterrupted';
import { watching } from './watching';

/** A round asks Temporal about each outing, so it slows down as they grow in number. */
const ROUND_MS = { least: 2 * SECOND, perEntry: 20 };
/** However many machines are left out, the providers are asked about only this many, in turn. */
const MEND_CHECKS = { machines: 10, everyMs: 10 * SECOND };

export function ledgerActivities(clouds: Clouds): LedgerActivities {
  return {
    findLeftOut: ({ ledgerId, id }) => uninterrupted((client) => findLeftOut(client, ledgerId, id)),
    tellLedger: ({ ledgerId, message }) => uninterrupted((client) => tellLedger(client, ledgerId, message)),
    reviveLedger: ({ ledgerId }) => uninterrupted((client) => tellLedger(client, ledgerId)),
    watchLedger: ({ runId }) => watching((client, signal) => watch(clouds, client, runId, signal)),
  };
}

async function watch(clouds: Clouds, client: Client, runId: string, signal: AbortSignal): Promise<void> {
  const ledgerId = Context.current().info.workflowExecution?.workflowId ?? '';
  const tell = (message: LedgerMessage): Promise<void> => tellLedger(client, ledgerId, message);
  let known = { historyLength: 0, entries: [] as LedgerEntry[] };
  let mends = { dueAt: Date.now() + MEND_CHECKS.everyMs, turn: 0 };

  for (;;) {
    const run = await describeRun(client, ledgerId, runId);
    if (run?.status.name !== 'RUNNING') return;
    const { historyLength } = run;
    if (historyLength !== known.historyLength)
      known = { historyLength, entries: (await readLedger(client, ledgerId)).entries };

    for (const { machine, outings, leftOut } of known.entries) {
      for (const outing of outings) {
        const message = await cutShort(client, machine, outing);
        if (!message) continue;
        // A mark that was never made, or was lifted by the run itself, must not pass for a person's mend of another hook.
        const hasOtherHooks = outing.hooks.some(({ mark }) => !mark);
        await tell({ ...message, unmarked: hasOtherHooks && (await hasNoMarkInPlace(clouds, outing.hooks, signal)) });
      }
      if (leftOut && !leftOut.announced) {
        await announceLeftOut(clouds, client, machine, leftOut);
        await tell({ type: 'announced', machine, runId: leftOut.by.runId });
      }
    }

    if (Date.now() >= mends.dueAt) {
      const idle = known.entries.filter(({ outings }) => outings.length === 0);
      const first = mends.turn < idle.length ? mends.turn : 0;
      mends = { dueAt: Date.now() + MEND_CHECKS.everyMs, turn: first + MEND_CHECKS.machines };
      const check = async ({ machine, leftOut }: LedgerEntry): Promise<void> => {
        if (leftOut && (await isMended(clouds, machine, leftOut, signal)))
          await tell({ type: 'mended', machine, runId: leftOut.by.runId });
      };
      await Promise.all(idle.slice(first, mends.turn).map(check));
    }
    await sleep(Math.max(ROUND_MS.least, ROUND_MS.perEntry * known.entries.length), undefined, { signal });
  }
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

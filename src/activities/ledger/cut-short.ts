import type { Client } from '@temporalio/client';
import type { Ledger } from '../../model/ledger';
import type { LedgerMachine, LedgerMessage, Outing } from '../../model/stored/ledger';
import { describeRun } from '../runs';
import { readLedger } from './read';

type CutShort = Extract<LedgerMessage, { type: 'cut-short' }>;

const endings: Record<string, string> = { TERMINATED: 'was terminated', TIMED_OUT: "hit Temporal's own timeout" };

/** Undefined while the outing's run goes on. The ledger ignores the message if the run has had its say meanwhile. */
export async function cutShort(
  client: Client,
  machine: LedgerMachine,
  { by: { workflowId, runId, workflow } }: Outing,
): Promise<CutShort | undefined> {
  const run = await describeRun(client, workflowId, runId);
  if (run?.status.name === 'RUNNING') return undefined;
  const ending = run?.raw.workflowExtendedInfo?.resetRunId ? 'was reset' : endings[run?.status.name ?? ''];
  const why = `its ${workflow} ${ending ?? 'has ended'} before the hooks were undone`;
  return { type: 'cut-short', machine, runId, why, at: Date.now() };
}

/**
 * The ledger as it will be once its watch has noticed the runs that were cut short, which takes seconds and a worker.
 * `unnoticed` is what the ledger has yet to be told.
 */
export async function readAheadOfWatch(
  client: Client,
  ledgerId: string,
  isWanted: (machine: LedgerMachine) => boolean = () => true,
): Promise<{ ledger: Ledger; unnoticed: CutShort[] }> {
  const first = await readLedger(client, ledgerId);
  const unnoticed: CutShort[] = [];
  for (const { machine, outings } of first.entries) {
    for (const outing of isWanted(machine) ? outings : []) {
      const message = await cutShort(client, machine, outing);
      if (message) unnoticed.push(message);
    }
  }
  // A run has its say before it closes, so only a read after that shows whether it closed without a word.
  const ledger = unnoticed.length > 0 ? await readLedger(client, ledgerId) : first;
  for (const message of unnoticed) ledger.apply(message);
  return { ledger, unnoticed };
}

import type { Client } from '@temporalio/client';
import { readAheadOfWatch } from '../activities/ledger/cut-short';
import { bareId } from '../contract/ids';
import { isUnserved } from '../model/pollers';
import {
  LEDGER_WORKFLOW,
  ledgerIdFor,
  type LedgerMachine,
  type LedgerMessage,
  type LeftOut,
} from '../model/stored/ledger';
import { askWorker } from './list';

export interface LeftOutMachine {
  ledgerId: string;
  machine: LedgerMachine;
  leftOut: LeftOut;
  /** What the ledger must be told before it has this record. */
  unnoticed: LedgerMessage[];
}

/** A ledger goes by the endpoint, which only a worker knows. Undefined if none says. */
export async function ledgerIdOf(client: Client, taskQueue: string, cloud: string): Promise<string | undefined> {
  if (await isUnserved(client, taskQueue)) return undefined;
  const answer = await askWorker(client, taskQueue, { cloud, kinds: [] }).catch(() => undefined);
  return answer && ledgerIdFor(answer.scope);
}

/**
 * Of every endpoint. It needs no worker, and no cloud or hook need still be configured.
 * Temporal's lists lag, so a ledger that must not be missed belongs in `known`.
 */
export async function leftOutMachines(client: Client, known: string[] = []): Promise<LeftOutMachine[]> {
  const query = `WorkflowType = "${LEDGER_WORKFLOW}" AND ExecutionStatus IN ("Running", "Terminated")`;
  const ledgerIds = new Set(known);
  for await (const { workflowId } of client.workflow.list({ query })) ledgerIds.add(workflowId);
  const found: LeftOutMachine[] = [];
  for (const ledgerId of ledgerIds) {
    const read = await readAheadOfWatch(client, ledgerId);
    for (const { machine, leftOut } of read.ledger.entries) {
      const unnoticed = read.unnoticed.filter((message) => bareId(message.machine.id) === bareId(machine.id));
      if (leftOut) found.push({ ledgerId, machine, leftOut, unnoticed });
    }
  }
  return found;
}

import type { Client } from '@temporalio/client';
import { readAheadOfWatch } from '../activities/ledger/cut-short';
import { bareId } from '../contract/ids';
import { LEDGER_WORKFLOW, type LedgerMachine, type LedgerMessage, type LeftOut } from '../model/stored/ledger';

export interface LeftOutMachine {
  ledgerId: string;
  machine: LedgerMachine;
  leftOut: LeftOut;
  /** What the ledger must be told before it has this record. */
  unnoticed: LedgerMessage[];
}

/** Of every endpoint. It needs no worker, and no cloud or hook need still be configured. */
export async function leftOutMachines(client: Client): Promise<LeftOutMachine[]> {
  const query = `WorkflowType = "${LEDGER_WORKFLOW}" AND ExecutionStatus IN ("Running", "Terminated")`;
  const ledgerIds = new Set<string>();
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

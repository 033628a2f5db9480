import type { Client } from '@temporalio/client';
import { readLedger } from '../activities/ledger/read';
import { LEDGER_WORKFLOW, type LedgerMachine, type LeftOut } from '../model/stored/ledger';

export interface LeftOutMachine {
  ledgerId: string;
  machine: LedgerMachine;
  leftOut: LeftOut;
}

/** Of every endpoint. It needs no worker, and no cloud or hook need still be configured. */
export async function leftOutMachines(client: Client): Promise<LeftOutMachine[]> {
  const query = `WorkflowType = "${LEDGER_WORKFLOW}" AND ExecutionStatus IN ("Running", "Terminated")`;
  const ledgerIds = new Set<string>();
  for await (const { workflowId } of client.workflow.list({ query })) ledgerIds.add(workflowId);
  const found: LeftOutMachine[] = [];
  for (const ledgerId of ledgerIds) {
    for (const { machine, leftOut } of (await readLedger(client, ledgerId)).entries)
      if (leftOut) found.push({ ledgerId, machine, leftOut });
  }
  return found;
}

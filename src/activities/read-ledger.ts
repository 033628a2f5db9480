import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/internal/internal-non-workflow';
import { Ledger } from '../model/ledger';
import { LEDGER_SIGNAL, type LedgerArgument } from '../model/stored/ledger';
import { unpack } from '../model/stored/packed';
import { describeRun } from './runs';

const TASK_POLL_MS = 50;

/** Works it out from the last run's history. That needs no worker, and misses nothing if the run was terminated. */
export async function readLedger(client: Client, ledgerId: string): Promise<Ledger> {
  const run = await afterItsTask(client, ledgerId);
  // One that has completed was empty.
  if (!run || run.status.name === 'COMPLETED') return new Ledger();
  const history = await client.workflow.getHandle(ledgerId, run.runId).fetchHistory();
  const [first, ...events] = history.events ?? [];

  const { loadedDataConverter, namespace } = client.options;
  const context = { type: 'workflow', namespace, workflowId: ledgerId } as const;
  const decode = <T>(payloads?: Payload[] | null): Promise<T> =>
    decodeFromPayloadsAtIndex<T>(loadedDataConverter, 0, payloads, context);
  const argument = await decode<LedgerArgument>(first?.workflowExecutionStartedEventAttributes?.input?.payloads);
  const ledger = new Ledger(unpack(argument));
  for (const { workflowExecutionSignaledEventAttributes: signal } of events) {
    if (signal?.signalName === LEDGER_SIGNAL) ledger.apply(await decode(signal.input?.payloads).catch(() => undefined));
  }
  return ledger;
}

/** A signal that comes during a workflow task is in the history only once that task has ended or timed out. */
async function afterItsTask(client: Client, ledgerId: string): Promise<WorkflowExecutionDescription | undefined> {
  let run = await describeRun(client, ledgerId);
  const task = taskOf(run);
  while (task && taskOf(run) === task) {
    await sleep(TASK_POLL_MS);
    run = await describeRun(client, ledgerId);
  }
  return run;
}

function taskOf(run: WorkflowExecutionDescription | undefined): string | undefined {
  const began = run?.status.name === 'RUNNING' && run.raw.pendingWorkflowTask?.startedTime;
  return began ? JSON.stringify(began) : undefined;
}

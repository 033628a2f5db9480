import { Context } from '@temporalio/activity';
import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { isUnserved } from '../../model/pollers';
import type { RoomMessage } from '../../model/stored/bookings';
import {
  LEDGER_SIGNAL,
  LEDGER_WORKFLOW,
  type LedgerMachine,
  type LedgerMessage,
  type LeftOut,
  type Outing,
} from '../../model/stored/ledger';
import { pack } from '../../model/stored/packed';
import { readLedger } from './read';
import { describeRun, signalIfRunning, unless } from '../runs';

const endings: Record<string, string> = { TERMINATED: 'was terminated', TIMED_OUT: "hit Temporal's own timeout" };

/** Gets a message to a ledger in any state. With no message, it only starts one again that was cut short. */
export async function tellLedger(
  client: Client,
  ledgerId: string,
  message?: LedgerMessage | RoomMessage,
): Promise<void> {
  const { taskQueue } = Context.current().info;
  for (;;) {
    const last = await describeRun(client, ledgerId);
    if (last?.status.name === 'RUNNING') {
      if (last.taskQueue !== taskQueue && (await isUnserved(client, last.taskQueue))) {
        const moving = client.workflow.getHandle(ledgerId, last.runId).terminate(`Moving to task queue ${taskQueue}`);
        await moving.catch(unless(WorkflowNotFoundError));
      } else if (!message || (await signalIfRunning(client, { workflowId: ledgerId }, LEDGER_SIGNAL, message))) return;
      continue;
    }
    const ledger = await readLedger(client, ledgerId);
    const wasEmpty = ledger.isEmpty;
    ledger.apply(message);
    if (wasEmpty && ledger.isEmpty) return;
    const started = client.workflow.start(LEDGER_WORKFLOW, {
      workflowId: ledgerId,
      taskQueue,
      args: [pack(ledger.state)],
      staticSummary: 'Remembers the machines that are out, until they are put back',
    });
    if (await started.catch(unless(WorkflowExecutionAlreadyStartedError))) return;
  }
}

/** The watch may not have noticed yet that the last holder of the machine's lock was cut short. */
export async function findLeftOut(client: Client, ledgerId: string, id: string): Promise<LeftOut | null> {
  const entry = (await readLedger(client, ledgerId)).find(id);
  if (!entry?.outings[0]) return entry?.leftOut ?? null;
  for (const outing of entry.outings) {
    const message = await cutShort(client, entry.machine, outing);
    if (message) await tellLedger(client, ledgerId, message);
  }
  return (await readLedger(client, ledgerId)).find(id)?.leftOut ?? null;
}

/** Undefined while the outing's run goes on. The ledger ignores the message if the run has had its say meanwhile. */
export async function cutShort(
  client: Client,
  machine: LedgerMachine,
  { by: { workflowId, runId, workflow } }: Outing,
): Promise<Extract<LedgerMessage, { type: 'cut-short' }> | undefined> {
  const run = await describeRun(client, workflowId, runId);
  if (run?.status.name === 'RUNNING') return undefined;
  const ending = run?.raw.workflowExtendedInfo?.resetRunId ? 'was reset' : endings[run?.status.name ?? ''];
  const why = `its ${workflow} ${ending ?? 'has ended'} before the hooks were undone`;
  return { type: 'cut-short', machine, runId, why, at: Date.now() };
}

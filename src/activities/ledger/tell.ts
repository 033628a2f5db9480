import { Context } from '@temporalio/activity';
import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { isUnserved } from '../../model/pollers';
import type { RoomMessage } from '../../model/stored/bookings';
import { LEDGER_SIGNAL, LEDGER_WORKFLOW, type LedgerMessage, type LeftOut } from '../../model/stored/ledger';
import { pack } from '../../model/stored/packed';
import type { Clouds } from '../../providers/registry';
import { cutShort } from './cut-short';
import { isUnmarked } from './mended';
import { readLedger } from './read';
import { describeRun, signalIfRunning, unless } from '../runs';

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
export async function findLeftOut(
  client: Client,
  clouds: Clouds,
  ledgerId: string,
  id: string,
): Promise<LeftOut | null> {
  const entry = (await readLedger(client, ledgerId)).find(id);
  if (!entry?.outings[0]) return entry?.leftOut ?? null;
  for (const outing of entry.outings) {
    const message = await cutShort(client, entry.machine, outing);
    if (message) await tellLedger(client, ledgerId, { ...message, unmarked: await isUnmarked(clouds, outing) });
  }
  return (await readLedger(client, ledgerId)).find(id)?.leftOut ?? null;
}

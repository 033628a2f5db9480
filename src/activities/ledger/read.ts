import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { Ledger } from '../../model/ledger';
import { LEDGER_SIGNAL, type LedgerArgument } from '../../model/stored/ledger';
import { unpack } from '../../model/stored/packed';
import { decodeFor, describeRun } from '../runs';

/** Most tasks end within a few milliseconds, and each grant and each last check may wait for one. */
const TASK_POLL_MS = { first: 5, most: 50 };

type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

/** A ledger's run, up to an event. */
interface Known {
  ledger: Ledger;
  eventId: number;
}

/** By run ID. A thousand runs may each read the ledger, so each reads only the events that are new to its process. */
const known = new LRUCache<string, Known>({ max: 100 });

/** Works it out from the last run's history. That needs no worker, and misses nothing if the run was terminated. */
export async function readLedger(client: Client, ledgerId: string): Promise<Ledger> {
  const run = await afterItsTask(client, ledgerId);
  // One that has completed was empty.
  if (!run || run.status.name === 'COMPLETED') return new Ledger();

  let read = known.get(run.runId);
  const events = await eventsAfter(client, run, read?.eventId ?? 0);
  if (!read) {
    const { input } = events[0]?.workflowExecutionStartedEventAttributes ?? {};
    const argument = await decodeFor<LedgerArgument>(client, ledgerId, input?.payloads);
    read = known.get(run.runId) ?? { ledger: new Ledger(unpack(argument)), eventId: 1 };
    known.set(run.runId, read);
  }
  for (const { eventId, workflowExecutionSignaledEventAttributes: signal, ...event } of events) {
    const isMessage = signal?.signalName === LEDGER_SIGNAL && Number(eventId) > read.eventId;
    const message = isMessage
      ? await decodeFor(client, ledgerId, signal.input?.payloads).catch(() => undefined)
      : undefined;
    // Another reader may have got here first. A workflow task's events may be provisional, and their IDs used again.
    if (Number(eventId) <= read.eventId) continue;
    if (event.workflowTaskScheduledEventAttributes ?? event.workflowTaskStartedEventAttributes) continue;
    read.ledger.apply(message);
    read.eventId = Number(eventId);
  }
  return new Ledger(read.ledger.state);
}

async function eventsAfter(client: Client, run: WorkflowExecutionDescription, last: number): Promise<HistoryEvent[]> {
  const { workflowId, runId, historyLength } = run;
  if (last === 0) return (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  const events: HistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  for (let oldest = historyLength + 1; oldest > last + 1; oldest = Number(events.at(-1)?.eventId)) {
    const page = await client.workflowService.getWorkflowExecutionHistoryReverse({
      namespace: client.options.namespace,
      execution: { workflowId, runId },
      maximumPageSize: historyLength - last + 1,
      nextPageToken,
    });
    events.push(...(page.history?.events ?? []));
    ({ nextPageToken } = page);
  }
  return events.reverse();
}

/** A signal that comes during a workflow task is in the history only once that task has ended or timed out. */
async function afterItsTask(client: Client, ledgerId: string): Promise<WorkflowExecutionDescription | undefined> {
  let run = await describeRun(client, ledgerId);
  const task = taskOf(run);
  for (let ms = TASK_POLL_MS.first; task && taskOf(run) === task; ms = Math.min(2 * ms, TASK_POLL_MS.most)) {
    await sleep(ms);
    run = await describeRun(client, ledgerId);
  }
  return run;
}

function taskOf(run: WorkflowExecutionDescription | undefined): string | undefined {
  const began = run?.status.name === 'RUNNING' && run.raw.pendingWorkflowTask?.startedTime;
  return began ? JSON.stringify(began) : undefined;
}

// The entries of `ls` for a lock that holds up work, where no running operation says so.
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { owedStartOf } from '../activities/attention/cut-short';
import { troubleOf } from '../activities/attention/patrol';
import { historyOf } from '../activities/earlier-runs';
import { decodeFor, describeRun, lastWriteOf } from '../activities/runs';
import {
  LOCK_MEMO_KEY,
  type LockMemo,
  type LockState,
  START_STUCK_AFTER_MS,
  WRITE_ENDED_SIGNAL,
} from '../model/stored/lock';
import { hasLasted } from '../model/trouble';
import type { Entry } from './ls-text';
import { commandsOf } from './workflow-reads';

/** Those who waited for its restart may all have ended. */
export async function stuckLock(client: Client, run: WorkflowExecutionInfo, now: number): Promise<Entry[]> {
  const owed = owedStartOf(run);
  if (!owed || now - owed.since < START_STUCK_AFTER_MS) return [];
  const trouble = await troubleOf(client, run).catch(() => ({ since: 0, why: 'no worker answers for its lock' }));
  if (!trouble || !hasLasted(trouble, now)) return [];
  const { workflowId, type: workflow, startTime } = run;
  const { cloud, serverId } = owed;
  const cause = `It was to be stopped for volume work, and ${trouble.why}`;
  return [
    {
      workflowId,
      workflow,
      cloud,
      target: serverId,
      resources: [serverId],
      phase: 'stuck',
      attention: true,
      cause,
      startTime,
    },
  ];
}

/** Only the worker that runs a program sees it end. If that worker has died too, the lock waits for the timeout. */
export async function lockedByCommand(client: Client, lock: WorkflowExecutionInfo): Promise<Entry[]> {
  const holder = (lock.memo?.[LOCK_MEMO_KEY] as LockMemo | undefined)?.holder;
  const run = holder && (await describeRun(client, holder.workflowId, holder.runId));
  if (!run?.closeTime) return [];
  const { writeInFlight, limitMs } = await lastWriteOf(client, run);
  if (!limitMs || (await endedWritesOf(client, lock)).includes(writeInFlight)) return [];
  const until = new Date(Date.now() + limitMs).toISOString().replace(/\.\d+/, '');
  const { workflowId, type: workflow, closeTime } = run;
  const request = (await commandsOf(client, run)).at(-1);
  if (!request) return [];
  const { cloud, id, name } = request.machine;
  return [
    {
      ...{ workflowId, workflow, cloud, target: name ?? id, resources: name ? [id, name] : [id] },
      ...{ phase: 'locked', attention: true, startTime: closeTime, closeTime },
      cause: `Its ${workflow} was cut short during command "${request.command.name}", which may be running still or half done`,
      mend: `The machine's lock and room are free once a worker sees the command end, or at ${until} if that worker has died`,
    },
  ];
}

/** A closed run's notes say for ever that its command runs. The worker that saw it end has told the lock. */
async function endedWritesOf(client: Client, { workflowId, runId }: WorkflowExecutionInfo): Promise<unknown[]> {
  const events = (await historyOf(client, workflowId, runId)) ?? [];
  const state = await decodeFor<LockState | undefined>(
    client,
    workflowId,
    events[0]?.workflowExecutionStartedEventAttributes?.input?.payloads,
  );
  const told = events.flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
    signal?.signalName === WRITE_ENDED_SIGNAL ? [decodeFor(client, workflowId, signal.input?.payloads)] : [],
  );
  return [...(state?.endedWrites ?? []), ...(await Promise.all(told))];
}

import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { History } from '@temporalio/common/lib/proto-utils';
import { tsToMs } from '@temporalio/common/lib/time';
import type { Effect } from '../../src/contract/effects';
import type { FailureDetails } from '../../src/contract/failures';
import type { Status } from '../../src/contract/messages';
import type { Goal } from '../../src/model/stored/goal';
import { LEDGER_KEEPER_WORKFLOW, LEDGER_WORKFLOW } from '../../src/model/stored/ledger';
import { LOOSE_ENDS_WORKFLOW } from '../../src/model/stored/loose-ends';
import { LOCK_WORKFLOW } from '../../src/model/stored/lock';
import { inputs } from '../../src/operations/schemas';
import { eventually } from '../support/eventually';
import type { Window } from './windows';

/** The fields of any workflow's input or result that the checkers read. */
export interface Fields {
  serverId?: string;
  hostId?: string;
  volumeId?: string;
  toServerId?: string;
  name?: string;
  image?: string;
  power?: string;
  dryRun?: boolean;
  reimage?: boolean;
  expectedTenancy?: string;
  idempotencyKey?: string;
  deleteVolumes?: boolean | string[];
  retry?: { maximumAttempts?: number };
  allowDowntime?: boolean;
  hold?: number;
  expect?: { name: string };
  approvedEffects?: Effect[];
  hooks?: { type: string; name: string }[];
  run?: string[];
  onlyIf?: string;
  reboot?: boolean;
  ignoreFreeze?: boolean;
  each?: { input?: { onlyIf?: string } };
  maintenanceWindow?: Window;
  operations?: { workflow: string; input: { power?: string } }[];
  select?: object;
  requireApproval?: boolean;
  concurrency?: number;
  concurrencyPerGroup?: number;
  concurrentGroups?: number;
  canary?: number;
  cooldown?: string;
  results?: { index: number; workflowId: string; id?: string; name?: string; outcome?: string; errorType?: string }[];
  effects?: Effect[];
  outcome?: string;
  powerCycled?: boolean;
  rebooted?: boolean;
  warning?: string;
  removed?: boolean;
  deletedVolumeIds?: string[];
  reservation?: { id: string; state: string };
}

/** Any activity but a local one. */
export interface Task {
  id: string;
  /** For a write or a command: the turn at the lock in which it was made. */
  ticket?: string;
  /** A command's. */
  key?: string;
  answered?: boolean;
  timedOut?: boolean;
  from: number;
  /** A history has no earlier tries. */
  lastTry?: { attempt: number; at: number };
  /** When its run stopped waiting for it. */
  to: number;
}

/** An observation, a write or a wait. */
export interface Activity extends Task {
  type: ActivityType;
  goal: Goal;
  step?: string;
}

const activityTypes = { observe: 'observe', gatedWrite: 'write', awaitChange: 'wait' } as const;
type ActivityType = (typeof activityTypes)[keyof typeof activityTypes];

export type Ending = 'running' | 'completed' | 'failed' | 'cancelled' | 'terminated' | 'continued' | 'timed out';

export interface Run {
  workflowId: string;
  runId: string;
  type: string;
  parentId?: string;
  input: Fields;
  /** A reset run shares its start, and the history up to the reset, with the run before it. */
  from: number;
  resetAt?: number;
  to: number;
  ending: Ending;
  result: Fields;
  failure?: { type: string; message: string; nonRetryable: boolean };
  /** What its ending says. A terminated run says nothing. */
  report?: Pick<FailureDetails, 'effects' | 'leftBehind'>;
  activities: Activity[];
  tasks: Task[];
  /** What it learnt of its children and did to them, in order. */
  children: { event: 'started' | 'failed'; workflowId: string; runId?: string }[];
  failedTasks: { cause: number; message: string }[];
  /** Every string and payload in the history. */
  text: string;
  history: History;
}

/** Locks and managers take many turns in one run. */
export function takesManyTurns({ type }: Run) {
  return type === 'manageHost' || type === LOCK_WORKFLOW;
}

/** It had no chance to clean up. A reset terminates the run that it replaces. */
export function wasCutOff({ ending }: Run) {
  return ending === 'terminated' || ending === 'timed out';
}

/** A ledger or a watch runs for as long as something is left, which may be past the end of a round. */
export const LEDGER_TYPES = [LEDGER_WORKFLOW, LEDGER_KEEPER_WORKFLOW, LOOSE_ENDS_WORKFLOW];
/** One of these ends with its parent, unless that was reset. */
export const MARKER_TYPES = ['hostManagerMarker', 'holdMarker', 'controlPlaneMarker'];
export const ONLY_WORK = `WorkflowType NOT IN ('${[...LEDGER_TYPES, ...MARKER_TYPES].join("', '")}')`;

export async function listRuns(client: Client, query?: string) {
  const runs: { workflowId: string; runId: string }[] = [];
  for await (const { workflowId, runId } of client.workflow.list({ query })) runs.push({ workflowId, runId });
  return runs;
}

export async function fetchRuns(client: Client) {
  const queue = await listRuns(client);
  const runs: Run[] = [];
  const lane = async () => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      const handle = client.workflow.getHandle(next.workflowId, next.runId);
      const run = readRun(next, await handle.fetchHistory());
      // A cancellation carries no details. A query can time out unanswered, and one such must not cost the round.
      if (run.ending === 'cancelled' && run.tasks.length > 1 && run.type in inputs)
        run.report = await eventually(() => handle.query<Status>('status'), `the status of ${next.workflowId}`).catch(
          // It does not replay. As a violation, it keeps the round's evidence.
          (error: Error) => void run.failedTasks.push({ cause: 0, message: error.message }),
        );
      runs.push(run);
    }
  };
  await Promise.all(Array.from({ length: 8 }, lane));
  return runs.sort((one, other) => (one.resetAt ?? one.from) - (other.resetAt ?? other.from));
}

export function readRun(ids: { workflowId: string; runId: string }, history: History): Run {
  const events = history.events ?? [];
  const [first, last] = [events[0]!, events.at(-1)!];
  const started = first.workflowExecutionStartedEventAttributes;
  const failure = last.workflowExecutionFailedEventAttributes?.failure;
  const endings: [unknown, Ending][] = [
    [last.workflowExecutionCompletedEventAttributes, 'completed'],
    [failure, 'failed'],
    [last.workflowExecutionCanceledEventAttributes, 'cancelled'],
    [last.workflowExecutionTerminatedEventAttributes, 'terminated'],
    [last.workflowExecutionContinuedAsNewEventAttributes, 'continued'],
    [last.workflowExecutionTimedOutEventAttributes, 'timed out'],
  ];
  const ending = endings.find(([attributes]) => attributes)?.[1] ?? 'running';
  const to = ending === 'running' ? Date.now() : tsToMs(last.eventTime);

  const tasks = new Map<string, Task & Partial<Activity>>();
  for (const event of events) {
    const scheduled = event.activityTaskScheduledEventAttributes;
    const { goal, step, ticket, key } = decode<Partial<Activity>>(scheduled?.input);
    const id = scheduled?.activityId ?? '';
    const type = activityTypes[scheduled?.activityType?.name as keyof typeof activityTypes];
    if (goal && !type) throw new Error(`The checkers do not know the activity ${scheduled?.activityType?.name}.`);
    const at = tsToMs(event.eventTime);
    if (scheduled) tasks.set(String(event.eventId), { id, type, goal, step, ticket, key, from: at, to });
    const tried = event.activityTaskStartedEventAttributes;
    if (tried) tasks.get(String(tried.scheduledEventId))!.lastTry = { attempt: tried.attempt!, at };
    const closed =
      event.activityTaskCompletedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskCanceledEventAttributes ??
      event.activityTaskTimedOutEventAttributes;
    const cancelled = event.activityTaskCancelRequestedEventAttributes;
    const activity = tasks.get(String((closed ?? cancelled)?.scheduledEventId));
    if (activity && event.activityTaskCompletedEventAttributes) activity.answered = true;
    if (activity && event.activityTaskTimedOutEventAttributes) activity.timedOut = true;
    // A cancellation does not wait for a read.
    if (activity && (closed || (activity.goal && activity.type !== 'write'))) activity.to = Math.min(activity.to, at);
  }

  const failureInfo = failure?.applicationFailureInfo;
  const result = decode<Fields>(last.workflowExecutionCompletedEventAttributes?.result);
  const reset = events.findLast((event) => event.workflowTaskFailedEventAttributes?.newRunId);
  return {
    ...ids,
    parentId: started?.parentWorkflowExecution?.workflowId ?? undefined,
    resetAt: reset && tsToMs(reset.eventTime),
    type: started?.workflowType?.name ?? '',
    input: decode(started?.input),
    from: tsToMs(first.eventTime),
    to,
    ending,
    result,
    report: failure ? decode(failureInfo?.details) : ending === 'completed' ? result : undefined,
    failure: failure
      ? { type: failureInfo?.type ?? '', message: failure.message ?? '', nonRetryable: !!failureInfo?.nonRetryable }
      : undefined,
    activities: [...tasks.values()].filter((task): task is Activity => task.goal !== undefined),
    tasks: [...tasks.values()],
    children: events.flatMap(childNewsOf),
    failedTasks: events.flatMap(({ workflowTaskFailedEventAttributes: task }) =>
      task && !task.newRunId ? [{ cause: task.cause ?? 0, message: task.failure?.message ?? '' }] : [],
    ),
    text: textOf(history).join('\n'),
    history,
  };
}

function childNewsOf(event: NonNullable<History['events']>[number]): Run['children'] {
  const started = event.startChildWorkflowExecutionInitiatedEventAttributes;
  const failed = event.childWorkflowExecutionFailedEventAttributes?.workflowExecution;
  if (started?.workflowType?.name && started.workflowType.name in inputs)
    return [{ event: 'started', workflowId: started.workflowId! }];
  return failed ? [{ event: 'failed', workflowId: failed.workflowId!, runId: failed.runId! }] : [];
}

export function decode<T>(payloads: { payloads?: Payload[] | null } | null | undefined): T {
  const [payload] = payloads?.payloads ?? [];
  return ((payload && defaultPayloadConverter.fromPayload(payload)) ?? {}) as T;
}

function textOf(value: unknown, parts: string[] = []) {
  if (typeof value === 'string') parts.push(value);
  else if (ArrayBuffer.isView(value)) parts.push(Buffer.from(value as Uint8Array).toString());
  else if (typeof value === 'object' && value) for (const part of Object.values(value)) textOf(part, parts);
  return parts;
}

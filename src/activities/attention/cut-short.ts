import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { leftOff, type Purpose, Unfinished } from '../../model/loose-ends';
import type { ObserveRequest, WriteRequest } from '../../model/stored/activities';
import { formerNames } from '../../model/stored/former-names';
import { LOCK_MEMO_KEY, LOCK_WORKFLOW, type LockMemo, type OwedStart } from '../../model/stored/lock';
import { LOOSE_ENDS_MEMO_KEY, LOOSE_ENDS_WORKFLOW, type LooseEnd, type LooseEnds } from '../../model/stored/loose-ends';
import type { Observation } from '../../model/stored/observation';
import { isOperation, operationNamed } from '../../operations';
import { inputs } from '../../operations/schemas';
import { type Events, historyOf, READS, schedules, WRITES } from '../earlier-runs';
import { decodeFor, decodeOf, describeRun } from '../runs';

const WAITS = ['awaitChange', formerNames.awaitChange];
const CONTINUED_AS_NEW = 1;

type Run = Omit<WorkflowExecutionInfo, 'raw'>;

/** Each of the provider's activities returns some of these. */
type Result = Partial<Observation> & { kind?: string; reading?: Observation; before?: Observation };

export function ofTypes(...types: string[]): string {
  return `WorkflowType IN (${types.map((type) => `"${type}"`).join(', ')})`;
}

/** Finds the runs that ran no clean-up, and the cancelled ones that may not have finished theirs. A reset terminates. */
export function cutShortQuery(attributes: string[]): string {
  const isFlagged = attributes.includes('RackhandAttention')
    ? ' AND (RackhandAttention = true OR RackhandAttention IS NULL)'
    : '';
  const types = ofTypes(...Object.keys(inputs), LOCK_WORKFLOW, LOOSE_ENDS_WORKFLOW);
  return `${types} AND (ExecutionStatus IN ("Terminated", "TimedOut") OR (ExecutionStatus = "Canceled"${isFlagged}))`;
}

export function owedStartOf({ memo }: Run): OwedStart | undefined {
  return (memo?.[LOCK_MEMO_KEY] as LockMemo | undefined)?.owedStart;
}

export function watchedBy({ memo }: Run): LooseEnds | undefined {
  return memo?.[LOOSE_ENDS_MEMO_KEY] as LooseEnds | undefined;
}

/** What a closed run may have left, by its history. That needs no worker, and costs the run nothing. */
export async function looseEndsOf(client: Client, listed: WorkflowExecutionInfo): Promise<LooseEnds | undefined> {
  const { workflowId, runId, type: workflow } = listed;
  const run = await describeRun(client, workflowId, runId);
  if (!run?.closeTime) return undefined;
  if (workflow === LOOSE_ENDS_WORKFLOW) return watchedBy(run);
  const ends = await endsOf(client, run);
  if (ends.length === 0) return undefined;
  const endings: Record<string, LooseEnds['ending']> = {
    CANCELLED: 'was cancelled',
    TIMED_OUT: "hit Temporal's own timeout",
  };
  const ending = run.raw.workflowExtendedInfo?.resetRunId ? 'was reset' : endings[run.status.name];
  const firstRunId = run.raw.workflowExecutionInfo?.firstRunId || runId;
  const by = { workflowId, runId, firstRunId, workflow };
  return { by, ending: ending ?? 'was terminated', closedAt: run.closeTime.getTime(), ends };
}

async function endsOf(client: Client, run: Run): Promise<LooseEnd[]> {
  const { workflowId, runId, type, status } = run;
  if (type === LOCK_WORKFLOW) {
    const owed = owedStartOf(run);
    return owed ? [leftOff(owed.cloud, 'server', owed.serverId)] : [];
  }
  // A cancelled fleet has waited for its members, and each of them has a history of its own.
  if (type === 'runFleet' && status.name === 'CANCELLED') return [];
  const events = (await historyOf(client, workflowId, runId)) ?? [];
  if (type !== 'runFleet') return unfinishedIn(client, workflowId, new Unfinished(purposeOf(type)), events);
  const hasBegun = await startsMember(client, events);
  return hasBegun ? [{ kind: 'fleet', target: { kind: 'fleet', id: workflowId } }] : [];
}

export function purposeOf(workflow: string): Purpose {
  const { power, volumes } = isOperation(workflow) ? operationNamed(workflow) : {};
  return { setsPower: power !== undefined, movesVolume: !!volumes && !!volumes.moves };
}

async function unfinishedIn(client: Client, workflowId: string, work: Unfinished, events: Events): Promise<LooseEnd[]> {
  const results = new Map(
    events.flatMap(({ activityTaskCompletedEventAttributes: done }) =>
      done ? [[Number(done.scheduledEventId), done.result] as const] : [],
    ),
  );
  for (const event of events.filter((each) => schedules(each, [...READS, ...WAITS, ...WRITES]))) {
    const { activityId, input } = event.activityTaskScheduledEventAttributes ?? {};
    const id = activityId ?? '';
    const request = await decodeOf<ObserveRequest | WriteRequest>(client, workflowId, id, input?.payloads);
    const result = await decodeOf<Result>(client, workflowId, id, results.get(Number(event.eventId))?.payloads);
    if (!request) continue;
    const seen = result?.facts ? (result as Observation) : (result?.reading ?? result?.before);
    if (seen) work.saw(request.goal, seen);
    if ('step' in request && (!result || result.kind === 'sent')) work.wrote(request);
  }
  return work.ends;
}

/** Other than as a dry run, for its plan. */
async function startsMember(client: Client, events: Events): Promise<boolean> {
  for (const { startChildWorkflowExecutionInitiatedEventAttributes: child } of events) {
    if (!child || !((child.workflowType?.name ?? '') in inputs)) continue;
    const input = await decodeFor<{ dryRun?: boolean } | undefined>(
      client,
      child.workflowId ?? '',
      child.input?.payloads,
    );
    if (!input?.dryRun) return true;
  }
  // Its earlier runs may have.
  return Number(events[0]?.workflowExecutionStartedEventAttributes?.initiator) === CONTINUED_AS_NEW;
}

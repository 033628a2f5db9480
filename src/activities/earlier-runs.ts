import type { Client, WorkflowHandle } from '@temporalio/client';
import type { EarlierRuns, ObserveRequest } from '../model/stored/activities';
import { formerNames } from '../model/stored/former-names';
import type { Facts, Observation } from '../model/stored/observation';
import { decodeOf, unlessGone } from './runs';

export type Events = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>;
type Payloads = Parameters<typeof decodeOf>[3];

export const READS = ['observe', formerNames.observe];
export const WRITES = ['gatedWrite', formerNames.gatedWrite, 'runCommand'];

/**
 * Reads the histories of a request's earlier runs, from `runId` back to its first attempt. The run before a first
 * attempt, as a cron schedule has one, served another request.
 */
export async function recallEarlierRuns(
  client: Client,
  workflowId: string,
  runId: string,
  wasReset: boolean,
): Promise<EarlierRuns | null> {
  // A run can be reset many times, and Temporal leads only to the original. So any write may have been made.
  const earlier: EarlierRuns = { firstRunId: runId, mayHaveWritten: wasReset };
  for (let next: string | null | undefined = runId; next;) {
    const events = await historyOf(client, workflowId, next);
    if (!events) return null;
    earlier.firstRunId = next;
    earlier.firstSeen = (await firstFacts(client, workflowId, events)) ?? earlier.firstSeen;
    const { attempt, originalExecutionRunId, continuedExecutionRunId } =
      events[0]?.workflowExecutionStartedEventAttributes ?? {};
    const original: string = originalExecutionRunId || next;
    earlier.mayHaveWritten ||= original !== next || events.some((event) => schedules(event, WRITES));
    next = original !== next ? original : (attempt ?? 1) > 1 ? continuedExecutionRunId : undefined;
  }
  return earlier;
}

/** What each activity of this name returned in one run. */
export async function resultsIn<T>(client: Client, workflowId: string, runId: string, name: string): Promise<T[]> {
  const results: T[] = [];
  for (const { id, output } of completedIn((await historyOf(client, workflowId, runId)) ?? [], [name])) {
    const result = await decodeOf<T>(client, workflowId, id, output);
    if (result) results.push(result);
  }
  return results;
}

export function historyOf(client: Client, workflowId: string, runId: string): Promise<Events | undefined> {
  const history = client.workflow.getHandle(workflowId, runId).fetchHistory();
  return history.then(({ events }) => events ?? [], unlessGone);
}

async function firstFacts(client: Client, workflowId: string, events: Events): Promise<Facts | undefined> {
  for (const { id, input, output } of completedIn(events, READS)) {
    const request = await decodeOf<ObserveRequest>(client, workflowId, id, input);
    // A run may begin by letting another's volume change settle.
    if (request?.goal.kind === 'volumeAttached' || request?.goal.kind === 'volumeDetached') continue;
    const result = await decodeOf<Partial<Observation>>(client, workflowId, id, output);
    // A read that ran past `youngForMs`, or was no longer needed, ends without an observation.
    if (result?.facts) return result.facts;
  }
  return undefined;
}

function completedIn(events: Events, names: string[]): { id: string; input: Payloads; output: Payloads }[] {
  return events.flatMap(({ activityTaskCompletedEventAttributes: completed }) => {
    const scheduled = completed && events[Number(completed.scheduledEventId) - 1];
    if (!scheduled || !schedules(scheduled, names)) return [];
    const { activityId, input } = scheduled.activityTaskScheduledEventAttributes ?? {};
    return { id: activityId ?? '', input: input?.payloads, output: completed.result?.payloads };
  });
}

export function schedules(event: Events[number], names: string[]): boolean {
  return names.includes(event.activityTaskScheduledEventAttributes?.activityType?.name ?? '');
}

import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { registeredSearchAttributes } from '../activities/search-attributes';
import type { Environment } from '../config/environment';
import { bareId } from '../contract/ids';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { inputs, results } from '../operations/schemas';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { inputOf } from '../sdk/input-of';
import { exitCodes } from './exit-codes';
import { changeOf, endOf } from './follow';
import {
  type Condition,
  conditionOnceClosed,
  conditionWhileRunning,
  type Entry,
  entryLines,
  isDryRun,
  OUTCOMES_FOR_A_PERSON,
  subjectOf,
} from './ls-text';
import { jsonLine, print } from './terminal';

const READERS = 16;

export interface ListOptions {
  attention?: boolean;
  resource?: string;
  json?: boolean;
  /** In milliseconds. */
  since: number;
}

export function ls(env: Environment, options: ListOptions): Promise<number> {
  return withClient(temporalSettings(env), async (client) => {
    const entries = await listEntries(client, options);
    if (options.json) print(...entries.map(jsonLine));
    else if (entries.length > 0) print(...entryLines(entries, Date.now()));
    else print(options.attention ? 'Nothing needs a person.' : 'Nothing is running or needs a person.');
    return exitCodes.ok;
  });
}

/** Search attributes only narrow the search, so any namespace gives the same answer. Those that need a person come first. */
export async function listEntries(client: Client, { attention, resource, since }: ListOptions): Promise<Entry[]> {
  const query = queryFor(await registeredSearchAttributes(client), new Date(Date.now() - since));
  const reader = new EntryReader(client);
  const wanted = resource && bareId(resource);
  const entries: Entry[] = [];
  const runs = client.workflow.list({ query })[Symbol.asyncIterator]();
  const read = async (): Promise<void> => {
    for (let next = await runs.next(); !next.done; next = await runs.next()) {
      const entry = await reader.read(next.value);
      if (!entry || (!entry.attention && (attention || entry.closeTime))) continue;
      if (!wanted || entry.resources.some((id) => bareId(id) === wanted)) entries.push(entry);
    }
  };
  await Promise.all(Array.from({ length: READERS }, read));
  return entries.sort((a, b) => Number(b.attention) - Number(a.attention) || +b.startTime - +a.startTime);
}

function queryFor(attributes: string[], closedAfter: Date): string {
  const mayNeedPerson = Object.entries(results).flatMap(([name, { shape }]) =>
    shape.outcome.options.some((outcome) => OUTCOMES_FOR_A_PERSON.includes(outcome)) ? `"${name}"` : [],
  );
  const ifRegistered = (name: string, clause: string): string => (attributes.includes(name) ? ` AND ${clause}` : '');
  // A run from before `rackhand setup` has neither attribute.
  const completed =
    `ExecutionStatus = "Completed" AND WorkflowType IN (${mayNeedPerson.join(', ')})` +
    ifRegistered('RackhandAttention', '(RackhandAttention = true OR RackhandAttention IS NULL)');
  const closed = `CloseTime > "${closedAfter.toISOString()}" AND (ExecutionStatus IN ("Failed", "TimedOut") OR (${completed}))`;
  const types = Object.keys(inputs).map((name) => `"${name}"`);
  return (
    `WorkflowType IN (${types.join(', ')}) AND (ExecutionStatus = "Running" OR (${closed}))` +
    ifRegistered('RackhandOutcome', '(RackhandOutcome != "planned" OR RackhandOutcome IS NULL)')
  );
}

class EntryReader {
  private readonly unserved = new Map<string, Promise<boolean>>();

  constructor(private readonly client: Client) {}

  /** Nothing for a dry run. */
  async read(run: WorkflowExecutionInfo): Promise<Entry | undefined> {
    const { workflowId, runId, type: workflow, startTime, closeTime } = run;
    const input = await inputOf(this.client, workflowId, runId);
    if (isDryRun(input)) return undefined;
    const { name, ...condition } = await this.conditionOf(run);
    const subject = subjectOf(input, [...(name ? [name] : []), ...attribute(run, 'RackhandResource').map(String)]);
    return { workflowId, workflow, ...subject, ...condition, startTime, closeTime };
  }

  private async conditionOf(run: WorkflowExecutionInfo): Promise<Condition> {
    const { client, unserved } = this;
    const { workflowId, runId, taskQueue, closeTime } = run;
    const handle = client.workflow.getHandle(workflowId, runId, { followRuns: false });
    if (closeTime) return conditionOnceClosed(await endOf(handle));
    if (!unserved.has(taskQueue)) unserved.set(taskQueue, isUnserved(client, taskQueue));
    if (await unserved.get(taskQueue)) {
      return conditionWhileRunning({ event: 'notice', message: noWorkerOn(client, taskQueue) });
    }
    const [[phase], [flagged]] = [attribute(run, 'RackhandPhase'), attribute(run, 'RackhandAttention')];
    // A query would make a worker replay each of perhaps thousands of idle hosts.
    if (phase === 'steady' && flagged === false) return { phase, attention: false };
    return conditionWhileRunning(await changeOf(client, handle));
  }
}

function attribute({ typedSearchAttributes }: WorkflowExecutionInfo, name: string): unknown[] {
  return typedSearchAttributes.getAll().flatMap(({ key, value }): unknown => (key.name === name ? value : []));
}

import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { ofTypes } from '../activities/attention/cut-short';
import { troubleOf } from '../activities/attention/patrol';
import { registeredSearchAttributes } from '../activities/search-attributes';
import type { Environment } from '../config/environment';
import { bareId } from '../contract/ids';
import { statusQuery } from '../contract/messages';
import { oncePer } from '../model/once';
import { isUnserved, noWorkerOn } from '../model/pollers';
import { queryRun } from '../model/query';
import { hasLasted, TROUBLE_PATIENCE_MS } from '../model/trouble';
import { operationNamed, operations } from '../operations';
import { inputs, results } from '../operations/schemas';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { inputOf } from '../sdk/input-of';
import { exitCodes } from './exit-codes';
import { changeOf, type Ending, endOf } from './follow';
import { freezeEntries } from './freeze';
import { listLeft } from './ls-left';
import { type Failure, verdictsOn, withVerdict } from './ls-mended';
import {
  type Condition,
  conditionOnceClosed,
  conditionWhileRunning,
  type Entry,
  entryLines,
  isDryRun,
  OUTCOMES_FOR_A_PERSON,
  subjectOf,
  workOf,
} from './ls-text';
import type { Shell } from './mend';
import { jsonLine, print } from './terminal';
import { attribute, briefly, commandsOf, forEachRun } from './workflow-reads';

/** No reading of a machine shows whether their work is done, so only a later run can. */
const commandRunners = Object.keys(operations).filter((name) => operationNamed(name).work !== undefined);

export interface ListOptions extends Shell {
  attention?: boolean;
  /** Also those that have ended and need nobody. */
  all?: boolean;
  resource?: string;
  json?: boolean;
  /** In milliseconds. */
  since: number;
}

export function ls(env: Environment, options: ListOptions): Promise<number> {
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    const entries = await listEntries(client, { ...options, taskQueue: settings.taskQueue });
    if (options.json) print(...entries.map(jsonLine));
    else if (entries.length > 0) print(...entryLines(entries, Date.now()));
    else if (await isUnserved(client, settings.taskQueue))
      print(`${noWorkerOn(client, settings.taskQueue)}. Nothing else was found.`);
    else if (options.all) print('Nothing is running or has ended lately.');
    else print(options.attention ? 'Nothing needs a person.' : 'Nothing is running or needs a person.');
    return exitCodes.ok;
  });
}

/** Search attributes only narrow the search, so any namespace gives the same answer. Those that need a person come first. */
export async function listEntries(
  client: Client,
  { attention, all, resource, since, commandLine, taskQueue }: ListOptions,
  now = Date.now(),
): Promise<Entry[]> {
  const attributes = await registeredSearchAttributes(client);
  const { entries, runIds } = await listLeft(client, attributes, now, { commandLine, taskQueue });
  // A reset or a retry is another run of the same workflow.
  const workflowIds = new Set(entries.map(({ workflowId }) => workflowId));
  const isSpokenFor = ({ runId, workflowId, type }: WorkflowExecutionInfo): boolean =>
    (runIds.has(runId) && !commandRunners.includes(type)) || workflowIds.has(workflowId);
  const leftOut = entries.filter(({ phase }) => phase === 'left-out');
  const closedAfter = new Date(now - since);
  const reader = new EntryReader(client, now, closedAfter, commandLine, leftOut);
  const read = new Map<string, Entry>();
  await forEachRun(client, queryFor(attributes, closedAfter, all), async (run) => {
    const entry = run.closeTime && isSpokenFor(run) ? undefined : await reader.read(run);
    if (entry) read.set(run.runId, entry);
  });
  const verdicts = await verdictsOn(client, reader.failures);
  for (const [runId, found] of read) {
    const entry = withVerdict(found, verdicts.get(runId));
    const isCurrent = !entry.closeTime || (all && entry.closeTime > closedAfter);
    if (entry.attention || (!attention && isCurrent)) entries.push(entry);
  }
  // An operation that waits for a stuck lock shows the lock's failing calls as its own.
  const isToldTwice = ({ phase, target = '' }: Entry): boolean =>
    phase === 'stuck' &&
    entries.some((other) => other.phase === 'restarting' && other.attention && concerns(other, target));
  // What cannot be read may be about any resource.
  const isWanted = (entry: Entry): boolean => !resource || entry.phase === 'unreadable' || concerns(entry, resource);
  const freezes = attention || resource ? [] : await freezeEntries(client, { commandLine, taskQueue });
  const work = entries
    .filter((entry) => isWanted(entry) && !isToldTwice(entry))
    .sort((a, b) => Number(b.attention) - Number(a.attention) || +b.startTime - +a.startTime);
  return [...freezes, ...work];
}

function concerns({ resources }: Pick<Entry, 'resources'>, wanted: string): boolean {
  return resources.some((id) => bareId(id) === bareId(wanted));
}

function queryFor(attributes: string[], closedAfter: Date, all = false): string {
  const mayNeedPerson = Object.entries(results).flatMap(([name, { shape }]) =>
    shape.outcome.options.some((outcome) => OUTCOMES_FOR_A_PERSON.includes(outcome)) ? name : [],
  );
  const ifRegistered = (name: string, clause: string): string => (attributes.includes(name) ? ` AND ${clause}` : '');
  // A run from before `rackhand setup` has neither attribute.
  const completed =
    `ExecutionStatus = "Completed" AND ${ofTypes(...mayNeedPerson)}` +
    ifRegistered('RackhandAttention', '(RackhandAttention = true OR RackhandAttention IS NULL)');
  const mayBeHalfDone = `ExecutionStatus IN ("Failed", "TimedOut", "Canceled", "Terminated") AND ${ofTypes(...commandRunners)}`;
  const endings = all
    ? 'ExecutionStatus != "ContinuedAsNew"'
    : `ExecutionStatus IN ("Failed", "TimedOut") OR (${completed})`;
  const closed = `CloseTime > "${closedAfter.toISOString()}" AND (${endings})`;
  return (
    `${ofTypes(...Object.keys(inputs))} AND (ExecutionStatus = "Running" OR (${closed}) OR (${mayBeHalfDone}))` +
    ifRegistered('RackhandOutcome', '(RackhandOutcome != "planned" OR RackhandOutcome IS NULL)')
  );
}

type Reading = Condition & { ending?: Ending };

class EntryReader {
  /** The closed runs that it has read and that need a person. */
  readonly failures: Failure[] = [];
  private readonly isUnserved = oncePer((taskQueue: string) => isUnserved(this.client, taskQueue));

  constructor(
    private readonly client: Client,
    private readonly now: number,
    private readonly closedAfter: Date,
    private readonly commandLine: Shell['commandLine'],
    private readonly leftOut: Entry[],
  ) {}

  /** Nothing for a dry run, nor for one that closed long ago with no work half done. */
  async read(run: WorkflowExecutionInfo): Promise<Entry | undefined> {
    const { workflowId, runId, type: workflow, startTime, closeTime } = run;
    const input = await inputOf(this.client, workflowId, runId);
    if (isDryRun(input)) return undefined;
    const { name, isUnhealthy, isHalfDone, ending, ...condition } = closeTime
      ? await this.onceClosed(run, input)
      : await this.whileRunning(run);
    if (closeTime && closeTime <= this.closedAfter && !isHalfDone) return undefined;
    if (ending && condition.attention) this.failures.push({ run, input, ending });
    const subject = subjectOf(input, [...(name ? [name] : []), ...attribute(run, 'RackhandResource').map(String)]);
    const entry = { workflowId, workflow, ...subject, ...condition, startTime, closeTime };
    // The ledger's entry speaks for the machine until it is put back, whichever run left it out last.
    const isOut = ({ cloud, resources }: Entry): boolean =>
      cloud === entry.cloud && resources.some((id) => concerns(entry, id));
    if ((isUnhealthy || isHalfDone) && this.leftOut.some(isOut)) return { ...entry, attention: false };
    if (isHalfDone)
      return {
        ...entry,
        mend: `To finish its work, run the job again${workOf(input).onlyIf ? ', without onlyIf' : ''}.`,
      };
    const mend = condition.phase === 'halted' ? this.commandLine?.('continue', workflowId) : undefined;
    return { ...entry, mend: mend && `To go on: ${mend}` };
  }

  private async onceClosed(run: WorkflowExecutionInfo, input: unknown): Promise<Reading> {
    const { workflowId, runId, status } = run;
    const isStopped = ['CANCELLED', 'TERMINATED'].includes(status.name);
    const isHalfDone = (isStopped || status.name === 'TIMED_OUT') && (await this.wasStoppedHalfWay(run, input));
    const phase = status.name.toLowerCase();
    // Whatever else these have left is an entry of its own.
    if (isStopped && !isHalfDone) return { phase, attention: false };
    const ending = await endOf(this.client.workflow.getHandle(workflowId, runId, { followRuns: false }));
    if (!isStopped) return { isHalfDone, ...conditionOnceClosed(ending), ending };
    return { phase, attention: true, isHalfDone, cause: `It was ${phase} after a command had begun`, ending };
  }

  private async whileRunning(run: WorkflowExecutionInfo): Promise<Reading> {
    const { client } = this;
    const { workflowId, runId, taskQueue } = run;
    const handle = client.workflow.getHandle(workflowId, runId, { followRuns: false });
    if (await this.isUnserved(taskQueue)) {
      return conditionWhileRunning({ event: 'notice', message: noWorkerOn(client, taskQueue) });
    }
    const [[phase], [flagged]] = [attribute(run, 'RackhandPhase'), attribute(run, 'RackhandAttention')];
    // A query would make a worker replay each of perhaps thousands of idle hosts.
    if (phase === 'steady' && flagged === false) return { phase, attention: false };
    const condition = conditionWhileRunning(await changeOf(client, handle));
    if (condition.attention || this.now - run.startTime.getTime() < TROUBLE_PATIENCE_MS) return condition;
    const trouble = await troubleOf(client, run).catch(() => null);
    return { ...condition, attention: trouble !== null && hasLasted(trouble, this.now) };
  }

  private async wasStoppedHalfWay(run: WorkflowExecutionInfo, input: unknown): Promise<boolean> {
    const { client } = this;
    const { workflowId, runId, status, taskQueue } = run;
    const own = workOf(input).run ?? [];
    // A hook's commands are no part of the work.
    if (own.length === 0 || !(await commandsOf(client, run)).some(({ command }) => own.includes(command.name)))
      return false;
    if (status.name !== 'CANCELLED' || (await this.isUnserved(taskQueue))) return true;
    // A cancellation may have come too late to leave anything undone, and only the run can tell.
    return briefly(client, () => queryRun(client.workflow.getHandle(workflowId, runId), statusQuery)).then(
      ({ halfDone = false }) => halfDone,
      () => true,
    );
  }
}

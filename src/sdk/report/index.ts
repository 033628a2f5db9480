import type { Client } from '@temporalio/client';
import { SECOND } from '../../contract/duration';
import { statusQuery } from '../../contract/messages';
import type { Action, RecordedEnding, RecordedOperation, Report } from '../../contract/report';
import { counted, messageOf } from '../../contract/text';
import { actorOf } from '../../model/audit';
import { isUnserved, noWorkerOn } from '../../model/pollers';
import { queryRun } from '../../model/query';
import { type RollEntry, type RollPage, rollQuery } from '../../model/roll';
import type { Membership } from '../../model/stored/membership';
import { withoutCredentials } from '../../model/url-credentials';
import { isOperation } from '../../operations';
import { RackhandError } from '../error';
import { wholePlan } from '../plan';
import {
  actionIn,
  childOf,
  type Closing,
  closingIn,
  decoded,
  eventsOf,
  type HistoryEvent,
  ownClosingIn,
  type Run,
  timeOf,
} from './history';
import { endingAsNoted, endingOfUnstarted } from './unrecorded';

const STATUS_LIMIT_MS = 15 * SECOND;
const READERS = 16;
/** Temporal's `CONTINUE_AS_NEW_INITIATOR_CRON_SCHEDULE`: the run before was another job. */
const BY_CRON = 3;
/** Temporal's `WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW`. */
const BY_RESET = 20;

/** A member's last run, as its fleet's history has it. */
interface Child extends Run {
  startedAt: string;
  closing?: Closing;
}

/** Reads the record of a fleet or an operation from its histories. A fleet's needs a running worker too. */
export async function reportOf(client: Client, workflowId: string): Promise<Report> {
  const madeAt = new Date().toISOString();
  const { type: workflow, runId, taskQueue, closeTime } = await client.workflow.getHandle(workflowId).describe();
  const isFleet = workflow === 'runFleet';
  if (!isFleet && !isOperation(workflow)) {
    const message = `${workflowId} is a ${workflow}, and only fleets and operations have a report.`;
    throw new RackhandError({ type: 'Unsupported', message, details: {}, workflowId });
  }
  if (isFleet && (await isUnserved(client, taskQueue))) {
    const message = `${noWorkerOn(client, taskQueue)} to give the fleet's plan and members.`;
    throw new RackhandError({ type: 'OperationFailed', message, details: {}, workflowId });
  }
  const reader = new Reader(client, { workflowId, runId }, isFleet);
  const story = await (isFleet ? reader.fleet() : reader.operation(workflow));
  // What was read before its end may no longer hold.
  if (story.endedAt && !closeTime) return reportOf(client, workflowId);
  const { input, parent, gaps } = reader;
  const actions = reader.actions.toSorted((a, b) => (a.at ?? '').localeCompare(b.at ?? ''));
  return { workflowId, workflow, namespace: client.options.namespace, madeAt, gaps, input, parent, actions, ...story };
}

type Story = RecordedEnding & Pick<Report, 'plan' | 'operations'>;

class Reader {
  readonly gaps: string[] = [];
  readonly actions: Action[] = [];
  input?: Record<string, unknown>;
  parent?: string;
  private startedAt?: string;
  private readonly children = new Map<string, Child>();

  constructor(
    private readonly client: Client,
    private readonly run: Run,
    private readonly isFleet: boolean,
  ) {}

  async operation(workflow: string): Promise<Story> {
    const { name, hostId, ...ending } = await this.explained(this.run, await this.readRuns());
    const given = (key: string): string | undefined => {
      const value = this.input?.[key];
      return typeof value === 'string' ? value : undefined;
    };
    const id = given('serverId') ?? given('volumeId') ?? hostId ?? given('hostId');
    const about = { index: 0, workflow, workflowId: this.run.workflowId, cloud: given('cloud'), id, name };
    return { ...ending, operations: [{ ...about, startedAt: this.startedAt, ...ending }] };
  }

  async fleet(): Promise<Story> {
    const { client, run } = this;
    // The roll comes first, so that every member which it shows as begun is in the history too.
    const roll = await this.readRoll();
    const { outcome, errorType, message, endedAt } = await this.explained(run, await this.readRuns());
    if (roll?.decision) this.actions.push(roll.decision);
    const plan = roll?.hasPlan ? await wholePlan(client.workflow.getHandle(run.workflowId, run.runId)) : undefined;
    const operations: RecordedOperation[] = [];
    const queue = (roll?.members ?? []).entries();
    const read = async (): Promise<void> => {
      for (const [place, entry] of queue)
        operations[place] = await this.member(entry, !!roll?.hasOnlyPlanned, { outcome, endedAt });
    };
    await Promise.all(Array.from({ length: READERS }, read));
    const unlisted = (roll?.total ?? 0) - operations.length;
    if (unlisted > 0) this.gaps.push(`The fleet no longer knows ${counted(unlisted, 'member')} of its earlier runs.`);
    if (plan && plan.members.length < plan.total)
      this.gaps.push(`The fleet has kept the plan of only ${plan.members.length} of its ${plan.total} members.`);
    return { outcome, errorType, message, endedAt, plan, operations };
  }

  private async readRoll(): Promise<RollPage | null> {
    const handle = this.client.workflow.getHandle(this.run.workflowId, this.run.runId);
    const roll = await queryRun(handle, rollQuery, 0);
    while (roll && roll.members.length < roll.total) {
      const page = await queryRun(handle, rollQuery, roll.members.length);
      if (!page?.members.length) break;
      // Members' IDs change when the dry runs have ended.
      if (page.hasOnlyPlanned !== roll.hasOnlyPlanned) return this.readRoll();
      roll.members.push(...page.members);
    }
    return roll;
  }

  /** Goes back through every run of the job, and returns how the last one ended, if it has. */
  private async readRuns(): Promise<Closing | undefined> {
    const { client, gaps } = this;
    const { workflowId } = this.run;
    let closing: Closing | undefined;
    for (let runId: string | undefined = this.run.runId; runId;) {
      const events: HistoryEvent[] = (await eventsOf(client, { workflowId, runId })) ?? [];
      const [first, last] = [events[0], events.at(-1)];
      const start = first?.workflowExecutionStartedEventAttributes;
      if (!first || !last || !start) {
        gaps.push(`Run ${runId} has expired, and with it the job, and all that was done in it or before.`);
        return closing ?? (runId === this.run.runId ? { outcome: 'unknown' } : undefined);
      }
      if (runId === this.run.runId) closing = await ownClosingIn(client, workflowId, last);
      await this.readEvents(events);
      runId = (Number(start.initiator) !== BY_CRON && start.continuedExecutionRunId) || undefined;
      if (!runId) await this.readStart(first);
    }
    return closing;
  }

  private async readStart(event: HistoryEvent): Promise<void> {
    const start = event.workflowExecutionStartedEventAttributes;
    const [given, second] = await decoded(this.client, this.run.workflowId, start?.input?.payloads);
    const shown = (_: string, value: unknown): unknown =>
      typeof value === 'string' ? withoutCredentials(value) : value;
    this.input = JSON.parse(JSON.stringify(given ?? {}, shown)) as Record<string, unknown>;
    this.parent = start?.parentWorkflowExecution?.workflowId ?? undefined;
    const at = (this.startedAt = timeOf(event));
    const { requestedBy: by, reason: comment } = this.input;
    this.actions.unshift({ action: 'start', at, ...actorOf({ by, comment }, start?.identity) });
    // Only a parent can give a membership. The fleet's own report has the time.
    const approvedBy = this.parent && (second as { membership?: Membership } | undefined)?.membership?.approvedBy;
    if (approvedBy) this.actions.unshift({ action: 'approve', by: approvedBy });
  }

  private async readEvents(events: HistoryEvent[]): Promise<void> {
    const { client, run } = this;
    const children = new Map<string, Child>();
    for (const event of events) {
      const action = await actionIn(client, run.workflowId, event, this.isFleet);
      if (action) this.actions.push(action);
      const { cause, baseRunId } = event.workflowTaskFailedEventAttributes ?? {};
      if (Number(cause) === BY_RESET)
        this.gaps.push(
          `It was reset at ${timeOf(event)}. What run ${baseRunId} did after the point of the reset is left out.`,
        );

      const child = childOf(event);
      if (!child) continue;
      const known = children.get(child.workflowId);
      if (event.childWorkflowExecutionStartedEventAttributes)
        children.set(child.workflowId, { ...child, startedAt: timeOf(event) });
      else if (known) known.closing = await closingIn(client, child.workflowId, event);
    }
    // A member that the window has put back is started again, perhaps by a later run.
    for (const [workflowId, child] of children)
      if (!this.children.has(workflowId)) this.children.set(workflowId, child);
  }

  private async member(entry: RollEntry, hasOnlyPlanned: boolean, fleet: RecordedEnding): Promise<RecordedOperation> {
    const { index, workflow, workflowId, cloud, group } = entry;
    const about = { index, workflow, cloud, id: entry.id, name: entry.name, group };
    const child = hasOnlyPlanned ? undefined : this.children.get(workflowId);
    if (!child) return { ...about, ...endingOfUnstarted(entry, hasOnlyPlanned, fleet) };

    const actions: Action[] = [];
    let { closing } = child;
    // Its fleet hears nothing more once it has continued as new, and never who cancelled a member.
    if (!closing) {
      const events = await eventsOf(this.client, child);
      const last = events?.at(-1);
      for (const event of events ?? []) {
        const action = await actionIn(this.client, workflowId, event, false);
        if (action) actions.push(action);
      }
      if (!last) this.gaps.push(`The history of ${workflowId} has expired.`);
      closing = last
        ? await this.explained(child, await ownClosingIn(this.client, workflowId, last))
        : endingAsNoted(entry);
    }
    const { name = about.name, hostId: id = about.id, ...rest } = closing;
    const { startedAt } = child;
    return { ...about, id, name, workflowId, startedAt, ...rest, actions: actions.length > 0 ? actions : undefined };
  }

  /** A history does not say what a run has done so far, nor what a cancelled or terminated one did. Its status does. */
  private async explained({ workflowId, runId }: Run, closing: Closing = { outcome: 'running' }): Promise<Closing> {
    const { client } = this;
    if (!['running', 'cancelled', 'terminated'].includes(closing.outcome)) return closing;
    try {
      const { phase, activity, summary, name, effects, unhealthy } = await client.withDeadline(
        Date.now() + STATUS_LIMIT_MS,
        () => queryRun(client.workflow.getHandle(workflowId, runId), statusQuery),
      );
      const message = [closing.message, summary ?? `Last phase: ${phase}${activity ? ` (${activity})` : ''}`];
      return { ...closing, message: message.filter(Boolean).join(' '), name, effects, unhealthy };
    } catch (error) {
      this.gaps.push(`No worker said what ${workflowId} has done: ${messageOf(error)}`);
      return closing;
    }
  }
}

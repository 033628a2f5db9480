import { type Client, WorkflowExecutionAlreadyStartedError, type WorkflowExecutionInfo } from '@temporalio/client';
import { formatDuration, MINUTE, SECOND } from '../../contract/duration';
import { queryRun } from '../../model/query';
import { LOCK_WORKFLOW } from '../../model/stored/lock';
import { LOOSE_ENDS_MEMO_KEY, LOOSE_ENDS_WORKFLOW, looseEndsIdFor } from '../../model/stored/loose-ends';
import { hasLasted, TROUBLE_PATIENCE_MS, type TroubleReport, troubleQuery } from '../../model/trouble';
import { capitalised } from '../../model/ui-text';
import { inputs } from '../../operations/schemas';
import type { Clouds } from '../../providers/registry';
import { describeRun, unless } from '../runs';
import { registeredSearchAttributes } from '../search-attributes';
import { announce } from './announce';
import { cutShortQuery, looseEndsOf, ofTypes, owedStartOf } from './cut-short';

/** A run may show in a listing this long after it has closed. */
const VISIBILITY_LAG_MS = 10 * MINUTE;
const QUERY_LIMIT_MS = 10 * SECOND;

/** Null if the run is in no trouble. */
export function troubleOf(client: Client, { workflowId, runId }: WorkflowExecutionInfo): Promise<TroubleReport | null> {
  const handle = client.workflow.getHandle(workflowId, runId);
  return client.withDeadline(Date.now() + QUERY_LIMIT_MS, () => queryRun(handle, troubleQuery));
}

/**
 * Looks at one task queue's runs from outside, for what they cannot tell themselves. So work that goes well pays nothing
 * in history. Any number of workers may do it at once.
 */
export class Patrol {
  private registered?: { at: number; names: string[] };
  private closedAfter = 0;
  private listed = new Set<string>();
  /** One that cannot be read stays here, so that the listing need not go back to it. */
  private readonly unexamined = new Set<WorkflowExecutionInfo>();
  private answers = new Map<string, { historyLength: number; trouble: TroubleReport | null }>();

  constructor(
    private readonly client: Client,
    private readonly clouds: Clouds,
    private readonly taskQueue: string,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Starts a watch for each run that was cut short with work unfinished, and for each watch that was terminated. */
  async findLooseEnds(now: number): Promise<void> {
    const closed = `CloseTime > "${new Date(this.closedAfter).toISOString()}"`;
    const runs = await this.list(`${cutShortQuery(await this.attributes())} AND ${closed}`);
    for (const run of runs) if (!this.listed.has(run.runId)) this.unexamined.add(run);
    this.listed = new Set(runs.map(({ runId }) => runId));
    this.closedAfter = now - VISIBILITY_LAG_MS;
    await this.forEach(this.unexamined, async (run) => {
      await this.watch(run);
      this.unexamined.delete(run);
    });
  }

  /** Announces each run that has been blocked or failing for too long, once. */
  async findTrouble(now: number): Promise<void> {
    const { client, clouds, taskQueue } = this;
    if (clouds.notified('needs-attention').length === 0) return;
    const attributes = await this.attributes();
    const isAwake = ['RackhandPhase', 'RackhandAttention'].every((name) => attributes.includes(name))
      ? ' AND (RackhandPhase != "steady" OR RackhandPhase IS NULL OR RackhandAttention = true)'
      : '';
    const isOld = `StartTime <= "${new Date(now - TROUBLE_PATIENCE_MS).toISOString()}"`;
    const query = `${ofTypes(...Object.keys(inputs), LOCK_WORKFLOW)} AND ExecutionStatus = "Running" AND ${isOld}${isAwake}`;
    const answers: typeof this.answers = new Map();
    await this.forEach(await this.list(query), async (run) => {
      const { workflowId, runId, type: workflow } = run;
      const { historyLength = 0, closeTime } = (await describeRun(client, workflowId, runId)) ?? {};
      if (closeTime || historyLength === 0 || (workflow === LOCK_WORKFLOW && !owedStartOf(run))) return;
      // A query may make a worker replay the run, and the answer changes only with its history.
      const last = this.answers.get(runId);
      const trouble = last?.historyLength === historyLength ? last.trouble : await troubleOf(client, run);
      answers.set(runId, { historyLength, trouble });
      if (!trouble || !hasLasted(trouble, now)) return;
      const { title, cloud, why, since } = trouble;
      const owed = owedStartOf(run);
      const subject = `${owed ? `Volume work on server ${owed.serverId}` : capitalised(title) || workflow}${cloud ? ` on ${cloud}` : ''}`;
      const text = `${subject} has been held up for ${formatDuration(now - since)}: ${why}`;
      await announce(client, clouds, taskQueue, { key: `${runId}:trouble`, workflowId, workflow, text, cloud, why });
    });
    this.answers = answers;
  }

  private async watch(run: WorkflowExecutionInfo): Promise<void> {
    const left = await looseEndsOf(this.client, run);
    if (!left) return;
    await this.client.workflow
      .start(LOOSE_ENDS_WORKFLOW, {
        workflowId: looseEndsIdFor(left.by.runId),
        workflowIdReusePolicy: 'ALLOW_DUPLICATE_FAILED_ONLY',
        taskQueue: this.taskQueue,
        args: [left],
        memo: { [LOOSE_ENDS_MEMO_KEY]: left },
        staticSummary: 'Watches what a run has left until it is mended. Cancel it to leave that as it is',
      })
      .catch(unless(WorkflowExecutionAlreadyStartedError));
  }

  private async attributes(): Promise<string[]> {
    if (!this.registered || performance.now() - this.registered.at > MINUTE)
      this.registered = { at: performance.now(), names: await registeredSearchAttributes(this.client) };
    return this.registered.names;
  }

  private async list(condition: string): Promise<WorkflowExecutionInfo[]> {
    const query = `TaskQueue = ${JSON.stringify(this.taskQueue)} AND ${condition}`;
    const runs: WorkflowExecutionInfo[] = [];
    for await (const run of this.client.workflow.list({ query })) runs.push(run);
    return runs;
  }

  /** One run that cannot be read must not hide the others. */
  private async forEach(
    runs: Iterable<WorkflowExecutionInfo>,
    visit: (run: WorkflowExecutionInfo) => Promise<void>,
  ): Promise<void> {
    for (const run of runs) await visit(run).catch(this.onError);
  }
}

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import type { Environment } from '../config/environment';
import { SECOND } from '../contract/duration';
import type { Decision } from '../contract/fleet';
import { approveSignal, rejectSignal, statusQuery } from '../contract/messages';
import { STARTER_ASKS_MEMO } from '../model/stored/confirmation';
import type { OperationName } from '../operations';
import type { Input, Result } from '../operations/schemas';
import { aborted, stopSignal, unlessAborted } from '../runtime/stop-signal';
import { reasonOf, withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { continuationOf } from '../sdk/continue';
import { RackhandError } from '../sdk/error';
import type { Job, JobName } from '../sdk/job';
import { askWorker } from '../sdk/list';
import { type PowerInput, powerInput, withIds } from '../sdk/names';
import { workflowIdFor } from '../sdk/naming';
import { wholePlan } from '../sdk/plan';
import { startOrJoin } from '../sdk/start';
import { exitCodes } from './exit-codes';
import { type Change, type Ending, follow } from './follow';
import { readJob, readJobFromStdin } from './job-file';
import { setAsideLines } from './left-text';
import { askOnTerminal, confirm, loginName, requireTerminal } from './person';
import { fleetPlanLines, operationPlanLines } from './plan-text';
import { harmless, print, styled } from './terminal';
import { show } from './watch';
import { closingLines, exitCodeOf } from './watch-text';
import { describeExisting, requireWorkers } from './workflow-reads';

/** After Ctrl-C, time to withdraw a fleet. */
const STOP_GRACE_MS = 5 * SECOND;

export interface RunOptions {
  dryRun?: boolean;
  yes?: boolean;
  /** A command that reaches the same Temporal, for the user to paste. */
  commandLine: (...words: string[]) => string;
}

/** Whatever a command needs Temporal for before it has a job. Without one, there is nothing to run. */
type Prepare = (client: Client, taskQueue: string) => Promise<Prepared | undefined>;

interface Prepared {
  job: Job;
  taskQueue?: string;
  workflowId?: string;
  /** For a fleet's memo. */
  notes?: Record<string, unknown>;
}

/** `file` is `-` for standard input. */
export async function run(env: Environment, file: string, options: RunOptions): Promise<number> {
  const given = file === '-' ? await readJobFromStdin() : readJob(file);
  const dryRun = options.dryRun || given.input.dryRun;
  if (file === '-' && !dryRun && !options.yes) askOnTerminal();
  return planAndRun(env, { ...options, dryRun }, async (client, taskQueue) => {
    await requireWorkers(client, [taskQueue, ...memberQueuesOf(given)]);
    const { job, named } = await withIds(given, (request, queue) =>
      askWorker(client, queue?.trim() ?? taskQueue, request),
    );
    print(...named.map(({ kind, name, id }) => harmless(`The ${kind} ${name} is ${id}.`)), ...(named[0] ? [''] : []));
    return { job };
  });
}

export function power(env: Environment, input: PowerInput, options: RunOptions): Promise<number> {
  return planAndRun(env, options, async (client, taskQueue) => {
    await requireWorkers(client, [taskQueue]);
    return {
      job: { workflow: 'setPower', input: await powerInput(input, (request) => askWorker(client, taskQueue, request)) },
    };
  });
}

export function continueFleet(env: Environment, fleetId: string, options: RunOptions): Promise<number> {
  return planAndRun(env, options, async (client) => {
    const { type } = await describeExisting(client, fleetId);
    if (type !== 'runFleet') throw new Error(`${fleetId} is a ${type}, and only a fleet can continue.`);
    const { of, input, workflowId, taskQueue, setAside, notes } = await continuationOf(client, fleetId);
    print(...(of === fleetId ? [] : [harmless(`It was last continued by ${of}.`)]), ...setAsideLines(setAside));
    if (!input) return undefined;
    const job = { workflow: 'runFleet', input } as const;
    await requireWorkers(client, memberQueuesOf(job));
    return { job, taskQueue, workflowId: options.dryRun ? undefined : workflowId, notes };
  });
}

function planAndRun(env: Environment, options: RunOptions, prepare: Prepare): Promise<number> {
  if (!options.dryRun && !options.yes) requireTerminal('Add --dry-run to read the plan, or --yes to run it unasked.');
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    const stop = stopSignal();
    try {
      const prepared = await unlessAborted(stop, prepare(client, settings.taskQueue)).catch((error: unknown) => {
        if (!(error instanceof RackhandError)) throw error;
        return endedUnplanned({ event: 'failed', type: error.type, message: error.message });
      });
      if (typeof prepared === 'number') return prepared;
      if (!prepared) return nothingLeft();
      const { job, taskQueue = settings.taskQueue, workflowId, notes } = prepared;
      const runner = new Runner(client, taskQueue, stop, { ...options, workflowId, notes });
      const requestedBy = job.input.requestedBy?.trim() || loginName();
      const work =
        job.workflow === 'runFleet'
          ? runner.fleet({ ...job.input, requestedBy })
          : runner.operation(job.workflow, { ...job.input, requestedBy });
      // Temporal may be frozen, and then no call returns.
      const impatience = aborted(stop)
        .then(() => sleep(STOP_GRACE_MS))
        .then(() => runner.giveUp());
      return await Promise.race([work, impatience]);
    } catch (error) {
      if (error !== stop.reason) throw error;
      print('Interrupted. Nothing was changed.');
      return exitCodes.interrupted;
    }
  });
}

class Runner {
  /** The ID of the workflow that may change something. */
  private started?: string;

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly stop: AbortSignal,
    private readonly options: RunOptions & Pick<Prepared, 'workflowId' | 'notes'>,
  ) {}

  async operation(workflow: OperationName, input: Input<OperationName>): Promise<number> {
    const ending = (await this.plan(await this.start(workflow, { ...input, dryRun: true }))) as Ending;
    if (ending.event !== 'completed') return endedUnplanned(ending);
    const plan = ending.result as Result<OperationName>;
    print(...operationPlanLines(workflow, input, plan));
    if (this.options.dryRun) return exitCodes.ok;
    if (plan.needsApproval) return needsSecondPerson();
    if (!(await this.confirmed())) return declined();
    // A host's name could have moved to another host since the plan.
    const host = 'hostId' in input && 'hostId' in plan && { hostId: plan.hostId };
    return this.follow(await this.start(workflow, { ...input, ...host, approvedEffects: plan.effects }));
  }

  async fleet(input: Input<'runFleet'> & { requestedBy: string }): Promise<number> {
    const { dryRun = false, commandLine } = this.options;
    const notes = { ...this.options.notes, ...(!input.requireApproval && { [STARTER_ASKS_MEMO]: true }) };
    const handle = await this.start('runFleet', { ...input, dryRun, requireApproval: true }, notes);
    // An approver other than the requester would count as a second person, so then only the comment has the name.
    const by = input.requestedBy === loginName() ? input.requestedBy : undefined;
    // A fleet that was not confirmed must not be left waiting for approval.
    const withdraw = async (conclude: () => number): Promise<number> => {
      const answer = await this.decide(handle, rejectSignal, { by, comment: 'Not confirmed in "rackhand run"' });
      return answer === 'overtaken' ? this.follow(handle) : conclude();
    };
    let confirmedPlanId: string | undefined;
    try {
      const ending = await this.plan(handle);
      if (ending && ending.event !== 'completed') return endedUnplanned(ending);
      if (ending && !dryRun) return await this.follow(handle);
      const plan = await unlessAborted(this.stop, wholePlan(handle));
      print(...fleetPlanLines(plan));
      if (ending) return exitCodeOf(ending);
      if (input.requireApproval) {
        const choices = ['approve', 'reject'].map((verb) => `  ${commandLine(verb, handle.workflowId)}`);
        print('Nothing has been changed yet. The fleet waits for its approver to run one of:', ...choices);
        return exitCodes.ok;
      }
      if (plan.total === 0 || (await this.confirmed())) confirmedPlanId = plan.planId;
    } catch (error) {
      if (dryRun) throw error;
      return withdraw(() => {
        throw error;
      });
    }
    if (!confirmedPlanId) return withdraw(declined);
    const comment = `Confirmed in "rackhand run" by ${loginName()}`;
    const answer = await this.decide(handle, approveSignal, { by, comment, planId: confirmedPlanId });
    return answer === 'undecided' ? withdraw(needsSecondPerson) : this.follow(handle);
  }

  /** For an interrupted command whose last call has got no answer. */
  giveUp(): number {
    const next = this.started && `To see what became of it: ${this.options.commandLine('watch', this.started)}`;
    print(`Interrupted, with no answer from Temporal or its workers. ${next ?? 'Nothing was changed.'}`);
    return exitCodes.interrupted;
  }

  private start(
    workflow: JobName,
    input: Record<string, unknown>,
    notes?: Record<string, unknown>,
  ): Promise<WorkflowHandle> {
    this.stop.throwIfAborted();
    const { workflowId = workflowIdFor(workflow, input, randomUUID()) } = this.options;
    if (!input.dryRun) this.started = workflowId;
    return startOrJoin(this.client, workflow, input, { taskQueue: this.taskQueue, workflowId }, notes);
  }

  /** Waits until a dry run ends, or until a fleet has planned, and then returns undefined. Only trouble is shown. */
  private async plan(handle: WorkflowHandle): Promise<Ending | undefined> {
    const planned = new AbortController();
    let said: string | undefined;
    const onChange = (change: Change): void => {
      const trouble = change.event === 'notice' ? change.message : change.status.lastCallError;
      if (trouble && trouble !== said) console.error(`Still planning: ${harmless((said = trouble))}`);
      if (change.event === 'status' && (change.status.phase === 'awaiting-approval' || change.status.approval))
        planned.abort();
    };
    const until = Promise.race([aborted(planned.signal), aborted(this.stop)]);
    const ending = await follow(this.client, handle, onChange, { until });
    this.stop.throwIfAborted();
    return ending;
  }

  private async confirmed(): Promise<boolean> {
    const isConfirmed = this.options.yes || (await confirm('Run exactly this plan?', this.stop));
    this.stop.throwIfAborted();
    return isConfirmed;
  }

  /** The first decision counts, and anybody may send one while the question is open. */
  private async decide(
    handle: WorkflowHandle,
    signal: typeof approveSignal,
    decision: Decision,
  ): Promise<'counted' | 'overtaken' | 'undecided'> {
    try {
      await handle.signal(signal, decision).catch((error: unknown) => {
        if (!(error instanceof WorkflowNotFoundError)) throw error;
      });
      const { approval, phase } = await handle.query(statusQuery);
      if (approval?.comment === decision.comment) return 'counted';
      if (!approval && ['starting', 'planning', 'awaiting-approval'].includes(phase)) return 'undecided';
      const first = approval ? `${approval.by ?? 'somebody'} decided first, at ${approval.at}` : 'the fleet had ended';
      print(harmless(`Your answer did not count: ${first}.`));
      return 'overtaken';
    } catch (error) {
      const watch = this.options.commandLine('watch', handle.workflowId);
      throw new Error(`Whether your answer counted is unknown (${reasonOf(error)}). To see: ${watch}`, {
        cause: error,
      });
    }
  }

  private async follow(handle: WorkflowHandle): Promise<number> {
    const { workflowId } = handle;
    print(styled('bold', harmless(`Running ${workflowId}`)), styled('dim', 'Ctrl-C ends only the watch.'));
    const ending = await show(this.client, handle, {
      startTime: new Date(),
      until: aborted(this.stop),
      commandLine: this.options.commandLine,
    });
    if (ending) return exitCodeOf(ending);
    print('', `It goes on. To follow it: ${this.options.commandLine('watch', workflowId)}`);
    return exitCodes.interrupted;
  }
}

function endedUnplanned(ending: Ending): number {
  print(...closingLines(ending), 'Nothing was changed.');
  return exitCodeOf(ending);
}

function needsSecondPerson(): number {
  const message = 'This needs a second person. Run it as a fleet with requireApproval.';
  return endedUnplanned({ event: 'failed', type: 'Protected', message });
}

function nothingLeft(): number {
  print('Nothing is left that can be continued.');
  return exitCodes.failed;
}

function declined(): number {
  print('Not confirmed. Nothing was changed.');
  return exitCodes.stopped;
}

function memberQueuesOf(job: Job): string[] {
  if (job.workflow !== 'runFleet') return [];
  return [job.input.each, ...(job.input.operations ?? [])].flatMap((member) => member?.taskQueue?.trim() ?? []);
}

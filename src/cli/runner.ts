import { randomUUID } from 'node:crypto';
import { type Client, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import type { Decision } from '../contract/fleet';
import { approveSignal, rejectSignal, statusQuery } from '../contract/messages';
import { queryRun } from '../model/query';
import { STARTER_ASKS_MEMO } from '../model/stored/confirmation';
import type { OperationName } from '../operations';
import type { Input, Result } from '../operations/schemas';
import { aborted, unlessAborted } from '../runtime/stop-signal';
import { reasonOf } from '../runtime/temporal-client';
import type { JobName } from '../sdk/job';
import { workflowIdFor } from '../sdk/naming';
import { wholePlan } from '../sdk/plan';
import type { SetAside } from '../sdk/remainder';
import { startOrJoin } from '../sdk/start';
import { exitCodes } from './exit-codes';
import { type Change, type Ending, follow } from './follow';
import { setAsideLines } from './left-text';
import { confirm, loginName } from './person';
import { fleetPlanLines, operationPlanLines } from './plan-text';
import { type CommandLine, harmless, print, styled } from './terminal';
import { show } from './watch';
import { closingLines, exitCodeOf } from './watch-text';

export interface RunOptions {
  dryRun?: boolean;
  yes?: boolean;
  commandLine: CommandLine;
}

/** How the workflow that does the work is started. */
export interface Start {
  workflowId?: string;
  /** For a fleet's memo. */
  notes?: Record<string, unknown>;
  /** What a continuation leaves unfinished, however well its own members do. */
  setAside?: SetAside[];
}

/** Shows one job's plan, asks, and runs exactly that. Its methods return exit codes. */
export class Runner {
  /** The ID of the workflow that may change something. */
  private started?: string;

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly stop: AbortSignal,
    private readonly options: RunOptions & Start,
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
      const { approval, phase } = await queryRun(handle, statusQuery);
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
    if (ending) {
      const { setAside = [] } = this.options;
      print(...setAsideLines(setAside));
      const code = exitCodeOf(ending);
      return code === exitCodes.ok && setAside.length > 0 ? exitCodes.failed : code;
    }
    print('', `It goes on. To follow it: ${this.options.commandLine('watch', workflowId)}`);
    return exitCodes.interrupted;
  }
}

export function endedUnplanned(ending: Ending): number {
  print(...closingLines(ending), 'Nothing was changed.');
  return exitCodeOf(ending);
}

function needsSecondPerson(): number {
  const message = 'This needs a second person. Run it as a fleet with requireApproval.';
  return endedUnplanned({ event: 'failed', type: 'Protected', message });
}

function declined(): number {
  print('Not confirmed. Nothing was changed.');
  return exitCodes.stopped;
}

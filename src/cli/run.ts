import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowHandle } from '@temporalio/client';
import type { Environment } from '../config/environment';
import { SECOND } from '../contract/duration';
import type { Input, OperationName } from '../contract/inputs';
import { approveSignal, rejectSignal } from '../contract/messages';
import type { Result } from '../contract/results';
import { isUnserved, noWorkerOn } from '../runtime/pollers';
import { stopSignal } from '../runtime/stop-signal';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { wholePlan } from '../sdk/plan';
import { startOrJoin } from '../sdk/start';
import { exitCodes } from './exit-codes';
import type { Ending } from './follow';
import { readJob } from './job-file';
import type { Job, JobName } from './job-schema';
import { confirm, loginName, requireTerminal } from './person';
import { fleetPlanLines, operationPlanLines } from './plan-text';
import { awaitPlan } from './planning';
import { harmless, print, styled } from './terminal';
import { show } from './watch';
import { closingLines, exitCodeOf } from './watch-text';

/** Time for a worker that was started a moment ago. */
const WORKER_GRACE_MS = 3 * SECOND;

export interface RunOptions {
  dryRun?: boolean;
  yes?: boolean;
  /** A command that reaches the same Temporal, for the user to paste. */
  commandLine: (...words: string[]) => string;
}

export async function run(env: Environment, file: string, options: RunOptions): Promise<number> {
  const job = readJob(file);
  const dryRun = options.dryRun || job.input.dryRun;
  if (!dryRun && !options.yes) requireTerminal('Add --dry-run to read the plan, or --yes to run it unasked.');
  const settings = temporalSettings(env);
  return withClient(settings, async (client) => {
    await requireWorkers(client, [settings.taskQueue, ...memberQueuesOf(job)]);
    const stop = stopSignal();
    const runner = new Runner(client, settings.taskQueue, stop, { ...options, dryRun });
    const requestedBy = job.input.requestedBy?.trim() || loginName();
    try {
      if (job.workflow === 'runFleet') return await runner.fleet({ ...job.input, requestedBy });
      return await runner.operation(job.workflow, { ...job.input, requestedBy });
    } catch (error) {
      if (error !== stop.reason) throw error;
      print('Interrupted. Nothing was changed.');
      return exitCodes.interrupted;
    }
  });
}

class Runner {
  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly stop: AbortSignal,
    private readonly options: RunOptions,
  ) {}

  async operation(workflow: OperationName, input: Input<OperationName>): Promise<number> {
    const ending = (await this.plan(await this.start(workflow, { ...input, dryRun: true }))) as Ending;
    if (ending.event !== 'completed') return endedUnplanned(ending);
    const plan = ending.result as Result<OperationName>;
    if (!plan.effects) throw new Error('The worker is too old to hold a run to its plan; upgrade it.');
    print(...operationPlanLines(workflow, input, plan));
    if (this.options.dryRun) return exitCodes.ok;
    if (plan.needsApproval) {
      const message = 'This needs a second person. Run it as a fleet with requireApproval.';
      return endedUnplanned({ event: 'failed', type: 'Protected', message });
    }
    if (!(await this.confirmed())) return declined();
    // A host's name could have moved to another host since the plan.
    const host = 'hostId' in input && 'hostId' in plan && { hostId: plan.hostId };
    return this.follow(await this.start(workflow, { ...input, ...host, approvedEffects: plan.effects }));
  }

  async fleet(input: Input<'runFleet'> & { requestedBy: string }): Promise<number> {
    const { dryRun = false, commandLine } = this.options;
    const handle = await this.start('runFleet', { ...input, dryRun, requireApproval: true });
    // An approver other than the requester would count as a second person, so then only the comment has the name.
    const by = input.requestedBy === loginName() ? input.requestedBy : undefined;
    let isAbandoned = !dryRun;
    try {
      const ending = await this.plan(handle);
      if (ending) isAbandoned = false;
      if (ending && ending.event !== 'completed') return endedUnplanned(ending);
      if (ending && !dryRun) return await this.follow(handle);
      const plan = await wholePlan(handle);
      print(...fleetPlanLines(plan, input));
      if (ending) return exitCodeOf(ending);
      if (input.requireApproval) {
        isAbandoned = false;
        const choices = ['approve', 'reject'].map((verb) => `  ${commandLine(verb, handle.workflowId)}`);
        print('Nothing has been changed yet. The fleet waits for its approver to run one of:', ...choices);
        return exitCodes.ok;
      }
      if (plan.total > 0 && !(await this.confirmed())) return declined();
      const comment = `Confirmed in "rackhand run" by ${loginName()}`;
      await handle.signal(approveSignal, { by, comment, planId: plan.planId });
      isAbandoned = false;
    } finally {
      if (isAbandoned) await this.withdraw(handle, by);
    }
    return this.follow(handle);
  }

  private start(workflow: JobName, input: unknown): Promise<WorkflowHandle> {
    this.stop.throwIfAborted();
    return startOrJoin(this.client, workflow, input, { taskQueue: this.taskQueue });
  }

  private plan(handle: WorkflowHandle): Promise<Ending | undefined> {
    return awaitPlan(this.client, handle, this.stop);
  }

  private async confirmed(): Promise<boolean> {
    const isConfirmed = this.options.yes || (await confirm('Run exactly this plan?', this.stop));
    this.stop.throwIfAborted();
    return isConfirmed;
  }

  /** A fleet that nobody meant to run must not wait for somebody to approve it. */
  private async withdraw(handle: WorkflowHandle, by?: string): Promise<void> {
    await handle.signal(rejectSignal, { by, comment: 'Not confirmed in "rackhand run"' }).catch(() => {
      console.error(`The fleet may still be waiting: ${this.options.commandLine('reject', handle.workflowId)}`);
    });
  }

  private async follow(handle: WorkflowHandle): Promise<number> {
    const { workflowId } = handle;
    print(styled('bold', harmless(`Running ${workflowId}`)), styled('dim', 'Ctrl-C ends only the watch.'));
    const ending = await show(this.client, handle, { startTime: new Date(), signal: this.stop });
    if (ending) return exitCodeOf(ending);
    print('', `It goes on. To follow it: ${this.options.commandLine('watch', workflowId)}`);
    return exitCodes.interrupted;
  }
}

function endedUnplanned(ending: Ending): number {
  print(...closingLines(ending), 'Nothing was changed.');
  return exitCodeOf(ending);
}

function declined(): number {
  print('Not confirmed. Nothing was changed.');
  return exitCodes.stopped;
}

function memberQueuesOf(job: Job): string[] {
  if (job.workflow !== 'runFleet') return [];
  return [job.input.each, ...(job.input.operations ?? [])].flatMap((member) => member?.taskQueue?.trim() ?? []);
}

async function requireWorkers(client: Client, queues: string[]): Promise<void> {
  const giveUpAt = Date.now() + WORKER_GRACE_MS;
  for (const queue of new Set(queues)) {
    for (; await isUnserved(client, queue); await sleep(SECOND / 2)) {
      if (Date.now() < giveUpAt) continue;
      throw new Error(`${noWorkerOn(client, queue)}. Start "rackhand worker", or "npm start" for simulated clouds.`);
    }
  }
}

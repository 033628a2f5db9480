import { isCancellation, uuid4, workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../../contract/failures';
import type { HookEvent, HookSpec, HookSpecOf } from '../../../contract/hooks';
import type { OperationName, Parsed } from '../../../contract/inputs';
import type { Phase } from '../../../contract/messages';
import { retryPolicy, serverRetry } from '../../../model/backoff';
import type { Plan } from '../../../model/plans';
import { withoutFullStop } from '../../../model/ui-text';
import type { Context } from '../context';
import { Deadline } from '../deadline';
import { refusalFrom, refusalOrRethrow } from '../failures';
import type { LockHandle } from '../lock/handle';
import type { Hook, HookPlan, HookType, MachineState } from './hook';
import { hypervisor } from './hypervisor';
import { kubernetes } from './kubernetes';
import { userWorkflow } from './user-workflow';
import { webhook } from './webhook';

const hookTypes: { [Type in HookSpec['type']]: HookType<HookSpecOf<Type>> } = {
  webhook,
  workflow: userWorkflow,
  kubernetes,
  hypervisor,
};

type TimedHook = { hook: Hook; timeout: number };

/** Runs an operation's hooks: the before halves in order, and each after half from the undo stack. */
export class Hooks {
  /** Set once the operation's own work has succeeded. */
  outcome?: string;
  private readonly hooks: TimedHook[];
  private readonly power?: string;
  /** Empty if the hooks have no reason to run. */
  private plans: HookPlan[] = [];
  private planned: Plan['effects'] = [];
  private begun = false;

  constructor(
    private readonly context: Context,
    private readonly input: Parsed<OperationName>,
    private readonly deadline: Deadline,
    private readonly readTarget: () => Promise<void>,
  ) {
    this.power = 'power' in input ? input.power : undefined;
    this.hooks = (input.hooks ?? []).map((spec) => ({
      hook: hookTypes[spec.type](context, spec as never, { id: uuid4(), powersOn: this.power === 'on' }),
      timeout: spec.timeout,
    }));
  }

  get any(): boolean {
    return this.hooks.length > 0;
  }

  get warning(): string | undefined {
    return [...new Set(this.plans.flatMap(({ warning }) => warning ?? []))].join(' ') || undefined;
  }

  /** Refuses what any hook can foresee, before the first of them has run. */
  async plan({ writes, effects }: Plan): Promise<void> {
    const unplanned = this.begun && effects.length > 0 && this.planned.length === 0;
    if (unplanned) throw new Refusal('PlanChanged', 'it had no effects when its hooks ran, and has some now');
    if (this.begun) return;
    this.planned = effects;
    this.plans = [];
    if (!writes && this.power !== 'on') return;
    const plans: HookPlan[] = [];
    for (const { hook } of this.hooks) plans.push(await blaming(hook, async () => hook.plan(this.event('before'))));
    if (writes || plans.some(({ hasLeftovers }) => hasLeftovers)) this.plans = plans;
  }

  around(steps: string[]): string[] {
    const { plans } = this;
    return [...plans.flatMap(({ before }) => before), ...steps, ...plans.toReversed().flatMap(({ after }) => after)];
  }

  /** Returns whether any hook ran. */
  async before(lock: LockHandle | undefined): Promise<boolean> {
    if (this.plans.length === 0) return false;
    const { context } = this;
    const wasOn = context.report.target?.facts?.power === 'on';
    let machine: MachineState = 'untouched';
    this.begun = true;
    for (const timed of this.hooks) {
      context.undo.push((failure) => this.after(timed, failure, machine));
      await this.half(timed, 'before-hooks', () => timed.hook.before(this.event('before')));
      const confirm = timed.hook.confirm?.bind(timed.hook);
      if (confirm) context.gate.lastChecks.push(() => this.half(timed, context.progress.status.phase, confirm));
    }
    // The newest undo runs first, so the power is back before any after half.
    context.undo.push(async () => {
      machine = 'off';
      if (lock?.owesStart) await lock.startServer();
      await this.deadline.excluding(this.readTarget);
      machine = this.machineState(wasOn);
    });
    return true;
  }

  private async after(timed: TimedHook, failure: { error: unknown } | undefined, machine: MachineState): Promise<void> {
    const { report, cancelled } = this.context;
    const { outcome } = this;
    const interruption = cancelled ? 'Cancelled' : 'TimedOut';
    const errorType = failure && (isCancellation(failure.error) ? interruption : refusalFrom(failure.error).type);
    const event = { ...this.event('after'), effects: report.effects, ...(errorType ? { errorType } : { outcome }) };
    try {
      await this.half(timed, 'after-hooks', () => timed.hook.after(event, machine));
    } catch (error) {
      const why = failure ? `: ${withoutFullStop(refusalFrom(error).message)}` : '';
      report.hookNotUndone = true;
      report.leftBehind.set(`hook ${this.hooks.indexOf(timed)}`, `the hook ${timed.hook.title} was not undone${why}`);
      throw error;
    }
  }

  /** Each half has its own time and its own attempts, and leaves the operation's status as it found it. */
  private async half({ hook, timeout }: TimedHook, phase: Phase, work: () => Promise<void>): Promise<void> {
    const { progress, retry } = this.context;
    const { errorCount, providerState, providerMessage, phase: outer } = progress.status;
    const { policy } = retry;
    retry.policy = retryPolicy(serverRetry, this.input.retry);
    progress.set({
      phase,
      errorCount: 0,
      nextRetryAt: undefined,
      providerState: undefined,
      providerMessage: undefined,
    });
    try {
      await this.deadline.excluding(() => blaming(hook, () => new Deadline(this.context, timeout).limit(work)));
    } finally {
      retry.policy = policy;
      const resumed = phase === outer ? { phase } : {};
      progress.set({ ...resumed, errorCount, providerState, providerMessage, lastCallError: undefined });
    }
  }

  private machineState(wasOn: boolean): MachineState {
    const { report } = this.context;
    const destruction = report.stateOf('delete', 'wipe');
    const { exists, power } = report.target?.facts ?? {};
    const hasLanded = report.stateOf('stop') === 'unanswered' && power === 'changing';
    const stop = hasLanded ? 'sent' : report.stateOf('stop');
    if (destruction === 'done' || (destruction && exists === false)) return 'destroyed';
    const isGoing =
      (destruction !== undefined && destruction !== 'failed') || (stop === 'sent' && this.power === 'off');
    if (isGoing || (power !== 'on' && power !== 'changing')) return 'off';
    return stop === 'done' || stop === 'sent' || !wasOn ? 'restarted' : 'untouched';
  }

  private event(event: HookEvent['event']): HookEvent {
    const { workflowId, workflowType: workflow } = workflowInfo();
    const { cloud, reason, requestedBy } = this.context.caller;
    const { kind = 'host', id, name } = this.context.report.target ?? {};
    return {
      event,
      workflowId,
      workflow,
      cloud,
      target: { kind, id, name },
      effects: this.planned,
      reason,
      requestedBy,
    };
  }
}

async function blaming<T>(hook: Hook, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { type, message, requestId } = refusalOrRethrow(error);
    throw type === 'Superseded'
      ? error
      : new Refusal('HookFailed', `the hook ${hook.title} failed: ${message}`, requestId);
  }
}

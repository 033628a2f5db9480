import { isCancellation, workflowInfo } from '@temporalio/workflow';
import type { Effect } from '../../contract/effects';
import { Refusal } from '../../contract/failures';
import type { HookEvent } from '../../contract/hooks';
import { bareId } from '../../contract/ids';
import type { Phase } from '../../contract/messages';
import { hookDefinition, type HookSpec, hookTitle } from '../../hooks';
import type { HookCall, HookPlan, Machine, RunningHook } from '../../hooks/definition';
import {
  hookFailure,
  plansIfDue,
  powerRequestOf,
  stepsAround,
  warningOf,
  withEffectsOf,
  worstOf,
} from '../../hooks/plans';
import { stepsOf } from '../../hooks/steps';
import { retryPolicy, serverRetry } from '../../model/backoff';
import { refOf } from '../../model/commands';
import { withHookLimits } from '../../model/cover';
import { describeEffect, mayBeRunning, planChange } from '../../model/effects';
import { noteOf } from '../../model/owed-hooks';
import type { Plan } from '../../model/plans';
import type { Consent } from '../../model/stored/activities';
import type { MachineRef } from '../../model/stored/commands';
import type { PowerRequest } from '../../model/stored/goal';
import type { LedgerHook } from '../../model/stored/ledger';
import type { Claim } from '../../model/stored/room';
import { withoutFullStop } from '../../model/ui-text';
import type { CommonInput } from '../../operations';
import type { Context } from './context';
import type { Cover } from './cover';
import { Deadline } from './deadline';
import { type Failure, refusalFrom, refusalOrRethrow } from './failures';
import { Health } from './health';
import { HeldBack } from './held-back';
import { hookRun } from './hook-run';
import type { LockHandle } from './lock/handle';
import { machineStateAfter } from './machine-state';
import type { LedgerLink } from './ledger-link';

interface Hook {
  spec: HookSpec;
  title: string;
  steps: RunningHook;
}

/** Runs an operation's hooks: the before halves in order, and each after half from the undo stack. */
export class Hooks {
  /** Set once the operation's own work has succeeded. */
  outcome?: string;
  private hooks: Hook[];
  /** Empty if the hooks have no reason to run. */
  private plans: HookPlan[] = [];
  private planned: Plan['effects'] = [];
  private plansToWrite = true;
  /** The run deals with the ledger even if it has no hooks. */
  private entersLedger = false;
  /** The machine as it was last seen, for the commands that run after its deletion. */
  private ref?: MachineRef;
  private begun = false;

  constructor(
    private readonly context: Context,
    private readonly input: CommonInput,
    private readonly power: PowerRequest | undefined,
    private readonly consent: Consent,
    private readonly deadline: Deadline,
    private readonly ledger: LedgerLink,
    private readonly cover: Cover,
    private readonly readTarget: () => Promise<void>,
  ) {
    this.hooks = this.hooksOf(input.hooks ?? []);
  }

  get any(): boolean {
    return this.hooks.length > 0;
  }

  get mayHaveLimits(): boolean {
    return this.cover.hasPolicies || this.hooks.some(({ spec }) => hookDefinition(spec).hasLimit);
  }

  /** Each machine that the latest plan disrupts, with the limits of its policies and of its hooks. */
  get claims(): Claim[] {
    return withHookLimits(this.cover.claims, this.ledger.machine, this.plans);
  }

  get warning(): string | undefined {
    const { shortfall } = this.ledger;
    return (
      [warningOf(this.plans), shortfall && `It would stay out: ${shortfall}.`].filter(Boolean).join(' ') || undefined
    );
  }

  /** Refuses what any hook can foresee, before the first of them has run. */
  async plan(plan: Plan): Promise<void> {
    const { writes, effects } = plan;
    const unplanned = this.begun && effects.length > 0 && this.planned.length === 0;
    if (unplanned) throw new Refusal('PlanChanged', 'it had no effects when its hooks ran, and has some now');
    if (this.begun) return this.admit(effects);
    const specs = await this.cover.hooksFor(plan);
    if (this.cover.hasPolicies) this.hooks = this.hooksOf((this.ledger.hooks = specs));
    this.planned = effects;
    this.plansToWrite = writes;
    this.entersLedger = (writes && this.context.evidence.maintains) || this.ledger.mustEnter;
    this.plans = [];
    if (!this.any && !this.entersLedger) return;
    if (writes || this.power === 'on' || this.context.evidence.rebuilds) await this.ledger.read();
    const planners = this.hooks.map(
      (hook) => () => blaming(hook, async () => hook.steps.plan(this.call('before', hook))),
    );
    this.plans = await plansIfDue(writes, this.machine, !!this.ledger.leftOut, planners);
    const change = planChange(this.withEffects([]), this.consent.effects);
    if (change) throw new Refusal('PlanChanged', change);
  }

  withEffects(effects: Plan['effects']): Plan['effects'] {
    return withEffectsOf(this.plans, effects);
  }

  around(steps: string[]): string[] {
    return stepsAround(this.plans, steps);
  }

  /** Returns whether any before half ran. */
  async before(lock: LockHandle | undefined): Promise<boolean> {
    const { context, ledger } = this;
    if (this.plans.length === 0 && !this.entersLedger) return false;
    const ticket = lock?.ticket;
    const wasOn = context.evidence.target?.facts?.power === 'on';
    const notes = this.hooks.map(({ spec }, index): LedgerHook => {
      const earlier = noteOf(ledger.leftOut, ledger.hooks, index);
      const { mark = earlier?.mark, memory = earlier?.memory } = this.plans[index] ?? {};
      return { spec, mark, memory };
    });
    const health = new Health(context, ledger, {
      hasLeftovers: this.plans.some(({ hasLeftovers }) => hasLeftovers),
      starts: this.machine.powerRequest === 'on',
    });
    this.begun = true;
    // Under the lock, so that the next holder finds the ledger up to date.
    context.undo.push((failure) => health.record(failure));
    await ledger.enter(notes, this.machine.planned === 'destroy');
    for (const [index, hook] of this.hooks.entries()) {
      context.undo.push((failure) => this.after(hook, notes[index] as LedgerHook, failure, health));
      if (!hook.steps.isOnlyAfter)
        await this.half(hook, 'before-hooks', () => hook.steps.before(this.call('before', hook)));
    }
    // The newest undo runs first, so the power is back before any after half.
    context.undo.push(async (failure) => {
      health.found('off', failure);
      if (lock?.owesStart) await lock.startServer();
      // A hold lets go of the lock, so another run may have left the machine out meanwhile.
      if (lock?.ticket !== ticket) await ledger.read();
      await this.deadline.excluding(this.readTarget);
      health.found(machineStateAfter(context, { power: this.power, wasOn, hasSucceeded: !!this.outcome }), failure);
    });
    return this.hooks.some(({ steps }) => !steps.isOnlyAfter);
  }

  /** Refuses a write that hooks or policies have not seen planned. Things change, as while the run queues for a second lock. */
  async admit(effects: Effect[]): Promise<void> {
    const change = await this.changeSincePlan(effects);
    if (change && this.context.has('noWriteWithoutHooks')) throw new Refusal('PlanChanged', change);
  }

  /** Throws unless what the before halves achieved still holds. */
  async confirm(): Promise<void> {
    for (const hook of this.begun ? this.hooks : []) {
      const confirm = hook.steps.confirm?.bind(hook.steps);
      if (confirm) await this.half(hook, this.context.progress.status.phase, () => confirm(this.call('before', hook)));
    }
  }

  private async changeSincePlan(effects: Effect[]): Promise<string | undefined> {
    const { context, cover } = this;
    if (!this.begun && (this.any || (cover.hasPolicies && !this.plansToWrite)))
      return 'it had nothing to do when its hooks were due, and has work now';
    const isStop = ({ action }: Effect): boolean => action === 'stop';
    const known = new Set([...this.planned, ...context.evidence.effects.filter(isStop)].map(({ id }) => bareId(id)));
    const stops = effects.filter((effect) => isStop(effect) && !known.has(bareId(effect.id)));
    if (stops.length === 0) return undefined;
    // Until the work is under way, the worker's last check holds back a stop that a policy covers.
    const matters = this.any || (context.evidence.isUnderWay && (await cover.covers(stops)));
    return matters ? `it would now ${stops.map(describeEffect).join(' and ')}, which its plan did not` : undefined;
  }

  private hooksOf(specs: HookSpec[]): Hook[] {
    const { context, consent, ledger } = this;
    return specs.map((spec) => ({
      spec,
      title: hookTitle(spec),
      steps: stepsOf(hookRun(context, consent, ledger), spec),
    }));
  }

  private async after(hook: Hook, note: LedgerHook, failure: Failure, health: Health): Promise<void> {
    const { evidence, report, cancelled } = this.context;
    const { outcome } = this;
    const errorType = failure && errorTypeOf(failure.error, cancelled);
    const { machine, event: planned } = this.call('after', hook);
    const { state, healthy } = health;
    const { kind, facts } = evidence.target ?? {};
    const event = {
      ...planned,
      effects: evidence.effects,
      healthy: kind === 'volume' ? undefined : healthy && facts?.power === 'on',
      ...(errorType ? { errorType } : { outcome }),
    };
    try {
      const call = { machine, event, state, healthy, failed: !!failure };
      const result = await this.half(hook, 'after-hooks', () => hook.steps.after(call));
      health.passed(note, !!result && result.keptOut);
    } catch (error) {
      health.failed(hook.steps.hasLostMark ? { ...note, mark: undefined } : note, error);
      const why = failure ? `: ${withoutFullStop(refusalFrom(error).message)}` : '';
      evidence.hookNotUndone = true;
      const fault = hook.spec.type === 'check' ? 'did not pass' : 'was not undone';
      report.leftBehind.set(`hook ${this.hooks.indexOf(hook)}`, `the hook ${hook.title} ${fault}${why}`);
      throw error;
    }
  }

  /** Each half has its own time and its own attempts, and leaves the operation's status as it found it. */
  private async half<T>(hook: Hook, phase: Phase, work: () => Promise<T>): Promise<T> {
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
      return await this.deadline.excluding(() =>
        blaming(hook, () => new Deadline(this.context, hook.spec.timeout).limit(work)),
      );
    } finally {
      retry.policy = policy;
      const resumed = phase === outer ? { phase } : {};
      progress.set({ ...resumed, errorCount, providerState, providerMessage, lastCallError: undefined });
    }
  }

  private get machine(): Machine {
    const { evidence } = this.context;
    const { kind = 'host', id, name, facts } = evidence.target ?? {};
    const wasLeftOut = !!this.ledger.leftOut;
    const survivedStop = evidence.stateOf('stop') === 'failed' && !evidence.stateOf('wipe') && facts?.power === 'on';
    if (id && facts?.exists && kind !== 'volume') this.ref = refOf(this.context.caller.cloud, kind, { ...facts, id });
    const machine: Machine = {
      id,
      name,
      aliases: facts?.aliases,
      tenancy: facts?.tenancy,
      ref: this.ref,
      mayBeUnreachable: !this.planned.some(({ action }) => action === 'run'),
      planned: worstOf(this.planned, kind),
      powerRequest: this.power,
      isRedeployed: evidence.rebuilds,
      needsRepair: wasLeftOut || facts?.power !== 'on',
      isOff: facts && !mayBeRunning(facts),
      staysOut: this.ledger.shortfall ? true : undefined,
      disrupted: evidence.effects.length > 0 && !survivedStop,
    };
    return this.context.has('ledger') ? { ...machine, powerRequest: powerRequestOf(machine, wasLeftOut) } : machine;
  }

  private call(half: HookEvent['event'], hook: Hook): HookCall {
    const { workflowId, workflowType: workflow } = workflowInfo();
    const { caller, evidence } = this.context;
    const { cloud, reason, requestedBy } = caller;
    const { kind = 'host', id, name } = evidence.target ?? {};
    const target = { kind, id, name };
    return {
      machine: {
        ...this.machine,
        memory: noteOf(this.ledger.leftOut, this.ledger.hooks, this.hooks.indexOf(hook))?.memory,
      },
      event: { event: half, workflowId, workflow, cloud, target, effects: this.planned, reason, requestedBy },
    };
  }
}

function errorTypeOf(error: unknown, cancelled: boolean): string {
  if (isCancellation(error)) return cancelled ? 'Cancelled' : 'TimedOut';
  return error instanceof HeldBack ? 'HeldBack' : refusalFrom(error).type;
}

async function blaming<T>(hook: Hook, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { type, message, requestId } = refusalOrRethrow(error);
    throw type === 'Superseded' ? error : hookFailure(hook.title, message, requestId);
  }
}

import { CancellationScope, condition, isCancellation, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import type { Effect } from '../../contract/effects';
import { Refusal } from '../../contract/failures';
import type { Phase } from '../../contract/messages';
import { effectsOf } from '../../model/effects';
import { displaces } from '../../model/freeze';
import { actionsOf, definitionOf, patienceMsFor, REPLICA_LAG_MS } from '../../model/goals';
import { DOWNTIME_NOT_ALLOWED } from '../../model/plans';
import type { ObserveRequest, WaitResult } from '../../model/stored/activities';
import type { Goal } from '../../model/stored/goal';
import type { Clearance } from '../../model/stored/hold-back';
import {
  fingerprint,
  hasMoved,
  type Next,
  type Observation,
  sentStep,
  type SentSteps,
  type Step,
  withObservation,
  withStep,
} from '../../model/stored/observation';
import { isLock, provider } from './activities';
import type { Context, HeldLock } from './context';
import type { FailedAttempt } from './failures';
import type { WriteGate } from './gate';
import { causeOf, HeldBack } from './held-back';
import { sendWrite } from './lock/send-write';
import type { RequestState } from './requests';
import { INTERRUPTED, pause, until } from './scopes';

/** Once a write was seen under way, only a stale read could explain the old state. */
const SECOND_OPINION_MS = 2 * SECOND;
const REMEMBERED_FAILURES = 10;
/** Temporal terminates a workflow at 51,200 events, with no clean-up. Unlimited attempts stop well short of that. */
const MAX_HISTORY_LENGTH = 20_000;

export interface ReconcileOptions {
  gate: WriteGate;
  /** Left out, the run's own. */
  cloud?: string;
  phase: Phase;
  /** An observation of this goal that was made under the lock. */
  from?: Observation;
  /** Offer this step straight away; the write observes anyway. For when the server is down. */
  expect?: Step;
  allowDowntime?: boolean;
  /** For one of many like goals: only its own failures use up its attempts, and not the run's. */
  countsAlone?: boolean;
  /** The workflow's own verdict on an observation, where it overrules the provider's. */
  judge?: (observation: Observation) => Next | undefined;
  beforeWrite?: (observation: Observation) => void;
}

/** The way to one goal: observe, write, wait, and tell a failed attempt from one that is still under way. */
export class Reconciler {
  sentSteps: SentSteps = [];
  /** The observation before the latest write. */
  actedOn?: Observation;
  private latest?: Observation;
  private knownFailures: string[] = [];
  /** The observation before each step of this attempt. */
  private readonly taken = new Map<string, Observation>();
  /** What this attempt has set going on the goal's target. */
  private effects: Effect[] = [];
  private attempts = 0;
  private timesWithoutRoom = 0;
  /** From the start of a write until a wait has ended, a read may be older than the write. */
  private mayMissWrite = false;

  constructor(
    private readonly context: Context,
    private readonly goal: Goal,
    private readonly options: ReconcileOptions,
  ) {}

  get observation(): Observation {
    if (!this.latest) throw new Error('The goal has not been observed');
    return this.latest;
  }

  get reached(): boolean {
    return this.latest?.next.kind === 'reached';
  }

  get wrote(): boolean {
    return this.sentSteps.length > 0;
  }

  /** The lock whose teardown this goal gives way to. A hook's goals never give way. */
  get lock(): HeldLock | undefined {
    return definitionOf(this.goal).target.kind === 'other' ? undefined : this.context.locks.held;
  }

  /** Returns nothing once the goal is reached. */
  async attempt(): Promise<FailedAttempt | undefined> {
    const { from, expect, phase, gate, cloud } = this.options;
    const isFirst = this.attempts++ === 0;
    this.context.progress.set({ phase, nextRetryAt: undefined, attemptsLeft: undefined });
    let failure: FailedAttempt | undefined;
    try {
      if (isFirst && expect) failure = await this.write(expect);
      else this.latest = (isFirst && from) || (await this.context.observe(this.goal, gate, cloud, this.sentSteps));
      // A failure that was there before this attempt began is not this attempt's.
      if (this.taken.size === 0) this.remember(this.latest);
      failure ??= await this.advance();
    } catch (error) {
      // A lock waits for its own interrupted stop to show.
      const isInterruptedWrite = this.mayMissWrite && isCancellation(error) && !isLock();
      if (isInterruptedWrite && this.context.has('replicaLag')) await outwaitReplicas();
      throw error;
    }
    this.taken.clear();
    this.note(this.effects, failure ? 'failed' : 'done');
    this.context.evidence.requests.settle(this.goal, failure ? 'failed' : 'done');
    if (failure) this.sentSteps = this.sentSteps.map((step) => ({ ...step, failed: true }));
    return failure;
  }

  private get request(): Required<Pick<ObserveRequest, 'cloud' | 'goal' | 'trail' | 'consent'>> {
    const { gate, cloud = this.context.caller.cloud } = this.options;
    return { cloud, goal: this.goal, trail: this.sentSteps, consent: gate.consent };
  }

  private get clearance(): Clearance {
    return { ...this.context.clearance, ...this.options.gate.clearance?.() };
  }

  private async advance(): Promise<FailedAttempt | undefined> {
    for (;;) {
      const { observation } = this;
      const verdict = this.options.judge?.(observation);
      if (!verdict && observation.failure && !this.knownFailures.includes(observation.failure.id)) {
        this.remember(observation);
        return { type: 'OperationFailed', reason: observation.failure.reason };
      }
      const next = verdict ?? observation.next;
      let failure: FailedAttempt | undefined;
      switch (next.kind) {
        case 'reached':
          return undefined;
        case 'refuse':
          throw new Refusal(next.type, next.message);
        case 'wait':
          await this.wait(next.for, { abortable: next.abortable });
          break;
        case 'step':
          try {
            failure = await this.take(next);
          } catch (error) {
            // A lock leaves the wait to its holder.
            if (!(error instanceof HeldBack && error.isRecount) || isLock()) throw error;
            await this.awaitRoom(next, error);
          }
      }
      if (failure) return failure;
      if (historyIsFull() && !this.reached && !isLock() && this.context.has('historyCap')) {
        throw new Refusal('OperationFailed', `${definitionOf(this.goal).noun} keeps changing and never gets there`);
      }
    }
  }

  private async take(step: Step): Promise<FailedAttempt | undefined> {
    const { admit } = this.options.gate;
    const actions: Step['does'] = step.needsStop ? ['stop'] : step.does;
    if (admit) await admit(effectsOf(this.goal, this.observation.facts, actions ?? [], this.sentSteps));
    const key = keyOf(step);
    const before = this.taken.get(key);
    if (!before) {
      if (!step.needsStop) return this.write(step);
      this.taken.set(key, this.observation);
      return this.stopFor(step);
    }
    // The step is wanted again. Either the provider undid it, or this read is older than the write.
    if (!hasMoved(before, this.observation)) {
      const { changed } = await this.wait('the change to show', { patienceMs: SECOND_OPINION_MS });
      if (changed || this.forgetIfUnconfirmed(key)) return undefined;
    }
    return this.undone(step.needsStop ? `Stop ${definitionOf(this.goal).noun}` : step.summary);
  }

  /** The step was not taken, and may no longer be due after the pause. */
  private async awaitRoom(step: Step, { by }: HeldBack): Promise<void> {
    const { context } = this;
    const { gate, cloud, phase } = this.options;
    await this.givingWay('room', () => context.room.pauseInTurn(++this.timesWithoutRoom, causeOf(by)));
    this.taken.delete(keyOf(step));
    context.progress.set({ phase });
    this.latest = await context.observe(this.goal, gate, cloud, this.sentSteps);
  }

  private async stopFor(step: Step): Promise<FailedAttempt | undefined> {
    const { goal, context } = this;
    if (!this.options.allowDowntime || !context.locks.held || !('serverId' in goal) || !goal.serverId) {
      throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
    }
    const { held } = context.locks;
    const { serverId } = goal;
    const stop = this.effectsOf(this.latest, ['stop']);
    // The server runs, even if this run has had it down before.
    const failure = await this.sending(stop, undefined, () =>
      held.stopServer(serverId, { ...this.clearance, alreadyOut: [] }),
    );
    context.evidence.note(stop, failure ? 'failed' : 'done');
    if (failure) return failure;
    context.progress.set({ phase: this.options.phase });
    return this.write(step);
  }

  private async write({ name, summary, does, repeats }: Step): Promise<FailedAttempt | undefined> {
    const { goal, context, sentSteps, knownFailures } = this;
    if (this.latest) this.options.beforeWrite?.(this.latest);
    const request = { ...context.caller, ...this.request, knownFailures };
    const intended = this.effectsOf(this.latest, does);
    const { requests, isUnderWay, machinesOut } = context.evidence;
    // A lock passes on its holder's clearance.
    const recount = isUnderWay && !this.options.gate.exempt && !isLock() ? { alreadyOut: machinesOut } : {};
    const noteRequest = (state: RequestState): void =>
      intended.length > 0 ? requests.forget(goal) : requests.note(goal, summary, state);
    const result = await this.sending(intended, noteRequest, async () => {
      this.mayMissWrite = true;
      context.progress.set({ activity: `Sending the request: ${summary}` });
      const answer = await sendWrite(context, context.progress.named(summary), {
        ...request,
        ...this.clearance,
        ...recount,
        step: name,
        notAfter: intended.length > 0 && context.evidence.effects.length === 0 ? this.options.gate.startBy : undefined,
        readBack: this.lock?.serverDown,
      });
      if (answer.kind === 'held-back') throw new HeldBack(answer.by);
      return answer;
    });
    if (result.kind === 'skipped') {
      this.latest = context.saw(result.reading, goal);
      return undefined;
    }
    if (result.kind === 'failed') {
      this.note(intended, 'failed');
      noteRequest('failed');
      context.report.requestId = result.requestId ?? context.report.requestId;
      context.progress.set({ lastCallError: undefined });
      return result;
    }

    context.report.requestId = result.step.requestId ?? context.report.requestId;
    const state = result.step.unconfirmed ? 'unanswered' : 'sent';
    this.note(this.effectsOf(result.before, result.step.does), state);
    noteRequest(state);
    this.sentSteps = withStep(sentSteps, result.step);
    this.actedOn = result.before;
    if (!repeats) this.taken.set(name, result.before);
    if (result.after) this.sentSteps = withObservation(this.sentSteps, result.after);
    this.latest = context.saw(result.after ?? result.before, goal);
    context.progress.set({ errorType: undefined, errorMessage: undefined });
    if (fingerprint(this.latest) !== fingerprint(result.before)) return undefined;
    const patienceMs = patienceMsFor(goal);
    const { changed } = await this.wait(definitionOf(goal).awaited, { patienceMs });
    return changed || this.forgetIfUnconfirmed(name) ? undefined : this.undone(summary);
  }

  /** Only steps in older histories do not say what they do. */
  private effectsOf(before: Observation | undefined, does: Step['does'] = actionsOf(this.goal)): Effect[] {
    return before && !this.options.gate.exempt ? effectsOf(this.goal, before.facts, does, this.sentSteps) : [];
  }

  private async sending<T>(
    effects: Effect[],
    noteRequest: ((state: RequestState) => void) | undefined,
    send: () => Promise<T>,
  ): Promise<T> {
    if (effects.length > 0) await this.options.gate.lastCheck();
    try {
      return await send();
    } catch (error) {
      // An earlier release sent it, with no clearance.
      if (error instanceof HeldBack && !error.isRecount && this.clearance.isUnderWay)
        return this.sending(effects, noteRequest, send);
      if (!isCancellation(error)) throw error;
      this.context.evidence.note(effects, 'unanswered');
      noteRequest?.('unanswered');
      throw error;
    }
  }

  private note(effects: Effect[], state: RequestState): void {
    const own = effects.filter(
      ({ action, kind }) => action === 'detach' || action === 'wipe' || kind === definitionOf(this.goal).target.kind,
    );
    this.effects = state === 'failed' || state === 'done' ? [] : [...this.effects, ...own];
    this.context.evidence.note(effects, state);
  }

  private async wait(what: string, options: { abortable?: boolean; patienceMs?: number }): Promise<WaitResult> {
    const { goal, context, sentSteps, lock } = this;
    const noun = definitionOf(goal).noun;
    const id = noun.slice(noun.lastIndexOf(' ') + 1);
    context.progress.set({ activity: `Waiting for ${what}` });
    const summary = context.progress.named(`Wait for ${what}${what.includes(id) ? '' : ` (${noun})`}`);
    const { phase } = this.options;
    const urgent = lock?.serverDown === true || phase === 'stopping' || phase === 'rebooting';
    const clearance = displaces(goal) && this.clearance;
    const request = {
      ...this.request,
      ...clearance,
      since: fingerprint(this.observation),
      patienceMs: options.patienceMs,
      urgent,
    };
    const waiting = (): Promise<WaitResult> => provider(context, summary).awaitChange(request);
    const result = await (options.abortable ? this.givingWay(what, waiting) : waiting());
    this.latest = context.saw(result.reading, goal);
    this.sentSteps = result.trail ?? sentSteps;
    this.mayMissWrite = false;
    if (result.heldBack && !this.clearance.isUnderWay) throw new HeldBack(result.heldBack);
    return result;
  }

  /** A wait that a teardown of the same server ends. */
  private async givingWay<T>(awaited: string, waiting: () => Promise<T>): Promise<T> {
    const { lock } = this;
    const result = lock ? await until(() => condition(() => lock.superseded), waiting) : await waiting();
    if (result === INTERRUPTED) throw superseded(`waited for ${awaited}`);
    return result;
  }

  /** A write that got no answer and left no trace never arrived. That is a failed call, so it is sent again uncounted. */
  private forgetIfUnconfirmed(name: string): boolean {
    if (!sentStep(this.sentSteps, name)?.unconfirmed) return false;
    this.taken.delete(name);
    this.sentSteps = this.sentSteps.filter((step) => step.name !== name);
    return true;
  }

  private undone(summary: string): FailedAttempt {
    const { state, message, failure } = this.observation;
    const why = failure?.reason ?? message;
    const reason = `the provider accepted "${summary}" but did not carry it out (state ${state}${why ? `: ${why}` : ''})`;
    return { type: 'OperationFailed', reason };
  }

  private remember(observation: Observation | undefined): void {
    if (!observation?.failure || this.knownFailures.includes(observation.failure.id)) return;
    this.knownFailures = [...this.knownFailures, observation.failure.id].slice(-REMEMBERED_FAILURES);
  }
}

function keyOf({ name, needsStop }: Step): string {
  return needsStop ? `${name} needs a stop` : name;
}

/** The clean-up and the lock's next holder do not know of the write, so they could not tell a read that misses it. */
function outwaitReplicas(): Promise<void> {
  return CancellationScope.nonCancellable(() => pause(REPLICA_LAG_MS, 'Let the last request show in reads'));
}

export function historyIsFull(): boolean {
  return workflowInfo().historyLength > MAX_HISTORY_LENGTH;
}

export function superseded(whileIt: string): Refusal {
  return new Refusal('Superseded', `a teardown of the same server arrived while this operation ${whileIt}`);
}

import { condition, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Phase } from '../../contract/messages';
import type { WaitResult } from '../../model/stored/activities';
import type { Goal } from '../../model/stored/goal';
import {
  fingerprint,
  hasMoved,
  type Next,
  type Observation,
  sentStep,
  type Step,
  type SentSteps,
  withObservation,
  withStep,
} from '../../model/stored/observation';
import { provider } from './activities';
import type { FailedAttempt } from './failures';
import { definitionOf, patienceMsFor } from '../../model/goals';
import type { Context } from './context';
import { INTERRUPTED, until } from './scopes';

/** Once a write was seen under way, only a stale read could explain the old state. */
const SECOND_OPINION_MS = 2 * SECOND;
const REMEMBERED_FAILURES = 10;

export const DOWNTIME_NOT_ALLOWED = 'the server must be stopped for this, and allowDowntime is not set';

export interface ReconcileOptions {
  phase: Phase;
  /** A look at this goal that was made under the lock. */
  from?: Observation;
  /** Skip the first look and offer this step straight away; the write looks anyway. For when the server is down. */
  expect?: Step;
  allowDowntime?: boolean;
  /** The workflow's own verdict on a reading, where it overrules the provider's. */
  judge?: (reading: Observation) => Next | undefined;
  beforeWrite?: (reading: Observation) => void;
}

/** The way to one goal: look, write, wait, and tell a failed attempt from one that is still under way. */
export class Reconciler {
  trail: SentSteps = [];
  /** The look before the latest write. */
  actedOn?: Observation;
  private latest?: Observation;
  private knownFailures: string[] = [];
  /** The look before each step of this attempt. */
  private readonly taken = new Map<string, Observation>();
  private attempts = 0;

  constructor(
    private readonly context: Context,
    private readonly goal: Goal,
    private readonly options: ReconcileOptions,
  ) {}

  get reading(): Observation {
    if (!this.latest) throw new Error('The goal has not been looked at');
    return this.latest;
  }

  get reached(): boolean {
    return this.latest?.next.kind === 'reached';
  }

  get wrote(): boolean {
    return this.trail.length > 0;
  }

  /** Returns nothing once the goal is reached. */
  async attempt(): Promise<FailedAttempt | undefined> {
    const { from, expect, phase } = this.options;
    const isFirst = this.attempts++ === 0;
    this.context.progress.set({ phase, nextRetryAt: undefined });
    let failure: FailedAttempt | undefined;
    if (isFirst && expect) failure = await this.write(expect);
    else this.latest = (isFirst && from) || (await this.context.observe(this.goal, this.trail));
    // A failure that was there before this attempt began is not this attempt's.
    if (this.taken.size === 0) this.remember(this.latest);

    failure ??= await this.advance();
    this.taken.clear();
    if (failure) this.trail = this.trail.map((step) => ({ ...step, failed: true }));
    return failure;
  }

  private async advance(): Promise<FailedAttempt | undefined> {
    for (;;) {
      const { reading } = this;
      const verdict = this.options.judge?.(reading);
      if (!verdict && reading.failure && !this.knownFailures.includes(reading.failure.id)) {
        this.remember(reading);
        return { type: 'OperationFailed', reason: reading.failure.reason };
      }
      const next = verdict ?? reading.next;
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
          failure = await this.take(next);
      }
      if (failure) return failure;
    }
  }

  private async take(step: Step): Promise<FailedAttempt | undefined> {
    const key = step.needsStop ? `${step.name} needs a stop` : step.name;
    const before = this.taken.get(key);
    if (!before) {
      if (!step.needsStop) return this.write(step);
      this.taken.set(key, this.reading);
      return this.stopFor(step);
    }
    // The step is wanted again. Either the provider undid it, or this read is older than the write.
    if (!hasMoved(before, this.reading)) {
      const { changed } = await this.wait('the change to show', { patienceMs: SECOND_OPINION_MS });
      if (changed || this.forgetIfUnconfirmed(key)) return undefined;
    }
    return this.undone(step.needsStop ? `Stop ${definitionOf(this.goal).noun}` : step.summary);
  }

  private async stopFor(step: Step): Promise<FailedAttempt | undefined> {
    const { goal, context } = this;
    if (!this.options.allowDowntime || !context.locks.held || !('serverId' in goal) || !goal.serverId) {
      throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
    }
    const failure = await context.locks.held.stopServer(goal.serverId);
    if (failure) return failure;
    context.progress.set({ phase: this.options.phase });
    return this.write(step);
  }

  private async write({ name, summary }: Step): Promise<FailedAttempt | undefined> {
    const { goal, context, trail, knownFailures } = this;
    if (this.latest) this.options.beforeWrite?.(this.latest);
    context.progress.set({ activity: `Sending the request: ${summary}` });
    // Only a lock writes without a lease, and it does so under itself.
    const lockId = context.locks.held?.lockId ?? workflowInfo().workflowId;
    const request = { ...context.caller, goal, trail, knownFailures, step: name, lockId };
    const result = await provider(summary).write({ ...request, readBack: context.locks.held?.serverDown });
    if (result.kind === 'skipped') {
      this.latest = context.saw(result.reading);
      return undefined;
    }
    if (result.kind === 'failed') {
      context.report.requestId = result.requestId ?? context.report.requestId;
      context.progress.set({ lastCallError: undefined });
      return result;
    }

    context.report.requestId = result.step.requestId ?? context.report.requestId;
    this.trail = withStep(trail, result.step);
    this.actedOn = result.before;
    this.taken.set(name, result.before);
    if (result.after) this.trail = withObservation(this.trail, result.after);
    this.latest = context.saw(result.after ?? result.before);
    context.progress.set({ errorType: undefined, errorMessage: undefined });
    if (fingerprint(this.latest) !== fingerprint(result.before)) return undefined;
    const patienceMs = patienceMsFor(goal);
    const { changed } = await this.wait(definitionOf(goal).awaited, { patienceMs });
    return changed || this.forgetIfUnconfirmed(name) ? undefined : this.undone(summary);
  }

  private async wait(what: string, options: { abortable?: boolean; patienceMs?: number }): Promise<WaitResult> {
    const { goal, context, trail } = this;
    const lock = context.locks.held;
    const noun = definitionOf(goal).noun;
    const id = noun.slice(noun.lastIndexOf(' ') + 1);
    context.progress.set({ activity: `Waiting for ${what}` });
    const request = { cloud: context.caller.cloud, goal, trail, since: fingerprint(this.reading) };
    const waiting = (): Promise<WaitResult> =>
      provider(`Wait for ${what}${what.includes(id) ? '' : ` (${noun})`}`).waitForChange({
        ...request,
        patienceMs: options.patienceMs,
        urgent: lock?.serverDown === true || this.options.phase === 'stopping',
      });
    const result =
      options.abortable && lock ? await until(() => condition(() => lock.superseded), waiting) : await waiting();
    if (result === INTERRUPTED) throw superseded(`waited for ${what}`);
    this.latest = context.saw(result.reading);
    this.trail = result.trail ?? trail;
    return result;
  }

  /** A write that got no answer and left no trace never arrived. That is a failed call, so it is sent again uncounted. */
  private forgetIfUnconfirmed(name: string): boolean {
    if (!sentStep(this.trail, name)?.unconfirmed) return false;
    this.taken.delete(name);
    this.trail = this.trail.filter((step) => step.name !== name);
    return true;
  }

  private undone(summary: string): FailedAttempt {
    const { state, message, failure } = this.reading;
    const why = failure?.reason ?? message;
    const reason = `the provider accepted "${summary}" but did not carry it out (state ${state}${why ? `: ${why}` : ''})`;
    return { type: 'OperationFailed', reason };
  }

  private remember(reading: Observation | undefined): void {
    if (!reading?.failure || this.knownFailures.includes(reading.failure.id)) return;
    this.knownFailures = [...this.knownFailures, reading.failure.id].slice(-REMEMBERED_FAILURES);
  }
}

export function superseded(whileIt: string): Refusal {
  return new Refusal('Superseded', `a teardown of the same server arrived while this operation ${whileIt}`);
}

import { condition, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import type { Phase } from '../../contract/messages';
import type { WaitResult } from '../../model/activities';
import type { Goal } from '../../model/goal';
import {
  fingerprint,
  hasMoved,
  type Next,
  type Reading,
  sentStep,
  type Step,
  type Trail,
  withSighting,
  withStep,
} from '../../model/reading';
import { provider } from './activities';
import type { FailedAttempt } from './failures';
import { awaitedAfterWrite, nounFor } from './goal-words';
import type { Run } from './run';
import { INTERRUPTED, until } from './scopes';

/** How long an accepted write may show no effect at all before it counts as quietly dropped. */
const PATIENCE_MS = 10 * SECOND;
const DELETION_PATIENCE_MS = 30 * SECOND;
/** The same once it was seen under way, when only a stale read could explain the old state. */
const SECOND_OPINION_MS = 2 * SECOND;
const REMEMBERED_FAILURES = 10;

export const DOWNTIME_NOT_ALLOWED = 'the server must be stopped for this, and allowDowntime is not set';

export interface PursuitOptions {
  phase: Phase;
  /** A look at this goal that was made under the lock. */
  from?: Reading;
  /** Skip the first look and offer this step straight away; the write looks anyway. For when the server is down. */
  expect?: Step;
  allowDowntime?: boolean;
  /** The workflow's own verdict on a reading, where it overrules the provider's. */
  judge?: (reading: Reading) => Next | undefined;
  beforeWrite?: (reading: Reading) => void;
}

/** The way to one goal: look, write, wait, and tell a failed attempt from one that is still under way. */
export class Pursuit {
  trail: Trail = [];
  /** The look before the latest write. */
  actedOn?: Reading;
  private latest?: Reading;
  private knownFailures: string[] = [];
  /** The look before each step of this attempt. */
  private readonly taken = new Map<string, Reading>();
  private attempts = 0;

  constructor(
    private readonly run: Run,
    private readonly goal: Goal,
    private readonly options: PursuitOptions,
  ) {}

  get reading(): Reading {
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
    this.run.progress.set({ phase, nextRetryAt: undefined });
    let failure: FailedAttempt | undefined;
    if (isFirst && expect) failure = await this.write(expect);
    else this.latest = (isFirst && from) || (await this.run.look(this.goal, this.trail));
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
    return this.undone(step.needsStop ? `Stop ${nounFor(this.goal)}` : step.summary);
  }

  private async stopFor(step: Step): Promise<FailedAttempt | undefined> {
    const { goal, run } = this;
    if (!this.options.allowDowntime || !run.lease || !('serverId' in goal)) {
      throw new Refusal('Conflict', DOWNTIME_NOT_ALLOWED);
    }
    const failure = await run.lease.stopServer(goal.serverId);
    if (failure) return failure;
    run.progress.set({ phase: this.options.phase });
    return this.write(step);
  }

  private async write({ name, summary }: Step): Promise<FailedAttempt | undefined> {
    const { goal, run, trail, knownFailures } = this;
    if (this.latest) this.options.beforeWrite?.(this.latest);
    run.progress.set({ activity: `Sending the request: ${summary}` });
    // Only a lock writes without a lease, and it does so under itself.
    const lockId = run.lease?.lockId ?? workflowInfo().workflowId;
    const request = { ...run.caller, goal, trail, knownFailures, step: name, lockId };
    const result = await provider(summary).write({ ...request, readBack: run.lease?.serverDown });
    if (result.kind === 'skipped') {
      this.latest = run.saw(result.reading);
      return undefined;
    }
    if (result.kind === 'failed') {
      run.requestId = result.requestId ?? run.requestId;
      run.progress.set({ lastCallError: undefined });
      return result;
    }

    run.requestId = result.step.requestId ?? run.requestId;
    this.trail = withStep(trail, result.step);
    this.actedOn = result.before;
    this.taken.set(name, result.before);
    if (result.after) this.trail = withSighting(this.trail, result.after);
    this.latest = run.saw(result.after ?? result.before);
    run.progress.set({ errorType: undefined, errorMessage: undefined });
    if (fingerprint(this.latest) !== fingerprint(result.before)) return undefined;
    const patienceMs = /Gone|Released|Removed/.test(goal.kind) ? DELETION_PATIENCE_MS : PATIENCE_MS;
    const { changed } = await this.wait(awaitedAfterWrite(goal), { patienceMs });
    return changed || this.forgetIfUnconfirmed(name) ? undefined : this.undone(summary);
  }

  private async wait(what: string, options: { abortable?: boolean; patienceMs?: number }): Promise<WaitResult> {
    const { goal, run, trail } = this;
    const { lease } = run;
    const noun = nounFor(goal);
    const id = noun.slice(noun.lastIndexOf(' ') + 1);
    run.progress.set({ activity: `Waiting for ${what}` });
    const request = { cloud: run.caller.cloud, goal, trail, since: fingerprint(this.reading) };
    const waiting = (): Promise<WaitResult> =>
      provider(`Wait for ${what}${what.includes(id) ? '' : ` (${noun})`}`).waitForChange({
        ...request,
        patienceMs: options.patienceMs,
        urgent: lease?.serverDown === true || this.options.phase === 'stopping',
      });
    const result =
      options.abortable && lease ? await until(() => condition(() => lease.superseded), waiting) : await waiting();
    if (result === INTERRUPTED) throw superseded(`waited for ${what}`);
    this.latest = run.saw(result.reading);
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

  private remember(reading: Reading | undefined): void {
    if (!reading?.failure || this.knownFailures.includes(reading.failure.id)) return;
    this.knownFailures = [...this.knownFailures, reading.failure.id].slice(-REMEMBERED_FAILURES);
  }
}

export function superseded(whileIt: string): Refusal {
  return new Refusal('Superseded', `a teardown of the same server arrived while this operation ${whileIt}`);
}

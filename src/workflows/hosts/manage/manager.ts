import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import type { Refusal } from '../../../contract/failures';
import type { Phase } from '../../../contract/messages';
import { attemptsLeftAfter, attemptsUsedUp, backoffMs, hostRetry } from '../../../model/backoff';
import { HOST_RELEASED_SIGNAL } from '../../../model/stored/activities';
import type { HostObserved } from '../../../model/stored/goal';
import { lockIdFor } from '../../../model/stored/lock';
import { fingerprint, type Observation } from '../../../model/stored/observation';
import { summaryOf } from '../../../model/ui-text';
import { idleWatch } from '../../engine/activities';
import { timerMsUntil } from '../../engine/clock';
import type { Context } from '../../engine/context';
import { backoffLabel } from '../../engine/details';
import { AttemptsUsedUp, refusalOrRethrow } from '../../engine/failures';
import { PROTECTION_ONLY } from '../../engine/gate';
import { HeldBack } from '../../engine/held-back';
import { withLock } from '../../engine/lock/with-lock';
import { countFailure } from '../../engine/reconcile';
import { INTERRUPTED, until } from '../../engine/scopes';
import { awaitThaw } from '../../engine/thaw';
import { deploy, holdPower, record, recordFirst, register } from './actions';
import { markAsManaged } from './marker';
import { isSameImage, type Managed, type Need, needOf } from './state';

const hostReleasedSignal = defineSignal<unknown[]>(HOST_RELEASED_SIGNAL);
const MAX_HISTORY_LENGTH = 1000;
const UNREADABLE_RETRY_MS = 15 * SECOND;

/** Looks after one host, a turn at a time. */
export class HostManager {
  released = false;
  /** The desired state has changed since this turn began. */
  disturbed = false;
  private markedAs?: string;
  private timesWithoutRoom = 0;

  constructor(
    private readonly context: Context,
    readonly state: Managed,
  ) {
    setHandler(hostReleasedSignal, (...input) => void (this.released ||= input.length === 0), {
      description: 'Internal: a teardown has begun',
    });
  }

  /** Does the one thing that the host needs most, or waits until it may need something. */
  async turn(): Promise<void> {
    const { context, state } = this;
    if (context.retry.requested) Object.assign(state, { retryAt: undefined, failedDeploys: 0 });
    this.disturbed = context.retry.requested = false;
    const { hostId } = state;
    if (hostId === undefined) {
      if (this.backingOff) return this.backOff();
      return this.attempt('register', async () => void (state.hostId = await recordFirst(context, state)));
    }
    while (this.markedAs !== hostId) {
      if (await markAsManaged(lockIdFor('manager', state.scope, hostId))) this.markedAs = hostId;
      else if (this.historyIsLong && context.has('boundedMarkerWait')) return;
    }

    try {
      await this.respondTo(await context.observe(this.observed(hostId), PROTECTION_ONLY), hostId);
    } catch (error) {
      if (error instanceof HeldBack) return this.waitOut(error);
      // The host or its secret cannot be read just now. That does not count as an attempt, and may pass at any moment.
      const refusal = refusalOrRethrow(error);
      if (state.registration === 'new') throw refusal;
      await context.room.giveBack('untouched');
      context.progress.set({ lastCallError: refusal.message });
      await condition(() => this.woken, UNREADABLE_RETRY_MS, { summary: summaryOf(`Read again: ${refusal.message}`) });
    }
  }

  private async respondTo(seen: Observation, hostId: string): Promise<void> {
    const { context, state } = this;
    const need = needOf(state, seen.facts);
    if (need === 'release') return void (this.released = true);
    if (need === 'maintenance') return this.idle('maintenance', "Waiting for an operator's maintenance to end", seen);
    if (need === 'nothing') {
      state.retryAt = undefined;
      context.progress.set({ errorType: undefined, errorMessage: undefined, ...this.imageMismatch() });
      return this.idle('steady', `Holding the power ${state.desired.power}`, seen);
    }
    if (need === 'deploy' && attemptsUsedUp(context.retry.policy, state.failedDeploys)) {
      state.retryAt = undefined;
      const activity = `Resting after ${state.failedDeploys} failed deploys, until setDesired or retryNow`;
      return this.idle('resting', activity, seen);
    }
    const hasNewCredentials = seen.facts.bmcOutdated === true && !state.credentialsTried;
    if (this.backingOff && !hasNewCredentials) return this.backOff(seen);

    context.since = context.clock.estimate;
    const lockId = lockIdFor('lock', state.scope, hostId);
    return this.attempt(need, () => withLock(context, { lockId, intent: 'work' }, () => this.act(need, hostId)));
  }

  private async act(need: Need, hostId: string): Promise<void> {
    const { context, state } = this;
    // Others may have had the lock meanwhile: never undo their teardown, or write from a stale observation.
    if (this.released) return;
    context.evidence.sent.clear();
    const { facts } = await context.observe(this.observed(hostId), PROTECTION_ONLY);
    if (this.released || needOf(state, facts) !== need) return;

    if (need === 'register') {
      if (!facts.exists) state.hostId = await record(context, state);
      if (state.hostId === hostId) await register(context, state, hostId);
      return;
    }
    const isIdle = facts.stage !== 'provisioned' && facts.tenancy === undefined;
    const changed =
      need === 'deploy' ? await deploy(context, state, hostId, isIdle) : await holdPower(context, state, hostId);
    if (changed) context.progress.set({ errorCount: 0, errorType: undefined, errorMessage: undefined });
  }

  private async attempt(need: Need, work: () => Promise<void>): Promise<void> {
    const { context, state } = this;
    state.retryAt = undefined;
    context.progress.set({ nextRetryAt: undefined, attemptsLeft: undefined });
    try {
      await work().finally(() => context.room.giveBack());
      state.credentialsTried = false;
      this.timesWithoutRoom = 0;
    } catch (error) {
      const refusal = refusalOrRethrow(error);
      if (!this.counts(refusal)) return;
      if (state.registration === 'new' && !(refusal instanceof AttemptsUsedUp)) throw refusal;
      if (context.clock.isRecorded) await context.clock.read();
      const count = countFailure(context, { type: refusal.type, reason: refusal.message });
      if (need === 'deploy' && !this.disturbed) state.failedDeploys++;
      state.credentialsTried = context.progress.lastObservation?.facts.bmcOutdated;
      if (!this.disturbed)
        state.retryAt = context.clock.estimate + backoffMs(context.retry.policy, count, Math.random());
      // A manager never gives up, so it notifies at the attempt where another workflow would have failed.
      const failures = need === 'deploy' ? state.failedDeploys : count;
      if (failures !== (context.retry.policy.maximumAttempts || hostRetry.maximumAttempts)) return;
      await context.notifier.notify('failed', `it keeps failing, and needs a person. ${refusal.message}`);
    }
  }

  /** It has let go of the lock, and counts no failure. */
  private async waitOut({ by }: HeldBack): Promise<void> {
    const { context, state } = this;
    context.room.scope = state.scope;
    // It runs no hooks, so the write's own check is the first to ask for room. The next attempt gives that back.
    const wait = async (): Promise<void> => {
      if (by.cause === 'freeze') return awaitThaw(context, by.freeze);
      await context.room.backOff(++this.timesWithoutRoom, by.why);
      await context.room.take(by.claims ?? []);
    };
    if ((await until(() => condition(() => this.woken), wait)) !== INTERRUPTED) return;
    this.timesWithoutRoom = 0;
    await context.room.giveBack('untouched');
  }

  /** A teardown, a maintenance or a lost record is handled in the next turn, and does not count as a failure. */
  private counts({ type }: Refusal): boolean {
    const facts = this.context.progress.lastObservation?.facts;
    if (type === 'Protected' && facts?.maintenance) return false;
    if (type === 'NotFound' && this.state.hostId !== undefined && facts?.exists === false) return false;
    return type !== 'Superseded';
  }

  /** Adds no history until the host changes, the backoff ends or a message comes. */
  private async idle(phase: Phase, activity: string, seen?: Observation): Promise<void> {
    const { context, state } = this;
    await context.room.giveBack('untouched');
    const { hostId, retryAt } = state;
    const delay = phase === 'backing-off' && retryAt !== undefined ? timerMsUntil(retryAt) : undefined;
    const nextRetryAt = delay && retryAt ? new Date(retryAt).toISOString() : undefined;
    // Only deploys are counted against a limit.
    const isLimited = delay !== undefined && state.failedDeploys > 0;
    const attemptsLeft = isLimited ? attemptsLeftAfter(context.retry.policy, state.failedDeploys) : undefined;
    context.progress.set({ phase, activity, nextRetryAt, attemptsLeft });
    const summary = backoffLabel(delay ?? 0, attemptsLeft, context.progress.status.errorMessage ?? '');
    const wake = async (): Promise<void> => {
      if (delay === undefined) return condition(() => this.woken);
      const wasWoken = await condition(() => this.woken, delay, { summary });
      if (wasWoken) return;
      if (this.context.has('timerEndsBackoff')) state.retryAt = undefined;
      else context.clock.reach(retryAt ?? 0);
    };
    if (!seen || hostId === undefined || this.woken) return wake();

    const request = { cloud: context.caller.cloud, goal: this.observed(hostId), trail: [], since: fingerprint(seen) };
    const result = await until(wake, () => idleWatch(context, `${activity}: watch host ${state.host.name}`, request));
    if (result !== INTERRUPTED) context.saw(result.reading, request.goal);
  }

  /** A host that was found running something else is kept as it is. */
  private imageMismatch(): { errorType: 'Conflict'; errorMessage: string } | undefined {
    const [runs, wanted] = [this.state.running?.image, this.state.desired.image];
    if (runs === undefined || wanted === undefined || isSameImage(runs, wanted)) return undefined;
    return { errorType: 'Conflict', errorMessage: `The host runs ${runs}; setDesired with reimage replaces it` };
  }

  private observed(hostId: string): HostObserved {
    return { kind: 'hostObserved', hostId, host: this.state.host };
  }

  private get woken(): boolean {
    return this.released || this.disturbed || this.context.retry.requested || this.historyIsLong;
  }

  /** Even an idle host's history grows, with the reports of calls that fail. */
  get historyIsLong(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return continueAsNewSuggested || historyLength > MAX_HISTORY_LENGTH;
  }

  private get backingOff(): boolean {
    const { retryAt } = this.state;
    return retryAt !== undefined && (this.context.has('timerEndsBackoff') || retryAt > this.context.clock.time);
  }

  private backOff(seen?: Observation): Promise<void> {
    const { errorCount } = this.context.progress.status;
    return this.idle('backing-off', `Backing off after failed attempt ${errorCount}`, seen);
  }
}

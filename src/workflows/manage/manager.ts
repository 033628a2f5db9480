import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { formatDuration, SECOND } from '../../contract/duration';
import type { Refusal } from '../../contract/failures';
import type { Phase } from '../../contract/messages';
import { HOST_RELEASED_SIGNAL } from '../../model/activities';
import { attemptsUsedUp, backoffMs } from '../../model/backoff';
import type { HostObserved } from '../../model/goal';
import { lockIdFor } from '../../model/lock';
import { fingerprint, type Reading } from '../../model/reading';
import { withLock } from '../lock/with-lock';
import { idleWatch } from '../steps/activities';
import { countFailure } from '../steps/converge';
import { AttemptsUsedUp, refusalOrRethrow } from '../steps/failures';
import type { Run } from '../steps/run';
import { INTERRUPTED, until } from '../steps/scopes';
import { summaryOf } from '../../model/ui-text';
import { deploy, holdPower, record, recordFirst, register } from './actions';
import { claimManagement } from './marker';
import { isSameImage, type Managed, type Need, needOf } from './state';

const hostReleasedSignal = defineSignal(HOST_RELEASED_SIGNAL);
const MAX_HISTORY_LENGTH = 1000;
const UNREADABLE_RETRY_MS = 15 * SECOND;

/** Looks after one host, a turn at a time. */
export class HostManager {
  released = false;
  /** The desired state has changed since this turn began. */
  disturbed = false;
  private markedAs?: string;

  constructor(
    private readonly run: Run,
    readonly state: Managed,
  ) {
    setHandler(hostReleasedSignal, () => void (this.released = true), {
      description: 'Internal: a teardown has begun',
    });
  }

  /** Does the one thing that the host needs most, or waits until it may need something. */
  async turn(): Promise<void> {
    const { run, state } = this;
    if (run.retryRequested) Object.assign(state, { retryAt: undefined, failedDeploys: 0 });
    this.disturbed = run.retryRequested = false;
    const { hostId } = state;
    if (hostId === undefined) {
      if (this.backingOff) return this.idle('backing-off', `Backing off after failed attempt ${this.errorCount}`);
      return this.attempt('register', async () => void (state.hostId = await recordFirst(run, state)));
    }
    if (this.markedAs !== hostId) await claimManagement(lockIdFor('manager', state.scope, (this.markedAs = hostId)));

    try {
      await this.respondTo(await run.look(this.observed(hostId)), hostId);
    } catch (error) {
      // The host or its secret cannot be read just now. That is no attempt, and may mend at any moment.
      const refusal = refusalOrRethrow(error);
      if (!state.established) throw refusal;
      run.progress.set({ lastCallError: refusal.message });
      await condition(() => this.woken, UNREADABLE_RETRY_MS, { summary: summaryOf(`Read again: ${refusal.message}`) });
    }
  }

  private async respondTo(seen: Reading, hostId: string): Promise<void> {
    const { run, state } = this;
    const need = needOf(state, seen.facts);
    if (need === 'release') return void (this.released = true);
    if (need === 'maintenance') return this.idle('maintenance', "Waiting for an operator's maintenance to end", seen);
    if (need === 'nothing') {
      state.retryAt = undefined;
      run.progress.set({ errorType: undefined, errorMessage: undefined, ...this.imageMismatch() });
      return this.idle('steady', `Holding the power ${state.desired.power}`, seen);
    }
    if (need === 'deploy' && attemptsUsedUp(run.policy, state.failedDeploys)) {
      state.retryAt = undefined;
      return this.idle(
        'resting',
        `Resting after ${state.failedDeploys} failed deploys, until setDesired or retryNow`,
        seen,
      );
    }
    const hasNewCredentials = seen.facts.bmcOutdated === true && !state.credentialsTried;
    if (this.backingOff && !hasNewCredentials) {
      return this.idle('backing-off', `Backing off after failed attempt ${this.errorCount}`, seen);
    }

    run.since = Date.now();
    const lockId = lockIdFor('lock', state.scope, hostId);
    return this.attempt(need, () => withLock(run, { lockId, intent: 'work' }, () => this.act(need, hostId)));
  }

  private async act(need: Need, hostId: string): Promise<void> {
    const { run, state } = this;
    // Others may have had the lock meanwhile: a teardown is not undone, and nothing is written on old news.
    if (this.released) return;
    const { facts } = await run.look(this.observed(hostId));
    if (this.released || needOf(state, facts) !== need) return;

    if (need === 'register') {
      if (!facts.exists) state.hostId = await record(run, state);
      if (state.hostId === hostId) await register(run, state, hostId);
      return;
    }
    const isIdle = facts.stage !== 'provisioned' && facts.tenancy === undefined;
    const changed = need === 'deploy' ? await deploy(run, state, hostId, isIdle) : await holdPower(run, state, hostId);
    if (changed) run.progress.set({ errorCount: 0, errorType: undefined, errorMessage: undefined });
  }

  private async attempt(need: Need, work: () => Promise<void>): Promise<void> {
    const { run, state } = this;
    state.retryAt = undefined;
    run.progress.set({ nextRetryAt: undefined });
    try {
      await work();
      state.credentialsTried = false;
    } catch (error) {
      const refusal = refusalOrRethrow(error);
      if (!this.counts(refusal)) return;
      if (!state.established && !(refusal instanceof AttemptsUsedUp)) throw refusal;
      const count = countFailure(run, { type: refusal.type, reason: refusal.message });
      if (need === 'deploy' && !this.disturbed) state.failedDeploys++;
      state.credentialsTried = run.progress.lastReading?.facts.bmcOutdated;
      if (!this.disturbed) state.retryAt = Date.now() + backoffMs(run.policy, count, Math.random());
    }
  }

  /** A teardown, a maintenance or a lost record is news for the next turn, and no failure of ours. */
  private counts({ type }: Refusal): boolean {
    const facts = this.run.progress.lastReading?.facts;
    if (type === 'Protected' && facts?.maintenance) return false;
    return (
      type !== 'Superseded' && !(type === 'NotFound' && this.state.hostId !== undefined && facts?.exists === false)
    );
  }

  /** Adds no history until the host changes, the backoff ends or a message comes. */
  private async idle(phase: Phase, activity: string, seen?: Reading): Promise<void> {
    const { run, state } = this;
    const { hostId, retryAt } = state;
    const delay = phase === 'backing-off' && retryAt !== undefined ? Math.max(retryAt - Date.now(), 1) : undefined;
    const nextRetryAt = delay === undefined ? undefined : new Date(Date.now() + delay).toISOString();
    run.progress.set({ phase, activity, nextRetryAt });
    const summary = summaryOf(`Back off ${formatDuration(delay ?? 0)}: ${run.progress.status.errorMessage ?? ''}`);
    const wake = (): Promise<unknown> =>
      delay === undefined ? condition(() => this.woken) : condition(() => this.woken, delay, { summary });
    if (!seen || hostId === undefined || this.woken) return void (await wake());

    const request = { cloud: run.caller.cloud, goal: this.observed(hostId), trail: [], since: fingerprint(seen) };
    const result = await until(wake, () =>
      idleWatch(`${activity}: watch host ${state.host.name}`).waitForChange(request),
    );
    if (result !== INTERRUPTED) run.saw(result.reading);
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
    return this.released || this.disturbed || this.run.retryRequested || this.historyIsLong;
  }

  /** Even an idle host's history grows, with the reports of calls that fail. */
  get historyIsLong(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return continueAsNewSuggested || historyLength > MAX_HISTORY_LENGTH;
  }

  private get backingOff(): boolean {
    return (this.state.retryAt ?? 0) > Date.now();
  }

  private get errorCount(): number {
    return this.run.progress.status.errorCount;
  }
}

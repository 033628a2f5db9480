import { CancellationScope, condition, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import { Refusal } from '../../../contract/failures';
import type { Delivery } from '../../../model/stored/activities';
import {
  type Answer,
  type Intent,
  type LockRequest,
  type LockUpdate,
  type OwedStart,
  START_STUCK_AFTER_MS,
  ticketFor,
  type UnfinishedWork,
} from '../../../model/stored/lock';
import { hasOtherTenant } from '../../../model/stored/observation';
import { locally, workflowWatch } from '../activities';
import type { FailedAttempt } from '../failures';
import type { Context } from '../context';
import { INTERRUPTED, pause, stopIfCancelled, until } from '../scopes';
import { lockRequestSignal } from './messages';

/** Most answers come sooner than this, and need no watch on the lock. */
const WATCH_AFTER_MS = SECOND;
/** A watch that began sooner would compete with the members still at work, while the server is down. */
const WATCH_RESTART_AFTER_MS = 4 * SECOND;
/** The first question comes after a quick restart is over, and the later ones sooner than a start can get stuck. */
const ASK_IF_STUCK_MS = { first: 3 * SECOND, later: 30 * SECOND };

const activityFor = {
  turn: 'takeLock',
  'server-down': 'stopServer',
  'server-up': 'startServer',
  release: 'releaseLock',
} as const;

export interface LockOptions {
  lockId: string;
  intent: Intent;
  /** The tenancy that a host's teardown is to end. */
  tenancy?: string | null;
  /** What the next holder should let settle if this run does not finish. */
  unfinishedWork?: UnfinishedWork;
  /** Runs if the lock is in use, and returns the intent with which this run joins its queue. */
  beforeQueueing?: () => Promise<Intent>;
}

export type Work = 'not-begun' | 'unfinished' | 'finished';

type Wanted = Pick<LockRequest, 'wants'> & Partial<LockRequest>;

/** One run's side of one lock, from asking for it to letting go. */
export class LockHandle {
  /** The lock has stopped the server and owes it a start. */
  serverDown = false;
  /** The server was stopped at some time in this turn. */
  serverWasDown = false;
  /** As history has it, which after a reset may be an earlier run's. */
  ticket = '';
  /** Cancelled when the run is, or is late. */
  private readonly scope = CancellationScope.current();
  private number = 0;
  /** Updates that came before the first request was known to be delivered. */
  private early?: LockUpdate[];
  private isTicketRecorded = false;
  private lockRunId?: string;
  private sequence = 0;
  private answer?: Answer;
  private lastUpdateAt = 0;
  private news: Pick<LockUpdate, 'teardownWaiting' | 'teardownTenancies'> = {};
  private powerDecided = false;
  private owedStart?: OwedStart;

  constructor(
    private readonly context: Context,
    private options: LockOptions,
  ) {}

  get lockId(): string {
    return this.options.lockId;
  }

  /** Whether this run should give way at its next backoff or abortable wait. */
  get superseded(): boolean {
    if (!this.news.teardownWaiting || this.options.intent === 'teardown') return false;
    // A teardown that will find another tenant touches nothing, so that tenant's work goes on.
    const facts = this.context.progress.lastObservation?.facts;
    return !facts || (this.news.teardownTenancies?.some((tenancy) => !hasOtherTenant(facts, tenancy)) ?? true);
  }

  /** For a backoff, in which nothing is read: a teardown that arrives has seen the host later than this run has. */
  supersededFromNow(): () => boolean {
    const known = this.news.teardownTenancies ?? [];
    return () =>
      this.superseded ||
      (this.options.intent !== 'teardown' &&
        !!this.news.teardownTenancies?.some((tenancy) => !known.includes(tenancy)));
  }

  get owesStart(): boolean {
    return this.serverDown && !this.powerDecided;
  }

  /** Returns what the last holder may have left in motion. A handle that has been released can acquire again. */
  async acquire(change: Partial<LockOptions> = {}): Promise<UnfinishedWork[]> {
    const { locks, progress } = this.context;
    this.options = { ...this.options, ...change };
    this.number = ++locks.ticketsIssued;
    this.ticket = ticketFor(workflowInfo().runId, this.number);
    [this.sequence, this.news, this.powerDecided, this.early, this.lockRunId] = [0, {}, false, [], undefined];
    locks.byNumber.set(this.number, this);
    const { lockId, unfinishedWork, beforeQueueing } = this.options;
    const request = this.request({ wants: 'turn', looseEnd: unfinishedWork });
    if (beforeQueueing) {
      const held = await locally('Take the lock', (activities) =>
        activities.takeLockIfFree({ lockId, claim: request }),
      );
      if (held) this.delivered(held);
      else request.intent = this.options.intent = await beforeQueueing();
    }
    const { settle } = await this.awaitAnswer('Take the lock', request, () =>
      progress.set({ phase: 'queued', activity: 'Waiting for the lock' }),
    );
    progress.set({ waitingFor: undefined, lockHolder: undefined });
    return settle ?? [];
  }

  /** Has the lock stop the server. The lock starts it again, whatever becomes of this run. */
  async stopServer(serverId: string): Promise<FailedAttempt | undefined> {
    const { progress, caller, report } = this.context;
    progress.set({ phase: 'stopping', activity: `Waiting for server ${serverId} to stop` });
    // From here on the server may be down, even if the answer never comes.
    this.serverDown = true;
    report.afterRestart = undefined;
    const server = { ...caller, serverId };
    if (progress.lastObservation?.facts.power === 'on')
      this.owedStart ??= { ...server, since: this.context.clock.estimate };
    const looseEnd = this.options.unfinishedWork;
    const { failure } = await this.ask(this.context.progress.named(`Stop server ${serverId}`), {
      wants: 'server-down',
      server,
      looseEnd,
    });
    if (failure?.final) throw new Refusal(failure.type, failure.message);
    return failure && { type: failure.type, reason: failure.message };
  }

  /** Closes the power window and keeps the lock. */
  startServer(): Promise<void> {
    return this.awaitRestart('Start the server again', { wants: 'server-up', looseEnd: this.options.unfinishedWork });
  }

  /** The server is gone, or has the power that this run was asked for, so the lock owes it no start. */
  decidePower(): void {
    this.powerDecided = true;
    this.owedStart = undefined;
  }

  /** In a power window, this returns only after the restart. It says whether it waited for one. */
  release(work: Work): Promise<boolean> {
    const { number } = this;
    return CancellationScope.nonCancellable(() => this.letGo(work)).finally(() =>
      this.context.locks.byNumber.delete(number),
    );
  }

  private async letGo(work: Work): Promise<boolean> {
    const { powerDecided } = this;
    const looseEnd = work === 'unfinished' ? this.options.unfinishedWork : undefined;
    const wanted = { wants: 'release', powerDecided, looseEnd, finished: work === 'finished' } as const;
    if (!this.serverDown) {
      const request = this.request(wanted);
      // Work that is done has not failed because the worker cannot reach the lock.
      await this.deliver('Release the lock', request).catch(() => signalLock(this.lockId, request));
      return false;
    }
    if (powerDecided) {
      // A lock that was terminated before it read this would leave its successor a start to make.
      await this.ask('Release the lock and end the power window', { ...wanted, awaitsRestart: true });
      return false;
    }
    await this.awaitRestart('Release the lock and restart the server', { ...wanted, awaitsRestart: true });
    return true;
  }

  receive(update: LockUpdate): void {
    if (this.early) return void this.early.push(update);
    // A reset hands the new run the signals of the old one.
    if (this.isTicketRecorded && update.ticket !== this.ticket) return;
    this.ticket = update.ticket;
    if (update.answer?.sequence === this.sequence) this.answer = update.answer;
    if (update.at < this.lastUpdateAt) return;
    this.lastUpdateAt = update.at;
    this.news = update;
    if (this.answer) return;
    const lastCallError = update.trouble;
    this.context.progress.set(
      this.sequence === 1 ? { waitingFor: update.ahead, lockHolder: update.holder } : { lastCallError },
    );
  }

  private async awaitRestart(summary: string, wanted: Wanted): Promise<void> {
    const { progress, report } = this.context;
    progress.set({ phase: 'restarting', activity: 'Waiting for the server to start again' });
    const ask = (): Promise<Answer> => this.ask(summary, wanted);
    const answer = await (this.context.has('carefulInterrupts') ? until(() => this.outOfPatience(), ask) : ask());
    report.restartIsStuck = answer === INTERRUPTED;
    if (answer === INTERRUPTED) {
      report.powerWindow ||= this.serverWasDown;
      report.leftBehind.set('power', 'the server is not running, and its lock goes on trying to start it');
      const message = `the restart of the server is stuck${wanted.finished ? ', though the change itself was made' : ''}`;
      throw new Refusal(this.context.cancelled ? 'OperationFailed' : 'TimedOut', message);
    }
    report.sawWindowClose(answer.cycle ?? { stopped: this.serverWasDown });
    if (!answer.failure) return void report.leftBehind.delete('power');
    report.leftBehind.set('power', answer.serverDown ? 'the server is not running' : 'the server is off');
    throw new Refusal(answer.failure.type, answer.failure.message);
  }

  /** Returns once this run is cancelled or late, and the lock's own stop or start is stuck. */
  private async outOfPatience(): Promise<void> {
    await condition(() => this.scope.consideredCancelled || this.context.cancelled);
    const { clock } = this.context;
    if (clock.isRecorded) await clock.read();
    const request = { lockId: this.lockId, fallback: clock.time + START_STUCK_AFTER_MS };
    for (let waitMs = ASK_IF_STUCK_MS.first; waitMs > 0;) {
      await pause(waitMs, 'Wait for the restart, unless it is stuck');
      const asked = locally('Ask whether the restart is stuck', (activities) => activities.whenStuck(request));
      const stuckAt = await asked.catch(() => request.fallback);
      if (clock.isRecorded) await clock.read();
      waitMs = Math.min((stuckAt ?? Infinity) - clock.time, ASK_IF_STUCK_MS.later);
    }
  }

  private request(wanted: Wanted): LockRequest {
    const { workflowId, runId, workflowType: operation } = workflowInfo();
    const { intent, tenancy } = this.options;
    const { ticket, context } = this;
    this.answer = undefined;
    const sequence = ++this.sequence;
    return { ticket, sequence, workflowId, runId, operation, intent, tenancy, since: context.since, ...wanted };
  }

  private deliver(summary: string, request: LockRequest): Promise<Delivery> {
    const { lockId, lockRunId, owedStart } = this;
    const claim = { ...request, lockRunId };
    return locally(summary, (activities) => activities[activityFor[request.wants]]({ lockId, claim, owedStart }));
  }

  private delivered(delivery: Delivery): void {
    const { early = [] } = this;
    if (this.sequence === 1) {
      this.isTicketRecorded = delivery.ticket !== undefined;
      this.ticket = delivery.ticket ?? ticketFor(workflowInfo().originalExecutionRunId, this.number);
    }
    if ('answer' in delivery) this.answer = delivery.answer;
    else this.lockRunId = delivery.runId;
    this.early = undefined;
    for (const update of early) this.receive(update);
  }

  private ask(summary: string, wanted: Wanted): Promise<Answer> {
    return this.awaitAnswer(summary, this.request(wanted));
  }

  /** Asks until a run of the lock answers: if one ends without doing so, its successor is asked. */
  private async awaitAnswer(summary: string, request: LockRequest, onWait?: () => void): Promise<Answer> {
    const { lockId } = this;
    const answered = (): boolean => this.answer !== undefined;
    const isQueued = request.wants === 'turn';
    const watchAfterMs = request.awaitsRestart && !request.powerDecided ? WATCH_RESTART_AFTER_MS : WATCH_AFTER_MS;
    while (!this.answer) {
      if (isQueued) this.early ??= [];
      const delivery = await this.deliver(summary, request);
      this.delivered(delivery);
      if ('answer' in delivery || answered()) break;
      onWait?.();
      await stopIfCancelled();
      if (await condition(answered, watchAfterMs, { summary: isQueued ? 'Wait for the lock' : summary })) break;
      const { lockHolder } = this.context.progress.status;
      const queued = lockHolder ? `Wait for the lock, held by ${lockHolder}` : `Wait for ${lockId}`;
      const watch = workflowWatch(this.context, isQueued ? queued : summary);
      await until(
        () => condition(answered),
        () => watch.awaitClose({ workflowId: lockId, runId: delivery.runId, ticket: this.ticket }),
      );
    }
    const answer = this.answer as Answer;
    this.lockRunId = answer.lockRunId;
    this.serverDown = answer.serverDown;
    this.serverWasDown ||= answer.serverDown && !answer.failure;
    this.owedStart = answer.serverDown ? (answer.owedStart ?? this.owedStart) : undefined;
    return answer;
  }
}

/** Needs no worker's client, and starts no lock. */
export async function signalLock(lockId: string, request: LockRequest): Promise<void> {
  const send = (): Promise<void> => getExternalWorkflowHandle(lockId).signal(lockRequestSignal, request);
  await CancellationScope.nonCancellable(send).catch(() => undefined);
}

import { CancellationScope, condition, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import { Refusal } from '../../../contract/failures';
import type { Delivery } from '../../../model/stored/activities';
import type { Answer, LockRequest, Intent, UnfinishedWork, LockUpdate } from '../../../model/stored/lock';
import { hasOtherTenant } from '../../../model/stored/observation';
import { locally, workflowWatch } from '../activities';
import type { FailedAttempt } from '../failures';
import type { Context } from '../context';
import { stopIfCancelled, until } from '../scopes';

/** Most answers come sooner than this, and need no watch on the lock. */
const WATCH_AFTER_MS = SECOND;
/** A watch that began sooner would compete with the members still at work, while the server is down. */
const WATCH_RESTART_AFTER_MS = 4 * SECOND;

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
  looseEnd?: UnfinishedWork;
  /** Runs if the lock is in use, before this run joins its queue. */
  beforeQueueing?: () => Promise<void>;
}

export type Work = 'not-begun' | 'unfinished' | 'finished';

/** One run's side of one lock, from asking for it to letting go. */
export class LockHandle {
  /** The lock has stopped the server and owes it a start. */
  serverDown = false;
  /** The server was stopped at some time in this turn. */
  serverWasDown = false;
  private ticket = '';
  private lockRunId?: string;
  private sequence = 0;
  private answer?: Answer;
  private lastNoticeAt = 0;
  private news: Pick<LockUpdate, 'teardownWaiting' | 'teardownTenancies'> = {};
  private powerDecided = false;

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
    this.ticket = `${workflowInfo().runId}/${++locks.ticketsIssued}`;
    [this.sequence, this.news, this.powerDecided] = [0, {}, false];
    locks.byTicket.set(this.ticket, this);
    const { lockId, looseEnd, beforeQueueing } = this.options;
    const claim = this.claim({ wants: 'turn', looseEnd });
    if (beforeQueueing) {
      const answer = await locally('Take the lock', (activities) => activities.takeLockIfFree({ lockId, claim }));
      if (answer) this.answer = answer;
      else await beforeQueueing();
    }
    const { settle } = await this.awaitAnswer('Take the lock', claim, () =>
      progress.set({ phase: 'queued', activity: 'Waiting for the lock' }),
    );
    this.context.progress.set({ waitingFor: undefined, lockHolder: undefined });
    return settle ?? [];
  }

  /** Has the lock stop the server. The lock starts it again, whatever becomes of this run. */
  async stopServer(serverId: string): Promise<FailedAttempt | undefined> {
    this.context.progress.set({ phase: 'stopping', activity: `Waiting for server ${serverId} to stop` });
    // From here on the server may be down, even if the answer never comes.
    this.serverDown = true;
    const server = { ...this.context.caller, serverId };
    const { failure } = await this.ask(`Stop server ${serverId}`, {
      wants: 'server-down',
      server,
      looseEnd: this.options.looseEnd,
    });
    if (failure?.final) throw new Refusal(failure.type, failure.message);
    return failure && { type: failure.type, reason: failure.message };
  }

  /** Closes the power window and keeps the lock. */
  async startServer(): Promise<void> {
    this.context.progress.set({ phase: 'restarting', activity: 'Waiting for the server to start again' });
    this.throwIfLeftOff(
      await this.ask('Start the server again', { wants: 'server-up', looseEnd: this.options.looseEnd }),
    );
  }

  /** The server is gone, or has the power that this run was asked for, so the lock owes it no start. */
  decidePower(): void {
    this.powerDecided = true;
  }

  /** In a power window, this returns only after the restart. It says whether it waited for one. */
  release(work: Work): Promise<boolean> {
    const { ticket } = this;
    return CancellationScope.nonCancellable(() => this.letGo(work)).finally(() =>
      this.context.locks.byTicket.delete(ticket),
    );
  }

  private async letGo(work: Work): Promise<boolean> {
    const { powerDecided } = this;
    const looseEnd = work === 'unfinished' ? this.options.looseEnd : undefined;
    const wish = { wants: 'release', powerDecided, looseEnd, finished: work === 'finished' } as const;
    if (!this.serverDown) {
      await this.deliver('Release the lock', this.claim(wish));
      return false;
    }
    if (powerDecided) {
      // A lock that was terminated before it read this would leave its successor a start to make.
      await this.ask('Release the lock and end the power window', { ...wish, awaitsRestart: true });
      return false;
    }
    const { progress } = this.context;
    progress.set({ phase: 'restarting', activity: 'Waiting for the server to start again' });
    const answer = await this.ask('Release the lock and restart the server', { ...wish, awaitsRestart: true });
    this.throwIfLeftOff(answer);
    return true;
  }

  receive(notice: LockUpdate): void {
    if (notice.answer?.sequence === this.sequence) this.answer = notice.answer;
    if (notice.at < this.lastNoticeAt) return;
    this.lastNoticeAt = notice.at;
    this.news = notice;
    if (this.answer) return;
    const lastCallError = notice.trouble;
    this.context.progress.set(
      this.sequence === 1 ? { waitingFor: notice.ahead, lockHolder: notice.holder } : { lastCallError },
    );
  }

  private throwIfLeftOff({ failure }: Answer): void {
    this.context.report.powerWindow ||= this.serverWasDown;
    if (!failure) return;
    this.context.report.leftBehind.set('power', 'the server is off');
    throw new Refusal(failure.type, failure.message);
  }

  private claim(wish: Pick<LockRequest, 'wants'> & Partial<LockRequest>): LockRequest {
    const { workflowId, runId, workflowType: operation } = workflowInfo();
    const { ticket, lockRunId } = this;
    const { intent, tenancy } = this.options;
    this.answer = undefined;
    return {
      ticket,
      sequence: ++this.sequence,
      workflowId,
      runId,
      operation,
      intent,
      tenancy,
      since: this.context.since,
      lockRunId,
      ...wish,
    };
  }

  private deliver(summary: string, claim: LockRequest): Promise<Delivery> {
    return locally(summary, (activities) => activities[activityFor[claim.wants]]({ lockId: this.lockId, claim }));
  }

  private ask(summary: string, wish: Pick<LockRequest, 'wants'> & Partial<LockRequest>): Promise<Answer> {
    return this.awaitAnswer(summary, this.claim(wish));
  }

  /** Asks until a run of the lock answers: if one ends without doing so, its successor is asked. */
  private async awaitAnswer(summary: string, claim: LockRequest, onWait?: () => void): Promise<Answer> {
    const { lockId } = this;
    const answered = (): boolean => this.answer !== undefined;
    const isQueued = claim.wants === 'turn';
    const watchAfterMs = claim.awaitsRestart && !claim.powerDecided ? WATCH_RESTART_AFTER_MS : WATCH_AFTER_MS;
    while (!this.answer) {
      const delivery = await this.deliver(summary, claim);
      if ('answer' in delivery) {
        this.answer = delivery.answer;
      } else if (!answered()) {
        onWait?.();
        await stopIfCancelled();
        if (await condition(answered, watchAfterMs, { summary: isQueued ? 'Wait for the lock' : summary })) break;
        const { lockHolder } = this.context.progress.status;
        const queued = lockHolder ? `Wait for the lock, held by ${lockHolder}` : `Wait for ${lockId}`;
        const watch = workflowWatch(isQueued ? queued : summary);
        await until(
          () => condition(answered),
          () => watch.awaitClose({ workflowId: lockId, runId: delivery.runId }),
        );
      }
    }
    const answer = this.answer as Answer;
    this.lockRunId = answer.lockRunId;
    this.serverDown = answer.serverDown;
    this.serverWasDown ||= answer.serverDown && !answer.failure;
    return answer;
  }
}

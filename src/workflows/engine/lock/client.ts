import { CancellationScope, condition, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import type { Delivery } from '../../../model/stored/activities';
import {
  type Answer,
  type Intent,
  type LockRequest,
  type LockUpdate,
  type OwedStart,
  ticketFor,
  type UnfinishedWork,
} from '../../../model/stored/lock';
import { hasOtherTenant } from '../../../model/stored/observation';
import { awaitClose, locally } from '../activities';
import type { Context } from '../context';
import { stopIfCancelled, until } from '../scopes';
import { lockRequestSignal } from './messages';

/** Most answers come sooner than this, and need no watch on the lock. */
const WATCH_AFTER_MS = SECOND;
/** A watch that began sooner would compete with the holders still at work, while the server is down. */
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
  unfinishedWork?: UnfinishedWork;
  /** Runs if the lock is in use, and returns the intent with which this run joins its queue. */
  beforeQueueing?: () => Promise<Intent>;
}

export type Wanted = Pick<LockRequest, 'wants'> & Partial<LockRequest>;

/** A run's side of the lock's protocol: it sends requests, and takes in their answers and the lock's updates. */
export abstract class LockClient {
  /** As history has it, which after a reset may be an earlier run's. */
  ticket = '';
  protected number = 0;
  /** Updates that came before the first request was known to be delivered. */
  private earlyUpdates?: LockUpdate[];
  private isTicketRecorded = false;
  private lockRunId?: string;
  private sequence = 0;
  private answer?: Answer;
  private lastUpdateAt = 0;
  private teardowns: Pick<LockUpdate, 'teardownWaiting' | 'teardownTenancies'> = {};
  /** Goes with each request, for a lock that has lost its memo. */
  protected owedStart?: OwedStart;

  constructor(
    protected readonly context: Context,
    protected options: LockOptions,
  ) {}

  get lockId(): string {
    return this.options.lockId;
  }

  /** Whether this run should give way at its next backoff or abortable wait. */
  get superseded(): boolean {
    if (!this.teardowns.teardownWaiting || this.options.intent === 'teardown') return false;
    // A teardown that will find another tenant touches nothing, so that tenant's work goes on.
    const facts = this.context.progress.lastObservation?.facts;
    return !facts || (this.teardowns.teardownTenancies?.some((tenancy) => !hasOtherTenant(facts, tenancy)) ?? true);
  }

  /** For a backoff, in which nothing is read: a teardown that arrives has seen the host later than this run has. */
  supersededFromNow(): () => boolean {
    const known = this.teardowns.teardownTenancies ?? [];
    return () =>
      this.superseded ||
      (this.options.intent !== 'teardown' &&
        !!this.teardowns.teardownTenancies?.some((tenancy) => !known.includes(tenancy)));
  }

  /** Returns the last holder's unfinished work. A handle that has been released can acquire again. */
  async acquire(change: Partial<LockOptions> = {}): Promise<UnfinishedWork[]> {
    const { locks, progress } = this.context;
    this.options = { ...this.options, ...change };
    this.number = ++locks.ticketsIssued;
    this.ticket = ticketFor(workflowInfo().runId, this.number);
    [this.sequence, this.teardowns, this.earlyUpdates, this.lockRunId] = [0, {}, [], undefined];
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

  receive(update: LockUpdate): void {
    if (this.earlyUpdates) return void this.earlyUpdates.push(update);
    // A reset hands the new run the signals of the old one.
    if (this.isTicketRecorded && update.ticket !== this.ticket) return;
    this.ticket = update.ticket;
    if (update.answer?.sequence === this.sequence) this.answer = update.answer;
    if (update.at < this.lastUpdateAt) return;
    this.lastUpdateAt = update.at;
    this.teardowns = update;
    if (this.answer) return;
    const lastCallError = update.trouble;
    this.context.progress.set(
      this.sequence === 1 ? { waitingFor: update.ahead, lockHolder: update.holder } : { lastCallError },
    );
  }

  private request(wanted: Wanted): LockRequest {
    const { intent, tenancy } = this.options;
    const { ticket, context } = this;
    this.answer = undefined;
    const sequence = ++this.sequence;
    return { ticket, sequence, ...sender(), intent, tenancy, since: context.since, ...wanted };
  }

  private deliver(summary: string, request: LockRequest): Promise<Delivery> {
    const { lockId, lockRunId, owedStart } = this;
    const claim = { ...request, lockRunId };
    return locally(summary, (activities) => activities[activityFor[request.wants]]({ lockId, claim, owedStart }));
  }

  private delivered(delivery: Delivery): void {
    const { earlyUpdates = [] } = this;
    if (this.sequence === 1) {
      this.isTicketRecorded = delivery.ticket !== undefined;
      this.ticket = delivery.ticket ?? ticketFor(workflowInfo().originalExecutionRunId, this.number);
    }
    if ('answer' in delivery) this.answer = delivery.answer;
    else this.lockRunId = delivery.runId;
    this.earlyUpdates = undefined;
    for (const update of earlyUpdates) this.receive(update);
  }

  /** For a request that needs no answer. Work that is done has not failed because the worker cannot reach the lock. */
  protected tell(summary: string, wanted: Wanted): Promise<unknown> {
    const request = this.request(wanted);
    return this.deliver(summary, request).catch(() => signalLock(this.lockId, request));
  }

  protected abstract onAnswer(answer: Answer): void;

  protected ask(summary: string, wanted: Wanted): Promise<Answer> {
    return this.awaitAnswer(summary, this.request(wanted));
  }

  /** Asks until a run of the lock answers: if one ends without doing so, its successor is asked. */
  private async awaitAnswer(summary: string, request: LockRequest, onWait?: () => void): Promise<Answer> {
    const { lockId } = this;
    const answered = (): boolean => this.answer !== undefined;
    const isQueued = request.wants === 'turn';
    const watchAfterMs = request.awaitsRestart && !request.powerDecided ? WATCH_RESTART_AFTER_MS : WATCH_AFTER_MS;
    while (!this.answer) {
      if (isQueued) this.earlyUpdates ??= [];
      const delivery = await this.deliver(summary, request);
      this.delivered(delivery);
      if ('answer' in delivery || answered()) break;
      onWait?.();
      await stopIfCancelled();
      if (await condition(answered, watchAfterMs, { summary: isQueued ? 'Wait for the lock' : summary })) break;
      const { lockHolder } = this.context.progress.status;
      const queued = lockHolder ? `Wait for the lock, held by ${lockHolder}` : `Wait for ${lockId}`;
      const label = isQueued ? queued : summary;
      await until(
        () => condition(answered),
        () => awaitClose(this.context, label, { workflowId: lockId, runId: delivery.runId, ticket: this.ticket }),
      );
    }
    const answer = this.answer as Answer;
    this.lockRunId = answer.lockRunId;
    this.onAnswer(answer);
    return answer;
  }
}

export function sender(): Pick<LockRequest, 'workflowId' | 'runId' | 'operation'> {
  const { workflowId, runId, workflowType: operation } = workflowInfo();
  return { workflowId, runId, operation };
}

/** Needs no worker's client, and starts no lock. */
export async function signalLock(lockId: string, request: LockRequest): Promise<void> {
  const send = (): Promise<void> => getExternalWorkflowHandle(lockId).signal(lockRequestSignal, request);
  await CancellationScope.nonCancellable(send).catch(() => undefined);
}

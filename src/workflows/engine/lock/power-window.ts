import { condition, metricMeter } from '@temporalio/workflow';
import { formatDuration, MINUTE, SECOND } from '../../../contract/duration';
import { attemptsUsedUp, backoffMs, type RetryPolicy } from '../../../model/backoff';
import type { Clearance } from '../../../model/stored/hold-back';
import {
  type Answer,
  type LockRequest,
  type OwedStart,
  type PowerCycle,
  START_STUCK_AFTER_MS,
} from '../../../model/stored/lock';
import { timerMsUntil } from '../clock';
import { HeldBack } from '../held-back';
import { countFailure } from '../reconcile';
import { type FailedAttempt, refusalOrRethrow } from '../failures';
import { PROTECTION_ONLY } from '../gate';
import { Reconciler } from '../reconciler';
import type { Context } from '../context';
import { INTERRUPTED, pause, until } from '../scopes';
import { summaryOf, withoutFullStop } from '../../../model/ui-text';
import type { LockQueue } from './lock-queue';

const ADMITS_FOR_MS = 10 * MINUTE;
/** Scaleway archives local volumes as it stops a server, which takes minutes. */
const STOP_STUCK_AFTER_MS = 10 * MINUTE;
/** Requests that were sent together can arrive after a very quick stop. A real stop takes longer than this anyway. */
const GATHERS_FOR_MS = 2 * SECOND;
/** A stop whose reply was lost may still land, and the restart must not read before it has. */
const UNANSWERED_STOP_MS = 5 * SECOND;
const RESTART: RetryPolicy = {
  initialInterval: 2 * SECOND,
  backoffCoefficient: 2,
  maximumInterval: MINUTE,
  maximumAttempts: 5,
};

type Failure = Answer['failure'];

/** The time for which a lock keeps its server stopped. It outlives any one holder. */
export class PowerWindow {
  /** Why the last restart was given up. It is kept for former holders that ask late, until the next holder's turn. */
  failure: Failure;
  /** How the latest window ended. It is kept likewise. */
  cycle?: PowerCycle;
  /** Set while the lock is at a stop or a start. */
  stuckAt?: number;
  /** The start is owed from before the stop is sent, so the window can be open on a server that is not down. */
  private server: 'down' | 'may-still-run' | 'stuck' = 'down';

  constructor(
    private readonly context: Context,
    private readonly queue: LockQueue,
    public owed: OwedStart | undefined,
    private readonly onChange: () => void,
  ) {
    if (owed) this.cycle = { stopped: true };
  }

  get isOpen(): boolean {
    return this.owed !== undefined;
  }

  /** Whether this request may have its turn before the server is started again. */
  admits(request: LockRequest | undefined): boolean {
    if (this.server === 'stuck') return request?.intent === 'teardown';
    if (this.server === 'may-still-run') return false;
    if (request?.intent === 'volume') return this.context.clock.time - (this.owed?.since ?? 0) < ADMITS_FOR_MS;
    return decidesPower(request);
  }

  /** How much longer an empty queue should be given to fill. */
  get gatheringMs(): number {
    return this.owed ? GATHERS_FOR_MS - Math.max(this.context.clock.time - this.owed.since, 0) : 0;
  }

  /** One attempt: the holder counts a failure by its own policy. It is dropped if `unwanted` before the write. */
  async stop(
    { serverId, ...caller }: NonNullable<LockRequest['server']>,
    clearance: Clearance | undefined,
    unwanted: () => boolean,
  ): Promise<Failure> {
    const wasOpen = this.isOpen;
    this.failure = undefined;
    this.server = 'may-still-run';
    this.stuckAt = this.context.clock.estimate + STOP_STUCK_AFTER_MS;
    const cycle = (this.cycle = { stopped: wasOpen && this.cycle?.stopped === true });
    const reconciler = this.reconcilerFor({ serverId, ...caller }, 'off', clearance, (power) => {
      // The owed start is stored in the same workflow task as the stop is scheduled. A server on standby was not running.
      if (power === 'on' && !this.owed) this.setOwed({ ...caller, serverId, since: this.context.clock.time });
    });
    try {
      const failure = await this.unlessStuck(unwanted, () => this.attemptOnce(reconciler, unwanted));
      if (failure === INTERRUPTED) return undefined;
      this.stuckAt = undefined;
      if (reconciler.reached) this.server = 'down';
      // Somebody else stopped it between our read and our write, so it is not ours to start.
      if (!failure && !wasOpen && !reconciler.wrote && !unwanted()) this.setOwed(undefined);
      cycle.stopped ||= reconciler.reached && this.isOpen;
      return failure && { type: failure.type, message: `the server did not stop: ${failure.reason}`, final: false };
    } catch (error) {
      this.stuckAt = undefined;
      if (error instanceof HeldBack) {
        if (!wasOpen && !reconciler.wrote) this.setOwed(undefined);
        // The holder waits in its turn, which must not look like a stop that is stuck.
        if (error.isRecount && !this.isOpen) this.context.progress.set({ phase: 'steady' });
        return { type: error.type, message: error.message, final: true, heldBack: error.by };
      }
      const { type, message } = refusalOrRethrow(error);
      return { type, message, final: true };
    }
  }

  /**
   * Starts the server and closes the window. Failed calls are retried for ever, failed starts five times. It stays
   * open if, after a failed start, the `next` in the queue can use the stopped server, and if it is stuck
   * while a teardown waits.
   */
  async restart(next: () => LockRequest | undefined): Promise<void> {
    const { owed } = this;
    if (!owed) return;
    this.server = 'down';
    this.stuckAt ??= this.context.clock.estimate + START_STUCK_AFTER_MS;
    await this.unlessStuck(
      () => true,
      () => this.start(owed, next),
    );
  }

  /** Takes over the start that a deleted or reset run of the lock owed. */
  adopt(owed: OwedStart): void {
    if (this.isOpen || !this.context.has('lockRecovery')) return;
    this.server = 'down';
    this.cycle = { stopped: true };
    this.setOwed(owed);
  }

  /** A new holder is not told how the last window ended. */
  beginTurn(): void {
    this.failure = undefined;
    if (!this.isOpen) this.cycle = undefined;
  }

  private async start(owed: OwedStart, next: () => LockRequest | undefined): Promise<void> {
    const { context } = this;
    const reconciler = this.reconcilerFor(owed, 'on', { isUnderWay: true });
    for (;;) {
      const failure = await reconciler.attempt().catch((error: unknown): FailedAttempt | undefined => {
        const { type, message } = refusalOrRethrow(error);
        return type === 'NotFound' ? undefined : { type, reason: message };
      });
      const count = failure ? countFailure(context, failure) : 0;
      if (!failure || attemptsUsedUp(RESTART, count)) {
        const message = `the server was stopped for this, and did not start again in ${count} attempts`;
        this.failure = failure && {
          type: failure.type,
          message: `${message}: ${withoutFullStop(failure.reason)}`,
          final: true,
        };
        const seen = context.progress.lastObservation;
        const stopped = this.cycle?.stopped === true || reconciler.wrote || failure !== undefined;
        this.cycle = { stopped, after: seen && { state: seen.state, power: seen.facts.power } };
        return this.close();
      }
      const delay = backoffMs(RESTART, count, Math.random());
      context.progress.set({
        phase: 'backing-off',
        nextRetryAt: new Date(this.context.clock.estimate + delay).toISOString(),
      });
      const summary = summaryOf(`Back off ${formatDuration(delay)} after failed start ${count}: ${failure.reason}`);
      await condition(() => context.retry.requested || decidesPower(next()), delay, { summary });
      if (this.admits(next())) return;
    }
  }

  close(): void {
    if (!this.owed) return;
    metricMeter
      .createHistogram('rackhand_downtime_ms', 'int', 'ms', 'Time from a stop for volume work to the restart')
      .record(this.context.clock.estimate - this.owed.since, { cloud: this.owed.cloud });
    this.setOwed(undefined);
    this.stuckAt = undefined;
    this.context.progress.set({ errorCount: 0, errorType: undefined, errorMessage: undefined, nextRetryAt: undefined });
  }

  /** Breaks off a stop or start that is stuck, and puts first the teardown that waits. The start stays owed. */
  private async unlessStuck<T>(mayBreakOff: () => boolean, work: () => Promise<T>): Promise<T | typeof INTERRUPTED> {
    const { queue, stuckAt = 0 } = this;
    const teardownWaits = (): boolean => this.isOpen && mayBreakOff() && queue.nextTeardown !== undefined;
    const result = await until(async () => {
      await condition(teardownWaits);
      if (!this.context.has('lockRecovery')) await condition(() => false);
      await pause(timerMsUntil(stuckAt), 'Let the waiting teardown in, if the server is stuck by then');
      await condition(teardownWaits);
    }, work);
    if (result !== INTERRUPTED) return result;
    this.server = 'stuck';
    if (queue.nextTeardown) queue.moveToFront(queue.nextTeardown);
    return INTERRUPTED;
  }

  /** A stop that was accepted is never abandoned, or a restart could find the server still running and do nothing. */
  private async attemptOnce(reconciler: Reconciler, unwanted: () => boolean): Promise<FailedAttempt | undefined> {
    const result = await until(
      () => condition(() => unwanted() && !reconciler.wrote),
      () => reconciler.attempt(),
    );
    if (typeof result !== 'symbol') return result;
    // Cancelling waits for a write in flight, which may turn out to have been accepted.
    if (reconciler.wrote) return reconciler.attempt();
    if (this.isOpen) await pause(UNANSWERED_STOP_MS, 'Give a stop that got no answer time to show');
    return undefined;
  }

  private reconcilerFor(
    { serverId, ...caller }: NonNullable<LockRequest['server']>,
    power: 'on' | 'off',
    clearance: Clearance = {},
    beforeWrite?: (power: string | undefined) => void,
  ): Reconciler {
    this.context.actFor(caller);
    return new Reconciler(
      this.context,
      { kind: 'serverPower', serverId, power },
      {
        gate: { ...PROTECTION_ONLY, clearance: () => ({ isUnderWay: false, ...clearance }) },
        phase: power === 'on' ? 'restarting' : 'stopping',
        beforeWrite: ({ facts }) => beforeWrite?.(facts.power),
      },
    );
  }

  private setOwed(owed: OwedStart | undefined): void {
    this.owed = owed;
    this.onChange();
  }
}

function decidesPower(request: LockRequest | undefined): boolean {
  return request?.intent === 'power' || request?.intent === 'teardown';
}

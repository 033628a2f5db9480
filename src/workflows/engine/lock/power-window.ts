import { condition, metricMeter } from '@temporalio/workflow';
import { formatDuration, MINUTE, SECOND } from '../../../contract/duration';
import { attemptsUsedUp, backoffMs, type RetryPolicy } from '../../../model/backoff';
import type { Answer, LockRequest, OwedStart } from '../../../model/stored/lock';
import { countFailure } from '../reconcile';
import { type FailedAttempt, refusalOrRethrow } from '../failures';
import { Reconciler } from '../reconciler';
import type { Context } from '../context';
import { pause, until } from '../scopes';
import { summaryOf, withoutFullStop } from '../../../model/ui-text';

const ADMITS_FOR_MS = 10 * MINUTE;
/** Requests that were sent together can arrive after a very quick stop. A real stop takes longer than this anyway. */
const GATHERS_FOR_MS = 2 * SECOND;
/** A stop whose reply was lost may still land, and the restart must not look before it has. */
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
  /** Why the last restart was given up. It is kept for members that ask late, until the next holder's turn. */
  failure: Failure;
  /** The start is owed from before the stop is sent, so the window can be open on a server that still runs. */
  private mayStillRun = false;

  constructor(
    private readonly context: Context,
    public owed: OwedStart | undefined,
    private readonly onChange: () => void,
  ) {}

  get isOpen(): boolean {
    return this.owed !== undefined;
  }

  /** Whether this claim may have its turn before the server is started again. */
  admits(claim: LockRequest | undefined): boolean {
    if (this.mayStillRun) return false;
    if (claim?.intent === 'volume') return Date.now() - (this.owed?.since ?? 0) < ADMITS_FOR_MS;
    return decidesPower(claim);
  }

  /** How much longer an empty queue should be given to fill. */
  get gatheringMs(): number {
    return this.owed ? this.owed.since + GATHERS_FOR_MS - Date.now() : 0;
  }

  /** One attempt: the holder counts a failure by its own policy. It is dropped if `unwanted` before the write. */
  async stop({ serverId, ...caller }: NonNullable<LockRequest['server']>, unwanted: () => boolean): Promise<Failure> {
    const wasOpen = this.isOpen;
    this.failure = undefined;
    this.mayStillRun = true;
    const reconciler = this.pursue({ serverId, ...caller }, 'off', (power) => {
      // The debt is stored in the same workflow task as the stop is scheduled. A server on standby was not running.
      if (power === 'on' && !this.owed) this.setOwed({ ...caller, serverId, since: Date.now() });
    });
    try {
      const failure = await this.attemptOnce(reconciler, unwanted);
      this.mayStillRun = !reconciler.reached;
      // Somebody else stopped it between our look and our write, so it is not ours to start.
      if (!failure && !wasOpen && !reconciler.wrote && !unwanted()) this.setOwed(undefined);
      return failure && { type: failure.type, message: `the server did not stop: ${failure.reason}`, final: false };
    } catch (error) {
      const { type, message } = refusalOrRethrow(error);
      return { type, message, final: true };
    }
  }

  /**
   * Starts the server and closes the window. Failed calls are retried for ever, failed starts five times. It stays
   * open if, after a failed start, the `next` in the queue can use the stopped server.
   */
  async restart(next: () => LockRequest | undefined): Promise<void> {
    const { owed, context } = this;
    if (!owed) return;
    const reconciler = this.pursue(owed, 'on');
    this.mayStillRun = false;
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
        return this.close();
      }
      const delay = backoffMs(RESTART, count, Math.random());
      context.progress.set({ phase: 'backing-off', nextRetryAt: new Date(Date.now() + delay).toISOString() });
      const summary = summaryOf(`Back off ${formatDuration(delay)} after failed start ${count}: ${failure.reason}`);
      await condition(() => context.retry.requested || decidesPower(next()), delay, { summary });
      if (this.admits(next())) return;
    }
  }

  close(): void {
    if (!this.owed) return;
    metricMeter
      .createHistogram('rackhand_downtime_ms', 'int', 'ms', 'Time from a stop for volume work to the restart')
      .record(Date.now() - this.owed.since, { cloud: this.owed.cloud });
    this.setOwed(undefined);
    this.context.progress.set({ errorCount: 0, errorType: undefined, errorMessage: undefined, nextRetryAt: undefined });
  }

  /** Once the stop is accepted it is seen through, or a restart could find the server still running and do nothing. */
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

  private pursue(
    { serverId, ...caller }: NonNullable<LockRequest['server']>,
    power: 'on' | 'off',
    beforeWrite?: (power: string | undefined) => void,
  ): Reconciler {
    this.context.actFor(caller);
    return new Reconciler(
      this.context,
      { kind: 'serverPower', serverId, power },
      { phase: power === 'on' ? 'restarting' : 'stopping', beforeWrite: ({ facts }) => beforeWrite?.(facts.power) },
    );
  }

  private setOwed(owed: OwedStart | undefined): void {
    this.owed = owed;
    this.onChange();
  }
}

function decidesPower(claim: LockRequest | undefined): boolean {
  return claim?.intent === 'power' || claim?.intent === 'teardown';
}

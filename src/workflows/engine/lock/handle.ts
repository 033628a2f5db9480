import { CancellationScope, condition } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import { Refusal } from '../../../contract/failures';
import type { Clearance } from '../../../model/stored/hold-back';
import { type Answer, START_STUCK_AFTER_MS, type UnfinishedWork } from '../../../model/stored/lock';
import { locally } from '../activities';
import type { FailedAttempt } from '../failures';
import { HeldBack } from '../held-back';
import { INTERRUPTED, pause, until } from '../scopes';
import { LockClient, type LockOptions, type Wanted } from './client';

export type { LockOptions };

/** The first question comes after a quick restart is over, and the later ones sooner than a start can get stuck. */
const ASK_IF_STUCK_MS = { first: 3 * SECOND, later: 30 * SECOND };

export type WorkStage = 'not-begun' | 'unfinished' | 'finished';

/** A run's side of the power window: it has the server stopped, and waits for the restart when it releases the lock. */
export class LockHandle extends LockClient {
  /** The lock has stopped the server and owes it a start. */
  serverDown = false;
  /** The server was stopped at some time in this turn. */
  serverWasDown = false;
  private powerDecided = false;
  /** Cancelled when the run is, or is late. */
  private readonly scope = CancellationScope.current();

  get owesStart(): boolean {
    return this.serverDown && !this.powerDecided;
  }

  override acquire(change?: Partial<LockOptions>): Promise<UnfinishedWork[]> {
    this.powerDecided = false;
    return super.acquire(change);
  }

  /** Has the lock stop the server. The lock starts it again, whatever becomes of this run. */
  async stopServer(serverId: string, clearance: Clearance): Promise<FailedAttempt | undefined> {
    const { progress, caller, evidence } = this.context;
    progress.set({ phase: 'stopping', activity: `Waiting for server ${serverId} to stop` });
    // From here on the server may be down, even if the answer never comes.
    this.serverDown = true;
    const { afterRestart } = evidence;
    evidence.afterRestart = undefined;
    const server = { ...caller, serverId };
    if (progress.lastObservation?.facts.power === 'on')
      this.owedStart ??= { ...server, since: this.context.clock.estimate };
    const looseEnd = this.options.unfinishedWork;
    const { failure } = await this.ask(this.context.progress.named(`Stop server ${serverId}`), {
      wants: 'server-down',
      server,
      clearance,
      looseEnd,
    });
    if (failure?.heldBack) {
      evidence.afterRestart = afterRestart;
      throw new HeldBack(failure.heldBack);
    }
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
  release(work: WorkStage): Promise<boolean> {
    const { number } = this;
    return CancellationScope.nonCancellable(() => this.sendRelease(work)).finally(() =>
      this.context.locks.byNumber.delete(number),
    );
  }

  private async sendRelease(work: WorkStage): Promise<boolean> {
    const { powerDecided } = this;
    const looseEnd = work === 'unfinished' ? this.options.unfinishedWork : undefined;
    const wanted = { wants: 'release', powerDecided, looseEnd, finished: work === 'finished' } as const;
    if (!this.serverDown) {
      await this.tell('Release the lock', wanted);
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

  protected override onAnswer(answer: Answer): void {
    this.serverDown = answer.serverDown;
    this.serverWasDown ||= answer.serverDown && !answer.failure;
    this.owedStart = answer.serverDown ? (answer.owedStart ?? this.owedStart) : undefined;
  }

  private async awaitRestart(summary: string, wanted: Wanted): Promise<void> {
    const { progress, evidence, report } = this.context;
    progress.set({ phase: 'restarting', activity: 'Waiting for the server to start again' });
    const ask = (): Promise<Answer> => this.ask(summary, wanted);
    const answer = await (this.context.has('carefulInterrupts') ? until(() => this.untilRestartIsStuck(), ask) : ask());
    evidence.restartIsStuck = answer === INTERRUPTED;
    if (answer === INTERRUPTED) {
      evidence.powerWindow ||= this.serverWasDown;
      evidence.leftOff = true;
      report.leftBehind.set('power', 'the server is not running, and its lock goes on trying to start it');
      const message = `the restart of the server is stuck${wanted.finished ? ', though the change itself was made' : ''}`;
      throw new Refusal(this.context.cancelled ? 'OperationFailed' : 'TimedOut', message);
    }
    evidence.sawWindowClose(answer.cycle ?? { stopped: this.serverWasDown });
    evidence.leftOff = !!answer.failure;
    if (!answer.failure) return void report.leftBehind.delete('power');
    report.leftBehind.set('power', answer.serverDown ? 'the server is not running' : 'the server is off');
    throw new Refusal(answer.failure.type, answer.failure.message);
  }

  /** Returns once this run is cancelled or late, and the lock's own stop or start is stuck. */
  private async untilRestartIsStuck(): Promise<void> {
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
}

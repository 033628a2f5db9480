import {
  CancellationScope,
  condition,
  makeContinueAsNewFunc,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { MINUTE, SECOND } from '../../../contract/duration';
import { type Queue, queueQuery } from '../../../contract/messages';
import type { LastWrite } from '../../../model/stored/activities';
import {
  type Answer,
  type LockRequest,
  LOCK_MEMO_KEY,
  LOCK_VERSION,
  type LockMemo,
  type LockState,
  type UnfinishedWork,
  ORPHANED_WRITE_LIMIT_MS,
} from '../../../model/stored/lock';
import { releaseOfLock } from '../../replay/changes';
import { awaitClose } from '../activities';
import { Context } from '../context';
import { inBackground, pause } from '../scopes';
import { summaryOf } from '../../../model/ui-text';
import { LockQueue } from './lock-queue';
import { LockUpdates } from './updates';
import { PowerWindow } from './power-window';
import { isName } from '../../../model/shapes';
import { isLockRequest, lockRequestSignal, writeEndedSignal } from './messages';

const MAX_HISTORY_LENGTH = 2000;
const MAX_UNFINISHED = 16;
const MAX_SHARED_WITH = 20;
const SUPERSEDED: Answer['failure'] = {
  type: 'Superseded',
  message: 'a teardown of the same server arrived while its start was stuck',
  final: true,
};

/** One writer at a time for one server. It ends when idle, and ignores cancellation, which would strand its users. */
export function serverLock(state?: LockState): Promise<void> {
  return CancellationScope.nonCancellable(() => new ServerLock(state ?? {}).serve());
}

/** What is known of one holder. Each has its own, so that a watch which ends late cannot mark the next as dead. */
interface HolderHealth {
  /** An update did not reach the holder. */
  unreachable?: boolean;
  /** The holder has ended without releasing. */
  death?: LastWrite;
}

class ServerLock {
  private readonly context: Context;
  private readonly queue: LockQueue;
  private readonly updates: LockUpdates;
  private readonly window: PowerWindow;
  private unfinished?: UnfinishedWork[];
  private savedUnfinished?: UnfinishedWork[];
  private holderHealth?: HolderHealth;
  private endedWrites: string[];

  constructor(private readonly initial: LockState) {
    this.context = new Context(releaseOfLock(initial));
    this.queue = new LockQueue(initial.holder, initial.waiting, initial.members, initial.dismissed);
    this.updates = new LockUpdates(this.queue, (request) => this.onUnreachable(request));
    this.window = new PowerWindow(this.context, this.queue, initial.owedStart, () => this.save());
    this.unfinished = this.savedUnfinished = initial.settle;
    this.endedWrites = initial.endedWrites ?? [];
    const { progress } = this.context;
    progress.title = 'let one workflow at a time change this resource';
    progress.onChange = () => this.forwardErrors();
    setHandler(queueQuery, () => this.view, { description: 'The holder, and who waits' });
    setHandler(writeEndedSignal, (write) => {
      if (isName(write)) this.endedWrites = [...this.endedWrites, write].slice(-20);
    });
    setHandler(lockRequestSignal, (request) => {
      if (!isLockRequest(request) || request.workflowId === workflowInfo().workflowId) return;
      this.context.clock.record(request.sentAt);
      if (request.lostStart) this.window.adopt(request.lostStart);
      this.queue.receive(request);
      this.updates.queueChanged();
    });
  }

  async serve(): Promise<void> {
    const { queue, window, updates } = this;
    inBackground(() => updates.keepInformed());
    if (this.initial.recovering) await this.recover(this.initial.recovering.writeInFlight);
    for (;;) {
      if (!window.isOpen) this.answerRestartWaiters();
      if (this.historyIsLong) await this.continueAsNew();

      if (queue.holder) await this.serveHolder(queue.holder);
      else if (window.isOpen && !window.admits(queue.waiting[0])) await this.closeWindow();
      else if (queue.waiting.length > 0) this.promote();
      else if (!updates.allSent) await condition(() => updates.allSent || queue.waiting.length > 0);
      else return this.context.progress.set({ phase: 'done', activity: undefined, lockHolder: undefined });
    }
  }

  private async recover(writeInFlight: string | undefined): Promise<void> {
    await this.awaitOrphanedWrite({ writeInFlight });
    await pause(2 * SECOND, 'Give the old queue time to ask again');
  }

  private promote(): void {
    this.queue.promote();
    this.window.beginTurn();
    // The memo and the grant leave in one workflow task, so a successor knows of every holder.
    this.save();
    this.updates.queueChanged();
  }

  private async serveHolder(first: LockRequest): Promise<void> {
    const { queue } = this;
    const health: HolderHealth = (this.holderHealth = {});
    const stopWatching = inBackground(() => this.watch(first, health));
    let holder = first;
    this.context.progress.set({
      phase: 'steady',
      activity: `Held for ${first.operation}`,
      lockHolder: first.workflowId,
    });
    for (;;) {
      await condition(() => queue.unanswered || health.death !== undefined || this.historyIsLong);
      holder = queue.holder ?? holder;
      if (holder.wants === 'release' || health.death) break;
      if (queue.unanswered) await this.answerHolder(holder, health);
      else await this.continueAsNew();
    }
    stopWatching();

    if (holder.wants !== 'release') await this.awaitOrphanedWrite(health.death);
    queue.dismiss(holder);
    // A holder that died may never have begun, so its unfinished work joins the earlier and does not replace it.
    if (holder.finished) this.unfinished = undefined;
    else if (holder.looseEnd) this.unfinished = [...(this.unfinished ?? []), holder.looseEnd].slice(0, MAX_UNFINISHED);
    if (holder.powerDecided) this.window.close();
    // Otherwise the next holder's memo follows at once, or the lock ends and needs none.
    if (queue.waiting.length === 0 && (this.unfinished !== this.savedUnfinished || this.window.isOpen)) this.save();
  }

  private async answerHolder(holder: LockRequest, health: HolderHealth): Promise<void> {
    const { queue, window } = this;
    const movedOn = (): boolean => health.death !== undefined || queue.holder?.sequence !== holder.sequence;
    let failure: Answer['failure'];
    let cycle: Answer['cycle'];
    const settle = holder.wants === 'turn' ? this.unfinished : undefined;
    if (holder.wants === 'server-down' && holder.server)
      failure = await window.stop(holder.server, holder.clearance, movedOn);
    if (holder.wants === 'server-up') {
      await window.restart(() => undefined);
      failure = window.isOpen ? SUPERSEDED : window.failure;
      if (!window.isOpen) cycle = this.answerRestartWaiters(holder);
    }
    // A repeat that came meanwhile is answered by this answer too.
    if (movedOn()) return;
    queue.unanswered = false;
    this.updates.answer(holder, { serverDown: window.isOpen, owedStart: window.owed, settle, failure, cycle });
  }

  private async closeWindow(): Promise<void> {
    const { queue, window } = this;
    if (queue.waiting.length === 0 && window.gatheringMs > 0) {
      await condition(() => queue.waiting.length > 0, window.gatheringMs, { summary: 'Wait for more volume work' });
      if (window.admits(queue.waiting[0])) return;
    }
    this.context.progress.set({ lockHolder: undefined });
    await window.restart(() => queue.waiting[0]);
  }

  /** Returns the same power cycle for a holder that had the window closed in its turn. */
  private answerRestartWaiters(holder?: LockRequest): Answer['cycle'] {
    const { failure, cycle } = this.window;
    const waiters = this.queue.takeRestartWaiters();
    const everyone = [...new Set([...waiters, ...(holder ? [holder] : [])].map(({ workflowId }) => workflowId))];
    const cycleFor = ({ workflowId }: LockRequest): Answer['cycle'] =>
      cycle && { ...cycle, sharedWith: everyone.filter((id) => id !== workflowId).slice(0, MAX_SHARED_WITH) };
    for (const waiter of waiters) this.updates.answer(waiter, { serverDown: false, failure, cycle: cycleFor(waiter) });
    return holder && cycleFor(holder);
  }

  /** Temporal does not announce a dead holder. Watching costs an activity, so it waits until it could matter. */
  private async watch(holder: LockRequest, health: HolderHealth): Promise<void> {
    const suspect = (): boolean => health.unreachable === true;
    const matters = (): boolean => suspect() || this.queue.waiting.length > 0 || this.window.isOpen;
    if (!matters()) await condition(matters, MINUTE, { summary: summaryOf(`Held by ${holder.workflowId}`) });
    const summary = summaryOf(`Held by ${holder.workflowId}, with work waiting`);
    if (!(await condition(suspect, SECOND, { summary }))) this.updates.remind(holder);
    const { workflowId, runId } = holder;
    health.death = await awaitClose(this.context, `Held by ${workflowId}: watch that it lives`, { workflowId, runId });
  }

  private onUnreachable(request: LockRequest): void {
    // A holder that has had its turn may have a write in flight, which only the watch can tell.
    if (request.ticket === this.queue.holder?.ticket) {
      if (this.holderHealth) this.holderHealth.unreachable = true;
      return;
    }
    this.queue.dismiss({ ...request, awaitsRestart: false });
    this.updates.queueChanged();
  }

  private async awaitOrphanedWrite({ writeInFlight: write, limitMs }: LastWrite = {}): Promise<void> {
    if (write === undefined) return;
    this.context.progress.set({ phase: 'settling', activity: "Waiting for a terminated workflow's last write to end" });
    const summary = "Wait for a terminated workflow's last write to end";
    await condition(() => this.endedWrites.includes(write), limitMs ?? ORPHANED_WRITE_LIMIT_MS, { summary });
  }

  private forwardErrors(): void {
    const { lastCallError, errorMessage } = this.context.progress.status;
    const trouble = lastCallError ?? errorMessage;
    if (trouble === this.updates.trouble) return;
    this.updates.trouble = trouble;
    this.updates.queueChanged();
  }

  private get view(): Queue {
    const { isOpen, stuckAt } = this.window;
    const stuck = isOpen && stuckAt !== undefined && { stuckAt: new Date(stuckAt).toISOString() };
    return { ...this.queue.view(), powerWindowOpen: isOpen, ...stuck };
  }

  private get memo(): LockMemo {
    return { holder: this.queue.holder, owedStart: this.window.owed, settle: this.unfinished };
  }

  private save(): void {
    this.savedUnfinished = this.unfinished;
    upsertMemo({ [LOCK_MEMO_KEY]: this.memo });
  }

  private get historyIsLong(): boolean {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    return continueAsNewSuggested || historyLength > MAX_HISTORY_LENGTH + 20 * this.queue.waiting.length;
  }

  /** An answer that is still due is not lost: users watch this run, and ask the next one again. */
  private async continueAsNew(): Promise<never> {
    await condition(() => this.updates.allSent);
    const { waiting, restartWaiters: members, dismissed } = this.queue;
    const next = makeContinueAsNewFunc<typeof serverLock>({ memo: { [LOCK_MEMO_KEY]: this.memo } });
    return next({ ...this.memo, version: LOCK_VERSION, waiting, members, dismissed, endedWrites: this.endedWrites });
  }
}

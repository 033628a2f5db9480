import {
  CancellationScope,
  condition,
  makeContinueAsNewFunc,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { MINUTE, SECOND } from '../../../contract/duration';
import { queueQuery } from '../../../contract/messages';
import {
  type Answer,
  type LockRequest,
  LOCK_MEMO_KEY,
  type LockMemo,
  type LockState,
  type UnfinishedWork,
  ORPHANED_WRITE_LIMIT_MS,
} from '../../../model/stored/lock';
import { workflowWatch } from '../activities';
import { Context } from '../context';
import { inBackground, pause } from '../scopes';
import { summaryOf } from '../../../model/ui-text';
import { LockQueue } from './lock-queue';
import { LockUpdates } from './updates';
import { PowerWindow } from './power-window';
import { lockRequestSignal, writeEndedSignal } from './signals';

const MAX_HISTORY_LENGTH = 2000;
const MAX_LOOSE_ENDS = 16;

/** One writer at a time for one server. It ends when idle, and ignores cancellation, which would strand its users. */
export function serverLock(state?: LockState): Promise<void> {
  return CancellationScope.nonCancellable(() => new ServerLock(state ?? {}).serve());
}

/** What is known of one holder. A watch that ends late must not speak of the next. */
interface Turn {
  /** A notice did not reach the holder. */
  unreachable?: boolean;
  /** The holder has ended without releasing. */
  death?: { writeInFlight?: string };
}

class ServerLock {
  private readonly context = new Context();
  private readonly queue: LockQueue;
  private readonly notices: LockUpdates;
  private readonly window: PowerWindow;
  private settle?: UnfinishedWork[];
  private savedSettle?: UnfinishedWork[];
  private turn?: Turn;
  private endedWrites: string[];

  constructor(private readonly initial: LockState) {
    this.queue = new LockQueue(initial.holder, initial.waiting, initial.members, initial.dismissed);
    this.notices = new LockUpdates(this.queue, (claim) => this.onUnreachable(claim));
    this.window = new PowerWindow(this.context, initial.owedStart, () => this.save());
    this.settle = this.savedSettle = initial.settle;
    this.endedWrites = initial.endedWrites ?? [];
    const { progress } = this.context;
    progress.title = 'let one workflow at a time change this resource';
    progress.onChange = () => this.passOnTrouble();
    setHandler(queueQuery, () => this.queue.view(this.window.isOpen), { description: 'The holder, and who waits' });
    setHandler(writeEndedSignal, (write) => void (this.endedWrites = [...this.endedWrites, write].slice(-20)));
    setHandler(lockRequestSignal, (claim) => {
      // A signal sent by hand must not fail the workflow task, which would block the queue.
      if (!isLockRequest(claim)) return;
      this.queue.receive(claim);
      this.notices.queueChanged();
    });
  }

  async serve(): Promise<void> {
    const { queue, window, notices } = this;
    inBackground(() => notices.keepInformed());
    if (this.initial.recovering) await this.recover(this.initial.recovering.writeInFlight);
    for (;;) {
      if (!window.isOpen) this.answerMembers();
      if (this.historyIsLong) await this.continueAsNew();

      if (queue.holder) await this.serveHolder(queue.holder);
      else if (window.isOpen && !window.admits(queue.waiting[0])) await this.closeWindow();
      else if (queue.waiting.length > 0) this.promote();
      else if (!notices.allSent) await condition(() => notices.allSent || queue.waiting.length > 0);
      else return this.context.progress.set({ phase: 'done', activity: undefined, lockHolder: undefined });
    }
  }

  private async recover(writeInFlight: string | undefined): Promise<void> {
    await this.letWriteEnd(writeInFlight);
    await pause(2 * SECOND, 'Give the old queue time to ask again');
  }

  private promote(): void {
    this.queue.promote();
    this.window.failure = undefined;
    // The memo and the grant leave in one workflow task, so a successor knows of every holder.
    this.save();
    this.notices.queueChanged();
  }

  private async serveHolder(first: LockRequest): Promise<void> {
    const { queue } = this;
    const turn: Turn = (this.turn = {});
    const stopWatching = inBackground(() => this.watch(first, turn));
    let holder = first;
    this.context.progress.set({
      phase: 'steady',
      activity: `Held for ${first.operation}`,
      lockHolder: first.workflowId,
    });
    for (;;) {
      await condition(() => queue.unanswered || turn.death !== undefined || this.historyIsLong);
      holder = queue.holder ?? holder;
      if (holder.wants === 'release' || turn.death) break;
      if (queue.unanswered) await this.answerHolder(holder, turn);
      else await this.continueAsNew();
    }
    stopWatching();

    if (holder.wants !== 'release') await this.letWriteEnd(turn.death?.writeInFlight);
    queue.dismiss(holder);
    // A holder that died may never have begun, so its loose end joins the earlier ones and does not replace them.
    if (holder.finished) this.settle = undefined;
    else if (holder.looseEnd) this.settle = [...(this.settle ?? []), holder.looseEnd].slice(0, MAX_LOOSE_ENDS);
    if (holder.powerDecided) this.window.close();
    // Otherwise the next holder's memo follows at once, or the lock ends and needs none.
    if (queue.waiting.length === 0 && (this.settle !== this.savedSettle || this.window.isOpen)) this.save();
  }

  private async answerHolder(holder: LockRequest, turn: Turn): Promise<void> {
    const { queue, window } = this;
    const movedOn = (): boolean => turn.death !== undefined || queue.holder?.sequence !== holder.sequence;
    let failure: Answer['failure'];
    const settle = holder.wants === 'turn' ? this.settle : undefined;
    if (holder.wants === 'server-down' && holder.server) failure = await window.stop(holder.server, movedOn);
    if (holder.wants === 'server-up') {
      await window.restart(() => undefined);
      failure = window.failure;
      this.answerMembers();
    }
    // A repeat that came meanwhile is answered by this answer too.
    if (movedOn()) return;
    queue.unanswered = false;
    this.notices.answer(holder, { serverDown: window.isOpen, settle, failure });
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

  private answerMembers(): void {
    const { failure } = this.window;
    for (const member of this.queue.takeMembers()) this.notices.answer(member, { serverDown: false, failure });
  }

  /** Temporal sends no notice of a dead holder. Watching costs an activity, so it waits until it could matter. */
  private async watch(holder: LockRequest, turn: Turn): Promise<void> {
    const suspect = (): boolean => turn.unreachable === true;
    const matters = (): boolean => suspect() || this.queue.waiting.length > 0 || this.window.isOpen;
    if (!matters()) await condition(matters, MINUTE, { summary: summaryOf(`Held by ${holder.workflowId}`) });
    const summary = summaryOf(`Held by ${holder.workflowId}, with work waiting`);
    if (!(await condition(suspect, SECOND, { summary }))) this.notices.remind(holder);
    const { workflowId, runId } = holder;
    turn.death = await workflowWatch(`Held by ${workflowId}: watch that it lives`).awaitClose({ workflowId, runId });
  }

  private onUnreachable(claim: LockRequest): void {
    // A holder that has had its turn may have a write in flight, which only the watch can tell.
    if (claim.ticket === this.queue.holder?.ticket) {
      if (this.turn) this.turn.unreachable = true;
      return;
    }
    this.queue.dismiss({ ...claim, awaitsRestart: false });
    this.notices.queueChanged();
  }

  private async letWriteEnd(write: string | undefined): Promise<void> {
    if (write === undefined) return;
    this.context.progress.set({ phase: 'settling', activity: "Waiting for a terminated workflow's last write to end" });
    const summary = "Wait for a terminated workflow's last write to end";
    await condition(() => this.endedWrites.includes(write), ORPHANED_WRITE_LIMIT_MS, { summary });
  }

  private passOnTrouble(): void {
    const { lastCallError, errorMessage } = this.context.progress.status;
    const trouble = lastCallError ?? errorMessage;
    if (trouble === this.notices.trouble) return;
    this.notices.trouble = trouble;
    this.notices.queueChanged();
  }

  private get memo(): LockMemo {
    return { holder: this.queue.holder, owedStart: this.window.owed, settle: this.settle };
  }

  private save(): void {
    this.savedSettle = this.settle;
    upsertMemo({ [LOCK_MEMO_KEY]: this.memo });
  }

  private get historyIsLong(): boolean {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    return continueAsNewSuggested || historyLength > MAX_HISTORY_LENGTH + 20 * this.queue.waiting.length;
  }

  /** An answer that is still due is not lost: users watch this run, and ask the next one again. */
  private async continueAsNew(): Promise<never> {
    await condition(() => this.notices.allSent);
    const { waiting, members, dismissed } = this.queue;
    const next = makeContinueAsNewFunc<typeof serverLock>({ memo: { [LOCK_MEMO_KEY]: this.memo } });
    return next({ ...this.memo, waiting, members, dismissed, endedWrites: this.endedWrites });
  }
}

function isLockRequest(value: Partial<LockRequest> | null | undefined): boolean {
  const { ticket, workflowId, runId, sequence, since } = value ?? {};
  const areNames = [ticket, workflowId, runId].every((name) => typeof name === 'string' && name !== '');
  return areNames && Number.isFinite(sequence) && Number.isFinite(since);
}

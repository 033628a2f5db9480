import { condition, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import type { Answer, LockRequest, LockUpdate } from '../../../model/stored/lock';
import { roughTime } from '../clock';
import { pause } from '../scopes';
import type { LockQueue } from './lock-queue';
import { lockUpdateSignal } from './messages';

/** Waiters further back are not told of each new holder, or a long queue would cost the square of its length. */
const FRONT_OF_QUEUE = 20;

type Standing = Pick<LockUpdate, 'holding' | 'ahead' | 'holder' | 'teardownWaiting' | 'teardownTenancies' | 'trouble'>;

/** Tells a lock's users their answers and where they stand. */
export class LockUpdates {
  /** Why the lock's own stop or start is taking long. */
  trouble?: string;
  private inFlight = 0;
  private lastSentAt = 0;
  private lastSent = new Map<string, string>();
  private hasUnsentChanges = false;

  constructor(
    private readonly queue: LockQueue,
    private readonly onUnreachable: (request: LockRequest) => void,
  ) {}

  /** A workflow that ends takes its unsent signals with it. */
  get allSent(): boolean {
    return this.inFlight === 0;
  }

  answer(request: LockRequest, answer: Omit<Answer, 'sequence'>): void {
    this.send(request, this.standingOf(request), {
      ...answer,
      sequence: request.sequence,
      lockRunId: workflowInfo().runId,
    });
  }

  /** Sends an update even if nothing has changed. A run that no longer wants the lock replies by releasing it. */
  remind(request: LockRequest): void {
    this.send(request, this.standingOf(request));
  }

  /** Newcomers and a holder that should give way hear at once; the rest when `keepInformed` gets to it. */
  queueChanged(): void {
    const { holder, waiting, teardownWaiting } = this.queue;
    if (holder) for (const request of waiting) if (!this.lastSent.has(request.ticket)) this.remind(request);
    // A new holder is told with its grant.
    const awaitsTurn = this.queue.unanswered && holder?.wants !== 'server-down' && holder?.wants !== 'server-up';
    if (holder && !awaitsTurn && (teardownWaiting || this.trouble || this.lastSent.has(holder.ticket)))
      this.update(holder);
    this.hasUnsentChanges ||= waiting.length > 0 || this.queue.restartWaiters.length > 0;
  }

  /** Runs for the lock's life. Batching keeps a fast-moving queue from being slowed by its own updates. */
  async keepInformed(): Promise<void> {
    for (;;) {
      await condition(() => this.hasUnsentChanges);
      const { holder } = this.queue;
      await pause(SECOND, 'Batch the updates for the queue');
      if (this.queue.holder?.ticket !== holder?.ticket) continue;
      this.hasUnsentChanges = false;
      const everyone = [...(holder ? [holder] : []), ...this.queue.waiting, ...this.queue.restartWaiters];
      this.lastSent = new Map(
        [...this.lastSent].filter(([ticket]) => everyone.some((request) => request.ticket === ticket)),
      );
      for (const request of this.queue.waiting) this.update(request);
      for (const request of this.queue.restartWaiters) if (this.trouble) this.update(request);
    }
  }

  private update(request: LockRequest): void {
    const standing = this.standingOf(request);
    if (this.lastSent.get(request.ticket) !== JSON.stringify(standing)) this.send(request, standing);
  }

  private standingOf({ ticket }: LockRequest): Standing {
    const { holder, waiting, teardownWaiting } = this.queue;
    const { trouble } = this;
    if (holder?.ticket === ticket)
      return { holding: true, teardownWaiting, teardownTenancies: this.queue.teardownTenancies, trouble };
    const place = waiting.findIndex((request) => request.ticket === ticket);
    if (place < 0) return { holding: false, trouble };
    // With no holder the lock itself is at work, restarting the server.
    const ahead = (waiting[place - 1] ?? holder ?? workflowInfo()).workflowId;
    return { holding: false, ahead, holder: place < FRONT_OF_QUEUE ? holder?.workflowId : undefined };
  }

  private send(request: LockRequest, standing: Standing, answer?: Answer): void {
    this.lastSent.set(request.ticket, JSON.stringify(standing));
    this.lastSentAt = Math.max(this.lastSentAt + 1, roughTime());
    const update = {
      lockId: workflowInfo().workflowId,
      ticket: request.ticket,
      at: this.lastSentAt,
      ...standing,
      answer,
    };
    this.inFlight++;
    void getExternalWorkflowHandle(request.workflowId, request.runId)
      .signal(lockUpdateSignal, update)
      .catch(() => this.onUnreachable(request))
      .finally(() => this.inFlight--);
  }
}

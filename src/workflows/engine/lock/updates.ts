import { condition, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import { SECOND } from '../../../contract/duration';
import type { Answer, LockRequest, LockUpdate } from '../../../model/stored/lock';
import { pause } from '../scopes';
import type { LockQueue } from './lock-queue';
import { lockUpdateSignal } from './signals';

/** Waiters further back are not told of each new holder, or a long queue would cost the square of its length. */
const FRONT_OF_QUEUE = 20;

type News = Pick<LockUpdate, 'holding' | 'ahead' | 'holder' | 'teardownWaiting' | 'teardownTenancies' | 'trouble'>;

/** Tells a lock's users their answers and where they stand. */
export class LockUpdates {
  /** Why the lock's own stop or start is taking long. */
  trouble?: string;
  private inFlight = 0;
  private clock = 0;
  private told = new Map<string, string>();
  private stale = false;

  constructor(
    private readonly queue: LockQueue,
    private readonly onUnreachable: (claim: LockRequest) => void,
  ) {}

  /** A workflow that ends takes its unsent signals with it. */
  get allSent(): boolean {
    return this.inFlight === 0;
  }

  answer(claim: LockRequest, answer: Omit<Answer, 'sequence'>): void {
    this.send(claim, this.newsFor(claim), { ...answer, sequence: claim.sequence, lockRunId: workflowInfo().runId });
  }

  /** Sends a claim's news even if it is not new. A run that no longer wants the lock replies by releasing it. */
  remind(claim: LockRequest): void {
    this.send(claim, this.newsFor(claim));
  }

  /** Newcomers and a holder that should give way hear at once; the rest when `keepInformed` gets to it. */
  queueChanged(): void {
    const { holder, waiting, teardownWaiting } = this.queue;
    if (holder) for (const claim of waiting) if (!this.told.has(claim.ticket)) this.remind(claim);
    // A new holder's news goes with its turn.
    const awaitsTurn = this.queue.unanswered && holder?.wants !== 'server-down' && holder?.wants !== 'server-up';
    if (holder && !awaitsTurn && (teardownWaiting || this.trouble || this.told.has(holder.ticket))) this.update(holder);
    this.stale ||= waiting.length > 0 || this.queue.members.length > 0;
  }

  /** Runs for the lock's life. Batching keeps a fast-moving queue from being slowed by its own news. */
  async keepInformed(): Promise<void> {
    for (;;) {
      await condition(() => this.stale);
      const { holder } = this.queue;
      await pause(SECOND, 'Gather news for the queue');
      if (this.queue.holder?.ticket !== holder?.ticket) continue;
      this.stale = false;
      const everyone = [...(holder ? [holder] : []), ...this.queue.waiting, ...this.queue.members];
      this.told = new Map([...this.told].filter(([ticket]) => everyone.some((claim) => claim.ticket === ticket)));
      for (const claim of this.queue.waiting) this.update(claim);
      for (const claim of this.queue.members) if (this.trouble) this.update(claim);
    }
  }

  private update(claim: LockRequest): void {
    const news = this.newsFor(claim);
    if (this.told.get(claim.ticket) !== JSON.stringify(news)) this.send(claim, news);
  }

  private newsFor({ ticket }: LockRequest): News {
    const { holder, waiting, teardownWaiting } = this.queue;
    const { trouble } = this;
    if (holder?.ticket === ticket)
      return { holding: true, teardownWaiting, teardownTenancies: this.queue.teardownTenancies, trouble };
    const place = waiting.findIndex((claim) => claim.ticket === ticket);
    if (place < 0) return { holding: false, trouble };
    // With no holder the lock itself is at work, restarting the server.
    const ahead = (waiting[place - 1] ?? holder ?? workflowInfo()).workflowId;
    return { holding: false, ahead, holder: place < FRONT_OF_QUEUE ? holder?.workflowId : undefined };
  }

  private send(claim: LockRequest, news: News, answer?: Answer): void {
    this.told.set(claim.ticket, JSON.stringify(news));
    this.clock = Math.max(this.clock + 1, Date.now());
    const notice = { lockId: workflowInfo().workflowId, ticket: claim.ticket, at: this.clock, ...news, answer };
    this.inFlight++;
    void getExternalWorkflowHandle(claim.workflowId, claim.runId)
      .signal(lockUpdateSignal, notice)
      .catch(() => this.onUnreachable(claim))
      .finally(() => this.inFlight--);
  }
}

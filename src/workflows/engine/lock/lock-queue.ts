import type { Queue, QueueEntry } from '../../../contract/messages';
import type { LockRequest } from '../../../model/stored/lock';

const REMEMBERED_TICKETS = 100;

/** Who holds a lock, who waits for it, and who waits for its restart. Requests may come twice, late or out of order. */
export class LockQueue {
  /** Whether the holder's latest request still needs an answer. */
  unanswered: boolean;

  constructor(
    public holder: LockRequest | undefined = undefined,
    public waiting: LockRequest[] = [],
    public restartWaiters: LockRequest[] = [],
    public dismissed: string[] = [],
  ) {
    // Any other request that an earlier run left unanswered is repeated by its sender.
    this.unanswered = holder?.wants === 'release';
  }

  get teardownWaiting(): boolean {
    return this.waiting.some(({ intent }) => intent === 'teardown');
  }

  get teardownTenancies(): (string | null)[] | undefined {
    const tenancies = this.waiting.filter(({ intent }) => intent === 'teardown').map(({ tenancy }) => tenancy);
    return tenancies.length > 0 && tenancies.every((tenancy) => tenancy !== undefined)
      ? [...new Set(tenancies)]
      : undefined;
  }

  /** The teardown that may interrupt a stuck stop or start. It never overtakes a queued detach, whose volume it might delete. */
  get nextTeardown(): LockRequest | undefined {
    const first = this.waiting.find(
      ({ intent, looseEnd }) => intent === 'teardown' || looseEnd?.goal.kind === 'volumeDetached',
    );
    return first?.intent === 'teardown' ? first : undefined;
  }

  moveToFront(request: LockRequest): void {
    this.waiting = [request, ...this.waiting.filter((other) => other !== request)];
  }

  receive(request: LockRequest): void {
    const { ticket } = request;
    if (this.holder?.ticket === ticket) {
      if (request.sequence < this.holder.sequence) return;
      this.holder = request;
      this.unanswered = true;
    } else if (request.wants === 'release') {
      this.dismiss(request);
    } else if (!this.knows(ticket)) {
      // Ordered by when operations began, so that the order survives a lock that is replaced.
      const place = this.waiting.findLastIndex(({ since }) => since <= request.since) + 1;
      this.waiting = this.waiting.toSpliced(place, 0, request);
    }
  }

  /** Makes the first waiter the holder. */
  promote(): void {
    [this.holder, ...this.waiting] = this.waiting;
    this.unanswered = this.holder !== undefined;
  }

  /** Takes a request out of the queue for good, whether it held, waited or was never seen. */
  dismiss(request: LockRequest): void {
    const others = ({ ticket }: LockRequest): boolean => ticket !== request.ticket;
    if (this.holder?.ticket === request.ticket) [this.holder, this.unanswered] = [undefined, false];
    this.waiting = this.waiting.filter(others);
    if (request.awaitsRestart) this.restartWaiters = [...this.restartWaiters.filter(others), request];
    this.dismissed = [...this.dismissed, request.ticket].slice(-REMEMBERED_TICKETS);
  }

  takeRestartWaiters(): LockRequest[] {
    return this.restartWaiters.splice(0);
  }

  view(): Pick<Queue, 'holder' | 'waiting'> {
    return { holder: this.holder ? entryOf(this.holder) : null, waiting: this.waiting.map(entryOf) };
  }

  private knows(ticket: string): boolean {
    const matches = (request: LockRequest): boolean => request.ticket === ticket;
    return this.dismissed.includes(ticket) || this.waiting.some(matches) || this.restartWaiters.some(matches);
  }
}

function entryOf({ workflowId, runId, operation, since }: LockRequest): QueueEntry {
  return { workflowId, runId, operation, since: new Date(since).toISOString() };
}

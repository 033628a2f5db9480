import type { Queue, QueueEntry } from '../../../contract/messages';
import type { LockRequest } from '../../../model/stored/lock';

const REMEMBERED_TICKETS = 100;

/** Who holds a lock, who waits for it, and who waits for its restart. Claims may come twice, late or out of order. */
export class LockQueue {
  /** Whether the holder's latest wish still needs an answer. */
  unanswered: boolean;

  constructor(
    public holder: LockRequest | undefined = undefined,
    public waiting: LockRequest[] = [],
    public members: LockRequest[] = [],
    public dismissed: string[] = [],
  ) {
    // Any other wish that an earlier run left unanswered is repeated by its sender.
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

  receive(claim: LockRequest): void {
    const { ticket } = claim;
    if (this.holder?.ticket === ticket) {
      if (claim.sequence < this.holder.sequence) return;
      this.holder = claim;
      this.unanswered = true;
    } else if (claim.wants === 'release') {
      this.dismiss(claim);
    } else if (!this.knows(ticket)) {
      // Ordered by when operations began, so that the order survives a lock that is replaced.
      const place = this.waiting.findLastIndex(({ since }) => since <= claim.since) + 1;
      this.waiting = this.waiting.toSpliced(place, 0, claim);
    }
  }

  /** Makes the first waiter the holder. */
  promote(): void {
    [this.holder, ...this.waiting] = this.waiting;
    this.unanswered = this.holder !== undefined;
  }

  /** Takes a claim out of the queue for good, whether it held, waited or was never seen. */
  dismiss(claim: LockRequest): void {
    const others = ({ ticket }: LockRequest): boolean => ticket !== claim.ticket;
    if (this.holder?.ticket === claim.ticket) [this.holder, this.unanswered] = [undefined, false];
    this.waiting = this.waiting.filter(others);
    if (claim.awaitsRestart) this.members = [...this.members.filter(others), claim];
    this.dismissed = [...this.dismissed, claim.ticket].slice(-REMEMBERED_TICKETS);
  }

  takeMembers(): LockRequest[] {
    return this.members.splice(0);
  }

  view(powerWindowOpen: boolean): Queue {
    return { holder: this.holder ? entryOf(this.holder) : null, waiting: this.waiting.map(entryOf), powerWindowOpen };
  }

  private knows(ticket: string): boolean {
    const matches = (claim: LockRequest): boolean => claim.ticket === ticket;
    return this.dismissed.includes(ticket) || this.waiting.some(matches) || this.members.some(matches);
  }
}

function entryOf({ workflowId, runId, operation, since }: LockRequest): QueueEntry {
  return { workflowId, runId, operation, since: new Date(since).toISOString() };
}

import { SECOND } from '../../contract/duration';
import type { Call } from '../cloud';
import { CallFailure } from '../errors';
import type { Pacer } from './client';

export const DEFAULT_REQUESTS_PER_SECOND = 50;
const BURST_SECONDS = 2;
const DEFAULT_PAUSE_MS = SECOND;
const MAX_HELD_PAUSE_MS = 5 * SECOND;
const ACTS_PER_POLL = 4;
const MIN_SHARE = 0.1;
const RECOVERY_MS = 20 * SECOND;
/** A write must not lag far behind the observation that proposed it, nor behind the check that it may still be sent. */
const MAX_WRITE_WAIT_MS = 2 * SECOND;
/** So that a write gets through even where tokens come less often than that. */
const WRITES_ON_CREDIT = 5;

interface Waiter {
  since: number;
  settle(failure?: CallFailure): void;
}

/** One cloud's token bucket. Writes go first, then the reads before them, and a 429 slows every call. */
export class RateLimiter implements Pacer {
  private readonly queues = { write: new Set<Waiter>(), act: new Set<Waiter>(), poll: new Set<Waiter>() };
  private tokens: number;
  private refilledAt = performance.now();
  private pausedUntil = -Infinity;
  /** How much of the configured rate is in use: halved by a 429, then regained steadily. */
  private share = 1;
  private actsInARow = 0;
  private timer?: NodeJS.Timeout;

  constructor(public requestsPerSecond = DEFAULT_REQUESTS_PER_SECOND) {
    this.tokens = this.capacity;
  }

  admit({ purpose, signal }: Call): Promise<void> {
    if (signal?.aborted) return Promise.reject(cancelled());
    return new Promise((resolve, reject) => {
      const queue = this.queues[purpose];
      const abort = (): void => {
        waiter.settle(cancelled());
        this.serve();
      };
      const waiter: Waiter = {
        since: performance.now(),
        settle(failure) {
          queue.delete(waiter);
          signal?.removeEventListener('abort', abort);
          if (failure) reject(failure);
          else resolve();
        },
      };
      signal?.addEventListener('abort', abort);
      queue.add(waiter);
      this.serve();
    });
  }

  throttled(retryAfterMs: number | undefined): void {
    const now = performance.now();
    this.refill(now);
    // Requests in flight together are throttled together, and that is one signal.
    if (now >= this.pausedUntil) this.share = Math.max(MIN_SHARE, this.share / 2);
    this.pausedUntil = Math.max(this.pausedUntil, now + (retryAfterMs ?? DEFAULT_PAUSE_MS));
    this.tokens = Math.min(this.tokens, 1);
    this.serve();
  }

  private get rate(): number {
    return this.requestsPerSecond * this.share;
  }

  private get capacity(): number {
    return Math.max(1, this.rate * BURST_SECONDS);
  }

  private serve(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    this.refill(now);
    const pauseMs = Math.ceil(this.pausedUntil - now);
    if (pauseMs > MAX_HELD_PAUSE_MS) {
      for (const waiter of Object.values(this.queues).flatMap((queue) => [...queue])) waiter.settle(paused(pauseMs));
    }
    while (pauseMs <= 0 && this.tokens >= 1 && this.hasWaiters()) {
      this.tokens--;
      this.nextWaiter()?.settle();
    }
    const untilOverdueMs = this.settleOverdueWrites(now, pauseMs);
    if (!this.hasWaiters()) return;
    const untilTokenMs = Math.ceil(((1 - this.tokens) / this.rate) * SECOND);
    this.timer = setTimeout(() => this.serve(), Math.min(untilOverdueMs, Math.max(1, pauseMs, untilTokenMs)));
  }

  /** Returns the time until the next write is overdue. One that is turned away is tried again after another observation. */
  private settleOverdueWrites(now: number, pauseMs: number): number {
    for (const waiter of this.queues.write) {
      const leftMs = Math.ceil(waiter.since + MAX_WRITE_WAIT_MS - now);
      if (leftMs > 0) return leftMs;
      if (pauseMs > 0) waiter.settle(paused(pauseMs));
      else if (this.tokens <= 1 - WRITES_ON_CREDIT) waiter.settle(overLimit());
      else {
        this.tokens--;
        waiter.settle();
      }
    }
    return Infinity;
  }

  private hasWaiters(): boolean {
    return Object.values(this.queues).some(({ size }) => size > 0);
  }

  private nextWaiter(): Waiter | undefined {
    const [write] = this.queues.write;
    if (write) return write;
    const [act] = this.queues.act;
    const [poll] = this.queues.poll;
    const pollGoes = poll !== undefined && (act === undefined || this.actsInARow >= ACTS_PER_POLL);
    this.actsInARow = poll === undefined || pollGoes ? 0 : this.actsInARow + 1;
    return pollGoes ? poll : act;
  }

  private refill(now: number): void {
    const elapsedMs = Math.max(0, now - Math.max(this.refilledAt, this.pausedUntil));
    this.refilledAt = now;
    this.share = Math.min(1, this.share + elapsedMs / RECOVERY_MS);
    this.tokens = Math.min(this.capacity, this.tokens + (elapsedMs / SECOND) * this.rate);
  }
}

function cancelled(): CallFailure {
  return new CallFailure('The call was cancelled before it was sent', { harmless: true });
}

function overLimit(): CallFailure {
  return new CallFailure("The cloud's rate limit had no room for the write in time", { harmless: true });
}

function paused(retryAfterMs: number): CallFailure {
  const message = `The provider answered 429 and asked for a pause, of which ${Math.ceil(retryAfterMs / SECOND)} s remain`;
  return new CallFailure(message, { harmless: true, retryAfterMs });
}

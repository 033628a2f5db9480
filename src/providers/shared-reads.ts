import { SECOND } from '../contract/duration';
import type { Call } from './cloud';
import { CallFailure, Refusal } from './errors';

/** Unless its wait is over, an ID counts as awaited for a little longer than the slowest poll interval. */
const ACTIVE_MS = 10 * SECOND;
const MIN_SHARING_WAITS = 4;
/** Polls that are due together arrive over a few milliseconds. The first must not use up the round alone. */
const GATHER_MS = 20;
const MIN_GAP_MS = SECOND / 2;
const MAX_GAP_MS = SECOND;
const GAP_PER_WAIT_MS = 10;
/** A provider that is slow to list is busy, often with the work that is awaited, and more listings would delay it. */
const REST_PER_LISTING_TIME = 4;
/** A listing of more rows than this for each wait costs the provider more than single reads do. */
const ROWS_PER_WAIT = 25;
const MAX_ROWS = 10_000;
/** A listing that takes longer than single reads would at the default rate only delays the news. */
const MIN_PATIENCE_MS = 3 * SECOND;
const MAX_PATIENCE_MS = 20 * SECOND;
const PATIENCE_PER_WAIT_MS = 20;
const SHUN_MS = 60 * SECOND;
/** Short, as the cause may be an outage, after which the waits should soon share again. */
const SHUN_FAILING_MS = 20 * SECOND;
const FAILURES_BEFORE_SHUNNING = 2;
const GROWTH_WORTH_A_RETRY = 1.5;

export interface Listing<Row> {
  rows: Map<string, Row>;
  complete: boolean;
}

export interface RowSource<Row> {
  /** Undefined only on the provider's own not-found. */
  readOne(id: string, call: Call): Promise<Row | undefined>;
  /** Pages by itself and stops at about `maxRows`. It may leave out rows that are not among `ids`. */
  list(ids: string[], maxRows: number, call: Call): Promise<Listing<Row>>;
}

interface Reader<Row> {
  id: string;
  /** With no row, the reader reads by itself. */
  answer(row: Row | undefined): void;
  fail(error: unknown): void;
}

/** Lets many waits share one listing. Only a listing begun after a read was asked for answers it. */
export class SharedReads<Row> {
  /** Least recently polled first. */
  private readonly polledAt = new Map<string, { at: number; wait: Call['wait'] }>();
  private readonly waiting = new Set<Reader<Row>>();
  private nextRoundAt = -Infinity;
  private roundUnderWay = false;
  private failuresInARow = 0;
  private timer?: NodeJS.Timeout;
  private shunned = { until: -Infinity, belowRows: 0 };

  constructor(private readonly source: RowSource<Row>) {}

  async read(id: string, call: Call): Promise<Row | undefined> {
    if (call.purpose === 'poll') this.notePoll(id, call);
    const listed = call.purpose === 'poll' && this.worthListing() ? await this.joinRound(id, call.signal) : undefined;
    // Absence from a listing proves nothing.
    const row = listed ?? (await this.source.readOne(id, call));
    // What has gone is awaited no longer, and the last few waits should not stand by for a round.
    if (row === undefined) this.polledAt.delete(id);
    return row;
  }

  private notePoll(id: string, { wait }: Call): void {
    const now = performance.now();
    this.polledAt.delete(id);
    this.polledAt.set(id, { at: now, wait });
    for (const [oldest, poll] of this.polledAt) {
      if (now - poll.at <= ACTIVE_MS && !poll.wait?.isOver) break;
      this.polledAt.delete(oldest);
    }
  }

  private get maxRows(): number {
    return Math.min(MAX_ROWS, Math.max(this.polledAt.size, this.waiting.size) * ROWS_PER_WAIT);
  }

  private get isShunned(): boolean {
    return performance.now() < this.shunned.until && this.maxRows < this.shunned.belowRows;
  }

  private worthListing(): boolean {
    return this.polledAt.size >= MIN_SHARING_WAITS && !this.isShunned;
  }

  private joinRound(id: string, signal: AbortSignal | undefined): Promise<Row | undefined> {
    let reader: Reader<Row>;
    const abort = (): void => {
      this.waiting.delete(reader);
      reader.fail(new CallFailure('The read was cancelled', { harmless: true }));
    };
    return new Promise<Row | undefined>((answer, fail) => {
      reader = { id, answer, fail };
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      this.waiting.add(reader);
      this.schedule();
    }).finally(() => signal?.removeEventListener('abort', abort));
  }

  private schedule(): void {
    if (this.timer || this.roundUnderWay || this.waiting.size === 0) return;
    this.timer = setTimeout(() => void this.runRound(), Math.max(GATHER_MS, this.nextRoundAt - performance.now()));
  }

  private async runRound(): Promise<void> {
    const { maxRows } = this;
    const readers = [...this.waiting];
    this.waiting.clear();
    this.timer = undefined;
    this.roundUnderWay = true;
    const beganAt = performance.now();
    try {
      const rows = await this.rowsFor([...new Set(readers.map(({ id }) => id))], maxRows);
      for (const reader of readers) reader.answer(rows?.get(reader.id));
    } catch (error) {
      for (const reader of readers) reader.fail(error);
    } finally {
      this.roundUnderWay = false;
      this.nextRoundAt = this.nextRoundAfter(beganAt, performance.now());
      this.schedule();
    }
  }

  private nextRoundAfter(beganAt: number, endedAt: number): number {
    const gap = Math.min(MAX_GAP_MS, Math.max(MIN_GAP_MS, this.polledAt.size * GAP_PER_WAIT_MS));
    const rest = Math.min(MAX_GAP_MS, (endedAt - beganAt) * REST_PER_LISTING_TIME);
    return Math.max(beganAt + gap, endedAt + rest);
  }

  private async rowsFor(ids: string[], maxRows: number): Promise<Map<string, Row> | undefined> {
    if (ids.length < 2 || this.isShunned) return undefined;
    const timeoutMs = Math.min(MAX_PATIENCE_MS, Math.max(MIN_PATIENCE_MS, this.polledAt.size * PATIENCE_PER_WAIT_MS));
    try {
      // The listing belongs to no one reader, so no reader's signal aborts it.
      const { rows, complete } = await this.source.list(ids, maxRows, { purpose: 'poll', timeoutMs });
      this.failuresInARow = 0;
      if (!complete && !ids.every((id) => rows.has(id))) this.shun(maxRows * GROWTH_WORTH_A_RETRY);
      return rows;
    } catch (error) {
      const isBroken = error instanceof CallFailure && !error.options.throttled;
      if (!isBroken && !(error instanceof Refusal)) throw error;
      // A listing may be forbidden or broken while each read works. The rate limiter paces those reads.
      if (!isBroken) this.shun(Infinity);
      else if (++this.failuresInARow >= FAILURES_BEFORE_SHUNNING) this.shun(Infinity, SHUN_FAILING_MS);
      return undefined;
    }
  }

  private shun(belowRows: number, forMs = SHUN_MS): void {
    this.shunned = { until: performance.now() + forMs, belowRows };
  }
}

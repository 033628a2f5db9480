import type { OperationName } from '../../contract/inputs';
import type { FleetProgress } from '../../contract/fleet';
import { jsonBytes, oneLine } from '../../contract/text';
import { type Ending, hasFailed } from '../../model/stored/fleet';

const MAX_ENTRIES = 1000;
const MAX_MESSAGES = 30;
const MAX_MESSAGE_BYTES = 700;

const letters = { waiting: '.', running: 'r', succeeded: 's', failed: 'f', skipped: 'k' } as const;
type Standing = keyof typeof letters;
const standings = Object.fromEntries(Object.entries(letters).map(([standing, letter]) => [letter, standing]));

export interface Entry extends Pick<Ending, 'outcome' | 'errorType' | 'errorMessage'> {
  index: number;
  workflow: OperationName;
}

export interface LedgerState {
  /** A letter for each operation. */
  standings: string;
  failures: Entry[];
  successes: Entry[];
}

export function newLedger(total: number): LedgerState {
  return { standings: letters.waiting.repeat(total), failures: [], successes: [] };
}

/** Where each operation stands, and how the first thousand ended. Its size has a bound, however many fail. */
export class Ledger {
  readonly counts: Record<Standing, number> = { waiting: 0, running: 0, succeeded: 0, failed: 0, skipped: 0 };
  readonly failures: Entry[];
  private readonly successes: Entry[];
  private readonly standings: Standing[];

  constructor(state: LedgerState) {
    this.standings = [...state.standings].map((letter) => standings[letter] as Standing);
    for (const standing of this.standings) this.counts[standing]++;
    this.failures = state.failures;
    this.successes = state.successes;
  }

  get state(): LedgerState {
    const { failures, successes } = this;
    return { standings: this.standings.map((standing) => letters[standing]).join(''), failures, successes };
  }

  get progress(): FleetProgress {
    const { succeeded, failed, skipped, running } = this.counts;
    return { total: this.standings.length, succeeded, failed, skipped, running };
  }

  get entries(): Entry[] {
    return [this.failures, this.successes].flatMap((entries) => entries.toSorted((a, b) => a.index - b.index));
  }

  get unfinished(): [number, number][] {
    const ranges: [number, number][] = [];
    this.standings.forEach((standing, index) => {
      if (standing === 'succeeded') return;
      const last = ranges.at(-1);
      if (last?.[1] === index - 1) last[1] = index;
      else ranges.push([index, index]);
    });
    return ranges;
  }

  isWaiting(index: number): boolean {
    return this.standings[index] === 'waiting';
  }

  mark(index: number, standing: Standing): void {
    this.counts[this.standings[index] ?? standing]--;
    this.counts[standing]++;
    this.standings[index] = standing;
  }

  record(index: number, workflow: OperationName, ending: Ending): void {
    const { outcome, errorType } = ending;
    const failed = hasFailed(ending);
    this.mark(index, failed ? 'failed' : 'succeeded');
    const message = this.failures.length < MAX_MESSAGES ? ending.errorMessage : undefined;
    const entry = { index, workflow, outcome, errorType, errorMessage: message && cutTo(MAX_MESSAGE_BYTES, message) };
    (failed ? this.failures : this.successes).push(entry);
    if (this.failures.length + this.successes.length <= MAX_ENTRIES) return;
    (this.successes.length > 0 ? this.successes : this.failures).pop();
  }

  skipTheRest(): void {
    this.standings.forEach((standing, index) => standing === 'waiting' && this.mark(index, 'skipped'));
  }
}

/** One line that takes at most this many bytes of a payload. */
export function cutTo(bytes: number, text: string): string {
  const line = oneLine(text, bytes - 10);
  return jsonBytes(line) <= bytes ? line : oneLine(line, Math.floor(bytes / 3) - 1);
}

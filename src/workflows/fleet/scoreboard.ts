import type { FleetProgress } from '../../contract/fleet';
import { cutTo } from '../../contract/text';
import { hasFailed } from '../../model/member-ending';
import type { FleetMember, MemberEnding } from '../../model/stored/fleet';

const MAX_ENTRIES = 1000;
const MAX_MESSAGES = 30;
const MAX_MESSAGE_BYTES = 700;
const MAX_NAME_BYTES = 300;
const MAX_WARNING_BYTES = 300;
const SKIPS = ['protected', 'no-longer-matches', 'not-running'];

/** A member that was cancelled after its deletion had been sent has failed, but is not run again. */
const letters = {
  waiting: '.',
  running: 'r',
  succeeded: 's',
  failed: 'f',
  skipped: 'k',
  cancelledAfterDelete: 'g',
} as const;
export type Standing = keyof typeof letters;
const standings = Object.fromEntries(Object.entries(letters).map(([standing, letter]) => [letter, standing]));

export interface Entry extends Pick<MemberEnding, 'name' | 'outcome' | 'errorType' | 'errorMessage' | 'warning'> {
  index: number;
  workflow: string;
  id?: string;
  /** Of one that has a message or a warning to look into. A member that was never started has none. */
  runId?: string;
}

export interface ScoreboardState {
  /** A letter for each member. */
  standings: string;
  failures: Entry[];
  /** With those that were skipped at their turn. */
  successes: Entry[];
}

export function newScoreboard(total: number): ScoreboardState {
  return { standings: letters.waiting.repeat(total), failures: [], successes: [] };
}

export function standingAfter(ending: MemberEnding): Standing {
  if (hasFailed(ending)) return ending.deletionSent ? 'cancelledAfterDelete' : 'failed';
  return SKIPS.includes(ending.outcome ?? '') ? 'skipped' : 'succeeded';
}

/** Where each member stands, and how the first thousand ended. Its size has a bound, however many fail. */
export class Scoreboard {
  readonly failures: Entry[];
  private readonly successes: Entry[];
  private readonly standings: Standing[];
  private readonly counts: Record<Standing, number>;

  constructor(state: ScoreboardState) {
    this.standings = [...state.standings].map((letter) => standings[letter] as Standing);
    this.counts = countsOf(this.standings);
    this.failures = state.failures;
    this.successes = state.successes;
  }

  get state(): ScoreboardState {
    const { failures, successes } = this;
    return { standings: this.standings.map((standing) => letters[standing]).join(''), failures, successes };
  }

  get waiting(): number {
    return this.counts.waiting;
  }

  get progress(): FleetProgress {
    return progressOf(this.standings.length, this.counts);
  }

  progressAmong(indexes: number[]): FleetProgress {
    return progressOf(indexes.length, countsOf(indexes.flatMap((index) => this.standings[index] ?? [])));
  }

  get entries(): Entry[] {
    return [this.failures, this.successes].flatMap((entries) => entries.toSorted((a, b) => a.index - b.index));
  }

  /** Those that succeeded with a warning, as one does that found nothing. */
  get warned(): Entry[] {
    return this.successes.filter(({ outcome = '', warning }) => warning && !SKIPS.includes(outcome));
  }

  get unfinished(): [number, number][] {
    const ranges: [number, number][] = [];
    for (const index of this.standings.keys()) {
      if (!this.isUnfinished(index)) continue;
      const last = ranges.at(-1);
      if (last?.[1] === index - 1) last[1] = index;
      else ranges.push([index, index]);
    }
    return ranges;
  }

  isUnfinished(index: number): boolean {
    return this.standings[index] !== 'succeeded' && this.standings[index] !== 'cancelledAfterDelete';
  }

  standingOf(index: number): Standing {
    return this.standings[index] as Standing;
  }

  isWaiting(index: number): boolean {
    return this.standings[index] === 'waiting';
  }

  mark(index: number, standing: Standing): void {
    this.counts[this.standings[index] ?? standing]--;
    this.counts[standing]++;
    this.standings[index] = standing;
  }

  record(member: Pick<FleetMember, 'index' | 'workflow' | 'id' | 'name'>, ending: MemberEnding, runId?: string): void {
    const { index, workflow } = member;
    const { outcome, errorType, name = member.name, hostId: id = member.id } = ending;
    this.mark(index, standingAfter(ending));
    const message = this.failures.length < MAX_MESSAGES ? ending.errorMessage : undefined;
    const errorMessage = message && cutTo(MAX_MESSAGE_BYTES, message);
    const entry = { index, workflow, id, name: name && cutTo(MAX_NAME_BYTES, name), outcome, errorType, errorMessage };
    const warning = ending.warning && cutTo(MAX_WARNING_BYTES, ending.warning);
    (hasFailed(ending) ? this.failures : this.successes).push({
      ...entry,
      warning,
      runId: errorMessage || warning ? runId : undefined,
    });
    if (this.failures.length + this.successes.length <= MAX_ENTRIES) return;
    if (this.successes.length > 0) this.successes.splice(this.leastTelling(), 1);
    else this.failures.pop();
  }

  /** The place among `successes` of the last skip, or else of the last without a warning, or else -1 for the last. */
  private leastTelling(): number {
    const skip = this.successes.findLastIndex(({ outcome = '' }) => SKIPS.includes(outcome));
    return skip >= 0 ? skip : this.successes.findLastIndex(({ warning }) => !warning);
  }

  skipTheRest(): void {
    this.standings.forEach((standing, index) => standing === 'waiting' && this.mark(index, 'skipped'));
  }
}

function countsOf(all: Standing[]): Record<Standing, number> {
  const counts = { waiting: 0, running: 0, succeeded: 0, failed: 0, skipped: 0, cancelledAfterDelete: 0 };
  for (const standing of all) counts[standing]++;
  return counts;
}

function progressOf(
  total: number,
  { succeeded, failed, cancelledAfterDelete, skipped, running }: Record<Standing, number>,
): FleetProgress {
  return { total, succeeded, failed: failed + cancelledAfterDelete, skipped, running };
}

import { isClaim } from './claims';
import { isRun } from './ledger-shapes';
import { addTo } from './lists';
import { hasStale, type RoomState, talliedIn, wantsOf, whoHasRoom } from './room';
import { type Check, isCount, isFlag, isRunId, isText, listOf, oneOf, optional, recordOf, shape } from './shapes';
import type { Booking, RoomAnswer, RoomEnding, RoomMessage, Tally, TallyChange } from './stored/bookings';
import type { LedgerEntry, LedgerState } from './stored/ledger';

/** Each change of what blocks a waiter costs a signal, so only the first few of each kind are told. */
const TOLD_IN_FULL = { ofAKind: 10, most: 50 };

/** The ledger's line for room: who has asked, who has been granted, and what the last census said. */
export class Bookings {
  readonly tallies: Map<string, Tally>;
  private readonly byRun: Map<string, Booking>;

  constructor({ bookings = [], tallies = {} }: Omit<LedgerState, 'entries'>) {
    this.byRun = new Map(bookings.map((booking) => [booking.by.runId, booking]));
    this.tallies = new Map(Object.entries(tallies));
  }

  /** In order of arrival. */
  get all(): Booking[] {
    return [...this.byRun.values()];
  }

  get isEmpty(): boolean {
    return this.byRun.size === 0;
  }

  get hasWaiters(): boolean {
    for (const { state } of this.byRun.values()) if (state !== 'granted') return true;
    return false;
  }

  /** Somebody waits for a census: of a new request, or of a machine whose run did not say how it was left. */
  get needsCensus(): boolean {
    return (
      this.all.some(({ state }) => state === 'asked') || (this.hasWaiters && [...this.tallies.values()].some(hasStale))
    );
  }

  of(runId: string): Booking | undefined {
    return this.byRun.get(runId);
  }

  apply(message: RoomMessage): void {
    if (message.type === 'ask') {
      const { by, number, claims, inTurns } = message.request;
      if (number <= (this.of(by.runId)?.number ?? -1)) return;
      this.giveBack(by.runId);
      this.byRun.set(by.runId, { by, number, claims, inTurns, state: 'asked' });
    } else if (message.type === 'give-back') {
      for (const runId of message.runIds) this.giveBack(runId, message.ending);
    } else {
      for (const [key, change] of Object.entries(message.changes))
        this.tallies.set(key, changed(this.tallies.get(key), change));
      for (const [runId, number] of message.placed) {
        const booking = this.of(runId);
        if (booking?.number === number && booking.state === 'asked')
          this.byRun.set(runId, { ...booking, state: 'waiting' });
      }
    }
  }

  /** Grants whatever has room, and forgets the limits that nobody asks under. */
  settle(entries: () => LedgerEntry[]): void {
    const unused = new Set(this.tallies.keys());
    for (const booking of this.byRun.values()) {
      if (unused.size === 0) break;
      for (const { limits } of wantsOf(booking)) for (const key of limits.keys()) unused.delete(key);
    }
    for (const key of unused) this.tallies.delete(key);
    if (!this.hasWaiters) return;
    for (const [booking, repairs] of whoHasRoom(this.stateWith(entries())).granted)
      this.byRun.set(booking.by.runId, { ...booking, state: 'granted', repairs });
  }

  /** What each run should know. Those far back are told only whom they follow, which seldom changes. */
  answers(entries: LedgerEntry[]): Map<Booking, RoomAnswer> {
    const room = this.stateWith(entries);
    const waiters = room.bookings.filter(({ state }) => state === 'waiting');
    const follows = new Map<Booking, Booking>();
    const lines = new Map<string, Booking[]>();
    for (const [index, booking] of waiters.entries()) {
      const kind = this.kindOf(booking);
      const line = lines.get(kind) ?? [];
      const isFarBack = line.length >= TOLD_IN_FULL.ofAKind || index - follows.size >= TOLD_IN_FULL.most;
      const ahead = line.at(-1) ?? waiters[index - 1];
      if (ahead && isFarBack) follows.set(booking, ahead);
      addTo(lines, kind, booking);
    }
    const { explained } = whoHasRoom(room, (booking) => !follows.has(booking));
    const answers = new Map<Booking, RoomAnswer>();
    for (const booking of room.bookings) {
      const { state, number } = booking;
      if (state === 'granted') answers.set(booking, { number, state });
      if (state === 'waiting')
        answers.set(booking, { number, state, ...(explained.get(booking) ?? behind(follows.get(booking))) });
    }
    return answers;
  }

  private stateWith(entries: LedgerEntry[]): RoomState {
    return { bookings: this.all, tallies: this.tallies, entries };
  }

  /** Equal for requests under the same limits and in the same groups. */
  private kindOf(booking: Booking): string {
    const places = wantsOf(booking).flatMap(({ id, limits }) =>
      [...limits.keys()].map((key) => `${key} ${talliedIn(this.tallies.get(key), id)?.group}`),
    );
    return places.join();
  }

  private giveBack(runId: string, ending?: RoomEnding): void {
    const booking = this.of(runId);
    this.byRun.delete(runId);
    if (booking?.state !== 'granted' || ending === 'untouched') return;
    for (const [key, tally] of this.tallies) {
      const returned = wantsOf(booking).flatMap(({ id }) => {
        const tallied = talliedIn(tally, id);
        return tallied ? [[id, { ...tallied, why: undefined, isStale: !ending || tallied.isStale }] as const] : [];
      });
      this.tallies.set(key, changed(tally, { ...tally, machines: Object.fromEntries(returned) }));
    }
  }
}

function changed(tally: Tally | undefined, { unreadable, maxGroups, machines }: TallyChange): Tally {
  const kept = Object.entries({ ...tally?.machines, ...machines }).filter(([, tallied]) => tallied !== null);
  return { unreadable, maxGroups, machines: Object.fromEntries(kept) as Tally['machines'] };
}

function behind(ahead: Booking | undefined): Pick<Extract<RoomAnswer, { state: 'waiting' }>, 'blockedBy'> {
  if (!ahead) return { blockedBy: [] };
  const why = `it is ahead in line, for ${ahead.by.workflow} ${ahead.by.workflowId}`;
  return { blockedBy: wantsOf(ahead).map(({ id, name }) => ({ id, name, why })) };
}

const isTallied = shape({
  group: isText,
  allowance: optional(isCount),
  name: optional(isText),
  why: optional(isText),
  isStale: optional(isFlag),
});
const isChange = shape({
  unreadable: optional(isText),
  maxGroups: optional(isCount),
  machines: recordOf((value) => value === null || isTallied(value)),
});

const messages: Check[] = [
  shape({
    type: oneOf('ask'),
    request: shape({ by: isRun, number: isCount, claims: listOf(isClaim), inTurns: optional(isFlag) }),
  }),
  shape({ type: oneOf('give-back'), runIds: listOf(isRunId), ending: oneOf(undefined, 'untouched', 'healthy') }),
  shape({ type: oneOf('census'), changes: recordOf(isChange), placed: listOf(shape({ 0: isRunId, 1: isCount })) }),
];

export function isRoomMessage(value: unknown): value is RoomMessage {
  return messages.some((check) => check(value));
}

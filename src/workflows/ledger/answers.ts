import { condition, getExternalWorkflowHandle } from '@temporalio/workflow';
import { isRoomMessage } from '../../model/bookings';
import type { Ledger } from '../../model/ledger';
import { ROOM_SIGNAL, type RoomAnswer } from '../../model/stored/bookings';
import type { LedgerRun } from '../../model/stored/ledger';

/** Temporal fails a workflow task that would leave more than 2,000 signals pending. */
const MAX_IN_FLIGHT = 100;

interface Answer {
  to: LedgerRun;
  answer: RoomAnswer;
  text: string;
}

/** Tells each run that has asked for room whatever it does not know yet. */
export class Answers {
  /** By run ID: the last answer that was sent. */
  private told = new Map<string, string>();
  private readonly inFlight = new Set<Answer>();
  private isDue = true;

  /** Without the last run's list of the `untold`, everybody is told again. */
  constructor(
    private readonly ledger: Ledger,
    untold: string[] | undefined,
  ) {
    const owed = new Set(untold);
    for (const { to, text } of untold ? this.answers : []) if (!owed.has(to.runId)) this.told.set(to.runId, text);
  }

  /** The run IDs of those who may not have their present answer. */
  get untold(): string[] {
    const unsent = this.answers.filter(({ to, text }) => this.told.get(to.runId) !== text);
    return [...unsent, ...this.inFlight].map(({ to }) => to.runId);
  }

  /** A new request changes no answer. One that is repeated may have missed its own. */
  received(message: unknown): void {
    const isAsk = isRoomMessage(message) && message.type === 'ask';
    if (!isAsk || this.told.delete(message.request.by.runId)) this.isDue = true;
  }

  async keepSending(): Promise<void> {
    for (;;) {
      await condition(() => this.isDue && this.inFlight.size < MAX_IN_FLIGHT / 2);
      const before = this.told;
      this.told = new Map();
      this.isDue = false;
      for (const each of this.answers) {
        const isNews = before.get(each.to.runId) !== each.text;
        if (isNews && this.inFlight.size >= MAX_IN_FLIGHT) this.isDue = true;
        else {
          this.told.set(each.to.runId, each.text);
          if (isNews) this.send(each);
        }
      }
    }
  }

  private get answers(): Answer[] {
    const { bookings, entries } = this.ledger;
    if (bookings.isEmpty) return [];
    return [...bookings.answers(entries)].map(([{ by }, answer]) => ({ to: by, answer, text: JSON.stringify(answer) }));
  }

  /** It fails if the run has closed, which is for the watch to notice. */
  private send(each: Answer): void {
    const ended = (): boolean => this.inFlight.delete(each);
    this.inFlight.add(each);
    getExternalWorkflowHandle(each.to.workflowId, each.to.runId).signal(ROOM_SIGNAL, each.answer).then(ended, ended);
  }
}

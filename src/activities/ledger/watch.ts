import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Ledger } from '../../model/ledger';
import type { RoomMessage } from '../../model/stored/bookings';
import type { LedgerMessage } from '../../model/stored/ledger';
import { readLedger } from './read';
import { describeRun } from '../runs';
import { tellLedger } from './tell';

/** How an activity of a ledger's run `runId` follows that ledger. */
export class LedgerWatch {
  readonly ledgerId = Context.current().info.workflowExecution?.workflowId ?? '';
  private known?: { historyLength: number; ledger: Ledger };

  constructor(
    readonly client: Client,
    private readonly runId: string,
    readonly signal: AbortSignal,
  ) {}

  /** Undefined once the run has ended. */
  async read(): Promise<Ledger | undefined> {
    const run = await describeRun(this.client, this.ledgerId, this.runId);
    if (run?.status.name !== 'RUNNING') return undefined;
    const { historyLength } = run;
    if (historyLength === this.known?.historyLength) return this.known.ledger;
    const ledger = await readLedger(this.client, this.ledgerId);
    this.known = { historyLength, ledger };
    return ledger;
  }

  async tell(message: LedgerMessage | RoomMessage): Promise<void> {
    await tellLedger(this.client, this.ledgerId, message);
    // The history does not grow by a signal until the workflow's task has ended.
    this.known = undefined;
  }

  /** Makes rounds until the run ends, or a round returns `done`. */
  async repeat(gapMs: (ledger: Ledger) => number, round: (ledger: Ledger) => Promise<'done' | void>): Promise<void> {
    for (let ledger = await this.read(); ledger && (await round(ledger)) !== 'done'; ledger = await this.read())
      await sleep(gapMs(ledger), undefined, { signal: this.signal });
  }
}

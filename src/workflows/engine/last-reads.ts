import { CancellationScope } from '@temporalio/workflow';
import { SECOND } from '../../contract/duration';
import { Refusal } from '../../contract/failures';
import { observingOf } from '../../model/goals';
import type { Goal } from '../../model/stored/goal';
import type { Observation } from '../../model/stored/observation';
import type { Context } from './context';
import { EXEMPT, type Gate } from './gate';
import { INTERRUPTED, within } from './scopes';

const LAST_READ_MS = 10 * SECOND;

/** The reads that tell how an operation has left things. They outlast a cancellation, and never fail. */
export class LastReads {
  constructor(
    private readonly context: Context,
    private readonly gate: () => Gate,
    private readonly input: { serverId?: string },
  ) {}

  /** After a power window or an interruption, the last observation is from before the end. */
  async ofWhatIsStale(error?: unknown): Promise<void> {
    const { evidence, progress, cancelled } = this.context;
    const interrupted = cancelled || (error instanceof Refusal && error.type === 'TimedOut');
    const isStale = evidence.powerWindow || (interrupted && evidence.effects.length > 0);
    if (!this.context.has('lastRead') || progress.status.lastCallError) return;
    if (isStale && !evidence.afterRestart) await this.ofTarget();
    if (interrupted && this.context.has('lastReadOfRequests')) {
      for (const goal of evidence.requests.open) {
        if ((await this.read(goal))?.next.kind === 'reached') evidence.requests.settle(goal, 'done');
      }
    }
  }

  private async read(goal: Goal): Promise<Observation | undefined> {
    const read = (): Promise<Observation> => this.context.observe(goal, { ...this.gate(), ...EXEMPT });
    const seen = await CancellationScope.nonCancellable(() =>
      within(LAST_READ_MS, 'Limit for the last read', read),
    ).catch(() => undefined);
    return seen === INTERRUPTED ? undefined : seen;
  }

  async ofTarget(): Promise<void> {
    const { context, input } = this;
    const { kind, id, facts } = context.evidence.target ?? {};
    const address = input.serverId ?? id;
    if (!kind || !address || kind === 'volume' || facts?.exists === false) return;
    await this.read(observingOf(kind, address));
  }
}

import { workflowInfo } from '@temporalio/workflow';
import { type Refusal, unsafeToRepeat } from '../../contract/failures';
import type { Found, Plan } from '../../model/plans';
import type { EarlierRuns } from '../../model/stored/activities';
import { isTicketOf } from '../../model/stored/lock';
import type { Facts } from '../../model/stored/observation';
import type { AnyOperation, CommonInput } from '../../operations';
import { locally } from './activities';
import type { Context } from './context';

/** One request acts once, however often Temporal retries or resets its workflow. A first run pays nothing for this. */
export class Repeat {
  /** The marker that an `idempotencyKey` gives to the host. */
  keyMarker?: string;
  private earlier?: EarlierRuns;

  constructor(
    private readonly context: Context,
    private readonly rules: AnyOperation['repeat'],
    private readonly input: CommonInput,
  ) {}

  /** The same for all runs of one request, so that a repeat finds the host or record that an earlier run made. */
  get firstRunId(): string {
    return this.earlier?.firstRunId ?? workflowInfo().originalExecutionRunId;
  }

  /** A workflow cannot ask whether it was reset, as the answer would differ on replay. Its latest `ticket` shows it. */
  async recall(ticket?: string): Promise<void> {
    const { context, input } = this;
    const { attempt, originalExecutionRunId: runId } = workflowInfo();
    const wasReset = ticket ? !isTicketOf(runId, ticket) : (context.checkedBy ?? runId) !== runId;
    if (this.earlier || !context.has('earlierRuns') || input.dryRun || !(wasReset || attempt > 1)) return;
    const earlier = await locally('Recall what earlier runs did', (activities) =>
      activities.recallEarlierRuns({ runId, wasReset }),
    );
    if (!earlier) throw repeated('can no longer be read');
    this.earlier = earlier;
    if (earlier.firstSeen) Object.assign(input, this.rules.narrow?.(input, earlier.firstSeen));
  }

  /** Refuses a plan that would do again, do to somebody else, or leave undone, what an earlier run began. */
  check({ target: { facts } }: Found, plan: Plan): void {
    const { earlier } = this;
    if (!earlier) return;
    const doubt =
      (plan.writes && this.otherHost(facts, earlier)) ||
      (earlier.mayHaveWritten && this.rules.hazard(this.input, { plan, facts, firstSeen: earlier.firstSeen }));
    if (doubt) throw repeated(doubt);
  }

  private otherHost({ exists, id, tenancy }: Facts, { firstSeen, firstRunId }: EarlierRuns): string | undefined {
    if (this.context.evidence.target?.kind !== 'host' || !exists || !firstSeen) return undefined;
    if (!firstSeen.exists && this.rules.findsByMarker) return undefined;
    if (id !== firstSeen.id || !firstSeen.exists) return `did not find host ${id} under that name`;
    const isNew = ![undefined, firstSeen.tenancy, firstRunId, this.keyMarker].includes(tenancy);
    return isNew ? `did not know the host's present tenant (tenancy ${tenancy})` : undefined;
  }
}

function repeated(doubt: string): Refusal {
  return unsafeToRepeat(`Temporal retried or reset this workflow, and its earlier run ${doubt}`);
}

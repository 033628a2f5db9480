import { workflowInfo } from '@temporalio/workflow';
import { type Refusal, unsafeToRepeat } from '../../contract/failures';
import type { OperationName, Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import { volumeFates } from '../../model/effects';
import { terminationOf } from '../../model/goals-of';
import type { Found, Plan } from '../../model/plans';
import type { EarlierRuns } from '../../model/stored/activities';
import { isTicketOf } from '../../model/stored/lock';
import type { Facts } from '../../model/stored/observation';
import { locally } from './activities';
import type { Context } from './context';

/** One request acts once, however often Temporal retries or resets its workflow. A first run pays nothing for this. */
export class Repeat {
  /** The marker that an `idempotencyKey` gives to the host. */
  keyMarker?: string;
  private earlier?: EarlierRuns;

  constructor(
    private readonly context: Context,
    private readonly name: OperationName,
    private readonly input: Parsed<OperationName>,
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
    if (this.name === 'deprovisionHost' && earlier.firstSeen) {
      const teardown = input as Parsed<'deprovisionHost'>;
      teardown.expectedTenancy ??= earlier.firstSeen.tenancy ?? NO_TENANCY;
      if (teardown.waitForReservation) teardown.reservationId ??= earlier.firstSeen.reservationId?.toLowerCase();
    }
  }

  /** Refuses a plan that would do again, do to somebody else, or leave undone, what an earlier run began. */
  check({ target: { facts } }: Found, plan: Plan): void {
    const { earlier } = this;
    if (!earlier) return;
    const doubt =
      (plan.writes && this.otherHost(facts, earlier)) ||
      (earlier.mayHaveWritten && (this.secondStop(plan) ?? this.lostVolumes(facts, earlier)));
    if (doubt) throw repeated(doubt);
  }

  private otherHost({ exists, id, tenancy }: Facts, { firstSeen, firstRunId }: EarlierRuns): string | undefined {
    if (this.context.evidence.target?.kind !== 'host' || !exists || !firstSeen) return undefined;
    // These find what they made by its marker.
    if (!firstSeen.exists && (this.name === 'registerHost' || this.name === 'provisionHost')) return undefined;
    if (id !== firstSeen.id || !firstSeen.exists) return `did not find host ${id} under that name`;
    const isNew = ![undefined, firstSeen.tenancy, firstRunId, this.keyMarker].includes(tenancy);
    return isNew ? `did not know the host's present tenant (tenancy ${tenancy})` : undefined;
  }

  /** Other goals are states, which can be reached twice. These are events, and a machine does not show them. */
  private secondStop({ effects }: Plan): string | undefined {
    const { input, name } = this;
    if ('power' in input && input.power === 'reboot') return 'may have sent the reboot already';
    const stops = effects.some(({ action }) => action === 'stop');
    const isEvent = name === 'inspectHost' || ('hold' in input && input.hold !== undefined);
    return stops && isEvent ? 'may have stopped the machine already' : undefined;
  }

  /** A server that has gone no longer says which volumes it had. */
  private lostVolumes({ exists }: Facts, { firstSeen }: EarlierRuns): string | undefined {
    if (this.name !== 'terminateServer' || exists || !firstSeen) return undefined;
    const goal = terminationOf(this.input as Parsed<'terminateServer'>);
    const left = goal.deleteVolumes === true ? volumeFates(goal, firstSeen).asked : [];
    const ids = left.filter(({ goesWithServer }) => !goesWithServer).map(({ id }) => id);
    return ids[0] && `deleted the server, but perhaps not these volumes: ${ids.join(', ')}`;
  }
}

function repeated(doubt: string): Refusal {
  return unsafeToRepeat(`Temporal retried or reset this workflow, and its earlier run ${doubt}`);
}

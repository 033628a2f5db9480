import { condition, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { Result } from '../../contract/results';
import { jsonBytes } from '../../contract/text';
import { type Ending, type FleetSettings, hasFailed } from '../../model/stored/fleet';
import type { Context } from '../engine/context';
import { Ledger, newLedger } from './ledger';
import { type Operation, pack, unpack } from './operations';
import { addToPlan, newPlan, type Plan, stepsOf } from './plan';
import type { Child, FleetState, Stage } from './state';
import type { Controls } from './controls';

/** Of Temporal's 2 MB, this leaves room for the children and results that an approved fleet adds. */
const MAX_PLANNED_BYTES = 1_720_000;
const MAX_CARRIED_BYTES = 2_000_000;
/** With an index and a workflow's name, even four-byte characters stay within Temporal's 1,000 bytes. */
const MAX_ID_CHARACTERS = 200;

/** A fleet as one of its runs knows it. */
export class Fleet {
  readonly settings: FleetSettings;
  readonly operations: Operation[];
  readonly children: Map<number, Child>;
  ledger: Ledger;
  plan: Plan;
  /** The history's length when this run was ready to work. */
  private baseline = 0;

  constructor(
    readonly context: Context,
    readonly controls: Controls,
    private readonly initial: FleetState,
  ) {
    this.settings = initial.settings;
    this.operations = initial.operations.map(unpack);
    this.children = new Map(initial.children.map((child) => [child.index, child]));
    this.ledger = new Ledger(initial.ledger);
    this.plan = initial.plan;
    controls.stage = initial.stage;
    context.actFor({ ...initial.settings, cloud: initial.clouds });
    context.progress.useSearchAttributes(initial.searchAttributes);
    const { total } = this.ledger.progress;
    context.about(`run a fleet of ${total} operation${total === 1 ? '' : 's'}`, {});
  }

  get stage(): Stage {
    return this.controls.stage ?? this.initial.stage;
  }

  get halted(): boolean {
    return this.stage === 'running' && this.ledger.counts.failed > this.settings.maxFailures;
  }

  get rejected(): boolean {
    const { requireApproval, dryRun } = this.settings;
    return requireApproval && !dryRun && this.controls.steering.decision === 'rejected';
  }

  get historyIsFull(): boolean {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    return continueAsNewSuggested && historyLength > this.baseline;
  }

  /** Taking over from the last run is no reason to hand over again. */
  noteReady(): void {
    this.baseline = workflowInfo().historyLength;
  }

  childId({ index, workflow }: Pick<Child, 'index' | 'workflow'>): string {
    const { workflowId, firstExecutionRunId } = workflowInfo();
    const head = [...workflowId].slice(0, MAX_ID_CHARACTERS).join('');
    const prefix = head === workflowId ? head : `${head}-${firstExecutionRunId}`;
    return `${prefix}-${index}-${workflow}${this.stage === 'running' ? '' : '-plan'}`;
  }

  settle({ index, server, workflow }: Child, ending: Ending): void {
    this.children.delete(index);
    this.ledger.record(index, workflow, ending);
    if (this.stage === 'planning') return addToPlan(this.plan, this.operations[index] as Operation, ending);
    if (!hasFailed(ending)) return;
    for (const other of this.operations) {
      if (other.server === server && this.ledger.isWaiting(other.index)) this.ledger.mark(other.index, 'skipped');
    }
  }

  async awaitDecision(): Promise<void> {
    if (this.stage === 'planning') {
      this.controls.stage = 'awaiting-approval';
      this.ledger = new Ledger(newLedger(this.operations.length));
      refuseIfOver(MAX_PLANNED_BYTES, this.operations.map(pack));
    }
    const decided = (): boolean => this.controls.steering.decision !== undefined;
    this.controls.onSignal?.();
    await condition(() => decided() || this.historyIsFull);
    if (!decided()) await this.continueAsNew();
    if (this.rejected) return;
    this.controls.stage = 'running';
    this.plan = newPlan();
  }

  continueAsNew(): Promise<never> {
    const { stage, ledger, plan } = this;
    const needed = this.operations.filter(({ index }) => stage !== 'running' || ledger.isWaiting(index));
    const carried: FleetState = {
      ...this.initial,
      stage,
      operations: needed.map(pack),
      children: [...this.children.values()],
      ledger: ledger.state,
      plan,
      steering: this.controls.steering,
    };
    if (stage === 'planning') refuseIfOver(MAX_CARRIED_BYTES, carried);
    return continueAsNew({ carried });
  }

  result(outcome: Result<'runFleet'>['outcome']): Result<'runFleet'> {
    const { ledger, plan } = this;
    ledger.skipTheRest();
    const { total, succeeded, failed, skipped } = ledger.progress;
    const results = ledger.entries.map(({ index, workflow, ...ending }) => ({
      index,
      workflowId: this.childId({ index, workflow }),
      ...ending,
    }));
    const result = { outcome, succeeded, failed, skipped, results, unfinished: ledger.unfinished };
    if (outcome !== 'planned') return result;
    const { totals } = plan;
    return {
      ...result,
      steps: stepsOf(plan, total),
      downtime: totals.downtime > 0,
      dataLoss: totals.dataLoss > 0,
      totals,
    };
  }
}

/** Only unusually long tenancies can do this, and it is found before anything is written. */
function refuseIfOver(bytes: number, carried: unknown): void {
  if (jsonBytes(carried) <= bytes) return;
  throw new Refusal(
    'InvalidInput',
    'its operations and their tenancies exceed what Temporal can carry; split the fleet',
  );
}

import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import { counted, cutTo, jsonBytes } from '../../contract/text';
import type { FleetMember, RawInput } from '../../model/stored/fleet';
import { pack } from '../../model/stored/packed';
import { addTo } from '../../model/lists';
import { nameOf, packPlanned } from '../../operations/fleet/members';
import type { Context } from '../engine/context';
import { fleetHas } from '../replay/changes';
import { longPrefixOf } from '../replay/fleet';
import { Calendar } from './calendar';
import { causeOf } from './cause';
import type { Controls } from './controls';
import type { Waiter } from './line';
import { Scoreboard } from './scoreboard';
import type { FleetState } from './state';

/** A child's ID must stay within the 255 bytes that many servers allow. */
const MAX_PREFIX_BYTES = 220;
const RUN_ID_BYTES = 37;

export interface Child {
  member: FleetMember;
  /** Absent until it has started. */
  runId?: string;
}

/** A fleet as one of its runs knows it. */
export class Fleet {
  readonly children = new Map<number, Child>();
  readonly calendar: Calendar;
  /** The indexes in each group, in the order of the groups' first members. Empty if there are no groups. */
  readonly groups = new Map<string, number[]>();
  scoreboard: Scoreboard;
  private readonly byIndex: Map<number, FleetMember>;
  /** The history's length when this run was ready to work. */
  private baseline = 0;

  constructor(
    readonly context: Context,
    readonly controls: Controls,
    readonly state: FleetState,
  ) {
    const { members, settings, clouds } = state;
    const { attempt, runId, originalExecutionRunId } = workflowInfo();
    state.repeated ||= attempt > 1 || runId !== originalExecutionRunId;
    state.steering = controls.steering;
    controls.state = state;
    this.scoreboard = new Scoreboard(state.ledger);
    this.calendar = new Calendar(context, settings);
    this.byIndex = new Map(members.map((member) => [member.index, member]));
    for (const { index, runId } of state.children) this.children.set(index, { member: this.member(index), runId });
    for (const { index, group = '' } of members.some((member) => member.group) ? members : []) {
      addTo(this.groups, group, index);
    }

    context.actFor({ ...settings, cloud: clouds });
    context.reportTo(state, settings);
    // `RackhandCloud` holds one value, so this is how a fleet of several clouds is found by each.
    if (fleetHas(state, 'reporting'))
      context.progress.concerns(...new Set(members.map(({ input }) => input.cloud.trim())));
    const { total } = this.scoreboard.progress;
    context.about(`run a fleet of ${counted(total, 'operation')}`, {});
  }

  get haltedBecause(): string | undefined {
    const { stage, settings, haltedBecause } = this.state;
    const { progress, failures } = this.scoreboard;
    if (haltedBecause || stage !== 'running' || progress.failed <= settings.maxFailures) return haltedBecause;
    const [first = {}] = failures;
    return settings.maxFailures === 0
      ? `${nameOf(first)} failed: ${causeOf(first)}`
      : `More than ${settings.maxFailures} failed, first ${nameOf(first)}: ${causeOf(first)}`;
  }

  get rejected(): boolean {
    const { settings, steering } = this.state;
    return settings.requireApproval && !settings.dryRun && steering.decision === 'rejected';
  }

  /** A listed fleet has a plan only if it awaits approval. */
  get isHeldToPlan(): boolean {
    const { settings, select, plan } = this.state;
    return settings.requireApproval || (!!select && !!plan.job);
  }

  get historyIsFull(): boolean {
    const { continueAsNewSuggested, historyLength, cronSchedule } = workflowInfo();
    // Continuing as new would end the cron schedule.
    if (cronSchedule && fleetHas(this.state, 'cronFleets')) return false;
    return continueAsNewSuggested && historyLength > this.baseline;
  }

  /** The running members that have said what they wait for. A run from before a reset of the fleet is none of them. */
  get waiters(): Waiter[] {
    return (this.state.steering.waits ?? []).flatMap(({ index, runId, wait }) => {
      const child = this.children.get(index);
      return wait && child?.runId === runId ? { member: child.member, runId, wait } : [];
    });
  }

  /** Those of them that wait for room or a thaw, and take no slot. */
  get line(): Waiter[] {
    return this.waiters.filter(({ wait }) => wait.place);
  }

  /** Taking over from the last run is no reason to hand over again. */
  noteReady(): void {
    this.baseline = workflowInfo().historyLength;
  }

  member(index: number): FleetMember {
    return this.byIndex.get(index) as FleetMember;
  }

  inputOf({ input }: FleetMember): RawInput {
    return { ...this.state.shared, ...input };
  }

  childId({ index, workflow }: Pick<FleetMember, 'index' | 'workflow'>): string {
    const { workflowId, firstExecutionRunId } = workflowInfo();
    const { stage, select } = this.state;
    const prefix = (fleetHas(this.state, 'shortMemberIds') ? prefixOf : longPrefixOf)(workflowId, firstExecutionRunId);
    return `${prefix}-${this.byIndex.get(index)?.key ?? index}-${workflow}${stage === 'running' || select ? '' : '-plan'}`;
  }

  begin(member: FleetMember): Child {
    const child = { member };
    const { steering } = this.state;
    this.children.set(member.index, child);
    this.scoreboard.mark(member.index, 'running');
    steering.holding = steering.holding?.filter((index) => index !== member.index && this.children.has(index));
    return child;
  }

  /** For a member that has done nothing, and is to have another turn or none. */
  withdraw({ index }: FleetMember, standing: 'waiting' | 'skipped'): void {
    this.children.delete(index);
    this.scoreboard.mark(index, standing);
  }

  continueAsNew(): Promise<never> {
    return continueAsNew((this.state.stage === 'planning' ? packPlanned : pack)(this.carried));
  }

  /** What the next run begins with. */
  get carried(): FleetState {
    const children = [...this.children].map(([index, { runId }]) => ({ index, runId }));
    return { ...this.state, children, ledger: this.scoreboard.state };
  }
}

function prefixOf(workflowId: string, firstRunId: string): string {
  return jsonBytes(workflowId) <= MAX_PREFIX_BYTES
    ? workflowId
    : `${cutTo(MAX_PREFIX_BYTES - RUN_ID_BYTES, workflowId)}-${firstRunId}`;
}

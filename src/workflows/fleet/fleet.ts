import { condition, continueAsNew, workflowInfo } from '@temporalio/workflow';
import { counted, cutTo, jsonBytes } from '../../contract/text';
import { hasFailed } from '../../model/member-ending';
import type { FleetMember, MemberEnding, RawInput } from '../../model/stored/fleet';
import { pack } from '../../model/stored/packed';
import { withoutFullStop } from '../../model/ui-text';
import { operationNamed } from '../../operations';
import { addTo } from '../../model/lists';
import { kindOf, nameOf, packPlanned } from '../../operations/fleet/members';
import { addToPlan, finishPlan, noteFound } from '../../operations/fleet/plan';
import { locally } from '../engine/activities';
import type { Context } from '../engine/context';
import { fleetHas } from '../replay/changes';
import { longPrefixOf, refusedMembership } from '../replay/fleet';
import { Calendar } from './calendar';
import { auditDecision, type Controls } from './controls';
import { handDown, isLasting, mayDisrupt, planFollowers } from './followers';
import type { Waiter } from './line';
import { afterEnding, isCanary } from './schedule';
import { newScoreboard, Scoreboard, standingAfter } from './scoreboard';
import type { FleetState } from './state';

/** A child's ID must stay within the 255 bytes that many servers allow. */
const MAX_PREFIX_BYTES = 220;
const RUN_ID_BYTES = 37;
const MAX_CAUSE_BYTES = 700;
const PUT_BACK: unknown[] = ['outside-window', 'stood-back'];
const UNCHANGED = /^(unchanged|already-.*|reassigned|planned)$/;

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

  settle(member: FleetMember, ending: MemberEnding): void {
    const { index } = member;
    const { runId } = this.children.get(index) ?? {};
    const wasInLine = this.line.some((waiter) => waiter.member === member);
    if (runId && this.state.steering.waits) this.controls.noteWait({ index, runId });
    if (wasInLine && this.context.cancelled && ending.errorType === 'Cancelled' && !ending.outOfService)
      return this.withdraw(member, 'skipped');
    if (PUT_BACK.includes(ending.outcome) || (!this.context.has('finalRefusals') && refusedMembership(ending))) {
      member.putBack = this.state.stage === 'running';
      if (ending.outcome === 'stood-back') member.stoodBack = (member.stoodBack ?? 0) + 1;
      return this.withdraw(member, 'waiting');
    }
    this.children.delete(index);
    if (this.state.stage === 'planning') return this.settleDryRun(member, ending);
    this.scoreboard.record(member, ending, runId);
    if (ending.unhealthy) this.state.haltedBecause ??= `${nameAfter(member, ending)} is unhealthy: ${ending.unhealthy}`;
    if (hasFailed(ending)) this.settleFailure(member, ending);
    else if (kindOf(member.input) === 'host' && fleetHas(this.state, 'followers') && !member.input.dryRun)
      handDown(member, ending, this.following(member));

    const standing = standingAfter(ending);
    const change = this.servesAsCanary(ending) ? 'changed' : 'unchanged';
    const kind = standing === 'succeeded' ? change : standing === 'skipped' ? standing : 'failed';
    this.state.rollout = afterEnding(this.state.settings, this.state.rollout, member, kind, this.calendar.presentTime);
  }

  /** A start or a spared server shows nothing of what a disruption does, unless no member is left that has one. */
  private servesAsCanary({ outcome = '', disrupted }: MemberEnding): boolean {
    const { plan, members, settings, rollout } = this.state;
    if (UNCHANGED.test(outcome)) return false;
    if (!plan.job || !isCanary(settings, rollout)) return true;
    if (disrupted) return outcome !== 'spared';
    return !members.some((member) => this.scoreboard.isWaiting(member.index) && mayDisrupt(member));
  }

  private settleDryRun(member: FleetMember, dryRun: MemberEnding): void {
    noteFound(member, member.input, dryRun);
    if (operationNamed(member.workflow).target(member.input).isNew)
      Object.assign(member, dryRun.hostId ? { id: dryRun.hostId } : { unregistered: true });
    if (isLasting(dryRun)) member.after = undefined;
    if (member.after === undefined) {
      this.scoreboard.record(member, dryRun);
      return addToPlan(this.state.plan, member, dryRun);
    }
    member.dryRun = { ...dryRun, steps: undefined };
    this.scoreboard.record(member, { outcome: 'planned' });
  }

  private settleFailure(member: FleetMember, ending: MemberEnding): void {
    const { state } = this;
    const guarded = this.groups.size > 0 || !!this.inputOf(member).hooks?.length || !!member.planned?.policies;
    const wasTried = !state.plan.job || !member.refusedAs;
    const [name, cause] = [nameAfter(member, ending), causeOf(ending)];
    if (wasTried && isCanary(state.settings, state.rollout))
      state.haltedBecause ??= `The canary ${name} failed: ${cause}`;
    if (guarded && ending.outOfService)
      state.haltedBecause ??= `${name} failed, and may have left its machine down or a hook not undone: ${cause}`;
    // The members of a selection do not build on each other.
    if (!state.select) for (const { index } of this.following(member)) this.scoreboard.mark(index, 'skipped');
  }

  /** The waiting members that come after this one on a server, host or volume, directly or through others. */
  private following(member: FleetMember): FleetMember[] {
    const shared = new Set(member.resources);
    return this.state.members.filter(({ index, resources }) => {
      const follows = this.scoreboard.isWaiting(index) && resources.some((key) => shared.has(key));
      if (follows) for (const key of resources) shared.add(key);
      return follows;
    });
  }

  /** Once every dry run has ended. A selection has been planned from its listing instead. */
  finishPlanning(): void {
    const { plan, members, select } = this.state;
    if (!select) {
      planFollowers(this.state);
      finishPlan(plan, members, this.context.clock.estimate);
      if (!fleetHas(this.state, 'boundMembers')) plan.id = undefined;
      return;
    }
    const refusals = new Map(plan.lines.map(({ index, detail }) => [index, detail?.refusal]));
    for (const member of members) {
      const { refusedAs: errorType, index, notRunning, planned } = member;
      const outcome = errorType === 'Protected' ? 'protected' : notRunning ? 'not-running' : 'planned';
      const errorMessage = planned?.refusal ?? refusals.get(index);
      this.scoreboard.record(member, errorType && outcome === 'planned' ? { errorType, errorMessage } : { outcome });
    }
  }

  async awaitDecision(): Promise<void> {
    const { state, calendar } = this;
    if (state.stage === 'planning') {
      state.stage = 'awaiting-approval';
      this.scoreboard = new Scoreboard(newScoreboard(state.members.length));
      packPlanned(this.carried);
      if (!state.steering.decision) await this.askForApproval();
    }
    do {
      if (calendar.isStale) await calendar.refresh();
      calendar.wakeAt(calendar.changesAt);
      this.controls.onSignal?.();
      await condition(() => state.steering.decision !== undefined || this.historyIsFull || calendar.rang);
      if (!state.steering.decision && this.historyIsFull) await this.continueAsNew();
    } while (!state.steering.decision);
    if (!this.rejected) state.stage = 'running';
    const { approval } = state.steering;
    if (approval && this.context.has('recordedDecision')) {
      // The workflow's own clock can be as old as the task before, and a replay may see another time.
      const time = await locally('Read the time', (activities) => activities.readClock());
      approval.at = new Date(time).toISOString();
    }
    auditDecision(state);
  }

  private askForApproval(): Promise<void> {
    const { downtime, dataLoss } = this.state.plan.totals;
    const stakes = `${downtime} with downtime and ${dataLoss} with data loss`;
    this.controls.onSignal?.();
    return this.context.notifier.notify('awaiting-approval', `its plan, ${stakes}, waits for "rackhand approve"`);
  }

  continueAsNew(): Promise<never> {
    return continueAsNew((this.state.stage === 'planning' ? packPlanned : pack)(this.carried));
  }

  private get carried(): FleetState {
    const children = [...this.children].map(([index, { runId }]) => ({ index, runId }));
    return { ...this.state, children, ledger: this.scoreboard.state };
  }
}

function prefixOf(workflowId: string, firstRunId: string): string {
  return jsonBytes(workflowId) <= MAX_PREFIX_BYTES
    ? workflowId
    : `${cutTo(MAX_PREFIX_BYTES - RUN_ID_BYTES, workflowId)}-${firstRunId}`;
}

function nameAfter(member: FleetMember, { name = member.name, hostId: id = member.id }: MemberEnding): string {
  return nameOf({ name, id });
}

function causeOf({ errorType, errorMessage, outcome }: MemberEnding): string {
  return withoutFullStop(cutTo(MAX_CAUSE_BYTES, errorMessage || errorType || outcome || 'no cause was given'));
}

import { CancellationScope, condition } from '@temporalio/workflow';
import type { ChildRun, FleetMember, MemberEnding } from '../../model/stored/fleet';
import { hasFailed } from '../../model/member-ending';
import { pause, stopIfCancelled, until } from '../engine/scopes';
import { answer, askToCancel, awaitEnding, awaitQueued, start } from './children';
import { show } from './display';
import type { Child, Fleet } from './fleet';
import { roomGiven, type Waiter } from './line';
import { Quotas } from './quotas';
import { nextMembers, outOfTurn, withCooldownsBegun } from './schedule';
import { settle } from './settle';

/** With the longest `reason` and `requestedBy`, this many starts still fit in Temporal's 4 MB for one task. */
const STARTS_PER_TASK = 40;
const SMALL_COMMANDS_PER_TASK = 200;
/** Members that hold or wait for room take no slot, and Temporal allows 2,000 pending children. */
const MAX_CHILDREN = 1500;

/** Runs the fleet's waiting members, or their dry runs, as the scheduler chooses them. It may continue as new. */
export async function dispatch(fleet: Fleet): Promise<void> {
  // Cancelling is passed on by hand, so that it reaches inherited children as well.
  await CancellationScope.nonCancellable(() => new Dispatcher(fleet).run());
  await stopIfCancelled();
}

class Dispatcher {
  /** Batches of which some member has yet to start, and answers that are on their way. */
  private launching = 0;
  private changed = false;
  private readonly failures = new Set<FleetMember>();

  /** The runs that have been told to stand back. */
  private readonly recalled = new Set<string>();
  private readonly quotas: Quotas;

  constructor(private readonly fleet: Fleet) {
    this.quotas = new Quotas(fleet, () => (this.changed = true));
  }

  async run(): Promise<void> {
    const { fleet } = this;
    const { calendar } = fleet;
    const { steering } = fleet.state;
    await this.inherit();
    while (!this.calledOff) {
      const mayStart = !fleet.haltedBecause && fleet.scoreboard.waiting + fleet.line.length > 0;
      if (!mayStart && fleet.children.size === 0) return;
      const { historyIsFull } = fleet;
      if (historyIsFull && this.launching === 0) await fleet.continueAsNew();
      if (mayStart && calendar.isStale) {
        await calendar.refresh();
        fleet.state.rollout = withCooldownsBegun(fleet.state.settings, fleet.state.rollout, fleet.context.clock.time);
        continue;
      }
      if (!mayStart || steering.paused || !calendar.isOpen) this.recall(fleet.line);
      const cooledAt = mayStart && !steering.paused && !historyIsFull ? this.fill() : undefined;
      calendar.wakeAt(cooledAt, mayStart ? calendar.changesAt : undefined);
      show(fleet);

      const { paused, holding, waits } = steering;
      const isSteered = (): boolean =>
        paused !== steering.paused || holding !== steering.holding || waits !== steering.waits || this.calledOff;
      this.changed = false;
      await condition(() => this.changed || isSteered() || calendar.rang || historyIsFull !== fleet.historyIsFull);
      if (fleet.state.stage === 'running') calendar.timeHasPassed();
    }
    await this.cancelChildren();
  }

  private get calledOff(): boolean {
    return this.fleet.context.cancelled || this.fleet.rejected;
  }

  private async inherit(): Promise<void> {
    const { fleet } = this;
    show(fleet);
    for (const [place, child] of [...fleet.children.values()].entries()) {
      if (place > 0 && place % SMALL_COMMANDS_PER_TASK === 0) await pause(1, 'Take over the next running operations');
      this.settleWhen(child, awaitEnding(fleet, this.runOf(child)));
    }
    fleet.noteReady();
  }

  /** Returns when a cooldown will let more start. */
  private fill(): number | undefined {
    const { state, scoreboard, children, calendar } = this.fleet;
    const maxBatches = Math.min(STARTS_PER_TASK - this.launching, MAX_CHILDREN - children.size);
    const { line } = this.fleet;
    const inLine = new Map(line.map((waiter) => [waiter.member, waiter]));
    const waiting = state.members.filter((member) => scoreboard.isWaiting(member.index) || inLine.has(member));
    if (state.stage === 'planning') {
      // Dry runs only read, so they need no order, and no limit but `concurrency`.
      const room = Math.max(Math.min(maxBatches, state.settings.concurrency - children.size), 0);
      for (const member of waiting.slice(0, room)) void this.launch([member]);
      return undefined;
    }
    if (!calendar.isOpen) return undefined;
    this.quotas.refresh();
    if (this.quotas.areAwaited) return undefined;
    const roomOf = roomGiven(line, (member) => this.fleet.inputOf(member));
    const choice = nextMembers({
      limits: state.settings,
      rollout: state.rollout,
      waiting,
      running: this.running,
      roomOf: (member) => (this.recalled.has(inLine.get(member)?.runId ?? '') ? 'none' : roomOf(member)),
      now: this.fleet.context.clock.time,
      maxBatches,
    });
    state.rollout = choice.rollout;
    for (const batch of choice.batches) {
      const waiter = inLine.get(batch[0] as FleetMember);
      void (waiter ? this.answer(waiter, true) : this.launch(batch));
    }
    return choice.wakeAt;
  }

  /** The members that take a slot, or would but for their hold. */
  private get running(): (FleetMember & { holding: boolean })[] {
    const { state, children, line } = this.fleet;
    const holding = new Set(state.steering.holding);
    const inLine = new Set(line.map(({ member }) => member));
    return [...children.values()].flatMap(({ member }) =>
      inLine.has(member) ? [] : { ...member, holding: holding.has(member.index) },
    );
  }

  /** They give up their places, or their room, and are put back. */
  private recall(line: Waiter[]): void {
    const due = line.filter(({ runId }) => !this.recalled.has(runId));
    for (const waiter of due.slice(0, Math.max(SMALL_COMMANDS_PER_TASK - this.launching, 0)))
      void this.answer(waiter, false);
  }

  private async answer({ member, runId }: Waiter, mayGo: boolean): Promise<void> {
    if (mayGo) this.fleet.controls.noteWait({ index: member.index, runId });
    else this.recalled.add(runId);
    this.launching++;
    await answer(this.runOf({ member, runId }), mayGo);
    this.launching--;
    this.changed = true;
  }

  private recallOutOfTurn(ended: FleetMember): void {
    const { state, scoreboard, children, line } = this.fleet;
    if (line.length === 0 || this.calledOff) return;
    const left = state.members.filter(({ index }) => scoreboard.isWaiting(index) || children.has(index));
    const found = outOfTurn(state.settings, ended, {
      running: this.running,
      line: line.map(({ member }) => member),
      left,
    });
    this.recall(line.filter(({ member, wait }) => wait.phase === 'waiting-for-room' && found.includes(member)));
  }

  /** Each member starts as soon as the one before it stands in the server's queue, which keeps their order. */
  private async launch(batch: FleetMember[]): Promise<void> {
    const { fleet } = this;
    this.launching++;
    let answers = true;
    let previous: FleetMember | undefined;
    for (const child of batch.map((member) => fleet.begin(member))) {
      const { member } = child;
      if (this.calledOff || fleet.haltedBecause || batch.some((other) => this.failures.has(other))) {
        fleet.withdraw(member, 'skipped');
      } else if (previous && (fleet.scoreboard.isWaiting(previous.index) || !fleet.calendar.isOpen)) {
        fleet.withdraw(member, 'waiting');
      } else {
        const { runId, ending } = await start(fleet, member);
        child.runId = runId;
        this.settleWhen(child, ending);
        if (runId && answers && member !== batch.at(-1)) answers = await this.untilQueued(child);
      }
      previous = member;
    }
    this.launching--;
    this.changed = true;
  }

  /** False if no worker answers for the child. The lock then orders the rest by their start times. */
  private async untilQueued(child: Child): Promise<boolean> {
    const answer = await until(
      () => condition(() => this.calledOff || !this.fleet.children.has(child.member.index)),
      () => awaitQueued(this.fleet, this.runOf(child)),
    ).catch(() => false);
    return answer !== false;
  }

  private settleWhen({ member }: Child, ending: Promise<MemberEnding>): void {
    void ending.then((ended) => {
      settle(this.fleet, member, ended);
      if (hasFailed(ended) && !this.fleet.scoreboard.isWaiting(member.index)) this.failures.add(member);
      if (ended.disrupted) this.recallOutOfTurn(member);
      this.changed = true;
    });
  }

  private async cancelChildren(): Promise<void> {
    const { fleet } = this;
    show(fleet);
    await condition(() => this.launching === 0);
    // The last first, so that a cancelled holder does not hand the lock to one that is yet to hear.
    const runs = [...fleet.children.values()].reverse().map((child) => this.runOf(child));
    while (runs.length > 0) await Promise.all(runs.splice(0, SMALL_COMMANDS_PER_TASK).map(askToCancel));
    while (fleet.children.size > 0) {
      show(fleet);
      const { size } = fleet.children;
      await condition(() => fleet.children.size < size);
    }
    fleet.scoreboard.skipTheRest();
    show(fleet);
  }

  private runOf({ member, runId = '' }: Child): ChildRun {
    return { workflowId: this.fleet.childId(member), runId };
  }
}

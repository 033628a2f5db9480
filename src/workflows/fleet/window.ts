import { CancellationScope, condition } from '@temporalio/workflow';
import { type ChildRun, type Ending, hasFailed } from '../../model/stored/fleet';
import { pause, stopIfCancelled, until } from '../engine/scopes';
import { reading } from './activities';
import { askToCancel, start, watchInherited } from './children';
import { show } from './display';
import type { Fleet } from './fleet';
import { nextGroups } from './next-groups';
import type { Operation } from './operations';
import type { Child } from './state';

/** With the longest `reason` and `requestedBy`, this many starts still fit in Temporal's 4 MB for one task. */
const STARTS_PER_TASK = 40;
const SMALL_COMMANDS_PER_TASK = 200;

/** Runs the fleet's waiting operations, or their dry runs, a few at a time. It may continue as new. */
export async function slideWindow(fleet: Fleet): Promise<void> {
  // Cancelling is passed on by hand, so that it reaches inherited children as well.
  await CancellationScope.nonCancellable(() => new Window(fleet).slide());
  await stopIfCancelled();
}

class Window {
  /** Groups of which some member has yet to start. */
  private launching = 0;
  private changed = false;
  private readonly failures = new Set<number>();

  constructor(private readonly fleet: Fleet) {}

  async slide(): Promise<void> {
    const { fleet } = this;
    const { steering } = fleet.controls;
    await this.inherit();
    while (!this.calledOff) {
      const mayStart = !fleet.halted && fleet.ledger.counts.waiting > 0;
      if (!mayStart && fleet.children.size === 0) return;
      const { historyIsFull } = fleet;
      if (historyIsFull && this.launching === 0) await fleet.continueAsNew();
      if (mayStart && !steering.paused && !historyIsFull) this.fill();
      show(fleet);

      const { paused } = steering;
      this.changed = false;
      await condition(
        () => this.changed || this.calledOff || paused !== steering.paused || historyIsFull !== fleet.historyIsFull,
      );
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
      this.settleWhen(child, watchInherited(this.runOf(child)));
    }
    fleet.noteReady();
  }

  private fill(): void {
    const { operations, ledger, children, settings, stage } = this.fleet;
    const slots = settings.concurrency - children.size;
    const groups = STARTS_PER_TASK - this.launching;
    if (slots <= 0 || groups <= 0) return;
    const isWaiting = (index: number): boolean => ledger.isWaiting(index);
    if (stage === 'planning') {
      // Dry runs only read, so they need no order.
      const next = operations.filter(({ index }) => isWaiting(index)).slice(0, Math.min(slots, groups));
      for (const operation of next) void this.launch([operation]);
      return;
    }
    const busyServers = new Set([...children.values()].map(({ server }) => server));
    for (const group of nextGroups(operations, isWaiting, { slots, groups, busyServers })) void this.launch(group);
  }

  /** Each member starts as soon as the one before it stands in the server's queue, which keeps their order. */
  private async launch(group: Operation[]): Promise<void> {
    const { fleet } = this;
    this.launching++;
    const members = group.map((operation): [Operation, Child] => {
      const { index, server, workflow } = operation;
      const child = { index, server, workflow };
      fleet.children.set(index, child);
      fleet.ledger.mark(index, 'running');
      return [operation, child];
    });

    let answers = true;
    for (const [operation, child] of members) {
      if (this.calledOff || fleet.halted || group.some(({ index }) => this.failures.has(index))) {
        fleet.children.delete(child.index);
        fleet.ledger.mark(child.index, 'skipped');
        continue;
      }
      const { runId, ending } = await start(fleet, operation);
      child.runId = runId;
      this.settleWhen(child, ending);
      if (runId && answers && operation !== group.at(-1)) answers = await this.untilQueued(child);
    }
    this.launching--;
    this.changed = true;
  }

  /** False if no worker answers for the child. The lock then orders the rest by their start times. */
  private async untilQueued(child: Child): Promise<boolean> {
    const context = this.runOf(child);
    const answer = await until(
      () => condition(() => this.calledOff || !this.fleet.children.has(child.index)),
      () => reading(`Let ${context.workflowId} queue first`).awaitQueued(context),
    ).catch(() => false);
    return answer !== false;
  }

  private settleWhen(child: Child, ending: Promise<Ending>): void {
    void ending.then((ended) => {
      this.fleet.settle(child, ended);
      if (hasFailed(ended)) this.failures.add(child.index);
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
    fleet.ledger.skipTheRest();
    show(fleet);
  }

  private runOf(child: Child): ChildRun {
    return { workflowId: this.fleet.childId(child), runId: child.runId ?? '' };
  }
}

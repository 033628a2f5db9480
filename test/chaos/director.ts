import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import type { Status } from '../../src/contract/messages';
import { eventually } from '../support/eventually';
import type { Mishap, Plan, PlannedOperation, PlannedStory } from './plan';
import { type Stage, TASK_QUEUE } from './stage';
import type { Tally } from './tally';

/** A machine that is swamped tests nothing, so a quick story makes room for more, and a slow one for fewer. */
const storiesAtOnce = { fewest: 4, most: 40, now: 5 };
const QUICK_STORY_MS = 20_000;
/** Above the longest wait that Rackhand has by design: a lock's, for the write of a holder that died with its worker. */
const STUCK_AFTER_MS = 200_000;
/** A damaged build need not finish for its checker to notice. */
const BRIEF_STUCK_AFTER_MS = 20_000;
const UNKNOWN_STATE_MS = 1200;
const CLOSE_EVENT_ONLY = 2;

/** Plays a plan on a stage: starts the operations, and brings about their mishaps and the outages. */
export class Director {
  private lastProgressAt = Date.now();
  private storiesOpen = 0;
  private allBegun = false;
  private readonly open = new Set<string>();
  private ended = 0;
  private faultsOn = true;
  private dismissed = false;
  private readonly mishaps: Promise<unknown>[] = [];

  constructor(
    private readonly stage: Stage,
    private readonly plan: Plan,
    private readonly faults: Tally,
    private readonly brief = false,
  ) {}

  /** Returns when the faults have stopped, which is while the last operations still run. */
  async play() {
    const total = this.plan.stories.flatMap(({ operations }) => operations).length;
    const progress = (share: number) => this.until(() => this.ended >= total * share);
    void this.beginStories();
    for (const { kind, at } of this.plan.outages) {
      await progress(at);
      this.faults.add(kind);
      await (kind === 'kill worker' ? this.stage.killWorker() : this.stage.restartServer());
    }
    await progress(0.85);
    await this.until(() => this.allBegun);
    this.faultsOn = false;
    await Promise.all(this.mishaps);
    this.lastProgressAt = Date.now();
  }

  /** Resolves once every workflow of the plan has ended, or none has for a long time. */
  finished() {
    return this.until(() => this.allBegun && this.storiesOpen === 0);
  }

  get isStuck() {
    return Date.now() - this.lastProgressAt > (this.brief ? BRIEF_STUCK_AFTER_MS : STUCK_AFTER_MS);
  }

  dismiss() {
    this.dismissed = true;
  }

  private async beginStories() {
    for (const story of this.plan.stories) {
      await this.until(() => this.storiesOpen < storiesAtOnce.now);
      if (this.isStuck) return;
      const began = Date.now();
      this.storiesOpen++;
      void this.tell(story).then(() => {
        const { fewest, most, now } = storiesAtOnce;
        storiesAtOnce.now = Math.min(Math.max(now + (Date.now() - began < QUICK_STORY_MS ? 2 : -1), fewest), most);
        this.storiesOpen--;
      });
    }
    this.allBegun = true;
  }

  private async tell(story: PlannedStory) {
    const endings: Promise<void>[] = [];
    let manager: { workflowId: string; ending: Promise<void> } | undefined;
    for (const operation of story.operations) {
      await sleep(operation.gapMs);
      await this.start(operation);
      const { workflowId, mishap } = operation;
      const ending = this.awaitEnd(workflowId);
      if (mishap) this.schedule(story, workflowId, mishap, ending);
      if (operation.workflow === 'manageHost') manager = { workflowId, ending };
      else endings.push(ending);
    }
    await Promise.all(endings);
    if (manager) await Promise.all([this.retire(manager.workflowId), manager.ending]);
  }

  private async start({ workflow, workflowId, input }: PlannedOperation) {
    const options = { workflowId, args: [input], taskQueue: TASK_QUEUE };
    await this.insist(() =>
      this.stage.client.workflow.start(workflow, { ...options, workflowIdReusePolicy: 'REJECT_DUPLICATE' }),
    );
    this.open.add(workflowId);
  }

  private async awaitEnd(workflowId: string) {
    const { workflowService } = this.stage.client;
    const request = { namespace: 'default', execution: { workflowId }, waitNewEvent: true };
    while (!this.dismissed) {
      const reply = await workflowService
        .getWorkflowExecutionHistory({ ...request, historyEventFilterType: CLOSE_EVENT_ONLY })
        .catch(() => sleep(200));
      const [last] = reply?.history?.events ?? [];
      if (last && !last.workflowExecutionContinuedAsNewEventAttributes) break;
    }
    this.open.delete(workflowId);
    this.ended++;
    this.lastProgressAt = Date.now();
  }

  /** A manager never ends by itself. It must come to rest, and is then cancelled. */
  private async retire(workflowId: string) {
    const handle = this.stage.client.workflow.getHandle(workflowId);
    while (this.open.has(workflowId) && !this.dismissed) {
      const status = await handle.query<Status>('status').catch(() => undefined);
      if (status?.phase === 'steady' || status?.phase === 'resting') return void this.insist(() => handle.cancel());
      await sleep(1000);
    }
  }

  private schedule(story: PlannedStory, workflowId: string, mishap: Mishap, ending: Promise<void>) {
    const due = mishap.after === 'write' && story.ids.length > 0 ? this.nextWrite(story, ending) : Promise.resolve();
    void due.then(async () => {
      await sleep(mishap.delayMs);
      if (this.faultsOn && this.open.has(workflowId)) this.mishaps.push(this.befall(story, workflowId, mishap.kind));
    });
  }

  private nextWrite({ ids }: PlannedStory, ending: Promise<void>) {
    return new Promise<void>((resolve) => {
      // A rule that never matches sees each request as it arrives, while the write is still in flight.
      const where = ({ resource = '' }) => (ids.includes(resource) && resolve(), false);
      const rule = this.stage.sandbox.faults.inject({ write: true, where }, { kind: 'drop' });
      void ending.then(() => rule.remove()).then(resolve);
    });
  }

  private async befall(story: PlannedStory, workflowId: string, kind: Mishap['kind']) {
    const { workflow } = this.stage.client;
    const terminate = async (ids: string[]) => {
      const done = await Promise.all(ids.map((id) => this.insist(() => workflow.getHandle(id).terminate('chaos'))));
      return done.includes(true);
    };
    const locks = story.ids.map((id) => this.stage.lockId(story.cloud, id));
    const users = story.operations.map((each) => each.workflowId).filter((id) => this.open.has(id));
    const strikes = {
      cancel: () => this.insist(() => workflow.getHandle(workflowId).cancel()),
      terminate: () => terminate([workflowId]),
      'terminate lock': () => terminate(locks),
      'terminate lock and users': () => terminate([...users, ...locks]),
      'unknown state': async () => {
        const restore = story.obscure?.();
        await sleep(UNKNOWN_STATE_MS);
        restore?.();
        return restore !== undefined;
      },
    };
    if (await strikes[kind]()) this.faults.add(kind);
  }

  /** Outlasts a restart of the server. False if the workflow was not there, or was there already. */
  private async insist(call: () => Promise<unknown>) {
    const { done } = await eventually(
      async () => {
        try {
          return { done: !this.dismissed && (await call(), true) };
        } catch (error) {
          const isAnswer = [WorkflowNotFoundError, WorkflowExecutionAlreadyStartedError].some(
            (t) => error instanceof t,
          );
          if (isAnswer) return { done: false };
          throw error;
        }
      },
      'Temporal to take a request',
      180_000,
    );
    return done;
  }

  private async until(condition: () => boolean) {
    while (!condition() && !this.isStuck) await sleep(50);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { FleetPlan } from '../../src/contract/fleet';
import type { Status } from '../../src/contract/messages';
import { eventually } from '../support/eventually';
import type { Mishap, Plan, PlannedOperation, PlannedStory } from './plan';
import { MAX_LAG_MS } from './provider-faults';
import { type Stage, TASK_QUEUE } from './stage';
import type { Manager } from './stories/story';
import { reset, sendMalformedSignals } from './strikes';
import type { Tally } from './tally';

/** A machine that is swamped tests nothing, so a quick story makes room for more, and a slow one for fewer. */
const storiesAtOnce = { fewest: 4, most: 40, now: 5 };
const QUICK_STORY_MS = 20_000;
/** Above the longest wait that Rackhand has by design: for a watch, and then a write, that died with their worker. */
const STUCK_AFTER_MS = 240_000;
/** A damaged build need not finish for its checker to notice. */
const BRIEF_STUCK_AFTER_MS = 20_000;
const UNKNOWN_STATE_MS = 1200;
const CLOSE_EVENT_ONLY = 2;
const ANSWERS = [WorkflowNotFoundError, WorkflowExecutionAlreadyStartedError, WorkflowUpdateFailedError];
const outages = {
  'kill worker': 'killWorker',
  'freeze worker': 'freezeWorker',
  'restart Temporal': 'restartServer',
} as const;

/** A plan as its approver read it. */
export interface Approval {
  plan: FleetPlan;
  readAt: number;
  sentAt: number;
}

/** Plays a plan on a stage: starts the operations, and brings about their mishaps and the outages. */
export class Director {
  /** By the fleet's workflow ID. */
  readonly approvals = new Map<string, Approval>();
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
      await this.stage[outages[kind]]();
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
    let retire: (() => Promise<unknown>) | undefined;
    for (const operation of story.operations) {
      await sleep(operation.gapMs);
      await this.start(operation);
      const { workflowId, mishap } = operation;
      const ending = this.awaitEnd(workflowId);
      if (mishap) this.schedule(story, workflowId, mishap, ending);
      if (operation.decision) void this.decide(story, operation);
      if (operation.workflow === 'manageHost') {
        const power = this.steer(workflowId, story.manager!);
        retire = async () => Promise.all([this.retire(workflowId, story.manager!, await power), ending]);
      } else endings.push(ending);
    }
    await Promise.all(endings);
    await retire?.();
  }

  private async start({ workflow, workflowId, input, runTimeoutMs }: PlannedOperation) {
    const retried = { workflowRunTimeout: runTimeoutMs, retry: { initialInterval: 100, maximumAttempts: 3 } };
    const options = { workflowId, args: [input], taskQueue: TASK_QUEUE, ...(runTimeoutMs ? retried : {}) };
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
      const handedOn =
        last?.workflowExecutionContinuedAsNewEventAttributes ?? last?.workflowExecutionTimedOutEventAttributes;
      if (last && !handedOn?.newExecutionRunId) break;
    }
    this.open.delete(workflowId);
    this.ended++;
    this.lastProgressAt = Date.now();
  }

  /** Reads the plan, lets the cloud change, approves some other plan, and then decides. */
  private async decide({ drift }: PlannedStory, { workflowId, decision }: PlannedOperation) {
    const handle = this.stage.client.workflow.getHandle(workflowId);
    if (!(await this.reaches(workflowId, ({ phase }) => phase === 'awaiting-approval'))) return;
    let plan: FleetPlan | undefined;
    await this.insist(async () => (plan = await handle.query<FleetPlan>('plan')));
    if (!plan) return;
    const readAt = Date.now();
    await this.insist(() => handle.signal('approve', { planId: 'another' }));
    drift?.();
    if (drift) this.faults.add('change before approval');
    await sleep(MAX_LAG_MS);
    if (decision === 'approve') this.approvals.set(workflowId, { plan, readAt, sentAt: Date.now() });
    await this.insist(() => handle.signal(decision!, { planId: plan!.planId }));
  }

  /** Sends the changes, of which some are refused, and returns the power that the manager is to hold after them. */
  private async steer(workflowId: string, { input, changes }: Manager) {
    const handle = this.stage.client.workflow.getHandle(workflowId);
    let { power } = input.desired;
    for (const [place, change] of changes.entries()) {
      await sleep(place * 1000 + 300);
      await this.insist(async () => {
        const options = { args: [change] as [unknown], updateId: `change-${place}` };
        ({ power } = await handle.executeUpdate<{ power: string }, [unknown]>('setDesired', options));
      });
    }
    return power;
  }

  /** A manager must come to rest with the power as desired. Then it is cancelled, or ends on finding another tenant. */
  private async retire(workflowId: string, { hasPower, missTeardown }: Manager, power: string) {
    const status = await this.reaches(
      workflowId,
      ({ phase }) => phase === 'resting' || (phase === 'steady' && hasPower(power)),
    );
    if (status?.phase === 'steady' && missTeardown?.()) this.faults.add('missed teardown');
    else await this.insist(() => this.stage.client.workflow.getHandle(workflowId).cancel());
  }

  /** Returns nothing if the workflow ends first. */
  private async reaches(workflowId: string, isThere: (status: Status) => boolean) {
    const handle = this.stage.client.workflow.getHandle(workflowId);
    while (this.open.has(workflowId) && !this.dismissed) {
      const status = await handle.query<Status>('status').catch(() => undefined);
      if (status && isThere(status)) return status;
      await sleep(1000);
    }
    return undefined;
  }

  private schedule(story: PlannedStory, workflowId: string, mishap: Mishap, ending: Promise<void>) {
    const due =
      mishap.after === 'end'
        ? ending
        : mishap.after === 'write' && story.ids.length > 0
          ? this.nextWrite(story, ending)
          : Promise.resolve();
    void due.then(async () => {
      await sleep(mishap.delayMs);
      const isThere = mishap.after === 'end' || this.open.has(workflowId);
      if (this.faultsOn && isThere) this.mishaps.push(this.befall(story, workflowId, mishap));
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

  private async befall(story: PlannedStory, workflowId: string, { kind, share = 0 }: Mishap) {
    const { client } = this.stage;
    const { workflow } = client;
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
      // These are not repeated after an outage, since the first try may have got through.
      reset: () => reset(client, workflowId, share).catch(() => false),
      'malformed signals': async () => {
        const sent = await Promise.allSettled(
          [workflowId, ...locks].map((id) => sendMalformedSignals(client, id, share)),
        );
        return sent.some(({ status }) => status === 'fulfilled');
      },
      'unknown state': async () => {
        const restore = story.obscure?.();
        await sleep(UNKNOWN_STATE_MS);
        restore?.();
        return restore !== undefined;
      },
    };
    if (await strikes[kind]()) this.faults.add(kind);
  }

  /** Outlasts a restart of the server. False if the workflow was not there, was there already, or refused. */
  private async insist(call: () => Promise<unknown>) {
    const { done } = await eventually(
      async () => {
        try {
          return { done: !this.dismissed && (await call(), true) };
        } catch (error) {
          if (ANSWERS.some((type) => error instanceof type)) return { done: false };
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

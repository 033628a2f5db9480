import { setTimeout as sleep } from 'node:timers/promises';
import {
  QueryNotRegisteredError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { FleetPlan } from '../../src/contract/fleet';
import type { Status } from '../../src/contract/messages';
import { eventually } from '../support/eventually';
import type { Operator } from './operator';
import type { Breakdown, Mishap, Outage, Plan, PlannedOperation, PlannedStory } from './plan';
import { MAX_LAG_MS } from './provider-faults';
import { type Stage, TASK_QUEUE } from './stage';
import type { Manager } from './stories/story';
import { reset, resetIfRunning, sendMalformedSignals } from './strikes';
import type { Tally } from './tally';
import { WINDOW_PATIENCE_MS, windowFor } from './windows';

/** A machine that is swamped tests nothing, so a quick story makes room for more, and a slow one for fewer. */
const storiesAtOnce = { fewest: 4, most: 40, now: 5 };
const QUICK_STORY_MS = 8000;
/** Above the longest wait that Rackhand has by design: for a watch, and then a write, that died with their worker. */
const STUCK_AFTER_MS = 240_000;
const FREEZE_MS = 4000;
const SUPERVISION_MS = 3000;
const UNKNOWN_STATE_MS = 1200;
const CLOSE_EVENT_ONLY = 2;
const ANSWERS = [WorkflowNotFoundError, WorkflowExecutionAlreadyStartedError, WorkflowUpdateFailedError];
/** Each makes a site's fleet another job. */
const OTHER_JOBS = [{ concurrency: 7 }, { maxFailures: 0 }, { cooldown: '1s' }, { canary: 2 }];

/** A plan as its approver read it. */
export interface Approval {
  plan: FleetPlan;
  readAt: number;
  sentAt: number;
  /** A dry run of the same fleet with one change. */
  otherJob?: { change: object; planId?: string };
}

/** A fleet that has just been reset may have no plan yet. */
function unlessUnplanned(error: unknown) {
  if (error instanceof QueryNotRegisteredError) return undefined;
  throw error;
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
    private readonly operator: Operator,
    private readonly plan: Plan,
    private readonly faults: Tally,
  ) {}

  /** Returns when the faults have stopped, which is while the last operations still run. */
  async play() {
    const total = this.plan.stories.flatMap(({ operations }) => operations).length;
    const progress = (share: number) => this.until(() => this.ended >= total * share);
    void this.beginStories();
    for (const outage of this.plan.outages) {
      await progress(outage.at);
      this.faults.add(outage.kind);
      await this.bringAbout(outage);
    }
    await progress(0.85);
    await this.until(() => this.allBegun);
    // A fixed story's mishaps always happen.
    this.faultsOn = this.plan.outages.length === 0;
    await Promise.all(this.mishaps);
    this.lastProgressAt = Date.now();
  }

  /** Resolves once every workflow of the plan has ended, or none has for a long time. */
  async finished() {
    await this.until(() => this.allBegun && this.storiesOpen === 0);
    await Promise.all(this.mishaps);
  }

  get isStuck() {
    return Date.now() - this.lastProgressAt > STUCK_AFTER_MS;
  }

  dismiss() {
    this.dismissed = true;
  }

  private bringAbout({ kind, cloud }: Outage) {
    const { stage, operator } = this;
    if (kind === 'kill worker') return stage.killWorker(() => Promise.all([operator.list(), this.queryAll()]));
    if (kind === 'freeze') return operator.freeze(cloud, () => sleep(FREEZE_MS));
    return kind === 'freeze worker' ? stage.freezeWorker() : stage.restartServer();
  }

  /** A query makes a worker replay a run that it does not have, and then go on with it. */
  private queryAll() {
    this.faults.add('query during a restart', this.open.size);
    return Promise.allSettled([...this.open].map((id) => this.stage.client.workflow.getHandle(id).query('status')));
  }

  private async beginStories() {
    for (const story of this.plan.stories) {
      await this.until(() => this.storiesOpen < storiesAtOnce.now || this.plan.outages.length === 0);
      if (this.isStuck) return;
      const began = Date.now();
      this.storiesOpen++;
      void (story.isFrozen ? this.tellFrozen(story) : this.tell(story)).then(() => {
        const { fewest, most, now } = storiesAtOnce;
        // A site is slow by nature, and a fixed story meets no load.
        const step = story.requests ? 0 : Date.now() - began < QUICK_STORY_MS ? 2 : -1;
        storiesAtOnce.now = Math.min(Math.max(now + step, fewest), most);
        this.storiesOpen--;
      });
    }
    this.allBegun = true;
  }

  private async tellFrozen(story: PlannedStory) {
    const [operation] = story.operations;
    await this.operator.freeze(story.cloud, async () => {
      await this.start(operation!);
      const ending = this.awaitEnd(operation!.workflowId);
      await Promise.race([ending, this.reaches(operation!.workflowId, ({ phase }) => phase === 'frozen')]);
    });
  }

  private async tell(story: PlannedStory) {
    for (const breakdown of story.breakdowns) void this.breakDown(story, breakdown);
    const endings: Promise<void>[] = [];
    let retire: (() => Promise<unknown>) | undefined;
    for (const operation of story.operations) {
      await sleep(operation.gapMs);
      await this.start(operation);
      const { workflowId, mishap } = operation;
      const ending = this.awaitEnd(workflowId);
      if (mishap) this.schedule(story, workflowId, mishap, ending);
      if (operation.workflow === 'runFleet') void this.supervise(story, operation);
      if (operation.onWait)
        void this.reaches(workflowId, ({ phase }) => phase === 'waiting-for-room').then(operation.onWait);
      if (operation.workflow === 'manageHost') {
        const power = this.steer(workflowId, story.manager!);
        retire = async () => Promise.all([this.retire(workflowId, story.manager!, await power), ending]);
      } else endings.push(ending);
    }
    await Promise.all(endings);
    await retire?.();
  }

  private async start({ workflow, workflowId, input: given, runTimeoutMs, window }: PlannedOperation) {
    const input = window ? { ...given, maintenanceWindow: windowFor(window, Date.now()) } : given;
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
      const mayBeReset = last?.workflowExecutionTerminatedEventAttributes;
      const latest =
        mayBeReset &&
        (await this.stage.client.workflow
          .getHandle(workflowId)
          .describe()
          .catch(() => null));
      if (last && !handedOn?.newExecutionRunId && (!mayBeReset || latest?.closeTime)) break;
    }
    this.open.delete(workflowId);
    this.ended++;
    this.lastProgressAt = Date.now();
  }

  /** Decides on its plan, and ends a fleet that waits for a person or for another day. */
  private async supervise(story: PlannedStory, operation: PlannedOperation) {
    const { workflowId, decision, window, mishap } = operation;
    const handle = this.stage.client.workflow.getHandle(workflowId);
    if (decision) await this.decide(story, operation);
    const isStranded = ({ phase, nextWindowAt, fleet }: Status) =>
      (phase === 'outside-window' && Date.parse(nextWindowAt ?? '') > Date.now() + WINDOW_PATIENCE_MS) ||
      // Only a site's machines are mended.
      (phase === 'waiting-for-room' && !story.site && fleet!.failed > 0) ||
      // A reset has made another plan.
      phase === 'awaiting-approval';
    const mayStrand = window || story.fleet || (decision && mishap?.kind === 'reset');
    while (mayStrand) {
      await sleep(SUPERVISION_MS);
      const status = await this.reaches(workflowId, isStranded, SUPERVISION_MS);
      if (!status) return;
      await this.insist(() => (status.phase === 'awaiting-approval' ? handle.signal('reject') : handle.cancel()));
    }
  }

  /** Reads the plan, approves some other plan, lets the cloud change, and then decides. */
  private async decide({ drift, site }: PlannedStory, operation: PlannedOperation) {
    const { workflowId, decision } = operation;
    const handle = this.stage.client.workflow.getHandle(workflowId);
    if (!(await this.reaches(workflowId, ({ phase }) => phase === 'awaiting-approval'))) return;
    let plan: FleetPlan | undefined;
    await this.insist(async () => (plan = await handle.query<FleetPlan>('plan').catch(unlessUnplanned)));
    if (!plan) return;
    const readAt = Date.now();
    const otherJob = site && (await this.planOtherJob(operation));
    await this.insist(() => handle.signal('approve', { planId: otherJob?.planId ?? 'another' }));
    if (site?.editsCommand) this.stage.editCommand(site.name);
    drift?.();
    if (drift) this.faults.add('change before approval');
    await sleep(MAX_LAG_MS);
    if (decision === 'approve') this.approvals.set(workflowId, { plan, readAt, sentAt: Date.now(), otherJob });
    await this.insist(() => handle.signal(decision!, { planId: plan!.planId }));
  }

  private async planOtherJob({ workflow, workflowId, input }: PlannedOperation) {
    const change = OTHER_JOBS[this.approvals.size % OTHER_JOBS.length]!;
    const twin = `twin-${workflowId}-plan`;
    const dryRun = { ...input, ...change, requireApproval: false, dryRun: true };
    await this.start({ workflow, workflowId: twin, input: dryRun, gapMs: 0 });
    const result = await this.stage.client.workflow
      .getHandle(twin)
      .result()
      .catch(() => undefined);
    this.open.delete(twin);
    return { change, planId: result?.planId as string | undefined };
  }

  private async breakDown({ site, ids }: PlannedStory, { when, id, delayMs, lastsMs }: Breakdown) {
    const machine = when === 'before' ? id : await this.nextBoot(ids);
    if (delayMs > 0) await sleep(delayMs);
    const mend = this.faultsOn ? site!.breakDown(machine) : undefined;
    if (!mend) return;
    this.faults.add(`breakdown ${when} its turn`);
    this.mishaps.push(sleep(lastsMs).then(() => this.until(mend)));
  }

  private nextBoot(ids: string[]) {
    return new Promise<string>((resolve) => {
      const stop = this.stage.sandbox.journal.listen((record) => {
        const hasBooted = record.kind === 'change' && record.field === 'power' && record.to === 'on';
        if (!hasBooted || record.cause === 'mended' || !ids.includes(record.resource)) return;
        stop();
        setImmediate(resolve, record.resource);
      });
    });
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
  private async reaches(workflowId: string, isThere: (status: Status) => boolean, gapMs = 1000) {
    const handle = this.stage.client.workflow.getHandle(workflowId);
    while (this.open.has(workflowId) && !this.dismissed) {
      const status = await handle.query<Status>('status').catch(() => undefined);
      if (status && isThere(status)) return status;
      await sleep(gapMs);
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
      if (mishap.delayMs > 0) await sleep(mishap.delayMs);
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
    const ledger = this.stage.ledgerId(story.cloud);
    const users = story.operations.map((each) => each.workflowId).filter((id) => this.open.has(id));
    const strikes = {
      cancel: () => this.insist(() => workflow.getHandle(workflowId).cancel()),
      terminate: () => terminate([workflowId]),
      'terminate lock': () => terminate(locks),
      'terminate lock and users': () => terminate([...users, ...locks]),
      'terminate ledger': () => terminate([ledger]),
      // These are not repeated after an outage, since the first try may have got through.
      reset: () => reset(client, workflowId, share).catch(() => false),
      'reset ledger': () => resetIfRunning(client, ledger, share).catch(() => false),
      'malformed signals': async () => {
        const sent = await Promise.allSettled(
          [workflowId, ledger, ...locks].map((id) => sendMalformedSignals(client, id, share)),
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

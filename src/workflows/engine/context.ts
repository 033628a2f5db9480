import { CancellationScope, setHandler, workflowInfo } from '@temporalio/workflow';
import { retryNowSignal } from '../../contract/messages';
import type { Location } from '../../contract/results';
import { type RetryPolicy, serverRetry } from '../../model/backoff';
import { definitionOf } from '../../model/goals';
import type { ValidateRequest, Validation } from '../../model/stored/activities';
import type { Goal } from '../../model/stored/goal';
import type { Clearance } from '../../model/stored/hold-back';
import type { Caller, LockUpdate } from '../../model/stored/lock';
import type { Observation, SentSteps } from '../../model/stored/observation';
import type { Reporting } from '../../model/stored/reporting';
import type { Parsed, WorkflowName } from '../../operations/schemas';
import { type Change, includes, type Release, releaseOfRun } from '../replay/changes';
import { withoutOutcomeAttributes } from '../replay/search-attributes';
import { locally, provider, type Reads } from './activities';
import { Clock } from './clock';
import { Evidence } from './evidence';
import { type FailedAttempt, reportingIn } from './failures';
import type { Gate } from './gate';
import { Notifier } from './notifier';
import { Progress } from './progress';
import { Report, type Subject } from './report';
import { Room } from './room';

/** What reconciling needs of the lock that it runs under. The lock reconciles too, so only this is shared. */
export interface HeldLock {
  readonly lockId: string;
  readonly ticket: string;
  /** The lock has stopped the server and owes it a start. */
  readonly serverDown: boolean;
  /** Whether this run should give way to a teardown at its next backoff or abortable wait. */
  readonly superseded: boolean;
  supersededFromNow(): () => boolean;
  stopServer(serverId: string, clearance: Clearance): Promise<FailedAttempt | undefined>;
  startServer(): Promise<void>;
  receive(update: LockUpdate): void;
}

/** Pushed before the step that it undoes, since a call that got no answer may have landed. */
export type Undo = (failure: { error: unknown } | undefined) => Promise<void>;

/** Owned by `withLock`. */
interface Locks {
  /** The innermost lock that the run holds. */
  held?: HeldLock;
  /** Every lock that it holds or waits for, by its ticket's number. */
  readonly byNumber: Map<number, Pick<HeldLock, 'lockId' | 'receive'>>;
  ticketsIssued: number;
}

/** Owned by `reconcile`. */
interface Retry {
  policy: RetryPolicy;
  /** The signal `retryNow` has come since the last failed attempt. */
  requested: boolean;
}

/** What the steps of one workflow run share. */
export class Context {
  readonly clock = new Clock();
  readonly progress = new Progress();
  readonly evidence = new Evidence(this.progress);
  readonly report = new Report(this.progress, this.evidence);
  readonly notifier = new Notifier(this.progress, this.evidence);
  readonly locks: Locks = { byNumber: new Map(), ticketsIssued: 0 };
  readonly retry: Retry = { policy: serverRetry, requested: false };
  readonly reads: Reads = { begun: 0, pending: new Map() };
  readonly undo: Undo[] = [];
  readonly room: Room = new Room(this);
  caller: Caller = { cloud: '' };
  ignoresFreeze = false;
  /** When the run was asked to begin, after any start delay. It orders the queue, and the deadline counts from it. */
  since = workflowInfo().startTime.getTime() + (workflowInfo().cronScheduleToScheduleInterval ?? 0);
  /** The run that checked the input. It is not the original one if the workflow was reset to its start. */
  checkedBy?: string;
  private readonly rootScope = CancellationScope.current();

  constructor(private release?: Release) {
    setHandler(retryNowSignal, () => void (this.retry.requested = true), { description: 'End a backoff at once' });
  }

  /** A run keeps the commands of the release that began it, so that its history replays. */
  has(change: Change): boolean {
    return includes((this.release ??= releaseOfRun()), change);
  }

  /** Whether somebody cancelled the workflow, as opposed to its deadline passing. */
  get cancelled(): boolean {
    return this.rootScope.consideredCancelled;
  }

  /** The fields that every result carries. */
  get where(): Location & { cloud: string } {
    return { cloud: this.caller.cloud, ...this.evidence.location };
  }

  /** Goes with each write and command. */
  get clearance(): Clearance {
    const { evidence, ignoresFreeze: ignoreFreeze, caller, room } = this;
    return { isUnderWay: evidence.isUnderWay, ignoreFreeze, ownCloud: caller.cloud, ...room.clearance };
  }

  actFor({ cloud, reason, requestedBy, approvedBy }: Caller): void {
    this.caller = this.progress.caller = { cloud, reason, requestedBy, approvedBy };
  }

  /** Says what the run does, such as "terminate server 1234", and to what. */
  about(title: string, subject: Subject): void {
    this.progress.title = title;
    this.report.subject = { ...this.report.subject, ...subject };
    this.progress.concerns(subject.serverId, subject.volumeId, subject.hostId, subject.reservationId);
  }

  async validateInput<Name extends WorkflowName>(
    workflow: Name,
    args: unknown[],
    accepted: boolean,
  ): Promise<Parsed<Name>> {
    const valid = await locally('Check the input', (activities) =>
      activities.checkInput({ workflow, args, accepted }),
    ).catch((error: unknown) => this.refuseInput(args[0], error));
    this.checkedBy = valid.runId;
    this.clock.record(valid.checkedAt);
    this.actFor(valid.input as Caller);
    this.reportTo(valid, valid.input as { dryRun?: boolean });
    return valid.input as Parsed<Name>;
  }

  reportTo({ searchAttributes, notify }: Reporting, { dryRun }: { dryRun?: unknown }): void {
    const { progress } = this;
    progress.dryRun = dryRun === true;
    progress.index.registered = this.has('reporting') ? searchAttributes : withoutOutcomeAttributes(searchAttributes);
    this.notifier.webhooks = this.has('reporting') ? notify : undefined;
  }

  /** Rethrows, having made the run findable by whatever can be read of its input. */
  refuseInput(input: unknown, error: unknown): never {
    const given = (input ?? {}) as Record<string, unknown>;
    const text = (key: string): string | undefined => (typeof given[key] === 'string' ? given[key].trim() : undefined);
    const reporting = reportingIn(error);
    if (reporting && this.has('reporting')) {
      this.reportTo(reporting, given);
      this.progress.caller = { cloud: text('cloud')?.slice(0, 255) ?? '' };
      this.progress.concerns(...['serverId', 'hostId', 'volumeId'].map(text));
    }
    throw error;
  }

  /** Refuses, before any provider call, what can never work. */
  async validate(request: Omit<ValidateRequest, 'cloud'>): Promise<Validation> {
    const validation = await locally('Check that the cloud offers this', (activities) =>
      activities.checkOperation({ cloud: this.caller.cloud, ...request }),
    );
    this.progress.concerns(validation.canonicalId);
    return validation;
  }

  /** `cloud` is for a goal on another cloud than the run's own, as a hook's is. */
  async observe(goal: Goal, gate: Gate, cloud = this.caller.cloud, trail: SentSteps = []): Promise<Observation> {
    const { noun } = definitionOf(goal);
    const request = { cloud, goal, trail, consent: gate.consent, ...(this.isTarget(goal) && gate.expectation) };
    this.progress.set({ activity: `Reading ${noun}` });
    return this.saw(await provider(this, this.progress.named(`Read ${noun}`)).observe(request), goal);
  }

  saw(observation: Observation, goal: Goal): Observation {
    const { evidence, progress } = this;
    const { facts } = observation;
    progress.saw(observation);
    const { target } = definitionOf(goal);
    if (target.kind === 'other') return observation;
    if (this.has('reporting') && facts.exists) progress.met(target.id, facts);
    progress.lastObservation = observation;
    evidence.location = { ...evidence.location, ...facts.location };
    if (evidence.target && this.isTarget(goal)) {
      const { id, name } = evidence.target;
      evidence.target = { ...evidence.target, id: (facts.exists && facts.id) || id, name: facts.name || name, facts };
      if (this.has('reporting')) progress.knownAs(evidence.target);
    }
    return observation;
  }

  private isTarget(goal: Goal): boolean {
    return definitionOf(goal).target.kind === this.evidence.target?.kind;
  }
}

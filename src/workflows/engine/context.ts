import { CancellationScope, setHandler, workflowInfo } from '@temporalio/workflow';
import type { FailureDetails } from '../../contract/failures';
import { retryNowSignal } from '../../contract/messages';
import type { Location } from '../../contract/results';
import { type RetryPolicy, serverRetry } from '../../model/backoff';
import type { ValidateRequest, Validation } from '../../model/stored/activities';
import type { Goal } from '../../model/stored/goal';
import type { Caller, LockUpdate } from '../../model/stored/lock';
import type { Observation, SentSteps } from '../../model/stored/observation';
import { locally, provider } from './activities';
import type { FailedAttempt } from './failures';
import { definitionOf } from '../../model/goals';
import { Progress } from './progress';

export type Subject = Pick<FailureDetails, 'serverId' | 'volumeId' | 'hostId' | 'reservationId'>;

/** What reconciling needs of the lock that it runs under. The lock reconciles too, so only this is shared. */
export interface HeldLock {
  readonly lockId: string;
  /** The lock has stopped the server and owes it a start. */
  readonly serverDown: boolean;
  /** Whether this run should give way to a teardown at its next backoff or abortable wait. */
  readonly superseded: boolean;
  supersededFromNow(): () => boolean;
  stopServer(serverId: string): Promise<FailedAttempt | undefined>;
  startServer(): Promise<void>;
  receive(update: LockUpdate): void;
}

/** Owned by `withLock`. */
interface Locks {
  /** The innermost lock that the run holds. */
  held?: HeldLock;
  /** Every lock that it holds or waits for. */
  readonly byTicket: Map<string, HeldLock>;
  ticketsIssued: number;
}

/** Owned by `reconcile`. */
interface Retry {
  policy: RetryPolicy;
  /** The signal `retryNow` has come since the last failed attempt. */
  requested: boolean;
}

/** What the run's ending will say, however it ends. */
interface Report {
  subject: Subject;
  location: Location;
  requestId?: string;
  /** What an operator would have to clean up if the run ended now, by topic. */
  readonly leftBehind: Map<string, string>;
}

/** What the steps of one workflow run share. */
export class Context {
  readonly progress = new Progress();
  readonly locks: Locks = { byTicket: new Map(), ticketsIssued: 0 };
  readonly retry: Retry = { policy: serverRetry, requested: false };
  readonly report: Report = { subject: {}, location: {}, leftBehind: new Map() };
  caller: Caller = { cloud: '' };
  /** When the run was asked to begin, after any start delay. It orders the queue, and the deadline counts from it. */
  since = workflowInfo().startTime.getTime() + (workflowInfo().cronScheduleToScheduleInterval ?? 0);
  private readonly rootScope = CancellationScope.current();

  constructor() {
    setHandler(retryNowSignal, () => void (this.retry.requested = true), { description: 'End a backoff at once' });
  }

  /** Whether somebody cancelled the workflow, as opposed to its deadline passing. */
  get cancelled(): boolean {
    return this.rootScope.consideredCancelled;
  }

  /** The fields that every result carries. */
  get where(): Location & { cloud: string } {
    return { cloud: this.caller.cloud, ...this.report.location };
  }

  actFor({ cloud, reason, requestedBy }: Caller): void {
    this.caller = this.progress.caller = { cloud, reason, requestedBy };
  }

  /** Says what the run does, such as "terminate server 1234", and to what. */
  about(title: string, subject: Subject): void {
    this.progress.title = title;
    this.report.subject = { ...this.report.subject, ...subject };
    this.progress.concerns(subject.serverId, subject.volumeId, subject.hostId, subject.reservationId);
  }

  /** Refuses, before any provider call, what can never work. */
  async validate(request: Omit<ValidateRequest, 'cloud'>): Promise<Validation> {
    const validation = await locally('Check that the cloud offers this', (activities) =>
      activities.checkOperation({ cloud: this.caller.cloud, ...request }),
    );
    this.progress.concerns(validation.canonicalId);
    return validation;
  }

  async observe(goal: Goal, trail: SentSteps = []): Promise<Observation> {
    const noun = definitionOf(goal).noun;
    this.progress.set({ activity: `Reading ${noun}` });
    return this.saw(await provider(`Look at ${noun}`).look({ cloud: this.caller.cloud, goal, trail }));
  }

  saw(observation: Observation): Observation {
    this.report.location = { ...this.report.location, ...observation.facts.location };
    this.progress.saw(observation);
    return observation;
  }
}

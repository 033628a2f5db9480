import { CancellationScope, setHandler, workflowInfo } from '@temporalio/workflow';
import type { FailureDetails } from '../../contract/failures';
import { retryNowSignal } from '../../contract/messages';
import type { Location } from '../../contract/results';
import type { VetRequest, Vetting } from '../../model/activities';
import { type RetryPolicy, serverRetry } from '../../model/backoff';
import type { Goal } from '../../model/goal';
import type { Caller } from '../../model/lock';
import type { Reading, Trail } from '../../model/reading';
import type { Lease } from '../lock/lease';
import { locally, provider } from './activities';
import { nounFor } from './goal-words';
import { Progress } from './progress';

export type Subject = Pick<FailureDetails, 'serverId' | 'volumeId' | 'hostId' | 'reservationId'>;

/** What the steps of one workflow run share. */
export class Run {
  readonly progress = new Progress();
  caller: Caller = { cloud: '' };
  policy: RetryPolicy = serverRetry;
  subject: Subject = {};
  location: Location = {};
  /** The innermost lock that the run holds. */
  lease?: Lease;
  /** Every lock that it holds or waits for, by ticket. */
  readonly leases = new Map<string, Lease>();
  ticketsIssued = 0;
  /** When the run was asked to begin, after any start delay. It orders the queue, and the deadline counts from it. */
  since = workflowInfo().startTime.getTime() + (workflowInfo().cronScheduleToScheduleInterval ?? 0);
  requestId?: string;
  /** What an operator would have to clean up if the run ended now, by topic. */
  readonly leftBehind = new Map<string, string>();
  retryRequested = false;
  private readonly rootScope = CancellationScope.current();

  constructor() {
    setHandler(retryNowSignal, () => void (this.retryRequested = true), { description: 'End a backoff at once' });
  }

  /** Whether somebody cancelled the workflow, as opposed to its deadline passing. */
  get cancelled(): boolean {
    return this.rootScope.consideredCancelled;
  }

  /** The fields that every result carries. */
  get where(): Location & { cloud: string } {
    return { cloud: this.caller.cloud, ...this.location };
  }

  actFor({ cloud, reason, requestedBy }: Caller): void {
    this.caller = this.progress.caller = { cloud, reason, requestedBy };
  }

  /** Says what the run does, such as "terminate server 1234", and to what. */
  about(title: string, subject: Subject): void {
    this.progress.title = title;
    this.subject = { ...this.subject, ...subject };
    this.progress.concerns(subject.serverId, subject.volumeId, subject.hostId, subject.reservationId);
  }

  /** Refuses, before any provider call, what can never work. */
  async vet(request: Omit<VetRequest, 'cloud'>): Promise<Vetting> {
    const vetting = await locally('Check that the cloud offers this', (activities) =>
      activities.checkOperation({ cloud: this.caller.cloud, ...request }),
    );
    this.progress.concerns(vetting.canonicalId);
    return vetting;
  }

  async look(goal: Goal, trail: Trail = []): Promise<Reading> {
    this.progress.set({ activity: `Reading ${nounFor(goal)}` });
    return this.saw(await provider(`Look at ${nounFor(goal)}`).look({ cloud: this.caller.cloud, goal, trail }));
  }

  saw(reading: Reading): Reading {
    this.location = { ...this.location, ...reading.facts.location };
    this.progress.saw(reading);
    return reading;
  }
}

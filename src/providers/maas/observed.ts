import type { Facts, ProviderFailure, Refuse, SentStep, SentSteps, Wait } from '../../model/stored/observation';
import { withoutFullStop } from '../../model/ui-text';
import type { LiveNext, LiveObservation, Read } from '../cloud';
import { refuse, waitFor } from '../next';
import type { MaasApi } from './api';
import { STILL_HELD } from './errors';
import { EventLog } from './event-log';
import { factsOf, type Machine } from './machine';
import { formatRevision, parseRevision, type Revision, revisionOf } from './revision';
import { isFailed, type Status } from './status';

const LEFT_BY_RELEASE: Partial<Record<Status, string>> = {
  'Failed disk erasing': STILL_HELD,
  'Releasing failed': 'the machine is not released, and may still be running',
};

interface Findings {
  failure?: ProviderFailure;
  facts?: Partial<Facts>;
}

/** A machine as it was just read. Its event log costs a request, so it is read only when asked for, and once. */
export class ObservedMachine {
  private events: Promise<EventLog> | undefined;

  constructor(
    readonly api: MaasApi,
    readonly machine: Machine,
    readonly read: Read,
  ) {}

  /** Names the machine in a sentence. */
  get label(): string {
    const { id, hostname } = this.machine;
    return hostname ? `${id} (${hostname})` : id;
  }

  log(): Promise<EventLog> {
    return (this.events ??= EventLog.read(this.api, this.machine.id, this.read));
  }

  async revision(): Promise<Revision> {
    return revisionOf(this.machine, await this.log());
  }

  /** The failure of a step, or with no step, one that was there before. It is the same in every observation. */
  async failureOf(sent: SentStep | undefined, otherwise: string): Promise<ProviderFailure> {
    const log = await this.log();
    const trouble = log.troubleSince(sent ? parseRevision(sent.stamp).latestEvent : log.occupationId);
    // error_description may be left over from an earlier failure, so it ranks below the log.
    const recorded = isFailed(this.machine.status) && this.machine.error_description;
    const cause = trouble ?? (recorded ? `${otherwise}; MAAS's last recorded error is: ${recorded}` : otherwise);
    const left = LEFT_BY_RELEASE[this.machine.status];
    return {
      id: sent ? `${sent.name}@${sent.stamp}` : 'earlier',
      reason: left ? `${withoutFullStop(cause)}; ${left}` : cause,
    };
  }

  waitToSettle(): Wait {
    return waitFor(`machine ${this.label} to leave the status "${this.machine.state}"`);
  }

  refuseLocked(): Refuse {
    return refuse('Protected', `Machine ${this.label} is locked in MAAS.`);
  }

  /** An observation for a route whose steps are told apart by the event log. It takes no step on a locked machine. */
  async observationWithLog(next: LiveNext, findings: Findings = {}): Promise<LiveObservation> {
    if (next.kind !== 'step') return this.observation(next, findings);
    if (this.machine.locked) return this.observation(this.refuseLocked(), findings);
    return { ...this.observation(next, findings), stamp: formatRevision(await this.revision()) };
  }

  /** An observation from the machine's own fields. */
  observation(next: LiveNext, { failure, facts }: Findings = {}): LiveObservation {
    const { machine } = this;
    return {
      state: machine.state,
      message: failure?.reason ?? (machine.status_message || undefined),
      stamp: formatRevision(revisionOf(machine, undefined)),
      failure,
      facts: { ...factsOf(machine), ...facts },
      next,
    };
  }
}

/** The step's latest use, in this attempt or an earlier one. */
export function lastSent(sentSteps: SentSteps, name: string): SentStep | undefined {
  return sentSteps.findLast((step) => step.name === name);
}

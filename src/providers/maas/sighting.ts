import type { Facts, ProviderFailure, Refuse, SentStep, SentSteps, Wait } from '../../model/stored/observation';
import type { LiveObservation, Read } from '../cloud';
import { gone, refuse, waitFor } from '../next';
import type { MaasApi } from './api';
import { EventLog } from './event-log';
import { hasTenant, imageOf, type Machine } from './machine';
import { formatStamp, parseStamp, type Stamp, stampOf } from './stamp';
import { isFailed } from './status';

export interface Findings {
  failure?: ProviderFailure;
  facts?: Partial<Facts>;
}

/** One look at a machine. Its event log costs a request, so it is read only when asked for, and once. */
export class Sighting {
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

  async stamp(): Promise<Stamp> {
    return stampOf(this.machine, await this.log());
  }

  /** The failure of a step, or with no step, one that was there before. It is the same on every look. */
  async failureOf(sent: SentStep | undefined, otherwise: string): Promise<ProviderFailure> {
    const log = await this.log();
    const trouble = log.troubleSince(sent ? parseStamp(sent.stamp).latestEvent : log.occupationId);
    // error_description may be left over from an earlier failure, so it ranks below the log.
    const recorded = isFailed(this.machine.status) && this.machine.error_description;
    const reason = trouble ?? (recorded ? `${otherwise}; MAAS's last recorded error is: ${recorded}` : otherwise);
    return { id: sent ? `${sent.name}@${sent.stamp}` : 'earlier', reason };
  }

  waitToSettle(): Wait {
    return waitFor(`machine ${this.label} to leave the status "${this.machine.state}"`);
  }

  refuseLocked(): Refuse {
    return refuse('Protected', `Machine ${this.label} is locked in MAAS.`);
  }

  /** An assessment for a route whose steps are told apart by the event log. It takes no step on a locked machine. */
  async report(next: LiveObservation['next'], findings: Findings = {}): Promise<LiveObservation> {
    if (next.kind !== 'step') return this.brief(next, findings);
    if (this.machine.locked) return this.brief(this.refuseLocked(), findings);
    return { ...this.brief(next, findings), stamp: formatStamp(await this.stamp()) };
  }

  /** An assessment from the machine's own fields. */
  brief(next: LiveObservation['next'], { failure, facts }: Findings = {}): LiveObservation {
    const { machine } = this;
    return {
      state: machine.state,
      message: failure?.reason ?? (machine.status_message || undefined),
      stamp: formatStamp(stampOf(machine, undefined)),
      failure,
      facts: { ...factsOf(machine), ...facts },
      next,
    };
  }
}

export function notFound(hostId: string): LiveObservation {
  return gone(refuse('NotFound', `MAAS has no machine with the system ID ${hostId}.`));
}

/** The step's latest use, in this attempt or an earlier one. */
export function lastSent(sentSteps: SentSteps, name: string): SentStep | undefined {
  return sentSteps.findLast((step) => step.name === name);
}

function factsOf(machine: Machine): Facts {
  const { power_state: power } = machine;
  const deployed = machine.status === 'Deployed';
  return {
    exists: true,
    id: machine.id,
    name: machine.hostname ?? undefined,
    location: machine.zone ? { zone: machine.zone.name } : undefined,
    power: power === 'on' || power === 'off' ? power : 'unknown',
    stage: stageOf(machine),
    image: deployed ? imageOf(machine) : undefined,
    addresses: deployed ? (machine.ip_addresses ?? []) : undefined,
  };
}

function stageOf(machine: Machine): Facts['stage'] {
  if (machine.status === 'Deployed') return 'provisioned';
  if (isFailed(machine.status)) return 'failed';
  if (hasTenant(machine)) return 'busy';
  if (machine.status === 'New')
    return machine.power_state === 'on' || machine.power_state === 'off' ? 'free' : 'unverified';
  return machine.status === 'Ready' ? 'free' : 'busy';
}

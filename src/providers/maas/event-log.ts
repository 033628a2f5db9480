import type { Call } from '../cloud';
import type { MaasApi, MachineEvent } from './api';

/** A deployment logs hundreds of events, and the start of the occupation lies behind them. */
const PAGE_SIZES = [200, 1000, 1000, 1000];
const ALLOCATION = /acquir|^allocated$/i;
const VACANCY = /^(released|ready)$/i;
const LEFT_OR_BECAME_READY = /from 'Ready' to|to 'Ready'/i;
const ERASE_ENDED = /from 'Disk erasing' to '(Releasing|Ready|New)'/i;
const TAKEN = /to '(Allocated|Deploying|Deployed)'/i;
const DEPLOYED = /to 'Deployed'/i;
const RELEASE_BEGAN = /to 'Releasing'/i;
const RELEASE_UNDONE = /from 'Releasing' to '(Reserved|Allocated|Deploying|Deployed|Failed deployment)'/i;
const MARKER_IN_COMMENT = /Rackhand tenancy (\S+)/;

/** The comment of an allocation. MAAS logs it, so the tenancy can be read back where annotations cannot be set. */
export function allocationComment(tenancy: string): string {
  return `Rackhand tenancy ${tenancy}`;
}

/** A machine's events, newest first, back to the start of its occupation. An ID of 0 stands for no such event. */
export class EventLog {
  private constructor(private readonly events: MachineEvent[]) {}

  static async read(api: MaasApi, machineId: string, call: Call): Promise<EventLog> {
    const events: MachineEvent[] = [];
    for (const limit of PAGE_SIZES) {
      const page = await api.events(machineId, { limit, before: events.at(-1)?.id }, call);
      events.push(...page);
      if (page.length < limit || page.some(changesHands)) break;
    }
    return new EventLog(events);
  }

  /** Stays the same throughout an occupation, and moves before the next begins. */
  get occupationId(): number {
    return this.events.find(changesHands)?.id ?? 0;
  }

  /** The latest change of hands left the machine empty. In a sparse log, somebody may have taken it since. */
  get endsVacant(): boolean {
    const { type, description } = this.events.find(changesHands) ?? {};
    return VACANCY.test(type ?? '') || /to 'Ready'/i.test(description ?? '');
  }

  get releaseId(): number {
    return this.events.find(({ type }) => /releas/i.test(type ?? ''))?.id ?? 0;
  }

  /** The latest request to power the machine off. */
  get powerOffId(): number {
    return this.events.find(({ type }) => /powering (down|off)/i.test(type ?? ''))?.id ?? 0;
  }

  /** A release of this occupation has begun, however it ended. */
  get showsRelease(): boolean {
    return this.duringOccupation(RELEASE_BEGAN) !== undefined;
  }

  /** The latest release of this occupation that MAAS took back, because it could not power the machine off. */
  get undoneReleaseId(): number {
    return this.duringOccupation(RELEASE_UNDONE)?.id ?? 0;
  }

  /** This occupation got as far as running, so the disks may hold its data. */
  get showsDeployment(): boolean {
    return this.duringOccupation(DEPLOYED) !== undefined;
  }

  /** Leaves out power queries, which go on all the time. */
  get latestId(): number {
    return this.events.find(({ type }) => !/quer(y|ied)/i.test(type ?? ''))?.id ?? 0;
  }

  /** Whether the disks have been erased since the machine last had a tenant. */
  get showsErasure(): boolean {
    const latest = this.events.find(
      ({ type, description }) =>
        ALLOCATION.test(type ?? '') || [ERASE_ENDED, TAKEN].some((change) => change.test(description ?? '')),
    );
    return ERASE_ENDED.test(latest?.description ?? '');
  }

  /** The tenancy in the comment of the newest allocation. */
  get marker(): string | undefined {
    const allocation = this.events.find(({ type }) => ALLOCATION.test(type ?? '') || VACANCY.test(type ?? ''));
    return MARKER_IN_COMMENT.exec(allocation?.description ?? '')?.[1];
  }

  /** What went wrong after an event, in MAAS's words: its last errors, or failing those a failed script, an abort or a mark as broken. */
  troubleSince(eventId: number): string | undefined {
    const recent = this.events.filter(({ id }) => id > eventId);
    const errors = recent.filter(({ level }) => /^(error|critical)$/i.test(level ?? ''));
    const causes = errors.length > 0 ? errors : recent.filter(explainsFailure);
    const lines = causes.map(({ type, description }) => [type, description].filter(Boolean).join(': '));
    return [...new Set(lines)].slice(0, 3).join('; ') || undefined;
  }

  private duringOccupation(change: RegExp): MachineEvent | undefined {
    const { occupationId } = this;
    return this.events.find(
      ({ id, type, description }) => id > occupationId && isStatusChange(type) && change.test(description ?? ''),
    );
  }
}

function isStatusChange(type: MachineEvent['type']): boolean {
  return /changed status/i.test(type ?? '');
}

function explainsFailure({ type, description }: MachineEvent): boolean {
  if (type === 'Script') return /(failed|timed out)$/.test(description ?? '');
  return /abort|marking/i.test(type ?? '') || /Aborting \w+ and reverting/.test(description ?? '');
}

function changesHands({ type, description }: MachineEvent): boolean {
  if (isStatusChange(type)) return LEFT_OR_BECAME_READY.test(description ?? '');
  return ALLOCATION.test(type ?? '') || VACANCY.test(type ?? '');
}

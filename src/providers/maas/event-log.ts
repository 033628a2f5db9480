import type { Call } from '../cloud';
import type { MaasApi, MachineEvent } from './api';

/** A deployment logs hundreds of events, and the start of the occupation lies behind them. */
const PAGE_SIZES = [200, 1000, 1000, 1000];
const ALLOCATION = /acquir|^allocated$/i;
const VACANCY = /^(released|ready)$/i;
const LEFT_OR_BECAME_READY = /from 'Ready' to|to 'Ready'/i;
const ERASE_ENDED = /from 'Disk erasing' to '(Releasing|Ready|New)'/i;
const TAKEN = /to '(Allocated|Deploying|Deployed)'/i;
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

  /** What went wrong after an event, in MAAS's words: its last errors, or failing those an abort or a mark as broken. */
  troubleSince(eventId: number): string | undefined {
    const recent = this.events.filter(({ id }) => id > eventId);
    const errors = recent.filter(({ level }) => /^(error|critical)$/i.test(level ?? ''));
    const causes = errors.length > 0 ? errors : recent.filter(({ type }) => /abort|marking/i.test(type ?? ''));
    const lines = causes.map(({ type, description }) => [type, description].filter(Boolean).join(': '));
    return [...new Set(lines)].slice(0, 3).join('; ') || undefined;
  }
}

function changesHands({ type, description }: MachineEvent): boolean {
  if (/changed status/i.test(type ?? '')) return LEFT_OR_BECAME_READY.test(description ?? '');
  return ALLOCATION.test(type ?? '') || VACANCY.test(type ?? '');
}

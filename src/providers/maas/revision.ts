import { createHash } from 'node:crypto';
import type { EventLog } from './event-log';
import type { Machine } from './machine';

/** A machine has no change time, so its revision is made of what does move. A sent step hands the parts back later. */
export interface Revision {
  /** The event at which the machine last changed hands, or in a log without those, was released. */
  handover: number;
  latestEvent: number;
  commissioning: number;
  /** A digest of the owner and of what was installed. */
  workload: string;
}

export function revisionOf(machine: Machine, log: EventLog | undefined): Revision {
  return {
    handover: log?.occupationId || log?.releaseId || 0,
    latestEvent: log?.latestId ?? 0,
    commissioning: machine.current_commissioning_result_id ?? 0,
    workload: digestOf(machine.owner, machine.distro_series, machine.current_installation_result_id),
  };
}

export function formatRevision({ handover, latestEvent, commissioning, workload }: Revision): string {
  return [handover, latestEvent, commissioning, workload].join('/');
}

export function parseRevision(text: string): Revision {
  const [handover, latestEvent, commissioning, workload = ''] = text.split('/');
  return {
    handover: Number(handover) || 0,
    latestEvent: Number(latestEvent) || 0,
    commissioning: Number(commissioning) || 0,
    workload,
  };
}

export function digestOf(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}

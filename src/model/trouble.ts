import type { QueryDefinition } from '@temporalio/common';
import { MINUTE } from '../contract/duration';
import type { Status } from '../contract/messages';
import type { Next } from './stored/observation';

/** Work that is blocked or failing for this long needs a person. */
export const TROUBLE_PATIENCE_MS = 10 * MINUTE;

export interface Trouble {
  /** In epoch milliseconds. */
  since: number;
  why: string;
}

export interface TroubleReport extends Trouble {
  /** What the run is for. */
  title: string;
  cloud?: string;
}

export const troubleQuery = { type: 'query', name: 'trouble' } as QueryDefinition<TroubleReport | null>;

export function hasLasted({ since }: Trouble, now: number): boolean {
  return now - since >= TROUBLE_PATIENCE_MS;
}

/** Remembers since when a run has been blocked or failing. It is only asked from outside, so it decides nothing in the run. */
export class TroubleTracker {
  current?: Trouble;
  /** The run is blocked while its status shows this. */
  blockedActivity?: string;
  private readonly since = new Map<string, number>();
  private blocked?: { count: number; by: string };

  /** A lock speaks for its own stop and start, and those who wait for it keep quiet. */
  constructor(private readonly isLock: boolean) {}

  saw(next: Next): void {
    // Asking again is no progress.
    if (next.kind === 'step' && next.repeats) return;
    const blocked = next.kind === 'wait' && next.blocked ? { count: next.blocked, by: next.for } : undefined;
    if (!blocked || blocked.count < (this.blocked?.count ?? 0)) this.since.delete('blocked');
    this.blocked = blocked;
  }

  /** A wait for room is one wait, however often the run leaves it to count again. */
  lacksRoom(since: number): void {
    this.since.set('room', since);
  }

  update(status: Status, now: number): void {
    const { phase, activity, providerState, lastCallError, errorCount, errorMessage, needsPerson } = status;
    const isAtPower = phase === 'stopping' || phase === 'restarting';
    const whys = {
      calls: lastCallError && `its calls are failing: ${lastCallError}`,
      attempts: phase === 'backing-off' && `its attempts are failing: ${errorMessage}`,
      blocked: phase === 'before-hooks' && this.blocked && `it waits for ${this.blocked.by}`,
      activity: activity === this.blockedActivity && activity?.replace(/^Waiting/, 'it waits'),
      room: needsPerson && activity?.replace(/^Waiting/, 'it waits'),
      reboot: phase === 'rebooting' && providerState === 'unreachable' && 'the host does not come back',
      power: isAtPower && `the server does not ${phase === 'stopping' ? 'stop' : 'start again'}`,
    };
    const waitsForLock = !this.isLock && (isAtPower || phase === 'queued');
    this.current = undefined;
    for (const [kind, why] of Object.entries(whys)) {
      if (why && !waitsForLock) {
        const since = this.since.get(kind) ?? now;
        this.since.set(kind, since);
        if (since < (this.current?.since ?? Infinity)) this.current = { since, why };
      } else if (kind !== 'attempts' || errorCount === 0) this.since.delete(kind);
    }
  }
}

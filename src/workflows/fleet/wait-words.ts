import type { Phase, Status } from '../../contract/messages';
import { oneLine } from '../../contract/text';
import type { MemberWait } from '../../model/stored/membership';
import { withoutFullStop } from '../../model/ui-text';
import { nameOf } from '../../operations/fleet/members';
import { utc } from '../engine/details';
import type { Waiter } from './line';

const MAX_BLOCKERS = 10;
const MAX_WHY_LENGTH = 300;

/** Follows the member's name. */
export function waitWords({ phase, why = '', until }: MemberWait): string {
  const cause = withoutFullStop(oneLine(why, MAX_WHY_LENGTH));
  if (phase === 'backing-off') return `backs off${until ? ` until ${utc(until)}` : ''} after: ${cause}`;
  return cause.startsWith('Waiting') ? cause.replace('Waiting', 'waits') : `is held back: ${cause}`;
}

/** A sentence for each kind of wait, about its first member. */
export function waitClauses(waiters: Waiter[]): string[] {
  return (['frozen', 'waiting-for-room', 'backing-off'] as const).flatMap((phase) => {
    const [first, ...others] = waiters.filter(({ wait }) => wait.phase === phase);
    if (!first) return [];
    const name = first.wait.name ?? nameOf(first.member);
    return `${name}${others.length > 0 ? `, like ${others.length} more,` : ''} ${waitWords(first.wait)}`;
  });
}

/** The phase of a fleet that has only these members running, if all of them are held back. */
export function heldPhaseOf(waiters: Waiter[]): Phase | undefined {
  const phases = waiters.map(({ wait }) => wait.phase);
  return phases.includes('backing-off') ? undefined : phases.includes('frozen') ? 'frozen' : phases[0];
}

export function blockersOf(waiters: Waiter[]): Status['blockedBy'] {
  const blockers = new Map(waiters.flatMap(({ wait }) => wait.blockedBy ?? []).map((each) => [each.id, each]));
  return blockers.size > 0 ? [...blockers.values()].slice(0, MAX_BLOCKERS) : undefined;
}

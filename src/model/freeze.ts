import type { Freeze } from '../contract/freeze';
import { oneLine } from '../contract/text';
import { actionsOf, destroys } from './goals';
import type { Goal, GoalKind } from './stored/goal';
import type { Step } from './stored/observation';
import { capitalised, withoutFullStop } from './ui-text';

/** These take a volume, pods or a guest away, though no plan lists that as an effect. */
const DISPLACING: GoalKind[] = ['volumeDetached', 'nodeDrained', 'serverMoved'];

export function displaces({ kind }: Goal): boolean {
  return DISPLACING.includes(kind);
}

/** A step that only prepares a deletion waits with it. */
export function isStoppedByFreeze(goal: Goal, { does = [] }: Pick<Step, 'does'>): boolean {
  return does.length > 0 || displaces(goal) || actionsOf(goal).some(destroys);
}

/** In epoch milliseconds. */
export function endOf({ until }: Freeze): number {
  return until === undefined ? Infinity : Date.parse(until);
}

/** Such as "cloud prod is frozen by ana until it is thawed: quarter end". */
export function describeFreeze({ cloud, requestedBy, until, reason }: Freeze): string {
  const subject = cloud === undefined ? 'the namespace' : `cloud ${oneLine(cloud, 255)}`;
  const by = requestedBy ? ` by ${oneLine(requestedBy, 255)}` : '';
  const end = until?.replace(/T(.{8}).*/, ' $1 UTC') ?? 'it is thawed';
  return `${subject} is frozen${by} until ${end}: ${withoutFullStop(oneLine(reason, 500))}`;
}

export function freezeSentences(freezes: Freeze[] = []): string[] {
  return freezes.map((freeze) => `${capitalised(describeFreeze(freeze))}.`);
}

/** For an operation's plan. */
export function freezeWarning(freeze: Freeze, isIgnored: boolean): string {
  return `It would ${isIgnored ? 'go ahead, although' : 'wait, because'} ${describeFreeze(freeze)}.`;
}

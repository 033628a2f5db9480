import { Refusal } from '../../contract/failures';
import { volumeFates } from '../../model/effects';
import { destroys } from '../../model/goals';
import { dryRunOf, type Found } from '../../model/plans';
import type { MemberEnding } from '../../model/stored/fleet';
import type { Selected } from '../../model/stored/membership';
import type { AnyOperation, CommonInput } from '../../operations';
import type { Clouds } from '../../providers/registry';
import { managedProtection, protectionOf } from '../gate';

export interface ListedPlan extends MemberEnding {
  writes?: boolean;
}

/** What a dry run would say, as far as a listing reveals it. In doubt, it shows the effect. */
export function planFromListing(
  clouds: Clouds,
  definition: AnyOperation,
  input: CommonInput,
  found: Found,
  select: Selected,
): ListedPlan {
  const { facts } = found.target;
  const { name, tenancy } = facts;
  try {
    const [goal] = definition.goals(input, '');
    // The teardown before a deployment is a later goal.
    const destructive = !!found.later?.length && definition.tenancy && definition.tenancy.ends(input);
    const protection =
      goal && (managedProtection(goal, facts, select) ?? protectionOf(clouds, goal, facts, destructive));
    if (protection?.list === 'protected') throw new Refusal('Protected', protection.reason);
    const plan = definition.plan(input, found);
    return {
      outcome: 'planned',
      name,
      tenancy,
      ...dryRunOf(plan),
      writes: plan.writes,
      warning: plan.warning,
      keptVolumeIds: goal?.kind === 'serverGone' ? volumeFates(goal, facts).kept.map(({ id }) => id) : undefined,
      needsApproval: (protection && plan.effects.some(({ action }) => destroys(action))) || undefined,
    };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { errorType: error.type, errorMessage: error.message, name };
  }
}

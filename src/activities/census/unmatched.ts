import { bareId } from '../../contract/ids';
import { firstOf, messageOf } from '../../contract/text';
import { spellingsOf } from '../../model/names';
import { withoutFullStop } from '../../model/ui-text';
import { safe } from '../safe-text';
import { coveredBy, policiesOn } from './cover';
import type { Policy } from './policies';
import type { Site } from './site';

const MAX_NAMED = 5;

/** Completes "The policy …", if its `select` may be mistyped. */
export async function whyUnmatched(site: Site, policy: Policy): Promise<string | undefined> {
  if (policy.allowUnmatched) return undefined;
  const { kind, ids = [] } = policy.select;
  const covered = await coveredBy(site, policy);
  if (covered.length === 0) return `covers no ${kind}, so it limits nothing`;
  const known = new Set(covered.flatMap(spellingsOf));
  const unmatched = ids.filter((id) => !known.has(bareId(id)));
  return unmatched[0] && `covers no ${kind} for these of its ids: ${firstOf(unmatched, MAX_NAMED).join(', ')}`;
}

/** For a fleet's plan. Nothing is refused, since such a policy may have nothing to do with the fleet. */
export async function policyWarnings(site: Site, clouds: string[]): Promise<string[]> {
  const policies = new Set(clouds.flatMap((cloud) => policiesOn(site.clouds, cloud)));
  const warnings = await Promise.all(
    [...policies].map(async (policy) => {
      const why = await whyUnmatched(site, policy).catch(
        (error: unknown) => `could not be checked: ${withoutFullStop(messageOf(error))}`,
      );
      return why ? safe(`The policy ${policy.name} ${why}.`) : [];
    }),
  );
  return firstOf(warnings.flat(), MAX_NAMED);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../contract/duration';
import { definitionOf } from '../../model/goals';
import type { ValidateRequest } from '../../model/stored/activities';
import type { CoverActivities } from '../../model/stored/cover';
import type { Clouds } from '../../providers/registry';
import { ageing } from '../ageing';
import { callingProvider } from '../failed-calls';
import { policiesCovering, policiesOn } from './cover';
import { describeLimits } from './describe';
import { coverOf } from './plans';
import { Site } from './site';
import { policyWarnings } from './unmatched';

const READ_LIMIT_MS = 3 * SECOND;
/** A selection's plan has just made the listing. */
const RECENT_MS = 5 * SECOND;

export function coverActivities(clouds: Clouds): CoverActivities {
  return {
    findCover: ageing((request) =>
      callingProvider((request.target ?? request.disrupted[0])?.cloud ?? '', () =>
        coverOf(new Site(clouds, undefined, Date.now()), request),
      ),
    ),

    describeLimits: ageing(({ claims }) =>
      callingProvider(claims[0]?.machine.cloud ?? '', ({ context }) =>
        describeLimits(new Site(clouds, context.client, Date.now()), claims),
      ),
    ),

    findPolicyWarnings: ageing(({ clouds: names }) =>
      callingProvider(names[0] ?? '', () => policyWarnings(new Site(clouds, undefined, Date.now() - RECENT_MS), names)),
    ),
  };
}

/** False only if no policy covers the operation's target, so that it need not ask again in an activity of its own. */
export async function mayHavePolicies(
  clouds: Clouds,
  { cloud, goals, id, mayReadMachine }: ValidateRequest,
): Promise<boolean> {
  const kinds = goals.map((goal) => definitionOf(goal).target.kind);
  const kind = (['host', 'server'] as const).find((each) => kinds.includes(each));
  if (!kind || policiesOn(clouds, cloud, kind).length === 0) return false;
  if (!id || !mayReadMachine) return true;
  const site = new Site(clouds, undefined, Date.now());
  const isCovered = async (): Promise<boolean> => {
    if ((await policiesCovering(site, { cloud, kind, id })).length > 0) return true;
    // What is not found may be a volume, whose move stops servers.
    return !clouds.get(cloud).machine && !(await site.observation(cloud, kind, id)).facts.exists;
  };
  return Promise.race([isCovered().catch(() => true), sleep(READ_LIMIT_MS, true, { ref: false })]);
}

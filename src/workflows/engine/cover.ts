import type { PlannedLimit, PlannedPolicy } from '../../contract/planned-limits';
import type { HookSpec } from '../../hooks';
import { disruptedBy } from '../../model/disrupted';
import type { Plan } from '../../model/plans';
import type { Covered, CoverRequest } from '../../model/stored/cover';
import type { PowerRequest } from '../../model/stored/goal';
import type { Claim } from '../../model/stored/room';
import { machineRead } from './activities';
import type { Context } from './context';
import type { Outing } from './outing';

export function findCover(context: Context, request: CoverRequest): Promise<Covered> {
  return machineRead(context, 'findCover', 'Find the policies that cover it', request);
}

/** Costs nothing if there is no limit. */
export async function describeLimits(context: Context, claims: Claim[]): Promise<PlannedLimit[] | undefined> {
  if (claims.every(({ limits }) => limits.length === 0)) return undefined;
  return machineRead(context, 'describeLimits', 'Find what is unavailable', { claims });
}

/** What the policies make of an operation's latest plan. It costs nothing unless some policy may apply. */
export class Cover {
  /** Set if a policy may cover a machine that the operation could disrupt or start. */
  hasPolicies = false;
  policies: PlannedPolicy[] = [];
  /** One for each machine that the plan disrupts, with its policies' limits. The target's comes first. */
  claims: Claim[] = [];

  constructor(
    private readonly context: Context,
    private readonly outing: Outing,
    private readonly own: HookSpec[],
    private readonly power: PowerRequest | undefined,
  ) {}

  /** Returns the hooks that go with this plan. */
  async hooksFor({ effects, writes }: Plan): Promise<HookSpec[]> {
    const { context, outing, own: hooks, power } = this;
    const { machine } = outing;
    const disrupted = disruptedBy(effects, context.caller.cloud, machine);
    this.policies = [];
    this.claims = disrupted.map((each) => ({ machine: each, limits: [] }));
    if (!this.hasPolicies) return hooks;
    const mayStart = power === 'on' || power === 'reboot' || !!context.evidence.rebuilds;
    if (mayStart && !writes) await outing.read();
    const isDue = machine && (disrupted[0] === machine || (mayStart && (writes || !!outing.leftOut)));
    if (!isDue && disrupted.length === 0) return hooks;
    const covered = await findCover(context, { target: isDue ? machine : undefined, disrupted, hooks });
    ({ policies: this.policies, claims: this.claims } = covered);
    return covered.hooks;
  }
}

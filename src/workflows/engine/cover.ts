import type { Effect } from '../../contract/effects';
import type { PlannedLimit, PlannedPolicy } from '../../contract/planned-limits';
import type { HookSpec } from '../../hooks';
import { coverRequestOf, hooksUnder, mayStart } from '../../model/cover';
import type { Plan } from '../../model/plans';
import type { Covered, CoverRequest } from '../../model/stored/cover';
import type { PowerRequest } from '../../model/stored/goal';
import type { Claim } from '../../model/stored/room';
import { machineRead } from './activities';
import type { Context } from './context';
import type { LedgerLink } from './ledger-link';

export function findCover(context: Context, request: CoverRequest): Promise<Covered> {
  return machineRead(context, 'findCover', 'Find the policies that cover it', request);
}

export function findPolicyWarnings(context: Context, clouds: string[]): Promise<string[]> {
  return machineRead(context, 'findPolicyWarnings', 'Look for policies that cover nothing', { clouds });
}

/** Costs nothing if there is no limit. */
export async function describeLimits(context: Context, claims: Claim[]): Promise<PlannedLimit[] | undefined> {
  if (claims.every(({ limits }) => limits.length === 0)) return undefined;
  return machineRead(context, 'describeLimits', 'Find what is unavailable', { claims });
}

/** What the policies make of an operation's latest plan. It costs nothing unless some policy may apply. */
export class Cover {
  /** Set if a policy may cover the target, or has been found to cover another machine that the operation disrupts. */
  hasPolicies = false;
  hasHostPolicies = false;
  policies: PlannedPolicy[] = [];
  /** One for each machine that the plan disrupts, with its policies' limits. The target's comes first. */
  claims: Claim[] = [];

  constructor(
    private readonly context: Context,
    private readonly ledger: LedgerLink,
    private readonly input: { cloud: string; hooks?: HookSpec[] },
    private readonly power: PowerRequest | undefined,
  ) {}

  /** Returns the hooks that go with this plan. */
  async hooksFor({ effects, writes }: Plan): Promise<HookSpec[]> {
    const { context, ledger, input } = this;
    const starts = this.hasPolicies && mayStart(this.power, !!context.evidence.rebuilds);
    if (starts && effects.length === 0) await ledger.read();
    const request = coverRequestOf(input, ledger.machine, effects, starts && (writes || !!ledger.leftOut));
    this.policies = [];
    this.claims = request.disrupted.map((machine) => ({ machine, limits: [] }));
    if (!this.mayCover(request)) return request.hooks;
    const covered = await findCover(context, request);
    ({ policies: this.policies, claims: this.claims } = covered);
    this.hasPolicies ||= this.policies.length > 0;
    return hooksUnder(request, covered, ledger.leftOut);
  }

  /** Whether a policy covers a machine that these effects disrupt. */
  async covers(effects: Effect[]): Promise<boolean> {
    if (!this.context.has('ledger')) return false;
    const request = coverRequestOf({ cloud: this.input.cloud }, this.ledger.machine, effects, false);
    return (await findCover(this.context, request)).policies.length > 0;
  }

  /** A run begins knowing only whether its target is covered. Which children a host powers shows in each plan. */
  private mayCover({ target, disrupted }: CoverRequest): boolean {
    if (this.hasPolicies) return !!target || disrupted.length > 0;
    return this.hasHostPolicies && disrupted.some(({ kind, id }) => kind === 'host' && id !== target?.id);
  }
}

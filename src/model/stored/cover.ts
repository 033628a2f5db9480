import type { PlannedLimit, PlannedPolicy } from '../../contract/planned-limits';
import type { HookSpec } from '../../hooks';
import type { LedgerMachine } from './ledger';
import type { Claim } from './room';

// Everything here is in histories: only add to it.

export interface CoverRequest {
  /** The machine that hooks would run for, if the plan disrupts or starts it. */
  target?: LedgerMachine;
  /** Every machine that the plan disrupts. */
  disrupted: LedgerMachine[];
  /** The operation's own. */
  hooks: HookSpec[];
}

/** What the policies make of one plan. */
export interface Covered {
  policies: PlannedPolicy[];
  /** The policies' hooks, and within them the operation's own. */
  hooks: HookSpec[];
  /** How many of the hooks, from the first, the policies name. */
  policyHookCount: number;
  /** One for each of `disrupted`. */
  claims: Claim[];
}

export interface CoverActivities {
  /** Refuses a plan that can never fit a policy. */
  findCover(request: CoverRequest): Promise<Covered>;
  /** For a plan: each limit of these claims, and what is unavailable under it now. */
  describeLimits(request: { claims: Claim[] }): Promise<PlannedLimit[]>;
  /** For a fleet's plan: a sentence for each policy on these clouds' endpoints whose `select` may be mistyped. */
  findPolicyWarnings(request: { clouds: string[] }): Promise<string[]>;
}

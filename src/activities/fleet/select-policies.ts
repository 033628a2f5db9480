import { Refusal } from '../../contract/failures';
import type { PlannedLimit } from '../../contract/planned-limits';
import { coverRequestOf, hooksUnder, mayStart, withHookLimits } from '../../model/cover';
import type { LedgerMachine } from '../../model/stored/ledger';
import { operationNamed } from '../../operations';
import { policiesOn } from '../census/cover';
import { describeLimits } from '../census/describe';
import { coverOf } from '../census/plans';
import type { Site } from '../census/site';
import { inParallel } from '../in-parallel';
import { type Draft, refuse } from './select-hooks';

/** Gives each draft the hooks and limits of its policies, or the refusal that its own dry run would meet. */
export async function addPolicies(site: Site, drafts: Draft[]): Promise<void> {
  await inParallel(drafts, async (draft) => {
    const { member, input, listed, leftOut, dryRun } = draft;
    const definition = operationNamed(member.workflow);
    const starts = mayStart(definition.power?.(input), !!definition.tenancy && !definition.isTeardown);
    const { effects = [], writes } = dryRun;
    const request = coverRequestOf(input, machineOf(draft), effects, starts && !!(writes || leftOut));
    draft.claims = request.disrupted.map((machine) => ({ machine, limits: [] }));
    if (dryRun.outcome !== 'planned' || policiesOn(site.clouds, input.cloud).length === 0) return;
    try {
      const covered = await coverOf(site, request, listed);
      Object.assign(draft, {
        claims: covered.claims,
        input: { ...input, hooks: hooksUnder(request, covered, leftOut) },
      });
      dryRun.policies = covered.policies;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(draft, error);
    }
  });
}

/** The limits of the members' policies and hooks, and what is unavailable under them now. */
export async function limitsOver(site: Site, drafts: Draft[]): Promise<PlannedLimit[] | undefined> {
  const claims = drafts
    .filter(({ dryRun }) => dryRun.outcome === 'planned')
    .flatMap((draft) => withHookLimits(draft.claims ?? [], machineOf(draft), draft.hooks ?? []));
  const limits = await describeLimits(site, claims);
  return limits.length > 0 ? limits : undefined;
}

function machineOf({ member, input, listed: { id, address = id, name } }: Draft): LedgerMachine | undefined {
  const { kind } = operationNamed(member.workflow).target(input);
  return kind === 'volume' ? undefined : { cloud: input.cloud, kind, id: address, name };
}

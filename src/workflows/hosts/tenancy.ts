import type { HostProvisioned, HostReleased, HostRemoved } from '../../model/goal';
import { hasOtherTenant, type Next, type Reading } from '../../model/reading';
import type { Converge } from '../steps/converge';
import type { Pursuit, PursuitOptions } from '../steps/pursuit';
import type { Run } from '../steps/run';

/** Pursues a teardown, and stops the moment that the host is someone else's. */
export function tearDown(
  converge: Converge,
  run: Run,
  goal: HostReleased | HostRemoved,
  options: PursuitOptions,
): Promise<Pursuit> {
  const judge = ({ facts }: Reading): Next | undefined =>
    hasOtherTenant(facts, goal.tenancy) ? { kind: 'reached' } : undefined;
  return converge(run, goal, { ...options, judge });
}

/** The teardown of whatever this reading found on the host. */
export function releaseOf(hostId: string, { facts }: Reading): HostReleased {
  return { kind: 'hostReleased', hostId, tenancy: facts.tenancy ?? null };
}

/** Whether the provider refuses to deploy because the host is occupied. */
export function runsSomethingElse({ next, facts }: Reading): boolean {
  return next.kind === 'refuse' && next.type === 'Conflict' && facts.obstacle !== undefined;
}

/**
 * Looks at a deployment. One that an earlier run left unfinished is taken up under that run's tenancy, so that
 * running the workflow again, perhaps with corrected input, is the way to retry it.
 */
export async function lookAtDeployment(
  run: Run,
  wanted: HostProvisioned,
): Promise<{ goal: HostProvisioned; found: Reading }> {
  const found = await run.look(wanted);
  const { obstacle, tenancy } = found.facts;
  if (obstacle !== 'unfinished' || tenancy === undefined) return { goal: wanted, found };
  const goal = { ...wanted, tenancy };
  return { goal, found: await run.look(goal) };
}

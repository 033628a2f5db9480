import type { HostProvisioned, HostReleased, HostRemoved } from '../../model/stored/goal';
import { hasOtherTenant, type Next, type Observation } from '../../model/stored/observation';
import type { Reconcile } from '../engine/reconcile';
import type { Reconciler, ReconcileOptions } from '../engine/reconciler';
import type { Context } from '../engine/context';
import type { Gate } from '../engine/gate';

/** Reconciles a teardown, and stops the moment that the host is someone else's. */
export function tearDown(
  reconcile: Reconcile,
  context: Context,
  goal: HostReleased | HostRemoved,
  options: ReconcileOptions,
): Promise<Reconciler> {
  const judge = ({ facts }: Observation): Next | undefined =>
    hasOtherTenant(facts, goal.tenancy) ? { kind: 'reached' } : undefined;
  return reconcile(context, goal, { ...options, judge });
}

/** Whether the provider refuses to deploy because the host is occupied. */
export function runsSomethingElse({ next, facts }: Observation): boolean {
  return next.kind === 'refuse' && next.type === 'Conflict' && facts.obstacle !== undefined;
}

/**
 * Observes a deployment. One that an earlier run left unfinished is taken up under that run's tenancy, so that
 * running the workflow again, perhaps with corrected input, is the way to retry it.
 */
export async function observeDeployment(
  context: Context,
  gate: Gate,
  wanted: HostProvisioned,
): Promise<{ goal: HostProvisioned; found: Observation }> {
  const found = await context.observe(wanted, gate);
  const { obstacle, tenancy } = found.facts;
  if (obstacle !== 'unfinished' || tenancy === undefined) return { goal: wanted, found };
  const goal = { ...wanted, tenancy };
  return { goal, found: await context.observe(goal, gate) };
}

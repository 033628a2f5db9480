import { isReached } from '../../model/plans';
import type { HostReleased, HostRemoved } from '../../model/stored/goal';
import { hasOtherTenant, type Next, type Observation } from '../../model/stored/observation';
import { withoutFullStop } from '../../model/ui-text';
import type { Result } from '../../operations/schemas';
import type { Context } from '../engine/context';
import { AttemptsUsedUp, refusalOrRethrow } from '../engine/failures';
import type { WriteGate } from '../engine/gate';
import { reconcile, type Reconcile } from '../engine/reconcile';
import type { ReconcileOptions, Reconciler } from '../engine/reconciler';

export type TeardownResult = Pick<Result<'deprovisionHost'>, 'outcome' | 'removed' | 'warning'>;

const RECORD_STAYS = { removed: false, warning: 'Someone else has taken the host, so its record stays.' };

/**
 * Ends the occupation, and then deletes the record if the goal says so. With `mayAbandon`, the record goes even if the
 * attempts run out. The caller holds the host's lock.
 */
export async function release(
  context: Context,
  gate: WriteGate,
  goal: HostReleased,
  found: Observation,
  mayAbandon: boolean,
): Promise<TeardownResult> {
  const { hostId, location } = goal;
  let removal: HostRemoved = { kind: 'hostRemoved', hostId, location, tenancy: goal.tenancy, abandon: false };
  try {
    const teardown = await tearDown(reconcile, context, goal, { gate, phase: 'deprovisioning', from: found });
    if (!teardown.wrote && hasOtherTenant(teardown.observation.facts, goal.tenancy)) return { outcome: 'reassigned' };
    const outcome = isReached(found) ? 'already-deprovisioned' : 'deprovisioned';
    if (!goal.removing) return { outcome };

    // The host is empty by now, so any tenancy that shows is the next one, even if it is spelt like the last.
    removal = { ...removal, tenancy: null };
    const { observation, wrote, actedOn } = await tearDown(reconcile, context, removal, { gate, phase: 'removing' });
    if (observation.facts.exists) return { outcome, ...RECORD_STAYS };
    // A record that is gone says nothing, so the warning comes from the last reading of it.
    return { outcome: wrote ? 'deprovisioned' : outcome, removed: true, warning: actedOn?.facts.warning };
  } catch (error) {
    // Unlimited attempts end only for the history's sake, which does not permit abandoning the host.
    if (!(error instanceof AttemptsUsedUp) || !mayAbandon || context.retry.policy.maximumAttempts === 0) throw error;
    return abandon(context, gate, { ...removal, abandon: true }, error);
  }
}

async function abandon(
  context: Context,
  gate: WriteGate,
  removal: HostRemoved,
  cause: AttemptsUsedUp,
): Promise<TeardownResult> {
  context.retry.policy = {
    ...context.retry.policy,
    maximumAttempts: context.progress.status.errorCount + context.retry.policy.maximumAttempts,
  };
  const { observation } = await tearDown(reconcile, context, removal, { gate, phase: 'removing' }).catch(
    (error: unknown) => {
      const reason = withoutFullStop(refusalOrRethrow(error).message);
      context.report.leftBehind.set('record', `its record could not be removed either: ${reason}`);
      throw cause;
    },
  );
  if (observation.facts.exists) return { outcome: 'deprovisioned', ...RECORD_STAYS };
  const warning = `The record was removed although the attempts ran out: the disks may be unwiped and the power on. Cause: ${cause.message}.`;
  return { outcome: 'abandoned', removed: true, warning };
}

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

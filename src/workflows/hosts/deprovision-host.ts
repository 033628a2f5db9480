import { lockIdFor } from '../../model/stored/lock';
import { hasOtherTenant } from '../../model/stored/observation';
import { planTeardown } from './plans';
import { noteTarget, type Target } from './target';
import { type Ending, release } from './teardown';
import { withLock } from '../engine/lock/with-lock';
import { endManagement } from './manage/marker';
import { throwIfRefused } from '../engine/failures';
import { operation } from '../engine/operation';
import { watchReservation } from './reservation';
import type { Context } from '../engine/context';

export const deprovisionHost = operation('deprovisionHost', async (context, input) => {
  context.about(`deprovision host ${input.hostId}`, { hostId: input.hostId, reservationId: input.reservationId });
  // The tenancy is noted before queueing: whoever gets the host meanwhile is not ours to touch.
  const target = await noteTarget(context, input);
  const { scope, goal, found, reservationId } = target;
  const common = { ...context.where, hostId: goal.hostId, tenancy: found.facts.tenancy };

  if (input.dryRun) return { ...common, ...planTeardown(context, input, target) };
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned', ...common };
  // A teardown that is bound to be refused must not supersede the work ahead of it.
  if (found.next.kind === 'refuse' && found.next.type !== 'Conflict') throwIfRefused(found);

  const lock = { lockId: lockIdFor('lock', scope, goal.hostId), intent: 'teardown', tenancy: goal.tenancy } as const;
  const ending: Ending = found.facts.exists
    ? await withLock(context, lock, () => underLock(context, target, input.abandonOnFailure ?? input.remove))
    : await alreadyGone(target);
  if (!reservationId || ending.outcome === 'reassigned') return { ...ending, ...common };

  context.report.leftBehind.set('host', 'the host itself is deprovisioned');
  return { ...ending, ...common, reservation: await watchReservation(context, reservationId, goal.hostId) };
});

async function underLock(context: Context, { scope, goal }: Target, mayAbandon: boolean): Promise<Ending> {
  const found = await context.observe(goal);
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned' };
  throwIfRefused(found);
  await endManagement(lockIdFor('manager', scope, goal.hostId));
  return release(context, goal, found, mayAbandon);
}

/** A manager would take the missing record for a lost one, and bring it back. */
async function alreadyGone({ scope, goal }: Target): Promise<Ending> {
  await endManagement(lockIdFor('manager', scope, goal.hostId));
  return { outcome: 'already-deprovisioned', removed: goal.removing || undefined };
}

import { lockIdFor } from '../model/lock';
import { hasOtherTenant } from '../model/reading';
import { planTeardown } from './hosts/plans';
import { noteTarget, type Target } from './hosts/target';
import { type Ending, release } from './hosts/teardown';
import { withLock } from './lock/with-lock';
import { endManagement } from './manage/marker';
import { throwIfRefused } from './steps/failures';
import { operation } from './steps/operation';
import { watchReservation } from './hosts/reservation';
import type { Run } from './steps/run';

export const deprovisionHost = operation('deprovisionHost', async (run, input) => {
  run.about(`deprovision host ${input.hostId}`, { hostId: input.hostId, reservationId: input.reservationId });
  // The tenancy is noted before queueing: whoever gets the host meanwhile is not ours to touch.
  const target = await noteTarget(run, input);
  const { scope, goal, found, reservationId } = target;
  const common = { ...run.where, hostId: goal.hostId, tenancy: found.facts.tenancy };

  if (input.dryRun) return { ...common, ...planTeardown(run, input, target) };
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned', ...common };
  // A teardown that is bound to be refused must not supersede the work ahead of it.
  if (found.next.kind === 'refuse' && found.next.type !== 'Conflict') throwIfRefused(found);

  const lock = { lockId: lockIdFor('lock', scope, goal.hostId), intent: 'teardown', tenancy: goal.tenancy } as const;
  const ending: Ending = found.facts.exists
    ? await withLock(run, lock, () => underLock(run, target, input.abandonOnFailure ?? input.remove))
    : await alreadyGone(target);
  if (!reservationId || ending.outcome === 'reassigned') return { ...ending, ...common };

  run.leftBehind.set('host', 'the host itself is deprovisioned');
  return { ...ending, ...common, reservation: await watchReservation(run, reservationId, goal.hostId) };
});

async function underLock(run: Run, { scope, goal }: Target, mayAbandon: boolean): Promise<Ending> {
  const found = await run.look(goal);
  if (hasOtherTenant(found.facts, goal.tenancy)) return { outcome: 'reassigned' };
  throwIfRefused(found);
  await endManagement(lockIdFor('manager', scope, goal.hostId));
  return release(run, goal, found, mayAbandon);
}

/** A manager would take the missing record for a lost one, and bring it back. */
async function alreadyGone({ scope, goal }: Target): Promise<Ending> {
  await endManagement(lockIdFor('manager', scope, goal.hostId));
  return { outcome: 'already-deprovisioned', removed: goal.removing || undefined };
}

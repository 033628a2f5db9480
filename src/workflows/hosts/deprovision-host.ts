import { Refusal } from '../../contract/failures';
import { NO_TENANCY } from '../../contract/limits';
import { requireExisting, throwIfRefused } from '../../model/plans';
import { lockIdFor } from '../../model/stored/lock';
import { hasOtherTenant, type Next, type Observation } from '../../model/stored/observation';
import { deprovisioningOf } from '../../operations/deprovision-host';
import type { Parsed, Result } from '../../operations/schemas';
import type { Context } from '../engine/context';
import { PROTECTION_ONLY } from '../engine/gate';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { hostIdFrom } from './find-host';
import { endManagement } from './manage/marker';
import { release } from './teardown';

export const deprovisionHost = operation('deprovisionHost', async (context, input, { scope, id, gate }) => {
  context.progress.set({ phase: input.dryRun ? 'planning' : 'deprovisioning' });
  const seen = await context.observe({ kind: 'hostObserved', hostId: id }, gate);
  requireExisting(seen, input.mustExist);
  const { exists, location } = seen.facts;
  const hostId = exists ? hostIdFrom(context, seen) : id;
  // The tenancy is noted before queueing: whoever gets the host meanwhile is not ours to touch.
  input.expectedTenancy ??= seen.facts.tenancy ?? NO_TENANCY;
  const goal = { ...deprovisioningOf(input)[0], hostId, location };
  const first = exists ? await context.observe(goal, gate) : seen;
  const reservationId = reservationOf(input, seen);
  const common = { hostId, tenancy: first.facts.tenancy };

  return {
    observe: async (lock) => ({ target: lock ? await context.observe(goal, gate) : first }),
    planned: () => common,

    async around(turn) {
      if (hasOtherTenant(first.facts, goal.tenancy)) return { outcome: 'reassigned', ...common };
      // A teardown that is bound to be refused must not supersede the work ahead of it.
      if (first.next.kind === 'refuse' && first.next.type !== 'Conflict') throwIfRefused(first);
      const lock = { lockId: lockIdFor('lock', scope, hostId), intent: 'teardown', tenancy: goal.tenancy } as const;
      const result = await turn(first.facts.exists ? lock : undefined);
      if (!reservationId || result.outcome === 'reassigned') return result;

      context.report.leftBehind.set('host', 'the host itself is deprovisioned');
      return { ...result, reservation: await watchReservation(context, reservationId, hostId) };
    },

    async apply({ target }, { gate, lock }) {
      if (hasOtherTenant(target.facts, goal.tenancy)) return { outcome: 'reassigned', ...common };
      if (lock) throwIfRefused(target);
      // Even for a host that is gone: a manager would take the missing record for a lost one, and bring it back.
      await endManagement(lockIdFor('manager', scope, hostId));
      if (!lock) return { outcome: 'already-deprovisioned', ...common };
      return { ...(await release(context, gate, goal, target, input.abandonOnFailure ?? input.remove)), ...common };
    },
  };
});

/** Read before the host is deleted, since afterwards nothing links the two. */
function reservationOf(
  { reservationId, waitForReservation }: Parsed<'deprovisionHost'>,
  { facts }: Observation,
): string | undefined {
  if (reservationId && facts.reservationId && reservationId !== facts.reservationId.toLowerCase()) {
    throw new Refusal('Conflict', `it stands on reservation ${facts.reservationId}, not ${reservationId}`);
  }
  return waitForReservation ? (reservationId ?? facts.reservationId) : undefined;
}

type Reservation = NonNullable<Result<'deprovisionHost'>['reservation']>;

/**
 * Waits until the reservation no longer belongs to the deleted host. It may never be seen free, so that is not waited
 * for.
 */
async function watchReservation(context: Context, id: string, oldHostId: string): Promise<Reservation> {
  context.report.subject.reservationId = id;
  context.progress.concerns(id);
  const stateOf = ({ facts: { reservation } }: Observation): Reservation['state'] | undefined => {
    if (reservation?.hostId === undefined) return reservation?.provisionable ? 'provisionable' : undefined;
    return reservation.hostId.toLowerCase() === oldHostId.toLowerCase() ? undefined : 'reclaimed';
  };
  const judge = (observation: Observation): Next | undefined =>
    observation.next.kind === 'reached' && !stateOf(observation)
      ? { kind: 'wait', for: `reservation ${id} to be wiped and free` }
      : undefined;
  const goal = { kind: 'reservationObserved', reservationId: id } as const;
  const { observation } = await reconcile(context, goal, {
    gate: PROTECTION_ONLY,
    phase: 'watching-reservation',
    judge,
  });
  return { id, state: stateOf(observation) ?? 'provisionable' };
}

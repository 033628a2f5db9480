import type { Next, Observation } from '../../model/stored/observation';
import type { Result } from '../../operations/schemas';
import type { Context } from '../engine/context';
import { PROTECTION_ONLY } from '../engine/gate';
import { reconcile } from '../engine/reconcile';

type Reservation = NonNullable<Result<'deprovisionHost'>['reservation']>;

/**
 * Waits until the reservation no longer belongs to the deleted host. It may never be seen free, so that is not waited
 * for.
 */
export async function watchReservation(context: Context, id: string, oldHostId: string): Promise<Reservation> {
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

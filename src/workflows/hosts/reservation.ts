import type { Result } from '../../contract/results';
import type { Next, Reading } from '../../model/reading';
import { converge } from '../steps/converge';
import type { Run } from '../steps/run';

type Reservation = NonNullable<Result<'deprovisionHost'>['reservation']>;

/** Waits until the reservation has left its old host behind. It may never be seen free, so that is not waited for. */
export async function watchReservation(run: Run, id: string, oldHostId: string): Promise<Reservation> {
  run.subject.reservationId = id;
  run.progress.concerns(id);
  const stateOf = ({ facts: { reservation } }: Reading): Reservation['state'] | undefined => {
    if (reservation?.hostId === undefined) return reservation?.provisionable ? 'provisionable' : undefined;
    return reservation.hostId.toLowerCase() === oldHostId.toLowerCase() ? undefined : 'reclaimed';
  };
  const judge = (reading: Reading): Next | undefined =>
    reading.next.kind === 'reached' && !stateOf(reading)
      ? { kind: 'wait', for: `reservation ${id} to be wiped and free` }
      : undefined;
  const goal = { kind: 'reservationObserved', reservationId: id } as const;
  const { reading } = await converge(run, goal, { phase: 'watching-reservation', judge });
  return { id, state: stateOf(reading) ?? 'provisionable' };
}

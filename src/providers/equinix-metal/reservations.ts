import type { ReservationObserved } from '../../model/stored/goal';
import type { LiveObservation, Read } from '../cloud';
import { gone, reached, refuse } from '../next';
import type { MetalApi } from './api';
import type { Reservation } from './schemas';

export async function reservationObserved(
  api: MetalApi,
  goal: ReservationObserved,
  read: Read,
): Promise<LiveObservation> {
  const reservation = await api.reservation(goal.reservationId.toLowerCase(), read);
  if (!reservation) return gone(refuse('NotFound', `Equinix Metal has no hardware reservation ${goal.reservationId}.`));
  const { id, provisionable, device, project } = reservation;
  const state = device ? 'in use' : provisionable ? 'provisionable' : 'not provisionable';
  return {
    state,
    message: warningOf(reservation),
    stamp: `${state}/${device ?? ''}`,
    facts: {
      exists: true,
      reservationId: id,
      location: project ? { project } : undefined,
      reservation: { provisionable, hostId: device ?? undefined },
    },
    next: reached,
  };
}

/** Why waiting for the reservation may never end. */
function warningOf({ spare, need_of_service: needsService }: Reservation): string | undefined {
  const warnings = [
    spare && 'The reservation is a spare, which cannot be provisioned until it is activated.',
    needsService && 'The reservation needs service from Equinix.',
  ];
  return warnings.filter(Boolean).join(' ') || undefined;
}

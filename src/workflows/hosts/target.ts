import { Refusal } from '../../contract/failures';
import type { Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import type { HostReleased } from '../../model/stored/goal';
import { deprovisioningOf } from '../../model/goals-of';
import type { Observation } from '../../model/stored/observation';
import { hostIdFrom } from './find-host';
import type { Context } from '../engine/context';

type Request = Parsed<'deprovisionHost'>;

/** What a `deprovisionHost` is to tear down, as it was when the request came. */
export interface Target {
  scope: string;
  goal: HostReleased;
  found: Observation;
  /** The reservation to watch afterwards. */
  reservationId?: string;
}

export async function noteTarget(context: Context, input: Request): Promise<Target> {
  const goals = deprovisioningOf(input);
  const { scope, canonicalId = input.hostId } = await context.validate({ goals, id: input.hostId });

  context.progress.set({ phase: input.dryRun ? 'planning' : 'deprovisioning' });
  const seen = await context.observe({ kind: 'hostObserved', hostId: canonicalId });
  const { exists, location } = seen.facts;
  if (!exists && input.mustExist) throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
  const hostId = exists ? hostIdFrom(context, seen) : canonicalId;
  const tenancy = input.expectedTenancy ?? seen.facts.tenancy ?? NO_TENANCY;
  const goal = { ...goals[0], hostId, location, tenancy: tenancy === NO_TENANCY ? null : tenancy };
  const found = exists ? await context.observe(goal) : seen;
  return { scope, goal, found, reservationId: reservationOf(input, seen) };
}

/** Read before the host is deleted, since afterwards nothing links the two. */
function reservationOf({ reservationId, waitForReservation }: Request, { facts }: Observation): string | undefined {
  if (reservationId && facts.reservationId && reservationId !== facts.reservationId.toLowerCase()) {
    throw new Refusal('Conflict', `it stands on reservation ${facts.reservationId}, not ${reservationId}`);
  }
  return waitForReservation ? (reservationId ?? facts.reservationId) : undefined;
}

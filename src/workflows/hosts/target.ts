import { Refusal } from '../../contract/failures';
import type { Parsed } from '../../contract/inputs';
import { NO_TENANCY } from '../../contract/limits';
import type { HostReleased } from '../../model/goal';
import { deprovisioningOf } from '../../model/goals-of';
import type { Reading } from '../../model/reading';
import { hostIdFrom } from '../steps/find-host';
import type { Run } from '../steps/run';

type Request = Parsed<'deprovisionHost'>;

/** What a `deprovisionHost` is to tear down, as it was when the request came. */
export interface Target {
  scope: string;
  goal: HostReleased;
  found: Reading;
  /** The reservation to watch afterwards. */
  reservationId?: string;
}

export async function noteTarget(run: Run, input: Request): Promise<Target> {
  const goals = deprovisioningOf(input);
  const { scope, canonicalId = input.hostId } = await run.vet({ goals, id: input.hostId });

  run.progress.set({ phase: input.dryRun ? 'planning' : 'deprovisioning' });
  const seen = await run.look({ kind: 'hostObserved', hostId: canonicalId });
  const { exists, location } = seen.facts;
  if (!exists && input.mustExist) throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
  const hostId = exists ? hostIdFrom(run, seen) : canonicalId;
  const tenancy = input.expectedTenancy ?? seen.facts.tenancy ?? NO_TENANCY;
  const goal = { ...goals[0], hostId, location, tenancy: tenancy === NO_TENANCY ? null : tenancy };
  const found = exists ? await run.look(goal) : seen;
  return { scope, goal, found, reservationId: reservationOf(input, seen) };
}

/** Read before the host is deleted, since afterwards nothing links the two. */
function reservationOf({ reservationId, waitForReservation }: Request, { facts }: Reading): string | undefined {
  if (reservationId && facts.reservationId && reservationId !== facts.reservationId.toLowerCase()) {
    throw new Refusal('Conflict', `it stands on reservation ${facts.reservationId}, not ${reservationId}`);
  }
  return waitForReservation ? (reservationId ?? facts.reservationId) : undefined;
}

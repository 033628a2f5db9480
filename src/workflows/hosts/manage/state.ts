import type { CarriedHost, Flag } from '../../../model/stored/managed-host';
import { type Facts, hasOtherTenant } from '../../../model/stored/observation';
import { withoutCredentials } from '../../../model/url-credentials';

export interface Managed extends Omit<CarriedHost, Flag> {
  /** Only a `new` host's failure ends the management. While `verifying`, the record may look complete and not be. */
  registration: 'new' | 'registered' | 'verifying' | 'record-lost';
  /** Only one that is `requested` can be withdrawn. `reassigned`: its teardown ended with another tenant on the host. */
  reimage: 'none' | 'requested' | 'tearing-down' | 'reassigned';
}

export function fromCarried({
  established,
  registered,
  verifying,
  tearingDown,
  handedOn,
  ...rest
}: CarriedHost): Managed {
  const registration = !established ? 'new' : !registered ? 'record-lost' : verifying ? 'verifying' : 'registered';
  const reimage = handedOn ? 'reassigned' : tearingDown ? 'tearing-down' : rest.reimage ? 'requested' : 'none';
  return { ...rest, registration, reimage };
}

export function toCarried({ registration, reimage, ...rest }: Managed): CarriedHost {
  return {
    ...rest,
    established: registration !== 'new',
    registered: registration === 'registered' || registration === 'verifying',
    verifying: registration === 'verifying',
    reimage: reimage !== 'none',
    tearingDown: reimage === 'tearing-down',
    handedOn: reimage === 'reassigned',
  };
}

export type Need = 'release' | 'maintenance' | 'register' | 'deploy' | 'power' | 'nothing';

/** Takes in an observation's facts, and says what the host needs first. */
export function needOf(state: Managed, facts: Facts): Need {
  if (!facts.exists) {
    // A tenant who was not seen running, as in a rescue, has data on the host all the same.
    const hadTenant = state.occupant !== undefined && state.occupant !== state.ownTenancy;
    if (hadTenant && !state.running) Object.assign(state, { running: {}, tenancy: state.occupant });
    Object.assign(state, { inspected: false }, state.running ? {} : { tenancy: undefined });
    if (state.registration !== 'new') state.registration = 'record-lost';
    return 'register';
  }
  if (tenancyEnded(state, facts)) return 'release';
  noteOccupation(state, facts);
  // A teardown that was refused, or never sent, has left the host as it was.
  if (facts.stage === 'provisioned' && state.reimage === 'tearing-down') state.reimage = 'requested';
  if (facts.maintenance) return 'maintenance';
  if (state.registration !== 'registered' || facts.bmcOutdated || facts.stage === 'unverified') return 'register';

  const isIdle = facts.stage === 'free' && facts.tenancy === undefined;
  const awaitsImage = state.desired.image !== undefined && !state.running;
  if (state.reimage !== 'none' || awaitsImage || (isIdle && !state.inspected)) return 'deploy';
  const hasDrifted = facts.stage !== 'busy' && facts.power !== 'changing' && facts.power !== state.desired.power;
  return hasDrifted ? 'power' : 'nothing';
}

/** The record shows only the image. The rest is taken from `asked`, when the host is first seen running. */
export function noteOccupation(state: Managed, facts: Facts, asked: Managed['running'] = state.desired): void {
  state.occupant = facts.tenancy;
  if (facts.tenancy === undefined) return;
  if (facts.stage === 'provisioned') {
    const { imageChecksum, userDataSecret } = state.running ?? asked;
    state.running = { image: facts.image, imageChecksum, userDataSecret };
  }
  if (facts.stage === 'provisioned' || facts.tenancy === state.ownTenancy) state.tenancy = facts.tenancy;
}

/** Somebody tore the host down, with Rackhand or without. Our own teardown for a new image does not count. */
function tenancyEnded({ tenancy, ownTenancy, registration, reimage }: Managed, facts: Facts): boolean {
  if (reimage === 'reassigned') return true;
  if (registration === 'new' || registration === 'record-lost') return false;
  if (reimage !== 'none') return hasOtherTenant(facts, tenancy ?? ownTenancy);
  return tenancy !== undefined && facts.tenancy !== tenancy;
}

/** A URL that is signed anew names the same image, and the provider shows it without its credentials. */
export function isSameImage(one: string | undefined, other: string | undefined): boolean {
  return withoutCredentials(one ?? '') === withoutCredentials(other ?? '');
}

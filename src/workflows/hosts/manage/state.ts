import type { Desired, HostSpec } from '../../../contract/inputs';
import type { Status } from '../../../contract/messages';
import { type Facts, hasOtherTenant } from '../../../model/stored/observation';
import { withoutCredentials } from '../../../model/url-credentials';

type Deployment = Omit<Desired, 'power'>;

/** All that `manageHost` knows, and hands to its next run. A stored format: only add to it. */
export interface Managed {
  host: HostSpec;
  desired: Desired;
  scope: string;
  /** Missing until the host has a record. */
  hostId?: string;
  /** Whether the present record has been through registration. */
  registered: boolean;
  /** Whether it ever has. From then on no failure ends the management. */
  established: boolean;
  /** A registration has begun and not yet succeeded, although the record may look complete. */
  verifying?: boolean;
  inspected: boolean;
  /** The tenancy for our next or current deployment. */
  ownTenancy: string;
  /** The occupation that is looked after: ours, or the one that was found running. */
  tenancy?: string;
  /** Set once that occupation was seen running. Such a host is adopted if its record is lost, never deployed. */
  running?: Deployment;
  /** The tenancy that the record showed last, whoever's it is. */
  occupant?: string;
  /** The occupation must be torn down and the desired image deployed. */
  reimage: boolean;
  /** That teardown may have reached the host, so it can no longer be withdrawn. */
  tearingDown?: boolean;
  /** That teardown ended with somebody else on the host, whose tenancy may be spelt like the last. */
  handedOn?: boolean;
  failedDeploys: number;
  /** The end of the present backoff, in epoch milliseconds. */
  retryAt?: number;
  /** The failed attempt already knew of changed credentials, so they are no reason to end its backoff. */
  credentialsTried?: boolean;
  errors?: Pick<Status, 'errorCount' | 'errorType' | 'errorMessage'>;
}

export type Need = 'release' | 'maintenance' | 'register' | 'deploy' | 'power' | 'nothing';

/** Takes in a reading's facts, and says what the host needs first. */
export function needOf(state: Managed, facts: Facts): Need {
  if (!facts.exists) {
    // A tenant who was not seen running, as in a rescue, has data on the host all the same.
    const hadTenant = state.occupant !== undefined && state.occupant !== state.ownTenancy;
    if (hadTenant && !state.running) Object.assign(state, { running: {}, tenancy: state.occupant });
    Object.assign(state, { registered: false, inspected: false }, state.running ? {} : { tenancy: undefined });
    return 'register';
  }
  if (state.handedOn || (state.registered && occupationEnded(state, facts))) return 'release';
  noteOccupation(state, facts);
  // A teardown that was refused, or never sent, has left the host as it was.
  if (facts.stage === 'provisioned') state.tearingDown = false;
  if (facts.maintenance) return 'maintenance';
  if (!state.registered || state.verifying || facts.bmcOutdated || facts.stage === 'unverified') return 'register';

  const isIdle = facts.stage === 'free' && facts.tenancy === undefined;
  const awaitsImage = state.desired.image !== undefined && !state.running;
  if (state.reimage || awaitsImage || (isIdle && !state.inspected)) return 'deploy';
  const hasDrifted = facts.stage !== 'busy' && facts.power !== 'changing' && facts.power !== state.desired.power;
  return hasDrifted ? 'power' : 'nothing';
}

/** The record shows only the image. The rest is taken from `asked`, when the host is first seen running. */
export function noteOccupation(state: Managed, facts: Facts, asked: Deployment = state.desired): void {
  state.occupant = facts.tenancy;
  if (facts.tenancy === undefined) return;
  if (facts.stage === 'provisioned') {
    const { imageChecksum, userDataSecret } = state.running ?? asked;
    state.running = { image: facts.image, imageChecksum, userDataSecret };
  }
  if (facts.stage === 'provisioned' || facts.tenancy === state.ownTenancy) state.tenancy = facts.tenancy;
}

/** Somebody tore the host down, with Rackhand or without. Our own teardown for a new image does not count. */
function occupationEnded({ tenancy, ownTenancy, reimage }: Managed, facts: Facts): boolean {
  if (reimage) return hasOtherTenant(facts, tenancy ?? ownTenancy);
  return tenancy !== undefined && facts.tenancy !== tenancy;
}

/** A URL that is signed anew names the same image, and the provider shows it without its credentials. */
export function isSameImage(one: string | undefined, other: string | undefined): boolean {
  return withoutCredentials(one ?? '') === withoutCredentials(other ?? '');
}

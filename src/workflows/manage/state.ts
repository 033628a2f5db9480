import type { Desired, HostSpec } from '../../contract/inputs';
import type { Status } from '../../contract/messages';
import { type Facts, hasOtherTenant } from '../../model/reading';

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
  inspected: boolean;
  /** The tenancy for our next or current deployment. */
  claim: string;
  /** The occupation that is looked after: ours, or the one that was found running. */
  tenancy?: string;
  /** Set once that occupation was seen running. Such a host is adopted if its record is lost, never deployed. */
  running?: { image?: string };
  /** The occupation must be torn down and the desired image deployed. */
  reimage: boolean;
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
    Object.assign(state, { registered: false, inspected: false }, state.running ? {} : { tenancy: undefined });
    return 'register';
  }
  if (state.handedOn || (state.registered && occupationEnded(state, facts))) return 'release';
  noteOccupation(state, facts);
  if (facts.maintenance) return 'maintenance';
  if (!state.registered || facts.bmcOutdated || facts.stage === 'unverified') return 'register';

  const isIdle = facts.stage === 'free' && facts.tenancy === undefined;
  const awaitsImage = state.desired.image !== undefined && !state.running;
  if (state.reimage || awaitsImage || (isIdle && !state.inspected)) return 'deploy';
  const hasDrifted = facts.stage !== 'busy' && facts.power !== 'changing' && facts.power !== state.desired.power;
  return hasDrifted ? 'power' : 'nothing';
}

export function noteOccupation(state: Managed, facts: Facts): void {
  if (facts.tenancy === undefined) return;
  if (facts.stage === 'provisioned') state.running = { image: facts.image };
  if (facts.stage === 'provisioned' || facts.tenancy === state.claim) state.tenancy = facts.tenancy;
}

/** Somebody tore the host down, with Rackhand or without. Our own teardown for a new image does not count. */
function occupationEnded({ tenancy, claim, reimage }: Managed, facts: Facts): boolean {
  if (reimage) return hasOtherTenant(facts, tenancy ?? claim);
  return tenancy !== undefined && facts.tenancy !== tenancy;
}

import type { Desired, HostSpec } from '../../contract/hosts';
import type { Status } from '../../contract/messages';

/** What `manageHost` hands to its next run. The flags spell the two named states of `Managed`. */
export interface CarriedHost extends Partial<Record<Flag, boolean>> {
  host: HostSpec;
  desired: Desired;
  scope: string;
  /** Missing until the host has a record. */
  hostId?: string;
  inspected?: boolean;
  /** The tenancy for our next or current deployment. */
  ownTenancy: string;
  /** The tenancy that is looked after: ours, or the one that was found running. */
  tenancy?: string;
  /** Set once that tenancy was seen running. Such a host is adopted if its record is lost, never deployed. */
  running?: Omit<Desired, 'power'>;
  /** The tenancy that the record showed last, whoever's it is. */
  occupant?: string;
  failedDeploys: number;
  /** The end of the present backoff, in epoch milliseconds. */
  retryAt?: number;
  /** The failed attempt already knew of changed credentials, so they are no reason to end its backoff. */
  credentialsTried?: boolean;
  errors?: Pick<Status, 'errorCount' | 'errorType' | 'errorMessage'>;
}

export type Flag = 'established' | 'registered' | 'verifying' | 'reimage' | 'tearingDown' | 'handedOn';

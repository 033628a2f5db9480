import type { Behaviour, Cancel } from '../core';

export const SERVICE = 'equinix-metal';
export const API = '/metal/v1';

/** Open, because the API's own list grows. */
export type DeviceState =
  'queued' | 'provisioning' | 'active' | 'inactive' | 'failed' | 'deprovisioning' | (string & {});

/**
 * A failed `provision` takes an on-demand device out of the account, and leaves a reserved one `failed`.
 * A failed `delete` is accepted and does nothing. A failed `deprovision` takes the device out of the account.
 */
export type DeviceOperation = 'provision' | 'delete' | 'deprovision';

/** `linger` is the time for which it still names a deleted device. A failed `wipe` never ends: it needs service. */
export type ReservationOperation = 'linger' | 'wipe';
export type ReservationPhase = 'held' | 'lingering' | 'wiping' | 'free';

export interface Project {
  readonly id: string;
  name: string;
  /** Without access, the project and all in it answer 403. */
  accessible: boolean;
}

export interface Device {
  readonly id: string;
  readonly projectId: string;
  readonly reservationId: string | null;
  hostname: string;
  tags: string[];
  state: DeviceState;
  locked: boolean;
  rootPassword: string;
  userData: string;
  /** Answers 403 although its project lists it: a real lack of access. */
  forbidden: boolean;
  /** Stays readable as `deprovisioning` after a DELETE, as the spec has it. In practice devices go at once. */
  showsDeprovisioning: boolean;
  /** What it answers once deleted. */
  goneStatus: 403 | 404;
  readonly createdAt: number;
  updatedAt: number;
  readonly behaviour: Behaviour<DeviceOperation>;
  cancelTransition?: Cancel;
}

export interface Reservation {
  readonly id: string;
  readonly projectId: string;
  phase: ReservationPhase;
  deviceId: string | null;
  spare: boolean;
  needOfService: boolean;
  /** The project's listing calls it provisionable as soon as its device is deleted. */
  listedEarly: boolean;
  /** Somebody who takes it once, when it next becomes free. Without `afterMs`, no read ever sees it free. */
  rival?: { afterMs?: number };
  readonly behaviour: Behaviour<ReservationOperation>;
}

export function isProvisionable({ phase, spare, needOfService }: Reservation): boolean {
  return phase === 'free' && !spare && !needOfService;
}

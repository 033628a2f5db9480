import type { Constraints, HostSpec } from '../../contract/hosts';
import type { Location } from '../../contract/results';
import type { HypervisorGoal } from './hypervisor';
import type { NodeGoal } from './kubernetes';

/**
 * An end state that a workflow wants. The provider says how far the resource is from it (an `Observation`), and the
 * workflow decides whether to go on. Goals are activity arguments, so they are a stored format: only add to them.
 */
export type Goal = ServerGoal | HostGoal | HypervisorGoal | NodeGoal;

export type ServerGoal = ServerGone | VolumeGone | VolumeObserved | VolumeAttached | VolumeDetached | ServerPower;

export type HostGoal =
  | HostRecorded
  | HostRegistered
  | HostInspected
  | HostAllocated
  | HostProvisioned
  | HostReleased
  | HostRemoved
  | HostPower
  | HostObserved
  | ReservationObserved;

export type GoalKind = Goal['kind'];
export type GoalOf<Kind extends GoalKind> = Extract<Goal, { kind: Kind }>;
export type PowerRequest = 'on' | 'off' | 'reboot';

/**
 * The provider answers not-found for the server, or (without `force`) has soft-deleted it. Until a step is sent, it
 * is refused if a volume that is to be deleted cannot be.
 */
export interface ServerGone {
  kind: 'serverGone';
  serverId: string;
  force: boolean;
  /** The volumes that the caller is willing to lose. They are deleted afterwards, through `VolumeGone`. */
  deleteVolumes: boolean | string[];
  /** Every volume but a local root disk must outlive the server. Where one cannot, the goal is refused. */
  keepVolumes?: boolean;
  /** `deleteVolumes: true` covers the volumes that Kubernetes manages too. */
  includeManaged?: boolean;
}

/** A volume is deleted. It may still be leaving `serverId`; if any other server has it, that is a `Conflict`. */
export interface VolumeGone {
  kind: 'volumeGone';
  serverId?: string;
  volumeId: string;
}

/** Always reached, even if the volume is missing: only its facts are wanted, `holders` among them. */
export interface VolumeObserved {
  kind: 'volumeObserved';
  volumeId: string;
  /** A server in whose zone to look, if `volumeId` names none. */
  serverId?: string;
}

/** The step that does it is named `attach`. */
export interface VolumeAttached {
  kind: 'volumeAttached';
  serverId: string;
  volumeId: string;
  /** Only for observing: answer as if the volume had already left this server. */
  afterLeaving?: string;
}

/** The step that does it is named `detach`. */
export interface VolumeDetached {
  kind: 'volumeDetached';
  serverId: string;
  volumeId: string;
  /** The caller did not name the server, as in a move, so the detach is an effect. */
  isEffect?: boolean;
}

export type VolumeChange = VolumeAttached | VolumeDetached;

/** A reboot is reached once its step has shown a sign and the server runs again. Rebooting what is off starts it. */
export interface ServerPower {
  kind: 'serverPower';
  serverId: string;
  power: PowerRequest;
  force?: boolean;
  /** Only for observing: the `stamp` of an earlier observation of the stopped server. It asks for `facts.sinceOff`. */
  offSince?: string;
}

/** A record with this name exists, whatever its details; `facts.id` names it. Creating one boots nothing. */
export interface HostRecorded {
  kind: 'hostRecorded';
  host: HostSpec;
  /** A UUID that marks the record as ours, and becomes its ID where the provider allows. */
  marker: string;
}

/**
 * The record has this boot interface and BMC, the BMC has answered, and with `adopt` a new record counts as
 * provisioned. Disks and power stay untouched. The step that changes BMC details is named `update-bmc`, the one
 * that changes the class `update-resource-class`, and the one that adopts `adopt`.
 */
export interface HostRegistered {
  kind: 'hostRegistered';
  hostId: string;
  host: HostSpec;
  /** With `adopt`: what a lost record said, to be written back. */
  restore?: { tenancy?: string; image?: string };
}

/** An inspection that this operation began has ended; `facts.hardware` holds the result. */
export interface HostInspected {
  kind: 'hostInspected';
  hostId: string;
}

/** Exactly one host from the pool is held under this tenancy; `facts.id` names it. */
export interface HostAllocated {
  kind: 'hostAllocated';
  constraints: Constraints;
  tenancy: string;
  /** What is deployed next. No host is taken if that would be refused. */
  image?: string;
  userDataSecret?: string;
}

/**
 * The host runs this image. A free host is taken under `tenancy`, a UUID. No step is taken while the host has
 * another tenancy, but the goal counts as reached if that tenant already runs the image.
 */
export interface HostProvisioned {
  kind: 'hostProvisioned';
  hostId: string;
  tenancy: string;
  image: string;
  imageChecksum?: string;
  userDataSecret?: string;
}

/** A deployment that is yet to begin. No other host may have its `tenancy`. */
export type Redeployment = Pick<HostProvisioned, 'image' | 'imageChecksum' | 'userDataSecret'> & { tenancy?: string };

/** The occupation `tenancy` (null if the host was empty) is over, and the host is cleaned, gone or someone else's. */
export interface HostReleased {
  kind: 'hostReleased';
  hostId: string;
  tenancy: string | null;
  erase?: boolean;
  /** The record is deleted next, so work that can be aborted is, and a host that was never used needs no cleaning. */
  removing?: boolean;
  /** This image is deployed next. Until a step is sent, what would refuse that, or the removal, refuses this goal. */
  redeploying?: Redeployment;
  /** `facts.location` of the first observation, for a provider that cannot tell where a vanished host was. */
  location?: Location;
}

/** The host's record is deleted: after a power-off where one is possible, or with `abandon` from any state. */
export interface HostRemoved {
  kind: 'hostRemoved';
  hostId: string;
  tenancy: string | null;
  abandon: boolean;
  /** As for `HostReleased`. */
  location?: Location;
}

export interface HostPower {
  kind: 'hostPower';
  hostId: string;
  power: PowerRequest;
  /** Cut the power without first asking the system, in the step `shut-down`. */
  force?: boolean;
  /** For `on`: the system was asked to shut down at this time, so it is not up merely because its power is on. */
  shutdownAskedAt?: number;
}

/** Always reached, even if the host is missing: only the facts are wanted. With `host`, they include `bmcOutdated`. */
export interface HostObserved {
  kind: 'hostObserved';
  hostId: string;
  host?: HostSpec;
}

/** Always reached: `facts.reservation` says who has the reservation, and the workflow judges it. */
export interface ReservationObserved {
  kind: 'reservationObserved';
  reservationId: string;
}

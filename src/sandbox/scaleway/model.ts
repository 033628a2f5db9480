import type { Behaviour, Cancel } from '../core';

export const SERVICE = 'scaleway';
export const GB = 1_000_000_000;
export const MAX_VOLUMES = 16;
export const ZONES = ['fr-par', 'nl-ams', 'pl-waw'].flatMap((region) => [1, 2, 3].map((n) => `${region}-${n}`));

/** Sizes are in GB; `localGb` is the most local storage that the type takes. */
export const SERVER_TYPES: Record<string, { cpus: number; ramGb: number; localGb: number }> = {
  'DEV1-M': { cpus: 3, ramGb: 4, localGb: 40 },
  'DEV1-S': { cpus: 2, ramGb: 2, localGb: 20 },
  'GP1-XS': { cpus: 4, ramGb: 16, localGb: 150 },
  'PLAY2-PICO': { cpus: 1, ramGb: 2, localGb: 0 },
  'PRO2-XXS': { cpus: 2, ramGb: 8, localGb: 0 },
};

/** Open, because the API's own list grows. */
export type ServerState =
  'running' | 'stopped' | 'stopped in place' | 'starting' | 'stopping' | 'locked' | (string & {});
export type VolumeType = 'l_ssd' | 'scratch' | 'b_ssd' | 'sbs_volume';

/** A failed `start` falls back to `stopped`; a failed `stop` or `terminate` goes back to where it began. */
export type ServerOperation = 'start' | 'stop' | 'terminate';
/** A failed `attach` is undone quietly; the others leave the volume in `error`. */
export type VolumeOperation = 'create' | 'attach' | 'detach';

export interface Server {
  readonly id: string;
  name: string;
  zone: string;
  project: string;
  commercialType: string;
  publicIp?: string;
  tags: string[];
  state: ServerState;
  stateDetail: string;
  protected: boolean;
  /** Volume IDs by slot. Slot "0" is the root. */
  volumes: Record<string, string>;
  /** How many of the next power-ons are refused as `out_of_stock`; -1 for all. */
  outOfStock: number;
  /** How many of the next writes, while GET says `stopped`, are refused as "being stopped or rebooted"; -1 for all. */
  busyWhileStopped: number;
  /** Leaves the tasks of its actions `pending` for ever. */
  tasksStayPending: boolean;
  readonly createdAt: number;
  modifiedAt: number;
  readonly behaviour: Behaviour<ServerOperation>;
  cancelTransition?: Cancel;
}

export interface Volume {
  readonly id: string;
  name: string;
  zone: string;
  project: string;
  type: VolumeType;
  size: number;
  tags: string[];
  /** A local volume's `state`, or a block volume's `status`. */
  state: string;
  /** The holder as the volume tells it, which lags behind the server's map. */
  reference: { serverId: string; status: 'attaching' | 'attached' | 'detaching' | 'error' } | null;
  /** Looks fine to every read, and is refused only when it is attached. */
  refuseAttach: boolean;
  /** Goes on saying `attached`, not `detaching`, until a detach has ended. */
  hidesDetaching: boolean;
  /** Its reference says `error`, not `detaching`, until a detach has ended well. */
  errsWhileDetaching: boolean;
  readonly createdAt: number;
  modifiedAt: number;
  lastDetachedAt: number | null;
  readonly behaviour: Behaviour<VolumeOperation>;
  cancelTransition?: Cancel;
}

export interface Task {
  id: string;
  server: Server;
  description: string;
  status: 'pending' | 'success' | 'failure';
  startedAt: number;
}

export function isBlock(volume: Volume): boolean {
  return volume.type === 'sbs_volume';
}

/** `b_ssd` is the block volume's predecessor, and belongs to the Instance API. */
export function isHotPluggable(volume: Volume): boolean {
  return isBlock(volume) || volume.type === 'b_ssd';
}

import type { Behaviour, BehaviourSpec } from '../../core';
import type { Volume, VolumeSpec } from '../cinder/volumes';

/**
 * Failing `spawn` or `destroy` gives `ERROR`. `stop`, `start`, `reboot`, `attach` and `detach` are accepted and then
 * silently rolled back. `softDelete` shows as `soft-deleting`, and `purge` is the moment of `DELETED` before the 404.
 */
export type ServerOperation =
  'spawn' | 'destroy' | 'softDelete' | 'purge' | 'stop' | 'start' | 'reboot' | 'attach' | 'detach' | MigrationOperation;

/** Failing `schedule` finds no valid host, `migrate` rolls back, and `arrive` gives `ERROR` on the new host. */
type MigrationOperation = 'schedule' | 'migrate' | 'arrive' | 'confirm';

/** Nova's own entry for a volume, which is there before Cinder's and gone before it. */
export interface Mapping {
  readonly id: string;
  readonly volume: Volume;
  readonly device: string;
  readonly root: boolean;
  deleteOnTermination: boolean;
}

export interface InstanceAction {
  action: string;
  requestId: string;
  startedAt: number;
  updatedAt: number;
  result: 'Success' | 'Error' | null;
}

export interface Job {
  action: InstanceAction;
  work(done: (failed: boolean) => void): void;
  /** Requests that are blocked until this job ends. */
  blocked: (() => void)[];
}

export interface ServerState {
  status: string;
  taskState: string | null;
  power: 'on' | 'off';
  locked: boolean;
  name: string;
  tags: string[];
  /** On its one network. */
  addresses: { addr: string; type: 'fixed' | 'floating' }[];
  metadata: Record<string, string>;
  /** Those of its flavor. */
  extraSpecs: Record<string, string>;
  /** In base64. Only an admin is shown it. */
  userData: string | null;
  zone: string;
  /** That of its compute service. */
  host: string | null;
  fault: { message: string; at: number } | undefined;
  /** Missing from lists, and an `UNKNOWN` stub when read. */
  cellDown: boolean;
  /** Its compute service is down: deleted at once, and no volume can be detached. */
  hostDown: boolean;
  /** Overrides the cloud's `reclaimMs` for this server. */
  reclaimMs: number | undefined;
}

export interface Server extends ServerState {
  readonly id: string;
  readonly projectId: string;
  readonly createdAt: number;
  readonly behaviour: Behaviour<ServerOperation>;
  /** By volume ID. */
  readonly mappings: Map<string, Mapping>;
  readonly actions: InstanceAction[];
  /** The operations in flight. The compute host carries out the first, and the others wait. */
  readonly jobs: Job[];
  launched: boolean;
  /** Answers 404. The row stays for `changes-since`, markers and its actions. */
  gone: boolean;
  updatedAt: number;
}

export interface MappingSpec {
  deleteOnTermination?: boolean;
  root?: boolean;
}

export interface ServerSpec extends Partial<ServerState>, BehaviourSpec<ServerOperation> {
  id?: string;
  createdAt?: number;
  projectId?: string;
  /** New volumes, already attached. */
  volumes?: (VolumeSpec & MappingSpec)[];
}

export function volumeIdsOf(server: Server): string[] {
  return [...server.mappings.keys()];
}

export function nextDevice(server: Server, root = false): string {
  if (root) return '/dev/sda';
  const taken = new Set([...server.mappings.values()].map(({ device }) => device));
  let index = 1;
  while (taken.has(`/dev/sd${driveLetters(index)}`)) index++;
  return `/dev/sd${driveLetters(index)}`;
}

function driveLetters(index: number): string {
  return (index >= 26 ? driveLetters(Math.floor(index / 26) - 1) : '') + String.fromCharCode(97 + (index % 26));
}

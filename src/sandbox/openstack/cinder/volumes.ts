import { randomUUID } from 'node:crypto';
import { Behaviour, type BehaviourSpec, type Core } from '../../core';
import { required } from '../conventions';
import { projects } from '../keystone/identity';
import { Table } from '../table';

/**
 * What each operation shows meanwhile, and where failing it leads:
 * `create`: `creating`, then `error`. `delete`: `deleting`, then `error_deleting`.
 * `connect`: `reserved`, then rolled back. `disconnect`: `detaching`; Nova retries, so only -1 leaves it stuck there.
 * `release`: `detaching` with Nova's entry already gone, then stuck in `reserved`.
 */
export type VolumeOperation = 'create' | 'delete' | 'connect' | 'disconnect' | 'release';

export interface VolumeAttachment {
  id: string;
  device: string;
  attachedAt: number;
}

export interface Volume {
  readonly id: string;
  readonly projectId: string;
  readonly createdAt: number;
  readonly behaviour: Behaviour<VolumeOperation>;
  /** Finished attachments, by server ID. */
  readonly attachments: Map<string, VolumeAttachment>;
  /** Attachment records that are not finished, by server ID. The volume's own `attachments` omits them. */
  readonly reservations: Map<string, string>;
  readonly snapshotId: string;
  name: string | null;
  metadata: Record<string, string>;
  zone: string;
  groupId: string | null;
  size: number;
  status: string;
  multiattach: boolean;
  bootable: boolean;
  hasSnapshots: boolean;
  updatedAt: number;
}

export type VolumeSpec = BehaviourSpec<VolumeOperation> &
  Partial<Omit<Volume, 'behaviour' | 'attachments' | 'reservations' | 'snapshotId' | 'updatedAt'>>;

export interface CinderOptions extends BehaviourSpec<VolumeOperation> {
  pageSize?: number;
  /** Creating more volumes than this in a project is a 413. */
  volumeQuota?: number;
}

/** Cinder's state, and a test's way into it. */
export class Volumes {
  url = '';
  pageSize: number;
  volumeQuota: number;
  readonly defaults: Behaviour<VolumeOperation>;
  readonly table = new Table<Volume>();

  constructor(
    private readonly core: Core,
    options: CinderOptions = {},
  ) {
    this.pageSize = options.pageSize ?? 1000;
    this.volumeQuota = options.volumeQuota ?? Infinity;
    this.defaults = new Behaviour(core, options);
  }

  addVolume(spec: VolumeSpec = {}): Volume {
    const id = spec.id?.toLowerCase() ?? randomUUID();
    const volume: Volume = {
      id,
      projectId: spec.projectId ?? projects.demo.id,
      name: spec.name === undefined ? `volume-${id.slice(0, 8)}` : spec.name,
      metadata: spec.metadata ?? {},
      zone: spec.zone ?? 'nova',
      groupId: spec.groupId ?? null,
      snapshotId: randomUUID(),
      reservations: new Map(),
      size: spec.size ?? 1,
      status: spec.status ?? 'available',
      multiattach: spec.multiattach ?? false,
      bootable: spec.bootable ?? false,
      hasSnapshots: spec.hasSnapshots ?? false,
      attachments: new Map(),
      behaviour: this.defaults.forResource(id, spec),
      createdAt: spec.createdAt ?? Date.now(),
      updatedAt: spec.createdAt ?? Date.now(),
    };
    this.table.add(volume);
    this.record(volume, null, volume.status, 'added');
    return volume;
  }

  find(id: string): Volume | undefined {
    return this.table.get(id);
  }

  volume(id: string): Volume {
    return required(this.find(id), `volume ${id}`);
  }

  /** Any status, known to Cinder or not. */
  setStatus(id: string, status: string, cause = 'forced'): void {
    const volume = this.find(id);
    if (!volume) return;
    const from = volume.status;
    volume.status = status;
    volume.updatedAt = Date.now();
    this.record(volume, from, status, cause);
  }

  /** Returns a volume to the status that its attachments imply. */
  settle(volume: Volume, cause: string): void {
    const unattached = volume.reservations.size > 0 ? 'reserved' : 'available';
    this.setStatus(volume.id, volume.attachments.size > 0 ? 'in-use' : unattached, cause);
  }

  /** An admin's `os-reset_status`, of which Nova hears nothing. `detach` drops Cinder's attachments too. */
  reset(volume: Volume, status: string, detach = false): void {
    if (detach) for (const records of [volume.attachments, volume.reservations]) records.clear();
    this.setStatus(volume.id, status, 'reset');
  }

  create(spec: VolumeSpec): Volume {
    const volume = this.addVolume({ ...spec, status: 'creating' });
    volume.behaviour.run('create', (failed) => this.setStatus(volume.id, failed ? 'error' : 'available', 'create'));
    return volume;
  }

  delete(volume: Volume, cause = 'delete'): void {
    this.setStatus(volume.id, 'deleting', cause);
    volume.behaviour.run('delete', (failed) => {
      if (failed) this.setStatus(volume.id, 'error_deleting', cause);
      else this.remove(volume.id, cause);
    });
  }

  /** Makes a volume vanish at once. */
  remove(id: string, cause = 'removed'): void {
    const volume = this.find(id);
    if (!volume) return;
    this.table.remove(volume.id);
    this.record(volume, volume.status, null, cause);
  }

  private record(volume: Volume, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: 'cinder', resource: volume.id, from, to, cause });
  }
}

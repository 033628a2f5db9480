import { randomUUID } from 'node:crypto';
import { Behaviour, type BehaviourSpec, type Core } from '../../core';
import type { Volume, Volumes } from '../cinder/volumes';
import { required } from '../conventions';
import { projects } from '../keystone/identity';
import { Table } from '../table';
import {
  nextDevice,
  type Mapping,
  type MappingSpec,
  type Server,
  type ServerOperation,
  type ServerSpec,
  type ServerState,
} from './server';

export interface NovaOptions extends BehaviourSpec<ServerOperation> {
  /** The minor part of the highest microversion; 93 by default. */
  maxVersion?: number;
  pageSize?: number;
  /** Above 0, DELETE only soft-deletes, and the server goes this much later. `Infinity` keeps it. */
  reclaimMs?: number;
  /** Attaching more volumes than this to a server is a 403. */
  maxDisks?: number;
}

/** Nova's state, and a test's way into it. */
export class Servers {
  url = '';
  maxVersion: number;
  pageSize: number;
  reclaimMs: number;
  maxDisks: number;
  readonly defaults: Behaviour<ServerOperation>;
  readonly table = new Table<Server>();

  constructor(
    private readonly core: Core,
    private readonly volumes: Volumes,
    options: NovaOptions = {},
  ) {
    this.maxVersion = options.maxVersion ?? 93;
    this.pageSize = options.pageSize ?? 1000;
    this.reclaimMs = options.reclaimMs ?? 0;
    this.maxDisks = options.maxDisks ?? Infinity;
    this.defaults = new Behaviour(core, options);
  }

  addServer(spec: ServerSpec = {}): Server {
    const id = spec.id?.toLowerCase() ?? randomUUID();
    const status = spec.status ?? 'ACTIVE';
    const server: Server = {
      id,
      name: spec.name ?? `server-${id.slice(0, 8)}`,
      tags: spec.tags ?? [],
      addresses: spec.addresses ?? [],
      metadata: spec.metadata ?? {},
      extraSpecs: spec.extraSpecs ?? {},
      userData: spec.userData ?? null,
      zone: spec.zone ?? 'nova',
      host: spec.host ?? null,
      projectId: spec.projectId ?? projects.demo.id,
      status,
      taskState: spec.taskState ?? null,
      power:
        spec.power ??
        (['SHUTOFF', 'BUILD', 'SOFT_DELETED', 'SHELVED', 'SHELVED_OFFLOADED'].includes(status) ? 'off' : 'on'),
      locked: spec.locked ?? false,
      fault:
        spec.fault ??
        (status === 'ERROR' ? { message: 'The hypervisor reported an error', at: Date.now() } : undefined),
      cellDown: spec.cellDown ?? false,
      hostDown: spec.hostDown ?? false,
      reclaimMs: spec.reclaimMs,
      behaviour: this.defaults.forResource(id, spec),
      mappings: new Map(),
      actions: [],
      jobs: [],
      launched: status !== 'BUILD',
      gone: false,
      createdAt: spec.createdAt ?? Date.now(),
      updatedAt: Date.now(),
    };
    this.table.add(server);
    this.record(server, 'state', null, status, 'added');
    for (const each of spec.volumes ?? []) {
      this.attach(id, this.volumes.addVolume({ projectId: server.projectId, bootable: each.root, ...each }).id, each);
    }
    return server;
  }

  /** Undefined once the server answers 404. */
  find(id: string): Server | undefined {
    const server = this.table.get(id);
    return server?.gone ? undefined : server;
  }

  /** Also after the server has gone. */
  server(id: string): Server {
    return required(this.table.get(id), `server ${id}`);
  }

  /** Sets any state, known to Nova or not. */
  update(id: string, changes: Partial<ServerState>, cause = 'forced'): void {
    const server = this.server(id);
    if (server.gone) return;
    const { status, taskState, power } = server;
    Object.assign(server, changes, { updatedAt: Date.now() });
    this.record(server, 'state', status, server.status, cause);
    this.record(server, 'task', taskState, server.taskState, cause);
    this.record(server, 'power', power, server.power, cause);
  }

  /** Attaches a volume at once. */
  attach(serverId: string, volumeId: string, spec: MappingSpec = {}): void {
    const server = this.server(serverId);
    this.completeAttachment(server, this.map(server, this.volumes.volume(volumeId), spec), 'added');
  }

  /** Shelves and offloads a server at once. Its volumes stay reserved for it. */
  shelve(id: string, cause = 'shelve'): void {
    const server = this.server(id);
    for (const mapping of server.mappings.values()) {
      this.endAttachment(server, mapping.volume, cause);
      mapping.volume.reservations.set(server.id, mapping.id);
      this.volumes.settle(mapping.volume, cause);
    }
    this.update(id, { status: 'SHELVED_OFFLOADED', power: 'off', zone: '', host: null }, cause);
  }

  /** Makes a server vanish at once, as if someone else had deleted it. */
  remove(id: string, cause = 'removed'): void {
    const server = this.find(id);
    if (!server) return;
    this.destroy(server, cause);
    server.gone = true;
    this.record(server, 'state', server.status, null, cause);
  }

  /** Frees the server's volumes and leaves it `DELETED`. */
  destroy(server: Server, cause: string): void {
    for (const { volume, deleteOnTermination } of server.mappings.values()) {
      if (volume.status === 'detaching' && volume.behaviour.takeFailure('disconnect')) continue;
      this.endAttachment(server, volume, cause);
      this.volumes.settle(volume, cause);
      const deletable = volume.status === 'available' && !volume.hasSnapshots && volume.groupId === null;
      if (deleteOnTermination && deletable) this.volumes.delete(volume, 'delete-on-termination');
    }
    server.mappings.clear();
    this.update(server.id, { status: 'DELETED', taskState: null, power: 'off' }, cause);
  }

  map(server: Server, volume: Volume, { root = false, deleteOnTermination = false }: MappingSpec): Mapping {
    const mapping = { id: randomUUID(), volume, device: nextDevice(server, root), root, deleteOnTermination };
    server.mappings.set(volume.id, mapping);
    return mapping;
  }

  completeAttachment(server: Server, { id, volume, device }: Mapping, cause: string): void {
    volume.reservations.delete(server.id);
    volume.attachments.set(server.id, { id, device, attachedAt: Date.now() });
    this.volumes.settle(volume, cause);
    this.record(server, 'volume', null, volume.id, cause);
  }

  endAttachment(server: Server, volume: Volume, cause: string): void {
    volume.reservations.delete(server.id);
    if (volume.attachments.delete(server.id)) this.record(server, 'volume', volume.id, null, cause);
  }

  private record(server: Server, field: string, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: 'nova', resource: server.id, field, from, to, cause });
  }
}

import { randomUUID } from 'node:crypto';
import { Behaviour, type BehaviourSpec, type Core } from '../core';
import { GB, isBlock, SERVICE } from './model';
import type { Server, ServerOperation, Task, Volume, VolumeOperation, VolumeType } from './model';

type Settable = 'id' | 'name' | 'zone' | 'project' | 'tags' | 'state' | 'createdAt';

export interface ServerSpec
  extends
    Partial<Pick<Server, Settable | 'commercialType' | 'publicIp' | 'protected' | 'stateDetail'>>,
    Partial<Pick<Server, 'outOfStock' | 'busyWhileStopped' | 'tasksStayPending'>>,
    BehaviourSpec<ServerOperation> {
  /** The type of the 10 GB root volume: `sbs_volume` by default, null for none. */
  root?: VolumeType | null;
}

export interface VolumeSpec
  extends
    Partial<Pick<Volume, Settable | 'type' | 'refuseAttach' | 'hidesDetaching' | 'errsWhileDetaching'>>,
    BehaviourSpec<VolumeOperation> {
  sizeGb?: number;
  /** A server's ID. */
  attachedTo?: string;
}

/** Holds the servers and volumes, and journals every change to them. It applies no rule of the API. */
export class Inventory {
  readonly servers = new Map<string, Server>();
  readonly volumes = new Map<string, Volume>();
  readonly tasks = new Map<string, Task>();
  readonly serverDefaults: Behaviour<ServerOperation>;
  readonly volumeDefaults: Behaviour<VolumeOperation>;

  constructor(
    readonly core: Core,
    readonly zone: string,
    readonly project: string,
  ) {
    this.serverDefaults = new Behaviour(core);
    this.volumeDefaults = new Behaviour(core);
  }

  addServer({ root = 'sbs_volume', delay, fail, ...spec }: ServerSpec = {}, cause = 'control'): Server {
    const { id = randomUUID(), state = 'running' } = spec;
    const server: Server = {
      ...this.common(id, spec),
      commercialType: spec.commercialType ?? 'GP1-XS',
      publicIp: spec.publicIp,
      state,
      stateDetail: spec.stateDetail ?? settledDetail(state),
      protected: spec.protected ?? false,
      volumes: {},
      outOfStock: spec.outOfStock ?? 0,
      busyWhileStopped: spec.busyWhileStopped ?? 0,
      tasksStayPending: spec.tasksStayPending ?? false,
      behaviour: this.serverDefaults.forResource(id, { delay, fail }),
    };
    this.servers.set(id, server);
    this.record(id, 'state', null, state, cause);
    if (root) this.addVolume({ type: root, sizeGb: 10, attachedTo: id }, cause);
    return server;
  }

  addVolume({ attachedTo, sizeGb = 1, delay, fail, ...spec }: VolumeSpec = {}, cause = 'control'): Volume {
    const { id = randomUUID(), type = 'l_ssd' } = spec;
    const holder = attachedTo === undefined ? undefined : this.server(attachedTo);
    const volume: Volume = {
      ...this.common(id, { zone: holder?.zone, project: holder?.project, ...spec }),
      type,
      size: Math.round(sizeGb * GB),
      state: spec.state ?? (holder && type === 'sbs_volume' ? 'in_use' : 'available'),
      reference: holder ? { serverId: holder.id, status: 'attached' } : null,
      refuseAttach: spec.refuseAttach ?? false,
      hidesDetaching: spec.hidesDetaching ?? false,
      errsWhileDetaching: spec.errsWhileDetaching ?? false,
      lastDetachedAt: null,
      behaviour: this.volumeDefaults.forResource(id, { delay, fail }),
    };
    this.volumes.set(id, volume);
    this.record(id, 'state', null, volume.state, cause);
    if (holder) this.plug(holder, volume, cause);
    return volume;
  }

  server(id: string): Server {
    const server = this.servers.get(id);
    if (!server) throw new Error(`The sandbox has no Scaleway server ${id}`);
    return server;
  }

  volumesOf(server: Server): Volume[] {
    return Object.values(server.volumes).flatMap((id) => this.volumes.get(id) ?? []);
  }

  setServerState(server: Server, state: string, cause: string, detail = settledDetail(state)): void {
    this.record(server.id, 'state', server.state, state, cause);
    server.state = state;
    server.stateDetail = detail;
    touch(server);
  }

  setVolumeState(volume: Volume, state: string, cause: string): void {
    this.record(volume.id, 'state', volume.state, state, cause);
    volume.state = state;
    touch(volume);
  }

  plug(server: Server, volume: Volume, cause: string): void {
    let free = 0;
    while (free in server.volumes) free++;
    server.volumes[free] = volume.id;
    touch(server);
    this.record(volume.id, 'server', null, server.id, cause);
  }

  unplug(server: Server, volume: Volume, cause: string): void {
    server.volumes = Object.fromEntries(Object.entries(server.volumes).filter(([, id]) => id !== volume.id));
    touch(server);
    this.record(volume.id, 'server', server.id, null, cause);
  }

  free(volume: Volume, cause: string): void {
    volume.cancelTransition?.();
    volume.reference = null;
    volume.lastDetachedAt = Date.now();
    this.setVolumeState(volume, 'available', cause);
  }

  /** The server goes at once, and its block volumes take their time to notice. */
  removeServer(server: Server, cause: string): void {
    server.cancelTransition?.();
    for (const volume of this.volumesOf(server)) this.detach(server, volume, cause);
    this.servers.delete(server.id);
    this.record(server.id, 'state', server.state, null, cause);
  }

  removeVolume(volume: Volume, cause: string): void {
    volume.cancelTransition?.();
    const holder = this.servers.get(volume.reference?.serverId ?? '');
    if (holder && this.volumesOf(holder).includes(volume)) this.unplug(holder, volume, cause);
    this.volumes.delete(volume.id);
    this.record(volume.id, 'state', volume.state, null, cause);
  }

  attach(server: Server, volume: Volume, cause: string): void {
    this.plug(server, volume, cause);
    volume.reference = { serverId: server.id, status: 'attaching' };
    this.setVolumeState(
      volume,
      isBlock(volume) ? 'in_use' : volume.type === 'b_ssd' ? 'hotsyncing' : 'attaching',
      cause,
    );
    volume.cancelTransition = volume.behaviour.run('attach', (failed) => {
      if (failed) {
        this.unplug(server, volume, 'attach failed');
        this.free(volume, 'attach failed');
        return;
      }
      volume.reference = { serverId: server.id, status: 'attached' };
      this.setVolumeState(volume, isBlock(volume) ? 'in_use' : 'available', cause);
    });
  }

  detach(server: Server, volume: Volume, cause: string): void {
    volume.cancelTransition?.();
    this.unplug(server, volume, cause);
    if (!isBlock(volume)) return this.free(volume, cause);
    const status = volume.errsWhileDetaching ? 'error' : volume.hidesDetaching ? 'attached' : 'detaching';
    volume.reference = { serverId: server.id, status };
    volume.cancelTransition = volume.behaviour.run('detach', (failed) => {
      if (failed) this.setVolumeState(volume, 'error', 'detach failed');
      else this.free(volume, cause);
    });
  }

  private common(
    id: string,
    spec: Partial<Pick<Server, Settable>>,
  ): Pick<Server, Exclude<Settable, 'state'> | 'modifiedAt'> {
    const { name = `scw-${id.slice(0, 8)}`, zone = this.zone, project = this.project, tags = [] } = spec;
    const { createdAt = Date.now() } = spec;
    return { id, name, zone, project, tags, createdAt, modifiedAt: createdAt };
  }

  private record(resource: string, field: string, from: string | null, to: string | null, cause: string): void {
    this.core.journal.recordChange({ service: SERVICE, resource, field, from, to, cause });
  }
}

/** Two changes never share a time, as with the API's microseconds. */
export function touch(resource: { modifiedAt: number }): void {
  resource.modifiedAt = Math.max(Date.now(), resource.modifiedAt + 1);
}

function settledDetail(state: string): string {
  if (state === 'running') return 'booting kernel';
  return state === 'stopped in place' ? state : '';
}

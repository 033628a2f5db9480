import { header, json, Router, type Behaviour, type Core, type Reply, type Request } from '../core';
import { invalidArgument, refusal } from './errors';
import { Inventory, type ServerSpec, type VolumeSpec } from './inventory';
import { SERVICE, ZONES } from './model';
import type { Server, ServerOperation, ServerState, Volume, VolumeOperation } from './model';
import { perform, type Action } from './power';
import { powerHistory, type PowerHistory } from './power-history';
import { ServerApi } from './server-api';
import { VolumeApi } from './volume-api';

export type { PowerHistory, Server, ServerSpec, Volume, VolumeSpec };

export interface ScalewayOptions {
  secretKey?: string;
  zone?: string;
  projectId?: string;
}

/** Scaleway's Instance and Block APIs. Resources are live objects: set their fields and `behaviour` directly. */
export class Scaleway {
  url = '';
  secretKey: string;
  /** Refuses every write with 403. */
  readOnly = false;
  readonly zone: string;
  readonly projectId: string;
  readonly serverDefaults: Behaviour<ServerOperation>;
  readonly volumeDefaults: Behaviour<VolumeOperation>;
  private readonly inventory: Inventory;

  constructor(
    private readonly core: Core,
    options: ScalewayOptions,
  ) {
    this.secretKey = options.secretKey ?? '5a4db0c5-5ec2-4e70-8000-5ca1e3a75ec2';
    this.zone = options.zone ?? 'fr-par-1';
    this.projectId = options.projectId ?? '11111111-2222-4333-8444-555555555555';
    this.inventory = new Inventory(core, this.zone, this.projectId);
    this.serverDefaults = this.inventory.serverDefaults;
    this.volumeDefaults = this.inventory.volumeDefaults;
  }

  async start(): Promise<this> {
    const router = new Router();
    new ServerApi(this.inventory).addRoutes(router);
    new VolumeApi(this.inventory).addRoutes(router);
    const service = await this.core.serve({
      name: SERVICE,
      router,
      around: (request, next) => this.admit(request, next),
      errorBody: (_status, message) => ({ type: 'internal_error', message }),
      notFound: () => json(404, { message: 'Not Found' }),
    });
    this.url = service.url;
    return this;
  }

  env(): Record<string, string> {
    return {
      SCW_API_URL: this.url,
      SCW_SECRET_KEY: this.secretKey,
      SCW_DEFAULT_ZONE: this.zone,
      SCW_DEFAULT_PROJECT_ID: this.projectId,
    };
  }

  /** A running GP1-XS with a block root volume, unless the spec says otherwise. */
  addServer(spec?: ServerSpec): Server {
    return this.inventory.addServer(spec);
  }

  /** A free local volume of 1 GB, unless the spec says otherwise. */
  addVolume(spec?: VolumeSpec): Volume {
    return this.inventory.addVolume(spec);
  }

  server(id: string): Server | undefined {
    return this.inventory.servers.get(id);
  }

  volume(id: string): Volume | undefined {
    return this.inventory.volumes.get(id);
  }

  servers(): Server[] {
    return [...this.inventory.servers.values()];
  }

  volumes(): Volume[] {
    return [...this.inventory.volumes.values()];
  }

  /** Puts a server in a state and leaves it there, ending whatever it was doing. */
  setState(serverId: string, state: ServerState, detail?: string): void {
    const server = this.inventory.server(serverId);
    server.cancelTransition?.();
    this.inventory.setServerState(server, state, 'control', detail);
  }

  /** Begins an action as somebody else would, with no request in the journal. */
  act(serverId: string, action: Action): void {
    perform(this.inventory, this.inventory.server(serverId), action, () => undefined);
  }

  removeServer(id: string): void {
    this.inventory.removeServer(this.inventory.server(id), 'control');
  }

  removeVolume(id: string): void {
    const volume = this.volume(id);
    if (volume) this.inventory.removeVolume(volume, 'control');
  }

  powerHistory(serverId: string): PowerHistory {
    return powerHistory(this.core.journal, serverId);
  }

  private admit(request: Request, next: () => Promise<Reply>): Promise<Reply> {
    if (header(request, 'x-auth-token') !== this.secretKey) {
      throw refusal(401, 'denied_authentication', 'authentication is denied', {
        method: 'api_key',
        reason: 'not_found',
      });
    }
    const { zone } = request.params;
    if (zone !== undefined && !ZONES.includes(zone)) throw invalidArgument('zone', `unknown zone ${zone}`);
    if (this.readOnly && request.method !== 'GET') {
      const details = [{ resource: 'compute_servers', action: 'write' }];
      throw refusal(403, 'permissions_denied', 'insufficient permissions', { details });
    }
    return next();
  }
}

export function startScaleway(core: Core, options: ScalewayOptions = {}): Promise<Scaleway> {
  return new Scaleway(core, options).start();
}

import { randomUUID } from 'node:crypto';
import type { Core } from '../../core';
import { required } from '../conventions';
import type { Server, ServerState } from './server';
import type { Servers } from './servers';

const SERVICE_DOWN_MS = 60_000;

export interface ComputeService {
  readonly id: string;
  readonly host: string;
  /** Servers move only within it, as if each were pinned to its zone. */
  readonly zone: string;
  status: 'enabled' | 'disabled';
  disabledReason: string | null;
  forcedDown: boolean;
  /** The time of its last report, while it sends none. Otherwise it reports all the time. */
  silentSince: number | undefined;
  /** When the API last changed it. */
  changedAt: number;
  /** It shows as a stub, and its servers and migrations are missing from lists. */
  cellDown: boolean;
}

export interface Migration {
  readonly id: number;
  readonly serverId: string;
  readonly type: 'live-migration' | 'migration' | 'resize';
  readonly source: string | null;
  readonly createdAt: number;
  destination: string | null;
  status: string;
}

/** Nova's compute services and migrations, and a test's way into them. There are none until one is added. */
export class Hypervisors {
  readonly services: ComputeService[] = [];
  /** Newest first. */
  readonly migrations: Migration[] = [];

  constructor(
    private readonly core: Core,
    private readonly servers: Servers,
  ) {}

  addService(host: string, spec: Partial<ComputeService> = {}): ComputeService {
    const service: ComputeService = {
      id: randomUUID(),
      host,
      zone: 'nova',
      status: 'enabled',
      disabledReason: null,
      forcedDown: false,
      silentSince: undefined,
      changedAt: 0,
      cellDown: false,
      ...spec,
    };
    this.services.push(service);
    return service;
  }

  addMigration(server: Server, type: Migration['type'], spec: Partial<Migration> = {}): Migration {
    const migration = {
      id: this.migrations.length + 1,
      serverId: server.id,
      type,
      source: server.host,
      destination: null,
      status: 'accepted',
      createdAt: Date.now(),
      ...spec,
    };
    this.migrations.unshift(migration);
    return migration;
  }

  serviceOn(host: string | null): ComputeService | undefined {
    return this.services.find((service) => service.host === host);
  }

  changeService(service: ComputeService, changes: Partial<ComputeService>): void {
    const { host: resource, status: from } = service;
    Object.assign(service, changes, { changedAt: Date.now() });
    this.core.journal.recordChange({ service: 'nova', resource, from, to: service.status, cause: 'update' });
  }

  isUp({ forcedDown, silentSince = Infinity }: ComputeService): boolean {
    return !forcedDown && Date.now() - silentSince < SERVICE_DOWN_MS;
  }

  /** The request is answered before the record exists, and before a host is chosen. */
  migrate(server: Server, type: 'live-migration' | 'migration'): void {
    const isLive = type === 'live-migration';
    const rested = { status: server.status, taskState: null };
    const update = (changes: Partial<ServerState>): void => this.servers.update(server.id, changes, type);
    update(isLive ? { status: 'MIGRATING', taskState: 'migrating' } : { status: 'RESIZE', taskState: 'resize_prep' });

    server.behaviour.run('schedule', (refused) => {
      // Before 2025.1, no host passes the check for a live migration with PCI devices.
      const isTied = isLive && 'pci_passthrough:alias' in server.extraSpecs && this.servers.maxVersion < 100;
      const destination = refused || isTied ? undefined : this.destinationFor(server);
      const migration = this.addMigration(server, type, { status: 'error' });
      if (!destination) return update(rested);
      Object.assign(migration, { destination: destination.host, status: isLive ? 'running' : 'migrating' });
      server.behaviour.run('migrate', (failed) => {
        if (failed) {
          migration.status = isLive ? 'failed' : 'error';
          return update(rested);
        }
        migration.status = isLive ? 'completed' : 'finished';
        server.behaviour.run('arrive', (crashed) => {
          const status = crashed ? 'ERROR' : isLive ? rested.status : 'VERIFY_RESIZE';
          update({ status, taskState: null, host: destination.host });
        });
      });
    });
  }

  confirm(server: Server, migration: Migration): void {
    migration.status = 'confirming';
    server.behaviour.run('confirm', () => {
      migration.status = 'confirmed';
      this.servers.update(server.id, { status: server.power === 'on' ? 'ACTIVE' : 'SHUTOFF' }, 'confirm');
    });
  }

  private destinationFor({ host }: Server): ComputeService | undefined {
    const source = required(this.serviceOn(host), `compute service on ${host}`);
    if (!this.isUp(source)) return undefined;
    return this.services.find(
      (each) => each !== source && each.zone === source.zone && each.status === 'enabled' && this.isUp(each),
    );
  }
}

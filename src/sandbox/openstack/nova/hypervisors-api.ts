import { z } from 'zod';
import { json, param, type Reply, type Request, type Router } from '../../core';
import { fault, microseconds, parseBody } from '../conventions';
import { type Access, requireState } from './access';
import type { ComputeService, Hypervisors, Migration } from './hypervisors';
import type { Server } from './server';
import type { Servers } from './servers';

const serviceUpdate = z.strictObject({
  status: z.enum(['enabled', 'disabled']).optional(),
  disabled_reason: z.string().min(1).max(255).optional(),
  forced_down: z.boolean().optional(),
});
/** The simulator's scheduler takes no wishes. */
const liveMigration = z.object({
  'os-migrateLive': z.strictObject({ host: z.null(), block_migration: z.union([z.boolean(), z.literal('auto')]) }),
});

/** Compute services and migrations, as from microversion 2.53. */
export class HypervisorsApi {
  constructor(
    private readonly access: Access,
    private readonly servers: Servers,
    private readonly hypervisors: Hypervisors,
  ) {}

  route(router: Router): void {
    for (const root of ['/v2.1', '/v2.1/:project']) {
      router
        .on('GET', `${root}/os-services`, (request) => this.listServices(request))
        .on('PUT', `${root}/os-services/:id`, (request) => this.updateService(request))
        .on('GET', `${root}/os-migrations`, (request) => this.listMigrations(request));
    }
  }

  migrateLive(server: Server, request: Request): Reply {
    this.requireAdmin(request, 'os-migrate-server:migrate_live');
    parseBody(liveMigration, request.body);
    refuseAccelerators(server);
    const { extraSpecs: specs, id } = server;
    const hasTpm = specs['hw:tpm_version'] !== undefined && specs['hw:tpm_secret_security'] !== 'host';
    const feature = hasTpm ? 'vTPM' : specs['hw:mem_encryption']?.toLowerCase() === 'true' ? 'SEV' : undefined;
    if (feature) throw fault(400, `Operation 'live-migration' not supported for ${feature}-enabled instance (${id}).`);
    requireState(server, 'os-migrateLive', ['active', 'paused']);
    this.hypervisors.migrate(server, 'live-migration');
    return json(202);
  }

  migrateCold(server: Server, request: Request): Reply {
    this.requireAdmin(request, 'os-migrate-server:migrate');
    refuseAccelerators(server);
    requireState(server, 'migrate', ['active', 'stopped']);
    const source = this.hypervisors.serviceOn(server.host);
    if (!source || !this.hypervisors.isUp(source)) throw fault(409, 'Service is unavailable at this time.');
    this.hypervisors.migrate(server, 'migration');
    return json(202);
  }

  confirm(server: Server): Reply {
    requireState(server, 'confirmResize', ['resized']);
    const migration = this.hypervisors.migrations.find(
      ({ serverId, status }) => serverId === server.id && status === 'finished',
    );
    if (!migration) throw fault(400, 'Instance has not been resized.');
    this.hypervisors.confirm(server, migration);
    return json(204);
  }

  private listServices(request: Request): Reply {
    this.requireAdmin(request, 'os-services:list');
    const [host, binary] = [request.query.get('host'), request.query.get('binary') ?? 'nova-compute'];
    const services = this.hypervisors.services.filter(
      (service) => binary === 'nova-compute' && (host === null || service.host === host),
    );
    return json(200, { services: services.map((service) => this.serviceView(service)) });
  }

  private updateService(request: Request): Reply {
    this.requireAdmin(request, 'os-services:update');
    const id = param(request, 'id');
    const service = this.hypervisors.services.find((each) => each.id === id);
    if (!service) throw fault(404, `Service ${id} could not be found.`);
    request.resource = service.host;
    const { status, disabled_reason: reason, forced_down: forcedDown } = parseBody(serviceUpdate, request.body);
    if (status === 'enabled' && reason !== undefined) {
      throw fault(400, "Specifying 'disabled_reason' with status 'enabled' is invalid.");
    }
    if (status) this.hypervisors.changeService(service, { status, disabledReason: reason ?? null });
    if (forcedDown !== undefined) this.hypervisors.changeService(service, { forcedDown });
    return json(200, { service: this.serviceView(service) });
  }

  private listMigrations(request: Request): Reply {
    this.requireAdmin(request, 'os-migrations:index');
    const [host, serverId] = [request.query.get('host'), request.query.get('instance_uuid')];
    const migrations = this.hypervisors.migrations.filter(
      (each) =>
        (host === null || each.source === host || each.destination === host) &&
        (serverId === null || each.serverId === serverId) &&
        this.servers.find(each.serverId)?.cellDown === false,
    );
    return json(200, { migrations: migrations.map(migrationView) });
  }

  private serviceView(service: ComputeService): object {
    const { id, host, zone, status, silentSince = Date.now(), changedAt } = service;
    if (service.cellDown) return { binary: 'nova-compute', host, status: 'UNKNOWN' };
    const updatedAt = Math.max(silentSince, changedAt);
    return {
      id,
      binary: 'nova-compute',
      host,
      zone,
      status,
      state: this.hypervisors.isUp(service) ? 'up' : 'down',
      disabled_reason: service.disabledReason,
      forced_down: service.forcedDown,
      updated_at: microseconds(updatedAt - (updatedAt % 1000)),
    };
  }

  private requireAdmin(request: Request, rule: string): void {
    if (!this.access.caller(request).admin) {
      throw fault(403, `Policy doesn't allow os_compute_api:${rule} to be performed.`);
    }
  }
}

function refuseAccelerators({ extraSpecs }: Server): void {
  if (extraSpecs['accel:device_profile'])
    throw fault(400, 'Feature not supported with instances that have accelerators.');
}

function migrationView({ id, serverId, type, source, destination, status, createdAt }: Migration): object {
  return {
    id,
    instance_uuid: serverId,
    migration_type: type,
    source_compute: source,
    dest_compute: destination,
    status,
    created_at: microseconds(createdAt - (createdAt % 1000)),
  };
}

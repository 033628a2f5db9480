import { z } from 'zod';
import type { Call, Receipt } from '../../cloud';
import { AttemptFailure, Refusal } from '../../errors';
import { label, utcTime } from '../../fields';
import type { Query } from '../../http/url';
import { listAll, LISTING_MAX_BYTES } from '../compute/collection';
import { Nova, receiptOf } from '../compute/nova';
import { type Server, serverRow } from '../compute/server';
import { errorOf, faultOf } from '../faults';

/** From here on a service has a UUID, and is changed by it. */
const MIN_MICROVERSION = 53;
const ENDED = new Set(['completed', 'confirmed', 'reverted', 'done', 'error', 'failed', 'cancelled']);

/** A service whose cell does not answer has no `id`. */
const serviceRow = z.object({
  id: z.string().optional(),
  host: z.string(),
  status: z.string(),
  state: z.string().optional(),
  disabled_reason: z.string().nullish(),
  forced_down: z.boolean().nullish(),
  updated_at: utcTime,
});
const serviceList = z.object({ services: z.array(serviceRow) });

const migrationRow = z
  .object({
    id: z.number(),
    instance_uuid: z.string(),
    status: z.string(),
    migration_type: label,
    source_compute: label,
    dest_compute: label,
    created_at: z.string(),
  })
  .transform((row) => ({ ...row, ended: ENDED.has(row.status) }));
const migrationList = z.object({ migrations: z.array(migrationRow) });

export type ServiceRow = z.output<typeof serviceRow>;
export type Migration = z.output<typeof migrationRow>;

/** What finding a compute service and its guests takes. */
export type NovaReads = Pick<
  NovaAdmin,
  'computeServices' | 'highestMicroversion' | 'server' | 'servers' | 'serversOn' | 'migrations'
>;

/** The part of Nova that only an administrator may use. */
export class NovaAdmin extends Nova {
  async computeServices(host: string | undefined, call: Call): Promise<ServiceRow[]> {
    const minor = await this.service.microversion();
    if (minor < MIN_MICROVERSION) {
      throw new Refusal(
        'Unsupported',
        `Draining needs Nova's API 2.${MIN_MICROVERSION}, and this cloud has 2.${minor}.`,
      );
    }
    return (await this.get('os-services', { binary: 'nova-compute', host }, serviceList, call)).services;
  }

  highestMicroversion(): Promise<number | undefined> {
    return this.service.highestMicroversion();
  }

  async updateService(id: string, json: object, call: Call): Promise<Receipt> {
    return receiptOf(await this.service.send({ method: 'PUT', path: ['os-services', id], json }, call));
  }

  /** Of every project. */
  servers(filter: Query, call: Call): Promise<Server[]> {
    const query = { all_tenants: 1, ...filter };
    return listAll(this.service, { path: ['servers', 'detail'], query, row: serverRow }, call);
  }

  /** With no host, on any. Those that are soft-deleted are still there. */
  async serversOn(host: string | undefined, call: Call): Promise<Server[]> {
    const listed = await this.servers({ host }, call);
    const deleted = await this.servers({ host, deleted: 'true', status: 'SOFT_DELETED' }, call);
    return [...listed, ...deleted.filter(({ status }) => status === 'SOFT_DELETED')];
  }

  /** Newest first. Where Nova pages them, the first page has the newest thousand, and older ones are over. */
  async migrations(filter: { host?: string; instance_uuid?: string }, call: Call): Promise<Migration[]> {
    const { migrations } = await this.get('os-migrations', filter, migrationList, call);
    return migrations.toSorted((a, b) => b.created_at.localeCompare(a.created_at) || b.id - a.id);
  }

  override async act(serverId: string, json: object, call: Call): Promise<Receipt> {
    const reply = await this.service.send({ method: 'POST', path: ['servers', serverId, 'action'], json }, call);
    const reason = faultOf(reply)?.message ?? '';
    // Older releases schedule a cold migration before they answer.
    if (reply.status === 400 && /no valid host/i.test(reason)) {
      throw new AttemptFailure('NoCapacity', reply.describe(reason), reply.requestId);
    }
    return receiptOf(reply);
  }

  private async get<Body>(path: string, query: Query, body: z.ZodType<Body>, call: Call): Promise<Body> {
    const reply = await this.service.send({ method: 'GET', path: [path], query, maxBytes: LISTING_MAX_BYTES }, call);
    return reply.orThrow(errorOf).parse(body);
  }
}

import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { HOUR } from '../../contract/duration';
import type { Call, Receipt } from '../cloud';
import { Refusal, unlessFailed, unlessRefused } from '../errors';
import type { HttpClient, HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import { type Query, urlOf } from '../http/url';
import { type Listing, SharedReads } from '../shared-reads';
import { isNotFound, type Kind, readError, reasonOf, writeError } from './errors';
import type { Address } from './ids';
import { everyPage, PAGE_SIZE, totalOf } from './pages';
import {
  type LocalLimits,
  type Server,
  serverSchema,
  serverTypesSchema,
  type Volume,
  type VolumeApi,
  volumeListSchemas,
  volumeSchemas,
} from './resources';
import type { ScalewaySettings } from './settings';

const MAX_TYPE_PAGES = 20;
const MAX_LISTING_BYTES = 16 * 2 ** 20;

const serverReply = z.object({ server: serverSchema }).transform(({ server }) => server);
const serverList = z.object({ servers: z.array(z.unknown()) });
const serverRows = z.object({ servers: z.array(serverSchema) }).transform(({ servers }) => servers);

/** A zone to list. One that nobody named may be one that an API does not serve, and then nothing is in it. */
export interface Zone {
  name: string;
  mayBeUnserved: boolean;
}

export type ServerAction = 'poweron' | 'poweroff' | 'reboot' | 'terminate';

/** Scaleway's Instance and Block APIs. A read gives undefined only on Scaleway's own not-found for that ID. */
export class ScalewayApi {
  private readonly readsByZone = new LRUCache<string, SharedReads<Server>>({ max: 100 });
  private readonly volumeHomes = new LRUCache<string, VolumeApi>({ max: 20_000 });
  private readonly limitsByType = new LRUCache<string, Promise<LocalLimits | undefined>>({ max: 1000, ttl: HOUR });

  constructor(
    private readonly http: HttpClient,
    private readonly settings: ScalewaySettings,
  ) {}

  get defaultZone(): string {
    return this.settings.zone;
  }

  async server({ zone, id }: Address, call: Call): Promise<Server | undefined> {
    const server = await this.readsIn(zone).read(id, call);
    for (const volume of server?.volumes ?? []) this.volumeHomes.set(volume.id, volume.api);
    return server;
  }

  /** Each API answers not-found for the other's volumes, so a volume is missing only if both say so. */
  async volume({ zone, id }: Address, call: Call): Promise<Volume | undefined> {
    const apis: VolumeApi[] = this.volumeHomes.get(id) === 'block' ? ['block', 'instance'] : ['instance', 'block'];
    let refusal: Refusal | undefined;
    for (const api of apis) {
      try {
        const volume = await this.read(this.url(api, zone, ['volumes', id]), 'volume', id, volumeSchemas[api], call);
        if (!volume) continue;
        this.volumeHomes.set(id, api);
        return volume;
      } catch (error) {
        // A key may have rights in only one of the two.
        if (!(error instanceof Refusal)) throw error;
        refusal ??= error;
      }
    }
    if (refusal) throw refusal;
    return undefined;
  }

  /** For a zone that nobody named. It may be unserved or closed to this key, and then nothing is in it. */
  async isAt(kind: Kind, { zone, id }: Address, call: Call): Promise<boolean> {
    const apis: VolumeApi[] = kind === 'server' ? ['instance'] : ['instance', 'block'];
    for (const api of apis) {
      const reply = await this.send({ method: 'GET', url: this.url(api, zone, [`${kind}s`, id]) }, call);
      if (reply.ok) return true;
      if (!reply.notOffered && !isNotFound(reply, kind, id)) throw readError(reply);
    }
    return false;
  }

  allServers(zone: Zone, call: Call, project = this.settings.project): Promise<Server[]> {
    const query = { project, order: 'creation_date_asc', per_page: PAGE_SIZE };
    return this.list(this.url('instance', zone.name, ['servers'], query), serverRows, zone, call);
  }

  allVolumes(api: VolumeApi, zone: Zone, call: Call): Promise<Volume[]> {
    const { project } = this.settings;
    const query =
      api === 'block'
        ? { project_id: project, order_by: 'created_at_asc', page_size: PAGE_SIZE }
        : { project, per_page: PAGE_SIZE };
    return this.list(this.url(api, zone.name, ['volumes'], query), volumeListSchemas[api], zone, call);
  }

  /** Undefined for a type that Scaleway does not list, or will not or cannot show us now. */
  localLimits(zone: string, type: string): Promise<LocalLimits | undefined> {
    const key = `${zone}/${type}`;
    const cached = this.limitsByType.get(key);
    if (cached) return unlessFailed(cached);
    const limits = unlessRefused(this.findLimits(zone, type));
    this.limitsByType.set(key, limits);
    limits.catch(() => this.limitsByType.delete(key));
    return unlessFailed(limits);
  }

  async countServers(call: Call): Promise<number> {
    const reply = await this.get(this.url('instance', this.defaultZone, ['servers'], { per_page: 1 }), call);
    const { servers } = reply.parse(serverList);
    return totalOf(reply) ?? servers.length;
  }

  async act({ zone, id }: Address, action: ServerAction, call: Call): Promise<Receipt> {
    const url = this.url('instance', zone, ['servers', id, 'action']);
    const reply = await this.send({ method: 'POST', url, json: { action } }, call);
    if (reply.ok || (action === 'terminate' && isNotFound(reply, 'server', id))) return { requestId: reply.requestId };
    throw writeError(reply, { settles: true });
  }

  deleteServer({ zone, id }: Address, call: Call): Promise<Receipt> {
    return this.delete(this.url('instance', zone, ['servers', id]), 'server', id, call);
  }

  deleteVolume(zone: string, { api, id }: Volume, call: Call): Promise<Receipt> {
    return this.delete(this.url(api, zone, ['volumes', id]), 'volume', id, call);
  }

  attach(server: Address, volume: Volume, call: Call): Promise<Receipt> {
    return this.changeVolumes(server, 'attach-volume', { volume_id: volume.id, volume_type: volume.type }, call);
  }

  detach(server: Address, volume: Volume, call: Call): Promise<Receipt> {
    return this.changeVolumes(server, 'detach-volume', { volume_id: volume.id }, call);
  }

  // Never PATCH: it replaces the whole volume map, and so undoes anybody else's change.
  private async changeVolumes({ zone, id }: Address, verb: string, json: unknown, call: Call): Promise<Receipt> {
    const url = this.url('instance', zone, ['servers', id, verb]);
    const reply = await this.send({ method: 'POST', url, json }, call);
    if (reply.ok) return { requestId: reply.requestId };
    throw writeError(reply, { settles: false });
  }

  private async delete(url: URL, kind: Kind, id: string, call: Call): Promise<Receipt> {
    const reply = await this.send({ method: 'DELETE', url }, call);
    if (reply.ok || isNotFound(reply, kind, id)) return { requestId: reply.requestId };
    throw writeError(reply, { settles: true });
  }

  private readsIn(zone: string): SharedReads<Server> {
    const reads =
      this.readsByZone.get(zone) ??
      new SharedReads<Server>({
        readOne: (id, call) => this.read(this.url('instance', zone, ['servers', id]), 'server', id, serverReply, call),
        list: (ids, _maxRows, call) => this.listServers(zone, ids, call),
      });
    this.readsByZone.set(zone, reads);
    return reads;
  }

  /** Filtered by ID, so the size of the project does not matter. */
  private async listServers(zone: string, ids: string[], call: Call): Promise<Listing<Server>> {
    const listing: Listing<Server> = { rows: new Map(), complete: true };
    const readPage = async (page: number): Promise<void> => {
      const servers = ids.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE).join(',');
      const reply = await this.get(this.url('instance', zone, ['servers'], { servers, per_page: PAGE_SIZE }), call);
      const rows = reply.parse(serverList).servers;
      if ((totalOf(reply) ?? 0) > rows.length) listing.complete = false;
      // One odd row must not fail every wait: its own wait reads it singly.
      for (const { data } of rows.map((row) => serverSchema.safeParse(row))) if (data) listing.rows.set(data.id, data);
    };
    await Promise.all(Array.from({ length: Math.ceil(ids.length / PAGE_SIZE) }, (_, page) => readPage(page)));
    return listing;
  }

  private async findLimits(zone: string, type: string): Promise<LocalLimits | undefined> {
    for (let page = 1, seen = 0; page <= MAX_TYPE_PAGES; page++) {
      // Several observations share this read, so none of their signals aborts it.
      const url = this.url('instance', zone, ['products', 'servers'], { page, per_page: PAGE_SIZE });
      const reply = await this.get(url, { purpose: 'act' });
      const types = new Map(Object.entries(reply.parse(serverTypesSchema).servers));
      seen += types.size;
      if (types.has(type) || types.size === 0 || seen >= (totalOf(reply) ?? Infinity)) return types.get(type);
    }
    return undefined;
  }

  private async read<Row extends { id: string }>(
    url: URL,
    kind: Kind,
    id: string,
    schema: z.ZodType<Row>,
    call: Call,
  ): Promise<Row | undefined> {
    const reply = await this.send({ method: 'GET', url }, call);
    if (isNotFound(reply, kind, id)) return undefined;
    if (reply.status === 404) throw reply.busy(reasonOf(reply) ?? "the reply is not Scaleway's own not-found");
    const row = reply.orThrow(readError).parse(schema);
    if (row.id !== id) throw reply.callFailure('the reply is about another ID');
    return row;
  }

  private async get(url: URL, call: Call): Promise<Reply> {
    return (await this.send({ method: 'GET', url, maxBytes: MAX_LISTING_BYTES }, call)).orThrow(readError);
  }

  private list<Row extends { id: string }>(url: URL, rowsIn: z.ZodType<Row[]>, zone: Zone, call: Call): Promise<Row[]> {
    const get = (page: number): Promise<Reply> =>
      this.send({ method: 'GET', url: new URL(`${url.href}&page=${page}`), maxBytes: MAX_LISTING_BYTES }, call);
    return everyPage(get, rowsIn, zone.mayBeUnserved);
  }

  private send(request: HttpRequest, call: Call): Promise<Reply> {
    return this.http.send({ ...request, headers: { 'x-auth-token': this.settings.secretKey } }, call);
  }

  private url(api: VolumeApi, zone: string, segments: string[], query?: Query): URL {
    return urlOf(this.settings.apiUrl, [api, 'v1', 'zones', zone, ...segments], query);
  }
}

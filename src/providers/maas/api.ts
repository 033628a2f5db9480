import { z } from 'zod';
import { remember } from '../../config/redaction';
import type { Secrets } from '../../config/secrets';
import { MINUTE, SECOND } from '../../contract/duration';
import type { Call, Receipt } from '../cloud';
import type { HttpClient, HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import { parametersOf, type Query, urlOf } from '../http/url';
import { SharedReads } from '../shared-reads';
import { bmcErrorOf, errorOf, inputErrorOf, isForbidden, isMachineNotFound } from './errors';
import { type Machine, machineSchema } from './machine';
import { type ApiKey, authorizationFor } from './oauth';

/** MAAS replies only once the BMC has, and gives a query 60 s. */
const BLOCKING = { timeoutMs: 75 * SECOND };
const LISTING_LIMITS = { maxBytes: 32 * 2 ** 20 };
/** A site is listed in one reply, at up to 20 KB a machine. */
const SITE_LIMITS = { maxBytes: 256 * 2 ** 20, timeoutMs: 5 * MINUTE };
const IDS_PER_LISTING = 100;
const BOOTLOADER = /^(grub-|pxelinux)/;

const event = z.object({
  id: z.number(),
  node: z.string().nullish(),
  level: z.string().nullish(),
  type: z.string().nullish(),
  description: z.string().nullish(),
});
const eventLog = z.object({ events: z.array(event) });
const parameter = z.union([z.string(), z.number().transform(String)]).nullish();
const powerParameters = z.object({
  power_address: parameter,
  power_user: parameter,
  power_pass: parameter,
  node_id: parameter,
  k_g: parameter,
});

const image = z.object({ name: z.string(), architecture: z.string() });
const user = z.object({ username: z.string(), is_superuser: z.boolean().nullish(), is_local: z.boolean().nullish() });

export type Setting = 'enable_disk_erasing_on_release' | 'disk_erase_with_secure_erase' | 'disk_erase_with_quick_erase';
export type MachineEvent = z.output<typeof event>;
type ErrorReader = (reply: Reply) => Error;

/** MAAS would not show the machine: another user may hold it. Holds the error to throw if that proves nothing. */
export class Hidden {
  constructor(readonly error: Error) {}
}

/** System IDs are lower case. */
export function canonicalId(id: string): string {
  return id.toLowerCase();
}

/** MAAS's API 2.0. */
export class MaasApi {
  private readonly reads = new SharedReads<Machine | Hidden>({
    readOne: (id, call) => this.readMachine(id, call),
    list: (ids, _maxRows, call) => this.listByIds(ids, call),
  });

  constructor(
    private readonly http: HttpClient,
    private readonly base: URL,
    private readonly key: ApiKey,
    /** Where BMC credentials and user data come from. */
    readonly secrets: Secrets,
  ) {}

  /** Undefined on MAAS's own not-found. */
  machineIfVisible(id: string, call: Call): Promise<Machine | Hidden | undefined> {
    return this.reads.read(canonicalId(id), call);
  }

  async machine(id: string, call: Call): Promise<Machine | undefined> {
    const found = await this.machineIfVisible(id, call);
    if (found instanceof Hidden) throw found.error;
    return found;
  }

  async machines(filter: Query, call: Call, limits: Partial<HttpRequest> = LISTING_LIMITS): Promise<Machine[]> {
    return (await this.get(['machines'], filter, call, limits)).orThrow(errorOf).parse(z.array(machineSchema));
  }

  /** Other users' machines are silently left out, unless the key is an administrator's. */
  allMachines(call: Call): Promise<Machine[]> {
    return this.machines({}, call, SITE_LIMITS);
  }

  /** Named like `ubuntu/jammy`. Undefined if MAAS will not say. */
  async images(call: Call): Promise<z.output<typeof image>[] | undefined> {
    return (await this.ifOffered('boot-resources', {}, z.array(image), call))
      ?.filter(({ name }) => !BOOTLOADER.test(name))
      .map((each) => (each.name.includes('/') ? each : { ...each, name: `custom/${each.name}` }));
  }

  /** `agent_name` is missing from a machine's fields, and can only be filtered on. */
  async hasAgentName(id: string, agentName: string, call: Call): Promise<boolean> {
    const matches = await this.machines({ id, agent_name: agentName }, call);
    return matches.some((machine) => machine.id === id);
  }

  /** Newest first. Empty if MAAS does not show this key the log. */
  async events(id: string, page: { limit: number; before?: number }, call: Call): Promise<MachineEvent[]> {
    const log = await this.ifOffered('events', { op: 'query', id, level: 'DEBUG', ...page }, eventLog, call);
    return (log?.events ?? []).filter(({ node }) => !node || node === id).sort((one, other) => other.id - one.id);
  }

  /** Asks the BMC, where the machine's `power_state` is only what it last said. Throws `AttemptFailure` if it fails. */
  async queryPower(id: string, call: Call): Promise<string> {
    const reply = await this.get(['machines', id], { op: 'query_power_state' }, call, BLOCKING);
    return reply.orThrow(bmcErrorOf).parse(z.object({ state: z.string() })).state;
  }

  /** Holds the BMC's password in clear: compare it, and never pass it on. */
  async powerParameters(id: string, call: Call): Promise<z.output<typeof powerParameters>> {
    const reply = await this.get(['machines', id], { op: 'power_parameters' }, call);
    const parameters = reply.orThrow(errorOf).parse(powerParameters);
    for (const secret of [parameters.power_pass, parameters.k_g]) if (secret) remember(secret);
    return parameters;
  }

  /** Undefined if MAAS will not say. */
  async setting(name: Setting, call: Call): Promise<boolean | undefined> {
    const value = await this.ifOffered('maas', { op: 'get_config', name }, z.unknown(), call);
    return typeof value === 'boolean' ? value : undefined;
  }

  /** The user whose key this is, or undefined if MAAS will not say. */
  user(call: Call): Promise<z.output<typeof user> | undefined> {
    return this.ifOffered('users', { op: 'whoami' }, user, call);
  }

  create(fields: Query, call: Call, readError: ErrorReader): Promise<Receipt> {
    return this.write('POST', this.url(['machines']), fields, call, readError);
  }

  allocate(fields: Query, call: Call, readError: ErrorReader): Promise<Receipt> {
    return this.write('POST', this.url(['machines'], { op: 'allocate' }), fields, call, readError);
  }

  operate(id: string, op: string, fields: Query, call: Call, readError: ErrorReader = errorOf): Promise<Receipt> {
    return this.write('POST', this.url(['machines', id], { op }), fields, call, readError);
  }

  update(id: string, fields: Query, call: Call, readError: ErrorReader): Promise<Receipt> {
    return this.write('PUT', this.url(['machines', id]), fields, call, readError);
  }

  async names(collection: 'tags' | 'zones', call: Call): Promise<string[]> {
    const rows = (await this.get([collection], {}, call))
      .orThrow(errorOf)
      .parse(z.array(z.object({ name: z.string() })));
    return rows.map(({ name }) => name);
  }

  /** Another registration may have created it since it was read. */
  async define(collection: 'tags' | 'zones', name: string, call: Call): Promise<Receipt> {
    const reply = await this.send({ method: 'POST', url: this.url([collection]), form: parametersOf({ name }) }, call);
    const exists = reply.status === 400 && /already exists/i.test(reply.text);
    return { requestId: (exists ? reply : reply.orThrow(inputErrorOf)).requestId };
  }

  tag(id: string, tag: string, call: Call): Promise<Receipt> {
    return this.write('POST', this.url(['tags', tag], { op: 'update_nodes' }), { add: id }, call, errorOf);
  }

  async delete(id: string, call: Call): Promise<Receipt> {
    const reply = await this.send({ method: 'DELETE', url: this.url(['machines', id]) }, call);
    if (!reply.ok && !isMachineNotFound(reply)) throw errorOf(reply);
    return { requestId: reply.requestId };
  }

  private async readMachine(id: string, call: Call): Promise<Machine | Hidden | undefined> {
    const reply = await this.get(['machines', id], {}, call);
    if (isMachineNotFound(reply)) return undefined;
    if (isForbidden(reply)) return new Hidden(errorOf(reply));
    const machine = reply.orThrow(errorOf).parse(machineSchema);
    if (machine.id !== id) throw reply.callFailure('the reply is about another machine');
    return machine;
  }

  private async listByIds(ids: string[], call: Call): Promise<{ rows: Map<string, Machine>; complete: boolean }> {
    const rows = new Map<string, Machine>();
    // With no IDs there is no request, which would list every machine of the site.
    for (let start = 0; start < ids.length; start += IDS_PER_LISTING) {
      const machines = await this.machines({ id: ids.slice(start, start + IDS_PER_LISTING) }, call);
      for (const machine of machines) rows.set(machine.id, machine);
    }
    return { rows, complete: true };
  }

  private async write(method: 'POST' | 'PUT', url: URL, form: Query, call: Call, error: ErrorReader): Promise<Receipt> {
    const reply = await this.send({ ...BLOCKING, method, url, form: parametersOf(form) }, call);
    return { requestId: reply.orThrow(error).requestId };
  }

  private async ifOffered<Row>(path: string, query: Query, row: z.ZodType<Row>, call: Call): Promise<Row | undefined> {
    const reply = await this.get([path], query, call);
    return reply.notOffered ? undefined : reply.orThrow(errorOf).parse(row);
  }

  private get(path: string[], query: Query, call: Call, limits: Partial<HttpRequest> = {}): Promise<Reply> {
    return this.send({ ...limits, method: 'GET', url: this.url(path, query) }, call);
  }

  private send(request: HttpRequest, call: Call): Promise<Reply> {
    return this.http.send({ ...request, headers: () => ({ authorization: authorizationFor(this.key) }) }, call);
  }

  private url(path: string[], query?: Query): URL {
    return urlOf(this.base, [...path, ''], query);
  }
}

import type { z } from 'zod';
import { remember } from '../../config/redaction';
import type { Call, Receipt } from '../cloud';
import { unlessFailed, unlessRefused } from '../errors';
import type { HttpClient } from '../http/client';
import type { Reply } from '../http/reply';
import { type Query, urlOf } from '../http/url';
import * as schemas from './schemas';

const PAGE_SIZE = 100;
const NO_SUCH_DEVICE = '00000000-0000-4000-8000-000000000000';
const MAX_PAGES = 500;
const LISTING_MAX_BYTES = 32 * 2 ** 20;
const NAME_THE_PROJECT =
  "the device has failed or the token may not see it; to tell which, name its project in METAL_PROJECT_ID or the cloud's projectId";

export interface MetalSettings {
  /** Ends in `/metal/v1`. */
  base: URL;
  token: string;
  projectId?: string;
  timeoutMs?: number;
}

export class MetalApi {
  constructor(
    private readonly http: HttpClient,
    private readonly settings: MetalSettings,
  ) {}

  /**
   * Undefined if the device is gone. One that failed is taken out of its project and answers 403, as does one that
   * the token may not see; only a listing tells them apart.
   */
  async device(id: string, projectId: string | undefined, call: Call): Promise<schemas.Device | undefined> {
    const reply = await this.send('GET', ['devices', id], {}, call);
    if (isOwn(reply, 404)) return undefined;
    if (isOwn(reply, 403)) {
      const project = projectId ?? this.settings.projectId;
      if (!project) throw reply.refusal('Unauthorized', NAME_THE_PROJECT);
      const listed = await unlessRefused(this.deviceIdsIn(project, call));
      if (listed && !listed.has(id)) return undefined;
      throw errorOf(reply);
    }
    const password = reply.match(schemas.rootPassword)?.root_password;
    if (password) remember(password);
    return about(id, reply, schemas.device);
  }

  /** Always the single GET: listings have called a reservation provisionable too early. */
  async reservation(id: string, call: Call): Promise<schemas.Reservation | undefined> {
    const reply = await this.send('GET', ['hardware-reservations', id], {}, call);
    return isOwn(reply, 404) ? undefined : about(id, reply, schemas.reservation);
  }

  /** It only explains a failure, so a read that fails gives none. */
  async latestEvent(id: string, call: Call): Promise<string | undefined> {
    const reply = await unlessFailed(this.send('GET', ['devices', id, 'events'], {}, call));
    const latest = reply?.match(schemas.events)?.events[0];
    return latest?.interpolated || latest?.body || undefined;
  }

  async deleteDevice(id: string, call: Call): Promise<Receipt> {
    const reply = await this.send('DELETE', ['devices', id], {}, call);
    if (reply.ok || isOwn(reply, 404)) return { requestId: reply.requestId };
    const reason = reply.match(schemas.errorMessage);
    if (reply.status === 422 && /while it is/i.test(reason ?? '')) throw reply.busy(reason);
    if (reply.status === 422 && /locked/i.test(reason ?? '')) throw reply.refusal('Protected', reason);
    throw errorOf(reply);
  }

  /** Proves the token with one small page or, with no project to list, by being told that a device does not exist. */
  async check(call: Call): Promise<void> {
    const { projectId } = this.settings;
    if (!projectId) return void (await this.device(NO_SUCH_DEVICE, undefined, call));
    const reply = await this.send('GET', ['projects', projectId, 'devices'], { per_page: 1 }, call);
    reply.orThrow(errorOf).parse(schemas.devicePage);
  }

  /** All of them, or a failed call. */
  private async deviceIdsIn(projectId: string, call: Call): Promise<Set<string>> {
    const path = ['projects', projectId, 'devices'];
    const ids = new Set<string>();
    let expected = 0;
    for (let page = 1; ; page++) {
      const reply = await this.send('GET', path, { page, per_page: PAGE_SIZE }, call, LISTING_MAX_BYTES);
      const { rows, next, total } = reply.orThrow(errorOf).parse(schemas.devicePage);
      const before = ids.size;
      for (const row of rows) ids.add(row.id);
      expected = Math.max(expected, total ?? 0);
      // A deletion between two pages shifts a row out of sight.
      if (!next && ids.size >= expected) return ids;
      if (!next || ids.size === before || page === MAX_PAGES) throw reply.callFailure('the listing is incomplete');
    }
  }

  private send(method: 'GET' | 'DELETE', path: string[], query: Query, call: Call, maxBytes?: number): Promise<Reply> {
    const { base, token, timeoutMs } = this.settings;
    return this.http.send(
      { method, url: urlOf(base, path, query), headers: { 'x-auth-token': token }, timeoutMs, maxBytes },
      call,
    );
  }
}

/** Whether the status comes from the provider, and not from a proxy. */
function isOwn(reply: Reply, status: 403 | 404): boolean {
  const reason = reply.status === status ? reply.match(schemas.errorMessage) : undefined;
  return reason !== undefined && (status === 403 || /^not found\.?$/i.test(reason));
}

function errorOf(reply: Reply): Error {
  const reason = reply.match(schemas.errorMessage);
  return reply.status === 404 && !isOwn(reply, 404) ? reply.busy(reason) : reply.error(reason);
}

function about<Row extends { id: string }>(id: string, reply: Reply, schema: z.ZodType<Row>): Row {
  const row = reply.orThrow(errorOf).parse(schema);
  if (row.id !== id) throw reply.callFailure('the reply is about another ID');
  return row;
}

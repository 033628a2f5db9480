import { isIP } from 'node:net';
import { type Dispatcher, request } from 'undici';
import { SECOND } from '../../contract/duration';
import type { Call } from '../cloud';
import { CallFailure } from '../errors';
import { connectionFailure } from './connection-failure';
import { dispatchersFor, type TlsOptions } from './dispatcher';
import { Reply } from './reply';

const DEFAULT_TIMEOUT_MS = 20 * SECOND;
const DEFAULT_MAX_BYTES = 4 * 2 ** 20;
const MAX_REDIRECTS = 3;

export interface HttpOptions {
  /** For messages and metrics, such as "Nova". */
  service: string;
  tls?: TlsOptions;
  /** Takes the place of the environment's proxy. */
  proxy?: string;
  /** The setting that takes a CA's certificate, for the message about one that is not trusted. */
  caSetting?: string;
  /** Whether the settings that this client was made from have since changed. */
  isReplaced?(): boolean;
}

/** A caller that can ask for less should. */
export class ReplyTooLarge extends CallFailure {}

export type HttpHeaders = Record<string, string | string[]>;

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Build it with `urlOf`, so that users' text stays text. */
  url: URL;
  /** A function is called just before each send, for signatures that hold a time or a nonce. */
  headers?: HttpHeaders | (() => HttpHeaders);
  json?: unknown;
  form?: URLSearchParams;
  timeoutMs?: number;
  maxBytes?: number;
  /** Whether a 429 asks for fewer requests. Left out, each does. */
  throttles?: (reply: Reply) => boolean;
}

/** Paces a cloud's requests. */
export interface Pacer {
  admit(call: Call): Promise<void>;
  throttled(retryAfterMs: number | undefined): void;
}

export interface CallRecord {
  service: string;
  method: string;
  /** The HTTP status, or `error` if no whole reply came. */
  status: number | 'error';
  durationMs: number;
}

/**
 * The one way out to a provider. It returns every whole reply, whatever its status, and throws `CallFailure`
 * otherwise. It never retries: that is Temporal's job, after another observation.
 */
export class HttpClient {
  private readonly dispatcherFor: (url: URL) => Dispatcher;
  private readonly answeringHosts = new Set<string>();

  constructor(
    private readonly options: HttpOptions,
    private readonly pacer: Pacer,
    private readonly record: (call: CallRecord) => void,
  ) {
    this.dispatcherFor = dispatchersFor(options.tls, options.proxy);
  }

  async send(spec: HttpRequest, call: Call): Promise<Reply> {
    let url = spec.url;
    for (let redirects = 0; ; redirects++) {
      const reply = await this.exchange({ ...spec, url }, call);
      if ([401, 403].includes(reply.status) && this.options.isReplaced?.()) {
        throw reply.busy('the credentials have just changed on disk, and the new ones will be tried');
      }
      const location = spec.method === 'GET' && redirects < MAX_REDIRECTS ? reply.redirect : undefined;
      // Credentials go only to the origin that they were configured for.
      if (location?.origin !== url.origin) return reply;
      url = location;
    }
  }

  private async exchange(spec: HttpRequest, call: Call): Promise<Reply> {
    const { service, caSetting, tls } = this.options;
    await this.pacer.admit(call);
    if (spec.method !== 'GET') await call.beforeSend?.();
    const timeoutMs = call.timeoutMs ?? spec.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(new Error(`no whole reply within ${timeoutMs / SECOND} s`)), timeoutMs);
    const cancel = (): void => abort.abort(call.signal?.reason);
    if (spec.method === 'GET') call.signal?.addEventListener('abort', cancel);
    const subject = `${service} ${spec.method} ${spec.url.pathname}`;
    const began = performance.now();
    let status: CallRecord['status'] = 'error';
    try {
      const response = await request(spec.url, {
        method: spec.method,
        ...encode(spec),
        dispatcher: this.dispatcherFor(spec.url),
        // An address may not be sent as a server's name.
        ...(tls?.servername && !isIP(tls.servername) && { servername: tls.servername }),
        signal: abort.signal,
      });
      this.answeringHosts.add(spec.url.hostname);
      const text = await readCapped(response.body, spec.maxBytes ?? DEFAULT_MAX_BYTES, subject);
      const reply = new Reply(service, spec.method, spec.url, response.statusCode, response.headers, text);
      status = reply.status;
      if (reply.status === 429 && spec.throttles?.(reply) !== false) this.pacer.throttled(reply.retryAfterMs);
      return reply;
    } catch (error) {
      if (error instanceof ReplyTooLarge) throw error;
      // In Docker and Kubernetes, a service that is down loses its name for a while.
      const hostMayReturn = this.answeringHosts.has(spec.url.hostname);
      throw connectionFailure(subject, error, { caSetting, hostMayReturn });
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener('abort', cancel);
      this.record({ service, method: spec.method, status, durationMs: performance.now() - began });
    }
  }
}

function encode({ headers, json, form }: HttpRequest): { headers: HttpHeaders; body?: string } {
  const all = {
    accept: 'application/json',
    'user-agent': 'rackhand',
    ...(typeof headers === 'function' ? headers() : headers),
  };
  if (form) return { headers: { 'content-type': 'application/x-www-form-urlencoded', ...all }, body: form.toString() };
  if (json === undefined) return { headers: all };
  return { headers: { 'content-type': 'application/json', ...all }, body: JSON.stringify(json) };
}

async function readCapped(body: AsyncIterable<Buffer>, maxBytes: number, subject: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes)
      throw new ReplyTooLarge(`${subject} failed: the reply is larger than ${Math.round(maxBytes / 2 ** 20)} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString('utf8');
}

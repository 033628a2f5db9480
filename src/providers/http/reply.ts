import { z } from 'zod';
import { scrub } from '../../config/redaction';
import { HOUR, SECOND } from '../../contract/duration';
import type { FailureType } from '../../contract/failures';
import { oneLine } from '../../contract/text';
import { CallFailure, type CallFailureOptions, Refusal } from '../errors';

const REQUEST_ID_HEADERS = ['x-openstack-request-id', 'x-compute-request-id', 'openstack-request-id', 'x-request-id'];
const NOT_OFFERED = [400, 403, 404, 405, 406, 501];
const refusalTypes: Record<number, FailureType> = {
  401: 'Unauthorized',
  403: 'Unauthorized',
  404: 'NotFound',
  405: 'Unsupported',
  406: 'Unsupported',
  409: 'Conflict',
  412: 'Conflict',
  423: 'Protected',
};

/** A whole HTTP reply. Its body may hold secrets, so only parsed fields and scrubbed text leave the provider. */
export class Reply {
  constructor(
    private readonly service: string,
    private readonly method: string,
    private readonly url: URL,
    readonly status: number,
    private readonly headers: Record<string, string | string[] | undefined>,
    readonly text: string,
  ) {}

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  /**
   * For an optional call: this version or policy of the API lacks it, so asking again is no use. A web page is a
   * proxy's, and says nothing about the API.
   */
  get notOffered(): boolean {
    return NOT_OFFERED.includes(this.status) && !/^\s*</.test(this.text);
  }

  header(name: string): string | undefined {
    return [this.headers[name]].flat()[0];
  }

  get requestId(): string | undefined {
    const id = REQUEST_ID_HEADERS.map((name) => this.header(name)).find(Boolean);
    return id && oneLine(scrub(id), 100);
  }

  get redirect(): URL | undefined {
    const location = this.header('location');
    if (![301, 302, 303, 307, 308].includes(this.status) || location === undefined) return undefined;
    return URL.canParse(location, this.url.href) ? new URL(location, this.url) : undefined;
  }

  get retryAfterMs(): number | undefined {
    return retryAfterMsOf(this.header('retry-after'));
  }

  /** This reply if it is ok. Otherwise throws what the provider's `errorOf` makes of it. */
  orThrow(errorOf: (reply: Reply) => Error): this {
    if (!this.ok) throw errorOf(this);
    return this;
  }

  /** The body if it has this shape, such as the provider's own error format. */
  match<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined {
    const json = this.json();
    return json === undefined ? undefined : schema.safeParse(json).data;
  }

  /** The body, which must have this shape. Anything else is a failed call, never an observation. */
  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const json = this.json();
    if (json === undefined) throw this.callFailure(`the reply is ${this.text === '' ? 'empty' : 'not valid JSON'}`);
    const parsed = schema.safeParse(json);
    if (parsed.success) return parsed.data;
    throw this.callFailure(
      `the reply has an unexpected shape at "${z.core.toDotPath(parsed.error.issues[0]?.path ?? [])}"`,
    );
  }

  /**
   * The usual meaning of a reply that is not ok. `reason` is the message from the provider's own error format;
   * without one the reply may be a proxy's, so a 403 or 404 proves nothing and is retried.
   */
  error(reason: string | undefined): CallFailure | Refusal {
    const { status } = this;
    if (status >= 500) return this.callFailure(reason);
    if (status === 408 || status === 429) return this.busy(reason);
    if (this.redirect) return this.refusal('OperationFailed', `a redirect to ${this.redirect.origin} is not followed`);
    if (reason === undefined && status !== 401) return this.busy("the reply is not in the provider's own format");
    return this.refusal(refusalTypes[status] ?? 'OperationFailed', reason);
  }

  refusal(type: FailureType, reason: string | undefined): Refusal {
    return new Refusal(type, `${this.describe(reason).replace(/\.$/, '')}.`, this.requestId);
  }

  /** A failed call that certainly changed nothing. */
  busy(reason: string | undefined): CallFailure {
    return new CallFailure(this.describe(reason), { ...this.failureOptions, harmless: true });
  }

  /** A failed call that may have taken effect. */
  callFailure(reason: string | undefined): CallFailure {
    return new CallFailure(this.describe(reason), this.failureOptions);
  }

  describe(reason: string | undefined): string {
    const answer = `${this.service} answered ${this.status} to ${this.method} ${oneLine(this.url.pathname, 200)}`;
    return reason ? `${answer}: ${oneLine(scrub(reason))}` : answer;
  }

  private get failureOptions(): CallFailureOptions {
    const { retryAfterMs, requestId, status } = this;
    return { retryAfterMs, requestId, ...((status === 429 || retryAfterMs !== undefined) && { throttled: true }) };
  }

  private json(): unknown {
    try {
      return JSON.parse(this.text);
    } catch {
      // The parser's own message quotes the body.
      return undefined;
    }
  }
}

export function retryAfterMsOf(header: string | undefined): number | undefined {
  const value = header?.trim();
  if (!value) return undefined;
  const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * SECOND : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, 0), HOUR);
}

import type { IncomingHttpHeaders } from 'node:http';

export interface Request {
  readonly service: string;
  readonly method: string;
  readonly path: string;
  /** The address that the caller used, for links in replies. */
  readonly origin: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  /** Parsed JSON, or a form's fields (a repeated field is an array). The raw text if it cannot be parsed. */
  readonly body: unknown;
  /** The route's `:name` segments, decoded. */
  readonly params: Record<string, string>;
  /** The journal's resource for this request. Starts as the `:id` segment; a handler sets the canonical ID. */
  resource: string | undefined;
  /** Facts that a handler leaves in the journal for checkers, such as the tenancy that a write met. */
  readonly notes: Record<string, unknown>;
}

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  /** A string is sent as it is, `undefined` as nothing, anything else as JSON. */
  body?: unknown;
}

export type Handler = (request: Request) => Reply | Promise<Reply>;

/** Thrown anywhere under a handler to answer with an error. */
export class Refusal extends Error {
  constructor(readonly reply: Reply) {
    super(`Refused with ${reply.status}`);
  }
}

export function json(status: number, body?: unknown, headers?: Record<string, string>): Reply {
  return { status, body, headers };
}

export function text(status: number, body: string, headers?: Record<string, string>): Reply {
  return { status, body, headers: { 'content-type': 'text/plain; charset=utf-8', ...headers } };
}

export function header(request: Request, name: string): string | undefined {
  const value = request.headers[name.toLowerCase()];
  return Array.isArray(value) ? value[0] : value;
}

export function param(request: Request, name: string): string {
  return request.params[name] ?? '';
}

/** Runs a handler and gives its reply, also when that is a refusal. */
export async function replyOf(handler: Handler, request: Request): Promise<Reply> {
  try {
    return await handler(request);
  } catch (error) {
    if (error instanceof Refusal) return error.reply;
    throw error;
  }
}

import { STATUS_CODES, type ServerResponse } from 'node:http';
import { Readable, pipeline } from 'node:stream';
import type { Fault, Moment } from './faults';
import type { Reply, Request } from './http';
import type { Scheduler } from './scheduler';

const OVERSIZED_BYTES = 128 * 1024 * 1024;

/** A reply whose body is fixed, so that later changes of state cannot reach it. */
export interface EncodedReply {
  status: number;
  headers: Record<string, string>;
  payload: Buffer;
}

export type ErrorBody = (status: number, message: string) => unknown;

export interface Exchange {
  errorBody: ErrorBody | undefined;
  request: Request;
  response: ServerResponse;
  scheduler: Scheduler;
  previousAnswer: EncodedReply | undefined;
  handle(): Promise<EncodedReply>;
}

export function encode({ status, headers, body }: Reply): EncodedReply {
  if (body === undefined) return { status, headers: { ...headers }, payload: Buffer.alloc(0) };
  const payload = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  return { status, headers: { 'content-type': 'application/json', ...headers }, payload };
}

/** Carries out one exchange under a fault. Gives the status that the caller saw, if any. */
export async function deliver(exchange: Exchange, fault: Fault | undefined): Promise<number | undefined> {
  const { response } = exchange;
  if (!fault) return send(response, await exchange.handle());
  switch (fault.kind) {
    case 'status':
    case 'html':
      if (fault.when === 'after') await exchange.handle();
      return send(response, encode(fault.kind === 'html' ? proxyPage(fault.status ?? 502) : plainError(fault)));
    case 'drop':
      if (fault.when === 'after') await exchange.handle();
      response.destroy();
      return undefined;
    case 'delay':
      return pause(exchange, fault.when, () => exchange.scheduler.sleep(fault.ms));
    case 'hold':
      return pause(exchange, fault.when, () => new Promise((resolve) => fault.gate.pass(resolve)));
    case 'truncate':
      return sendTruncated(response, await exchange.handle());
    case 'malformed':
      return send(response, malformed(await exchange.handle()));
    case 'stale':
      return send(response, exchange.previousAnswer ?? (await exchange.handle()));
    case 'oversized':
      await exchange.handle();
      response.writeHead(200, { 'content-type': 'application/json' });
      pipeline(Readable.from(padding(fault.bytes ?? OVERSIZED_BYTES)), response, () => undefined);
      return 200;
    case 'redirect':
      return send(response, encode({ status: fault.status ?? 307, headers: { location: fault.location } }));
    case 'echo-credentials':
      return send(response, encode(echo(exchange, fault.status ?? 500)));
  }
}

function send(response: ServerResponse, { status, headers, payload }: EncodedReply): number {
  response.writeHead(status, status === 204 ? headers : { ...headers, 'content-length': payload.length });
  response.end(payload);
  return status;
}

async function pause(exchange: Exchange, when: Moment | undefined, wait: () => Promise<void>): Promise<number> {
  const early = when === 'after' ? await exchange.handle() : undefined;
  await wait();
  return send(exchange.response, early ?? (await exchange.handle()));
}

function sendTruncated(response: ServerResponse, { status, headers, payload }: EncodedReply): number | undefined {
  if (payload.length === 0) {
    response.destroy();
    return undefined;
  }
  response.writeHead(status, { ...headers, 'content-length': payload.length });
  response.write(firstHalf(payload), () => response.destroy());
  return status;
}

function malformed(reply: EncodedReply): EncodedReply {
  return { ...reply, payload: Buffer.concat([firstHalf(reply.payload), Buffer.from('{"')]) };
}

function firstHalf(payload: Buffer): Buffer {
  return payload.subarray(0, Math.ceil(payload.length / 2));
}

function* padding(bytes: number): Iterable<string> {
  const chunk = 'x'.repeat(64 * 1024);
  yield '{"padding":"';
  for (let left = bytes; left > 0; left -= chunk.length) yield chunk.slice(0, left);
  yield '"}';
}

function plainError({ status, headers, body }: Reply): Reply {
  return { status, headers, body: body ?? { message: STATUS_CODES[status] ?? 'Error' } };
}

function proxyPage(status: number): Reply {
  const title = `${status} ${STATUS_CODES[status] ?? 'Error'}`;
  const body = `<html>\r\n<head><title>${title}</title></head>\r\n<body><center><h1>${title}</h1></center><hr><center>nginx</center></body>\r\n</html>\r\n`;
  return { status, headers: { 'content-type': 'text/html' }, body };
}

function echo({ request, errorBody }: Exchange, status: number): Reply {
  const { headers, body } = request;
  // Credentials come first, so that a client which cuts long messages still meets them.
  const credentials = Object.entries(headers).filter(([name]) => /auth|token/.test(name));
  const message = `Request failed: ${JSON.stringify({ ...Object.fromEntries(credentials), body })}`;
  return { status, body: errorBody?.(status, message) ?? { message, error: { code: status, message } } };
}

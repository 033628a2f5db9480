import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { readBody, toFields } from './body';
import type { Faults } from './faults';
import { header, replyOf, text, type Handler, type Reply, type Request } from './http';
import type { Journal, RequestRecord } from './journal';
import type { Router } from './router';
import type { Scheduler } from './scheduler';
import { deliver, encode, type EncodedReply, type ErrorBody } from './wire';

/** Bounds the memory spent on answers that a stale read may replay. */
const REMEMBERED_BYTES = 32 * 1024 * 1024;

export interface ServiceDefinition {
  name: string;
  router: Router;
  port?: number;
  /** Wraps every request, for authentication and common headers. `next` gives refusals as replies. */
  around?: (request: Request, next: () => Promise<Reply>) => Reply | Promise<Reply>;
  notFound?: Handler;
  /** An error in the API's own format, for faults that a client should take as the provider's words. */
  errorBody?: ErrorBody;
}

interface Surroundings {
  journal: Journal;
  faults: Faults;
  scheduler: Scheduler;
}

/** One simulated API on one port. */
export class Service {
  url = '';
  private port: number;
  private readonly server = createServer((incoming, response) => {
    this.serve(incoming, response).catch(() => response.destroy());
  });
  private readonly lastAnswers = new Map<string, EncodedReply>();
  private rememberedBytes = 0;

  constructor(
    private readonly definition: ServiceDefinition,
    private readonly surroundings: Surroundings,
    private readonly host: string,
  ) {
    this.port = definition.port ?? 0;
    // An idle connection that closes under a caller would be a fault that nobody injected.
    this.server.keepAliveTimeout = 0;
  }

  /** After `stop`, comes back on the same port: an outage. */
  async start(): Promise<void> {
    this.server.listen({ port: this.port, host: this.host, backlog: 4096 });
    await once(this.server, 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    this.url = `http://${this.host === '0.0.0.0' ? '127.0.0.1' : this.host}:${this.port}`;
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { journal, faults, scheduler } = this.surroundings;
    const { name: service, router, errorBody, notFound = () => text(404, '404 Not Found') } = this.definition;
    const { method = 'GET', url = '/', headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(url.startsWith('/') ? this.url + url : url);
    const route = router.match(method, path);
    const params = route?.params ?? {};
    const body = await readBody(incoming);
    const origin = headers.host ? `http://${headers.host}` : this.url;
    const common = { service, method, path, body, resource: params.id, notes: {} };
    const request: Request = { ...common, origin, query, headers, params };
    const record = journal.openRequest({
      ...common,
      query: toFields(query),
      userAgent: header(request, 'user-agent'),
      write: route?.write ?? (method !== 'GET' && method !== 'HEAD'),
    });

    const handle = async (): Promise<EncodedReply> => {
      const reply = await this.handle(route?.handler ?? notFound, request, record);
      // Credentials are checked before any replica is read, so a 401 is never a stale answer.
      if (reply.status === 401) this.lastAnswers.delete(url);
      else if (method === 'GET') this.remember(url, reply);
      return reply;
    };
    const fault = faults.choose(record);
    record.fault = fault?.kind;
    const previousAnswer = method === 'GET' ? this.lastAnswers.get(url) : undefined;
    const exchange = { request, response, scheduler, previousAnswer, handle, errorBody };
    journal.closeRequest(record, await deliver(exchange, fault));
  }

  private async handle(handler: Handler, request: Request, record: RequestRecord): Promise<EncodedReply> {
    const { around = (_, next) => next() } = this.definition;
    record.handled = true;
    record.handledAt = Date.now();
    const reply = await replyOf(() => around(request, () => replyOf(handler, request)), request).catch(
      (error: unknown) => {
        request.notes.simulatorError = error instanceof Error ? error.stack : String(error);
        return text(500, `The simulator itself failed: ${String(error)}`);
      },
    );
    record.resource = request.resource;
    record.handlerStatus = reply.status;
    return encode(reply);
  }

  private remember(url: string, reply: EncodedReply): void {
    if (this.rememberedBytes > REMEMBERED_BYTES) {
      this.lastAnswers.clear();
      this.rememberedBytes = 0;
    }
    this.rememberedBytes += reply.payload.length - (this.lastAnswers.get(url)?.payload.length ?? 0);
    this.lastAnswers.set(url, reply);
  }
}

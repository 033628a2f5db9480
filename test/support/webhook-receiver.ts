import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { HookEvent } from '../../src/contract/hooks';

type Reply = { status: number; text?: string };

export interface Delivery extends HookEvent {
  /** The webhook's name, which is its path. */
  to: string;
  webhookId: string;
}

/** A real HTTP server that takes every webhook, and answers 200 unless told otherwise for a target, or for `*`. */
export async function startReceiver() {
  const deliveries: Delivery[] = [];
  const scripts = new Map<string, (delivery: Delivery) => Reply | void | Promise<Reply | void>>();
  const server = createServer((request, response) => {
    void json(request).then(async (body) => {
      const delivery = {
        ...(body as HookEvent),
        to: request.url!.slice(1),
        webhookId: String(request.headers['webhook-id']),
      };
      deliveries.push(delivery);
      const script = scripts.get(delivery.target?.id ?? '') ?? scripts.get('*');
      const { status, text } = (await script?.(delivery)) ?? { status: 200 };
      response.writeHead(status).end(text);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    deliveries,
    answer: scripts.set.bind(scripts),
    about: (id: string) => deliveries.filter(({ target }) => target?.id === id),
    close: () => server.close().closeAllConnections(),
  };
}

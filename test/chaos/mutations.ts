import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { request } from 'undici';

export interface RawReply {
  status: number;
  body: string;
}

export type Mutation =
  /** Each number in `route` picks a key one level further down. Without a value, the key is removed. */
  | { kind: 'field'; route: number[]; value: unknown }
  | { kind: 'truncate'; share: number }
  | { kind: 'status'; status: number }
  | { kind: 'replace'; status: number | undefined; body: string };

// None of these is an address, so a mutated catalogue or paging link can lead nowhere.
const ODD_VALUES = [
  undefined,
  null,
  '',
  'realigning',
  'constructor',
  0,
  -1,
  1e308,
  true,
  [],
  [null],
  {},
  [[]],
  'x'.repeat(5000),
];
const FOREIGN_BODIES = [
  '',
  '{}',
  '[]',
  'null',
  '"gone"',
  'Not Found',
  '{"message":"Not Found"}',
  '<html><h1>404 Not Found</h1></html>',
  '['.repeat(5000),
];
const status = fc.constantFrom(200, 202, 204, 400, 401, 403, 404, 404, 409, 410, 429, 500);

export const mutation: fc.Arbitrary<Mutation> = fc.oneof(
  {
    weight: 8,
    arbitrary: fc.record({
      kind: fc.constant('field'),
      route: fc.array(fc.noBias(fc.nat(999)), { minLength: 1, maxLength: 5 }),
      value: fc.constantFrom(...ODD_VALUES),
    }),
  },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant('truncate'), share: fc.nat(99) }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant('status'), status }) },
  {
    weight: 3,
    arbitrary: fc.record({
      kind: fc.constant('replace'),
      status: fc.option(status, { nil: undefined }),
      body: fc.constantFrom(...FOREIGN_BODIES),
    }),
  },
);

export function mutate(reply: RawReply, change: Mutation): RawReply {
  switch (change.kind) {
    case 'status':
      return { ...reply, status: change.status };
    case 'replace':
      return { status: change.status ?? reply.status, body: change.body };
    case 'truncate':
      return { ...reply, body: reply.body.slice(0, (reply.body.length * change.share) / 100) };
    case 'field': {
      const json: unknown = /^[[{]/.test(reply.body) ? JSON.parse(reply.body) : undefined;
      return { ...reply, body: JSON.stringify(replaced(json, change.route, change.value)) ?? '' };
    }
  }
}

function replaced(json: unknown, [turn, ...route]: number[], value: unknown): unknown {
  const keys = typeof json === 'object' && json ? Object.keys(json) : [];
  if (turn === undefined || keys.length === 0) return value;
  const [holder, key] = [json as Record<string, unknown>, keys[turn % keys.length]!];
  holder[key] = replaced(holder[key], route, value);
  return json;
}

/** A loopback server in front of the sandbox. It takes the real URL from `x-target`, and forwards to `origins` only. */
export async function startMutator(origins: string[]) {
  const server = createServer(async (incoming, response) => {
    const { 'x-target': target, ...headers } = incoming.headers;
    const url = new URL(String(target));
    if (!origins.includes(url.origin)) return void response.destroy();
    const { method = 'GET' } = incoming;
    const real = await request(url, { method, headers: { ...headers, host: url.host }, body: await buffer(incoming) });
    const { status, body } = mutator.rewrite({ status: real.statusCode, body: await real.body.text() });
    const kept = Object.entries(real.headers).filter(([name]) => !/^(content-length|transfer-encoding)$/.test(name));
    response.writeHead(status, Object.fromEntries(kept)).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const mutator = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    rewrite: (reply: RawReply) => reply,
    close: () => void server.close().closeAllConnections(),
  };
  return mutator;
}

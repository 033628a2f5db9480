import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { z } from 'zod';
import { remember } from '../../src/config/redaction';
import { HttpClient, type HttpRequest } from '../../src/providers/http/client';
import { connectionFailure } from '../../src/providers/http/connection-failure';
import type { TlsOptions } from '../../src/providers/http/dispatcher';
import { urlOf } from '../../src/providers/http/url';
import { kitFor } from '../support/provider';
import { loopbackPem, testWithOpenssl } from '../support/openssl';

const servers: Server[] = [];
const environment = { ...process.env };

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
});
afterEach(() => {
  process.env = { ...environment };
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

async function listen(server: Server, scheme = 'http') {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return new URL(`${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}`);
}
const serve = (listener: RequestListener) => listen(createServer(listener));
const get = (url: URL, extra: Partial<HttpRequest> = {}, tls?: TlsOptions, signal?: AbortSignal) =>
  kitFor()
    .http({ service: 'Test', tls })
    .send({ method: 'GET', url, ...extra }, { purpose: 'act', signal });

test('a reply that never ends times out, with an unknown effect', async () => {
  const url = await serve((_, response) => response.write('{'));
  await expect(get(url, { timeoutMs: 50 })).rejects.toMatchObject({
    message: expect.stringContaining('no whole reply'),
    options: { harmless: false },
  });
});

test('cancelling ends a read, but not a write that has been sent', async () => {
  let abort = new AbortController();
  const url = await serve((_, response) => {
    abort.abort();
    response.end();
  });
  await expect(get(url, {}, undefined, abort.signal)).rejects.toMatchObject({ name: 'CallFailure' });
  abort = new AbortController();
  expect((await get(url, { method: 'DELETE' }, undefined, abort.signal)).ok).toBe(true);
});

test('an oversized reply is a failed call', async () => {
  const url = await serve((_, response) => response.end(Buffer.alloc(2 ** 20 + 1)));
  await expect(get(url, { maxBytes: 2 ** 20 })).rejects.toThrow('larger than 1 MiB');
});

test.each([
  ['7', 7000],
  ['Thu, 01 Jan 2015 00:00:00 GMT', 0],
  ['999999', 3_600_000],
  ['soon', undefined],
])('Retry-After "%s" means %s ms', async (value, retryAfterMs) => {
  const reply = await get(await serve((_, response) => response.writeHead(503, { 'retry-after': value }).end()));
  expect(reply.error(undefined)).toMatchObject({ options: { retryAfterMs } });
});

test('an echoed secret reaches no error', async () => {
  remember('an-echoed-secret');
  const reply = await get(await serve((_, response) => response.writeHead(400).end('bad an-echoed-secret')));
  expect(reply.error(reply.text).message).toContain('bad [redacted]');
  expect(() => reply.parse(z.object({}))).toThrow(/the reply is not valid JSON$/);
});

test('redirects are followed only within the origin', async () => {
  const visit = jest.fn<void, Parameters<RequestListener>>((_, response) => void response.end());
  const other = await serve(visit);
  const url = await serve(({ url }, response) =>
    response.writeHead(302, { location: url === '/' ? '/next' : other.href }).end(),
  );
  expect((await get(url)).error(undefined).message).toContain(
    `GET /next: a redirect to ${other.origin} is not followed`,
  );
  expect(visit).not.toHaveBeenCalled();
});

testWithOpenssl('a private CA and a client certificate work only when given', async () => {
  const pem = loopbackPem();
  const pair = { cert: pem, key: pem };
  const url = await listen(
    createTlsServer({ ...pair, ca: pem, requestCert: true }, (_, response) => response.end()),
    'https',
  );
  await expect(get(url, {}, pair)).rejects.toMatchObject({ options: { harmless: true, lasting: true } });
  await expect(get(url, {}, { ca: pem })).rejects.toMatchObject({ name: 'CallFailure' });
  expect((await get(url, {}, { ...pair, ca: pem })).ok).toBe(true);
  expect((await get(url, {}, { ...pair, insecure: true })).ok).toBe(true);
});

test('TLS to a plain port is a lasting failure with a remedy, and a closed port is not', async () => {
  const url = await serve((_, response) => response.end());
  await expect(get(new URL(`https://${url.host}`))).rejects.toMatchObject({
    message: expect.stringContaining('use http://'),
    options: { lasting: true },
  });
  await once(servers.pop()!.close(), 'close');
  await expect(get(url)).rejects.toHaveProperty('options', { harmless: true });
});

test.each([
  ['ENOTFOUND', {}, 'correct the host name'],
  ['ENOTFOUND', { hostMayReturn: true }, undefined],
  ['EAI_AGAIN', {}, undefined],
  ['CERT_HAS_EXPIRED', {}, 'renew the certificate'],
  ['ERR_TLS_CERT_ALTNAME_INVALID', {}, 'an address that the certificate names'],
])('%s with %j has the remedy: %s', (code, circumstances, remedy) => {
  const { message, options } = connectionFailure('Test', Object.assign(new Error(code), { code }), circumstances);
  expect([message, options.lasting]).toEqual([expect.stringContaining(remedy ?? code), remedy && true]);
});

test('a write is checked after its wait for the rate limiter, and is not sent if the check fails', async () => {
  const events: string[] = [];
  const url = await serve(({ method }, response) => response.end(void events.push(method!)));
  const pacer = { admit: async () => void events.push(await Promise.resolve('admitted')), throttled() {} };
  const http = new HttpClient({ service: 'Test' }, pacer, () => {});
  const beforeSend = () => Promise.reject(new Error(`too late after ${events.push('checked')} events`));
  await http.send({ method: 'GET', url }, { purpose: 'write', beforeSend });
  await expect(http.send({ method: 'DELETE', url }, { purpose: 'write', beforeSend })).rejects.toThrow('too late');
  expect(events).toEqual(['admitted', 'GET', 'admitted', 'checked']);
});

test('HTTP_PROXY is used, except for NO_PROXY', async () => {
  const url = await serve((_, response) => response.end('direct'));
  process.env.HTTP_PROXY = (await serve((request, response) => response.end(`proxied ${request.url}`))).href;
  expect((await get(url)).text).toBe(`proxied ${url.href}`);
  process.env.NO_PROXY = '127.0.0.1';
  expect((await get(url)).text).toBe('direct');
});

test.each([
  ['example.com, 127.0.0.0/8', 'direct'],
  ['10.0.0.0/8,fd00::/8,127.0.0.1/99', 'proxied'],
])('with NO_PROXY "%s" and a proxy that has no scheme, a request is %s', async (networks, way) => {
  const url = await serve((_, response) => response.end('direct'));
  process.env.http_proxy = (await serve((_, response) => response.end('proxied'))).host;
  process.env.NO_PROXY = networks;
  expect((await get(url)).text).toBe(way);
});

testWithOpenssl('HTTPS does not go to HTTP_PROXY', async () => {
  const pem = loopbackPem();
  const url = await listen(
    createTlsServer({ cert: pem, key: pem }, (_, response) => response.end('direct')),
    'https',
  );
  process.env.HTTP_PROXY = (await serve((_, response) => response.end('proxied'))).href;
  expect((await get(url, {}, { ca: pem })).text).toBe('direct');
});

test('a proxy that cannot be used is named by its variable, and not quoted', () => {
  process.env.HTTPS_PROXY = 'socks5://user:a-password@127.0.0.1:1';
  expect(() => kitFor().http({ service: 'Test' })).toThrow(/^HTTPS_PROXY must be (?!.*a-password)/);
});

test("a call's own time limit overrides the request's", async () => {
  const url = await serve((_, response) => response.write('{'));
  const reply = kitFor()
    .http({ service: 'Test' })
    .send({ method: 'GET', url, timeoutMs: 60_000 }, { purpose: 'poll', timeoutMs: 50 });
  await expect(reply).rejects.toThrow('within 0.05 s');
});

test("users' text stays text in a URL", () => {
  const base = new URL('http://127.0.0.1/v1/');
  expect(urlOf(base, ['a/../b?c'], { q: '&=' }).href).toBe('http://127.0.0.1/v1/a%2F..%2Fb%3Fc?q=%26%3D');
  expect(() => urlOf(base, ['..'])).toThrow('must not be');
});

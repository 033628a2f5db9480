import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Clouds } from '../../src/providers/registry';
import { fileWith, folderWith } from '../config/scratch';

const KEY = Buffer.from('a key of thirty-two bytes or so!');
const TOKEN = 'T0KEN-in-the-url-1234';
const received: { headers: IncomingHttpHeaders; body: string }[] = [];
let respond: RequestListener;
let url: string;
const receiver = createServer((request, response) => {
  void text(request).then((body) => {
    received.push({ headers: request.headers, body });
    respond(request, response);
  });
});

beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
});
beforeEach(() => {
  received.length = 0;
  respond = (_, response) => void response.end();
});
afterAll(() => receiver.close().closeAllConnections());

function cloudsOf(yaml: string, env: Record<string, string> = {}) {
  return new Clouds({ HOME: folderWith(), RACKHAND_CONFIG: fileWith(yaml), ...env }, { onCall() {} });
}
const chat = (address = url) =>
  cloudsOf('webhooks: {chat: {urlEnv: URL}}', { URL: `${address}/hooks/${TOKEN}` }).webhook('chat');

describe('a webhook', () => {
  it('is signed as the specification says, with one ID for all repeats', async () => {
    const env = { SECRET: `whsec_${KEY.toString('base64')}\n` };
    const webhook = cloudsOf(`webhooks: {a: {url: "${url}", secretEnv: SECRET}}`, env).webhook('a');
    for (let repeat = 0; repeat < 2; repeat++) await webhook.post('run.é/1', { text: 'grüß' });
    expect(received.map(({ headers }) => headers['webhook-id'])).toEqual(Array(2).fill('run%2e%c3%a9/1'));
    const { headers, body } = received[0]!;
    const signed = [headers['webhook-id'], headers['webhook-timestamp'], body].join('.');
    expect(headers['webhook-signature']).toBe(`v1,${createHmac('sha256', KEY).update(signed).digest('base64')}`);
    expect(JSON.parse(body)).toEqual({ text: 'grüß' });
  });

  it('is unsigned without a secret, and accepts a 2xx whose body never ends', async () => {
    respond = (_, response) => void response.writeHead(202).write('...');
    await chat().post('id', {});
    expect(received[0]!.headers).not.toHaveProperty('webhook-signature');
  });

  it.each([408, 429, 503])('is to be asked again after a %i', async (status) => {
    respond = (_, response) => void response.writeHead(status, { 'retry-after': '7' }).end();
    await expect(chat().post('id', {})).rejects.toMatchObject({ name: 'CallFailure', options: { retryAfterMs: 7000 } });
  });

  it("refuses in the receiver's words, as one short line without its secret URL", async () => {
    respond = (request, response) =>
      void response.writeHead(409).write(`frozen\n\u001b${request.url} ${TOKEN} ${'x'.repeat(2 ** 20)}`);
    await expect(chat().post('id', {})).rejects.toMatchObject({
      name: 'Refusal',
      message: expect.stringMatching(/^Webhook "chat" answered 409: frozen \[redacted] \[redacted] x{1,300}…\.$/),
    });
  });

  it('follows no redirect', async () => {
    respond = (_, response) => void response.writeHead(307, { location: '/next' }).end();
    await expect(chat().post('id', {})).rejects.toMatchObject({ name: 'Refusal' });
    expect(received).toHaveLength(1);
  });

  it('is to be asked again after no answer, which does not show its secret URL', async () => {
    const closed = createServer();
    await once(closed.listen(0, '127.0.0.1'), 'listening');
    const address = `http://127.0.0.1:${(closed.address() as AddressInfo).port}`;
    await once(closed.close(), 'close');
    await expect(chat(address).post('id', {})).rejects.toMatchObject({
      name: 'CallFailure',
      message: expect.stringMatching(/^Webhook "chat" failed: .*ECONNREFUSED \[host]:\d+$/),
    });
  });

  it.each([
    ['/hooks/Zq7x9Kp2Lm', 'Zq7x9Kp2Lm'],
    ['/notify?token=Zq7x9', 'Zq7x9'],
    ['/notify?Zq7x9Kp', 'Zq7x9Kp'],
    ['/Zq7%3Ax9/send', 'Zq7:x9'],
  ])('masks the short token of %s where the receiver echoes it', async (path, token) => {
    respond = (_, response) => void response.writeHead(403).end(`bad_token_${token}`);
    const webhook = cloudsOf('webhooks: {chat: {urlEnv: URL}}', { URL: url + path }).webhook('chat');
    await expect(webhook.post('id', {})).rejects.toThrow('answered 403: bad_token_[redacted].');
  });

  it('stops waiting when cancelled', async () => {
    const abort = new AbortController();
    respond = () => abort.abort();
    await expect(chat().post('id', {}, abort.signal)).rejects.toThrow('aborted');
  });
});

describe('webhooks in rackhand.yaml', () => {
  const two = 'webhooks:\n  a: {urlEnv: URL}\n  b: {url: "http://b.invalid", secretEnv: SECRET}\n';

  it('are named when one is unknown or lacks its secret', () => {
    const clouds = cloudsOf(two, { SECRET: 'not base64!' });
    expect(() => clouds.webhook('c')).toThrow('Unknown webhook "c"; this worker knows a, b.');
    expect(clouds.problems()).toEqual([
      expect.stringContaining('line 2: webhooks.a.urlEnv: names an environment variable that is unset'),
      expect.stringContaining('line 3: webhooks.b: its secret must be base64'),
    ]);
  });

  it('are each told of an event once', () => {
    const rules = '[{webhook: a, on: [failed]}, {webhook: b, on: [failed, halted]}, {webhook: a, on: [failed]}]';
    const clouds = cloudsOf(`${two}notify: ${rules}`);
    expect([clouds.notified('failed'), clouds.notified('halted'), clouds.notified('holding')]).toEqual([
      ['a', 'b'],
      ['b'],
      [],
    ]);
  });

  it.each([
    ['webhooks: {a: {secretEnv: S}}', 'exactly one of url'],
    ['webhooks: {a: {url: tickets.example}}', 'must be a URL'],
    ['webhooks: {a: {urlEnv: U, secret: hunter2}}', 'secret: is not a known key'],
    [`${two}notify: [{webhook: c, on: [failed]}]`, 'line 4: notify.0.webhook: is not under "webhooks" (known: a, b)'],
    [`${two}notify: [{webhook: a, on: [faild]}]`, 'must be failed or halted'],
  ])('are refused as %j', (yaml, cause) => {
    expect(() => cloudsOf(yaml)).toThrow(cause);
  });
});

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { bodyFor, formatAt } from '../../src/providers/chat';
import { CallFailure } from '../../src/providers/errors';
import { siteWith } from '../support/commands';

let [url, reply, received]: [string, string, unknown] = ['', '', undefined];
const receiver = createServer((request, response) => {
  void json(request).then((body) => ((received = body), response.end(reply)));
});
beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
});
afterAll(() => receiver.close().closeAllConnections());

async function post(format: string, news: object, answer = '') {
  reply = answer;
  await siteWith({ webhooks: { chat: { url, format } } })
    .clouds.webhook('chat')
    .post('id', news);
  return received;
}
const failed = (text: string) => ({ event: 'failed', workflowId: 'w', text });

test('Slack gets plain text with its three control characters escaped', async () => {
  expect(await post('slack', failed('<!channel> *a* & b'))).toEqual({
    text: '&lt;!channel&gt; *a* &amp; b',
    ...{ mrkdwn: false, unfurl_links: false, unfurl_media: false },
  });
});

test('Google Chat gets no field but text, in which a name mentions nobody and ends no code block', async () => {
  expect(await post('google-chat', failed('<users/all> ```'))).toEqual({ text: "```<\u200busers/all> '''```" });
});

test('Teams gets an Adaptive Card whose text is not Markdown', async () => {
  const body = [{ type: 'RichTextBlock', inlines: [{ type: 'TextRun', text: '**a** {\u200b{DATE(b)}}' }] }];
  expect(await post('teams', failed('**a** {{DATE(b)}}'), '1')).toMatchObject({
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content: { type: 'AdaptiveCard', body } }],
  });
});

test('a 200 in which Teams says that it dropped the message is a failure', async () => {
  const dropped = 'Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error';
  await expect(post('teams', failed('a'), `${dropped} 429`)).rejects.toBeInstanceOf(CallFailure);
  await expect(post('teams', failed('a'), `${dropped} 413`)).rejects.toMatchObject({ type: 'OperationFailed' });
});

test.each(['slack', 'teams', 'google-chat'])('the longest text fits what %s takes', async (format) => {
  for (const character of ['&', '<', '語']) {
    const body = await post(format, failed(character.repeat(50_000)));
    expect(Buffer.byteLength(JSON.stringify(body))).toBeLessThan(20_000);
  }
});

test("a hook's event becomes a sentence", async () => {
  const event = { event: 'after', workflow: 'setPower', workflowId: 'w', cloud: 'prod', target: { name: 'web-1' } };
  expect(await post('slack', { ...event, errorType: 'TimedOut' })).toMatchObject({
    text: 'setPower of web-1 on prod has ended as TimedOut. Workflow w',
  });
});

test('an unknown format is refused', async () => {
  await expect(post('irc', failed('a'))).rejects.toThrow('format');
});

describe('a URL with no format', () => {
  test.each([
    ['https://chat.googleapis.com/v1/spaces/a/messages', 'google-chat'],
    ['https://example.webhook.office.com/webhookb2/a', 'teams'],
    ['https://chat.googleapis.com.example/a', undefined],
  ])('such as %s has the format %s', (address, format) => {
    expect(formatAt(new URL(address))).toBe(format);
  });

  test.each(['prod-1.westus.logic.azure.com', 'a.b.environment.api.powerplatform.com'])(
    'at %s gets a card for Teams, and keeps its fields for a flow that reads them',
    (host) => {
      expect(bodyFor(new URL(`https://${host}:443/a`), undefined, { workflowId: 'w', text: 'a' })).toMatchObject({
        workflowId: 'w',
        attachments: [{ content: { type: 'AdaptiveCard' } }],
      });
    },
  );
});

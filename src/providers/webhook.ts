import { unescape } from 'node:querystring';
import { Webhook as Signer } from 'standardwebhooks';
import { type Dispatcher, request } from 'undici';
import { echoesOf } from '../config/echoes';
import type { Environment } from '../config/environment';
import type { ConfigNode } from '../config/file';
import { keepMasked, MASK, scrub } from '../config/redaction';
import { secretOf } from '../config/secret-reference';
import { httpUrl } from '../config/values';
import { chatFormat } from '../config/webhooks';
import { SECOND } from '../contract/duration';
import { oneLine } from '../contract/text';
import { bodyFor, formatAt, statusInTeamsReply } from './chat';
import { CallFailure, Refusal } from './errors';
import { connectionFailure } from './http/connection-failure';
import { retryAfterMsOf } from './http/reply';

const TIMEOUT_MS = 20 * SECOND;
const MAX_REPLY_BYTES = 64 * 1024;
const MAX_QUOTED_LENGTH = 300;
/** A shorter part of a URL, such as `services`, may be an ordinary word. */
const MIN_TOKEN_LENGTH = 12;
/** A shorter one, such as `v1`, is no secret. */
const MIN_PART_LENGTH = 4;

export interface Webhook {
  /**
   * Sends one request, and returns on a 2xx. Throws `CallFailure` if it is worth repeating, with the same `id`, and
   * otherwise a `Refusal`.
   */
  post(id: string, body: object, signal?: AbortSignal): Promise<void>;
}

/** Makes no call. Throws `ConfigError` if the entry's secrets are missing or malformed. */
export function openWebhook(
  name: string,
  entry: ConfigNode,
  env: Environment,
  dispatcherFor: (url: URL) => Dispatcher,
): Webhook {
  const plainUrl = entry.at('url').parse(httpUrl.optional());
  const url = plainUrl ?? secretUrlOf(entry, env);
  const signer = signerOf(entry, env);
  const format = entry.at('format').parse(chatFormat.optional()) ?? formatAt(url);
  const subject = `Webhook "${oneLine(name, 100)}"`;
  const hide = plainUrl ? scrub : hidingPartsOf(url);

  async function send(id: string, payload: string, signal?: AbortSignal): Promise<Dispatcher.ResponseData> {
    const now = new Date();
    const headers = {
      'content-type': format ? 'application/json; charset=utf-8' : 'application/json',
      'user-agent': 'rackhand',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / SECOND)),
      ...(signer && { 'webhook-signature': signer.sign(id, now, payload) }),
    };
    // Node 20 may collect an `AbortSignal.timeout` that only `AbortSignal.any` refers to.
    const late = new AbortController();
    setTimeout(() => late.abort(new Error(`no answer within ${TIMEOUT_MS / SECOND} s`)), TIMEOUT_MS).unref();
    const limit = AbortSignal.any(signal ? [late.signal, signal] : [late.signal]);
    try {
      const dispatcher = dispatcherFor(url);
      return await request(url, { method: 'POST', headers, body: payload, dispatcher, signal: limit });
    } catch (error) {
      const { message, options } = connectionFailure(subject, error, { hostMayReturn: true });
      throw new CallFailure(hide(message), options);
    }
  }

  return {
    async post(id, body, signal) {
      const payload = JSON.stringify(bodyFor(url, format, body));
      const { statusCode, headers, body: reply } = await send(headerSafe(id), payload, signal);
      const isAccepted = statusCode >= 200 && statusCode < 300;
      if (isAccepted && format !== 'teams') return void reply.dump().catch(() => undefined);
      const said = await beginningOf(reply);
      const status = isAccepted ? statusInTeamsReply(said) : statusCode;
      if (status === undefined) return;
      const words = oneLine(hide(said), MAX_QUOTED_LENGTH);
      const answer = `${subject} answered ${status}`;
      if (status >= 300 && status < 400)
        throw new Refusal('OperationFailed', `${answer}, and redirects are not followed.`);
      const message = words ? `${answer}: ${words}` : answer;
      if (status !== 408 && status !== 429 && status < 500) {
        throw new Refusal('OperationFailed', `${message.replace(/\.$/, '')}.`);
      }
      throw new CallFailure(message, { retryAfterMs: retryAfterMsOf([headers['retry-after']].flat()[0]) });
    },
  };
}

function secretUrlOf(entry: ConfigNode, env: Environment): URL {
  const parsed = httpUrl.safeParse(secretOf(entry, 'url', env));
  if (!parsed.success) throw entry.problem(`its URL ${parsed.error.issues[0]?.message}`);
  const { href, pathname, search } = parsed.data;
  // A receiver's error page quotes the path, or only the token in it.
  const tokens = partsOf(parsed.data).filter(({ length }) => length >= MIN_TOKEN_LENGTH);
  for (const secret of [href, pathname + search, ...tokens]) if (secret !== '/') keepMasked(secret);
  return parsed.data;
}

function partsOf({ pathname, search }: URL): string[] {
  const parts = [...pathname.split('/'), ...search.slice(1).split('&').map(valueOf)];
  return parts.flatMap((part) => [part, unescape(part), unescape(part.replaceAll('+', ' '))]);
}

/** A parameter with no value may itself be the token. */
function valueOf(parameter: string): string {
  return parameter.slice(parameter.indexOf('=') + 1);
}

/** The host and the short parts can be the secret, or mean something else elsewhere, so only this webhook hides them. */
function hidingPartsOf(url: URL): (text: string) => string {
  const forms = partsOf(url)
    .filter(({ length }) => length >= MIN_PART_LENGTH)
    .flatMap(echoesOf)
    .sort((a, b) => b.length - a.length);
  return (text) =>
    forms.reduce((rest, form) => rest.replaceAll(form, MASK), scrub(text).replaceAll(url.hostname, '[host]'));
}

function signerOf(entry: ConfigNode, env: Environment): Signer | undefined {
  const key = secretOf(entry, 'secret', env)
    ?.trim()
    .replace(/^whsec_/, '');
  if (key === undefined) return undefined;
  keepMasked(key);
  try {
    return new Signer(key);
  } catch {
    throw entry.problem('its secret must be base64, with or without "whsec_"; "openssl rand -base64 32" makes one');
  }
}

/** An ID may hold a caller's text. The specification forbids full stops, as they divide what is signed. */
function headerSafe(id: string): string {
  return id.replace(/[^\w:/-]/gu, (character) => Buffer.from(character).toString('hex').replace(/../g, '%$&'));
}

/** The status decides, so a body that is too long or breaks off is only quoted less fully. */
async function beginningOf(body: AsyncIterable<Buffer>): Promise<string> {
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of body) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length >= MAX_REPLY_BYTES) break;
    }
  } catch {
    // It may have broken off inside a secret, half of which would not be recognised.
    return '';
  }
  return bytes.toString();
}

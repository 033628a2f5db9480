import { unescape } from 'node:querystring';
import { header, type Refusal, type Request } from '../core';
import { refuse } from './form';
import type { User } from './model';

const WINDOW_SECONDS = 300;

const denied = (reason: string): Refusal => refuse(401, `Authorization Error: ${reason}`);

/** OAuth 1.0 with PLAINTEXT signatures. */
export class Authenticator {
  private readonly users = new Map<string, User>();
  private readonly nonceExpiries = new Map<string, number>();

  addUser(name: string, admin: boolean, apiKey = `${name}Consumer:${name}Token:${name}SandboxTokenSecret`): User {
    const user = { name, admin, apiKey };
    this.users.set(name, user);
    return user;
  }

  authenticate(request: Request): User {
    const oauth = oauthParameters(header(request, 'authorization') ?? '');
    const offered = `${oauth.consumer_key}:${oauth.token}:${oauth.signature?.slice(1)}`;
    const user = [...this.users.values()].find(({ apiKey }) => apiKey === offered);
    if (!user || !oauth.signature?.startsWith('&')) throw denied('Invalid API key.');
    if (oauth.signature_method !== 'PLAINTEXT') throw denied('Signature method not supported.');
    if (!oauth.nonce || !oauth.timestamp) throw denied('Invalid request parameters.');
    if (!/^\d+$/.test(oauth.timestamp)) throw refuse(400, 'Invalid oauth_timestamp.');

    const now = Math.floor(Date.now() / 1000);
    if (Math.abs(now - Number(oauth.timestamp)) > WINDOW_SECONDS) {
      throw denied(`Expired timestamp: given ${oauth.timestamp} and now ${now}`);
    }
    for (const [nonce, expiry] of this.nonceExpiries) {
      if (expiry > now) break;
      this.nonceExpiries.delete(nonce);
    }
    const nonce = `${oauth.token}:${oauth.nonce}`;
    if (this.nonceExpiries.has(nonce)) throw denied(`Nonce already used: ${oauth.nonce}`);
    this.nonceExpiries.set(nonce, now + 2 * WINDOW_SECONDS);
    return user;
  }
}

function oauthParameters(authorization: string): Record<string, string | undefined> {
  if (!authorization.startsWith('OAuth ')) return {};
  const pairs = [...authorization.matchAll(/oauth_(\w+)="([^"]*)"/g)];
  return Object.fromEntries(pairs.map(([, name = '', value = '']) => [name, unescape(value)]));
}

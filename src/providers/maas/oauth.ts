import { randomUUID } from 'node:crypto';
import { keepMasked } from '../../config/redaction';
import { SECOND } from '../../contract/duration';

export interface ApiKey {
  consumerKey: string;
  tokenKey: string;
  tokenSecret: string;
}

export function parseApiKey(text: string): ApiKey | undefined {
  keepMasked(text);
  const [consumerKey, tokenKey, tokenSecret, ...rest] = text.trim().split(':');
  if (!consumerKey || !tokenKey || !tokenSecret || rest.length > 0) return undefined;
  for (const secret of [tokenSecret, encodeURIComponent(tokenSecret)]) keepMasked(secret);
  return { consumerKey, tokenKey, tokenSecret };
}

/** Good for one request: MAAS refuses a nonce that it has seen, and an old time. */
export function authorizationFor(key: ApiKey): string {
  const fields = {
    version: '1.0',
    signature_method: 'PLAINTEXT',
    consumer_key: key.consumerKey,
    token: key.tokenKey,
    signature: `&${key.tokenSecret}`,
    nonce: randomUUID(),
    timestamp: Math.floor(Date.now() / SECOND),
  };
  const pairs = Object.entries(fields).map(([name, value]) => `oauth_${name}="${encodeURIComponent(value)}"`);
  return `OAuth ${pairs.join(', ')}`;
}

import { z } from 'zod';
import { keepMasked, remember } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import type { HttpRequest } from '../http/client';
import type { CloudKit } from '../provider';
import type { Login } from './login';
import { type Oidc, textOf } from './kubeconfig';

const SPARE_MS = 10 * SECOND;

/** The auth provider `oidc`: its ID token while that lasts, and then new ones for its refresh token. */
export function oidcLogin(config: Oidc, kit: CloudKit): () => Promise<Login> {
  const { 'idp-issuer-url': issuer, 'client-id': client_id = '', 'client-secret': client_secret } = config;
  let { 'id-token': token, 'refresh-token': refreshToken } = config;
  for (const secret of [client_secret, refreshToken]) if (secret) keepMasked(secret);

  return async () => {
    if (token && Date.now() < expiryOf(token)) return { token, expiresAt: expiryOf(token) };
    if (!issuer || !refreshToken) throw new Error('the id-token has expired, and there is no refresh-token or issuer');
    const http = kit.http({ service: 'OIDC', tls: { ca: textOf(config.ca) }, caSetting: 'idp-certificate-authority' });
    const ask = async <Answer>(request: HttpRequest, schema: z.ZodType<Answer>): Promise<Answer> => {
      const reply = await http.send(request, { purpose: 'write' });
      if (!reply.ok) throw new Error(reply.describe(reply.match(z.object({ error: z.string() }))?.error));
      return reply.parse(schema);
    };
    const discovery = new URL(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
    const { token_endpoint } = await ask({ method: 'GET', url: discovery }, z.object({ token_endpoint: z.url() }));
    const grant = { grant_type: 'refresh_token', refresh_token: refreshToken, client_id };
    const form = new URLSearchParams({ ...grant, ...(client_secret && { client_secret }) });
    const tokens = z.object({ id_token: z.string(), refresh_token: z.string().optional() });
    const answer = await ask({ method: 'POST', url: new URL(token_endpoint), form }, tokens);
    token = answer.id_token;
    refreshToken = answer.refresh_token ?? refreshToken;
    remember(refreshToken);
    return { token, expiresAt: expiryOf(token) };
  };
}

function expiryOf(token: string): number {
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  return Number(/"exp"\s*:\s*(\d+)/.exec(claims)?.[1] ?? 0) * SECOND - SPARE_MS;
}

import type { Environment } from '../../config/environment';
import type { ConfigNode } from '../../config/file';
import { secretOf } from '../../config/secret-reference';
import { token } from '../../config/values';
import { HttpClient, type HttpHeaders, type Pacer } from '../http/client';

const unpaced: Pacer = { admit: () => Promise.resolve(), throttled: () => undefined };
const clients = new Map<string, HttpClient>();

/** One for the process, so that connections are used again. */
export function clientFor(service: 'Prometheus' | 'Alertmanager'): HttpClient {
  const client = clients.get(service) ?? new HttpClient({ service }, unpaced, () => undefined);
  clients.set(service, client);
  return client;
}

/** Throws `ConfigError`. */
export function authorizationOf(entry: ConfigNode, env: Environment): HttpHeaders {
  const secret = secretOf(entry, 'token', env);
  if (secret === undefined) return {};
  const bearer = token.safeParse(secret);
  if (!bearer.success) throw entry.problem(`its token ${bearer.error.issues[0]?.message}`);
  return { authorization: `Bearer ${bearer.data}` };
}

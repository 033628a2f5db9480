import { ConfigError } from '../../config/errors';
import { readTextFile } from '../../config/text-file';
import { remember } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import { messageOf } from '../../contract/text';
import { CallFailure } from '../errors';
import type { HttpHeaders } from '../http/client';
import type { TlsOptions } from '../http/dispatcher';
import type { CloudKit } from '../provider';
import { runPlugIn } from './exec-plug-in';
import { type KubeContext, textOf, type User } from './kubeconfig';
import type { Login } from './login';
import { oidcLogin } from './oidc';

/** How long what was read from files is used before they are read again, as they may rotate. */
const FILES_FRESH_MS = 10 * SECOND;

export interface Credentials {
  headers: HttpHeaders;
  tls: TlsOptions;
  proxy?: string;
}

export interface CredentialSource {
  current(): Promise<Credentials>;
  /** The cluster has refused these, so the next request gets new ones. */
  discard(refused: Credentials): void;
}

export function credentialsFor(context: KubeContext, kit: CloudKit): CredentialSource {
  const logIn = loginOf(context, kit);
  let known: { credentials: Credentials; expiresAt: number } | undefined;
  let renewing: Promise<Credentials> | undefined;

  async function renew(): Promise<Credentials> {
    try {
      const login = await logIn();
      known = { credentials: credentialsOf(context, login), expiresAt: login.expiresAt ?? Infinity };
      return known.credentials;
    } catch (error) {
      const message = `The kubeconfig's credentials cannot be had: ${messageOf(error)}`;
      throw new CallFailure(message, { harmless: true, lasting: true });
    }
  }

  return {
    current: () =>
      known && Date.now() < known.expiresAt
        ? Promise.resolve(known.credentials)
        : (renewing ??= renew().finally(() => (renewing = undefined))),
    discard(refused) {
      if (known?.credentials === refused) known = undefined;
    },
  };
}

/** As in kubectl, credentials that are written in the kubeconfig come before its plug-in. */
function loginOf({ cluster, user }: KubeContext, kit: CloudKit): () => Promise<Login> {
  const { exec, oidc, token, tokenFile, username, cert } = user;
  if (oidc) return oidcLogin(oidc, kit);
  if (exec && !(token || tokenFile || username || cert)) return () => runPlugIn(exec, cluster, textOf(cluster.ca));
  return () =>
    Promise.resolve({
      token: (tokenFile && readTextFile(tokenFile)?.trim()) || token || (tokenFile && missing(tokenFile)),
      expiresAt: Date.now() + FILES_FRESH_MS,
    });
}

function credentialsOf({ cluster, user }: KubeContext, login: Login): Credentials {
  const { token, cert = textOf(user.cert), key = textOf(user.key) } = login;
  const basic = user.username && Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64');
  for (const secret of [token, basic, user.password]) if (secret) remember(secret);
  const authorization = token ? `Bearer ${token.trim()}` : basic && `Basic ${basic}`;
  return {
    headers: { ...(authorization && { authorization }), ...impersonationOf(user) },
    tls: { ca: textOf(cluster.ca), cert, key, insecure: cluster.insecure, servername: cluster.serverName },
    proxy: cluster.proxy,
  };
}

function impersonationOf({ as: { user, uid, groups, extra = {} } }: User): HttpHeaders {
  const extras = Object.entries(extra).map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values]);
  return {
    ...(user && { 'impersonate-user': user }),
    ...(uid && { 'impersonate-uid': uid }),
    ...(groups && { 'impersonate-group': groups }),
    ...(Object.fromEntries(extras) as HttpHeaders),
  };
}

function missing(path: string): never {
  throw new ConfigError(`${path} is missing or empty`);
}

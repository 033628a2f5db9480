import { keepMasked } from '../../config/redaction';
import { secretText, text, token } from '../../config/values';
import { urlOf } from '../http/url';
import type { Settings } from './layers';

export type Auth = KeystoneAuth | DirectAuth;

export interface KeystoneAuth {
  kind: 'keystone';
  /** Ends in `/v3`. */
  url: URL;
  /** The `auth` member of a token request. */
  request: { identity: object; scope?: object };
}

/** Fixed headers for an endpoint that is given, with no catalog. */
export interface DirectAuth {
  kind: 'direct';
  headers: Record<string, string>;
  endpoint: URL | undefined;
}

type Reference = { id: string } | { name: string; domain?: Reference };

export function authOf(settings: Settings): Auth {
  const type = settings.get(text, 'auth_type')?.toLowerCase() ?? impliedType(settings);
  switch (type) {
    case 'password':
    case 'v3password': {
      const user = { ...userOf(settings), password: settings.need(secretText, 'password') };
      return keystone(settings, { methods: ['password'], password: { user } }, scopeOf(settings));
    }
    case 'token':
    case 'v3token': {
      const id = settings.need(token, 'token', 'auth_token');
      return keystone(settings, { methods: ['token'], token: { id } }, scopeOf(settings));
    }
    case 'applicationcredential':
    case 'v3applicationcredential': {
      // The credential carries its own scope, and Keystone refuses another.
      const credential = applicationCredentialOf(settings);
      return keystone(settings, { methods: ['application_credential'], application_credential: credential });
    }
    case 'admin_token':
    case 'token_endpoint':
      return direct(settings, { 'x-auth-token': settings.need(token, 'token', 'auth_token') });
    case 'http_basic': {
      const pair = `${settings.need(text, 'username')}:${settings.need(secretText, 'password')}`;
      const encoded = Buffer.from(pair).toString('base64');
      keepMasked(encoded);
      return direct(settings, { authorization: `Basic ${encoded}` });
    }
    case 'none':
    case 'noauth':
      return direct(settings, {});
    default:
      throw settings.problem(
        `auth_type "${type}" is not supported; use password, v3applicationcredential, token, admin_token, http_basic or none`,
      );
  }
}

function impliedType(settings: Settings): string {
  if (settings.get(secretText, 'application_credential_secret')) return 'v3applicationcredential';
  if (settings.get(secretText, 'password') || !settings.get(token, 'token', 'auth_token')) return 'password';
  return settings.get(settings.url, 'auth_url') ? 'token' : 'admin_token';
}

function direct(settings: Settings, headers: Record<string, string>): DirectAuth {
  return { kind: 'direct', headers, endpoint: settings.get(settings.url, 'endpoint') };
}

function keystone(settings: Settings, identity: object, scope?: object): KeystoneAuth {
  const root = new URL(settings.need(settings.url, 'auth_url'));
  root.pathname = root.pathname.replace(/\/(v3|v2\.0)\/*$/, '');
  return { kind: 'keystone', url: urlOf(root, ['v3']), request: { identity, scope } };
}

function applicationCredentialOf(settings: Settings): object {
  const secret = settings.need(secretText, 'application_credential_secret');
  const name = settings.get(text, 'application_credential_name');
  if (name && !settings.get(text, 'application_credential_id')) return { name, user: userOf(settings), secret };
  return { id: settings.need(text, 'application_credential_id'), secret };
}

function userOf(settings: Settings): Reference {
  const id = settings.get(text, 'user_id');
  return id ? { id } : { name: settings.need(text, 'username', 'user_name'), domain: domainOf(settings, 'user') };
}

function scopeOf(settings: Settings): object | undefined {
  const trust = settings.get(text, 'trust_id');
  if (trust) return { 'OS-TRUST:trust': { id: trust } };
  const id = settings.get(text, 'project_id', 'tenant_id');
  if (id) return { project: { id } };
  const name = settings.get(text, 'project_name', 'tenant_name');
  if (name) return { project: { name, domain: domainOf(settings, 'project') } };
  if (settings.get(text, 'system_scope')) return { system: { all: true } };
  const domain = referenceOf(settings, 'domain');
  return domain && { domain };
}

function domainOf(settings: Settings, owner: 'user' | 'project'): Reference {
  return (
    referenceOf(settings, `${owner}_domain`) ??
    referenceOf(settings, 'domain') ??
    referenceOf(settings, 'default_domain') ?? { id: settings.get(text, 'default_domain') ?? 'default' }
  );
}

function referenceOf(settings: Settings, prefix: string): Reference | undefined {
  const id = settings.get(text, `${prefix}_id`);
  if (id) return { id };
  const name = settings.get(text, `${prefix}_name`);
  return name ? { name } : undefined;
}

import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { readPemFile } from '../../config/text-file';
import { bool, text } from '../../config/values';
import { messageOf } from '../../contract/text';
import type { TlsOptions } from '../http/dispatcher';
import type { Environment } from '../../config/environment';
import { type Api, cinderApi, ironicApi, novaApi } from './apis';
import { type Auth, authOf } from './auth-settings';
import type { Settings } from './layers';
import type { CloudSource } from './sources';

/** How to find one API: at a given URL, or else in the catalog. */
export interface Route {
  override: URL | undefined;
  interface: string;
  region: string | undefined;
}

/** A cloud's settings, checked. */
export interface Access {
  auth: Auth;
  tls: TlsOptions;
  routes: Record<Api['name'], Route>;
  /** The same for all names that give this Keystone and this region. */
  scope: string;
  pinsRegion: boolean;
  /** The project that the settings ask for, and any region of an API's own. */
  partition: string;
}

export function accessOf({ settings, region }: CloudSource, env: Environment): Access {
  const auth = authOf(settings);
  const routeTo = (api: Api): Route => {
    const keys = (suffix: string): string[] => keysOf(api, suffix);
    const named = settings.get(text, ...keys('interface')) ?? settings.get(text, 'interface', 'endpoint_type');
    return {
      override:
        settings.get(settings.url, ...keys('endpoint_override'), ...keys('endpoint')) ?? sharedEndpoint(auth, api),
      interface: (named ?? 'public').replace(/URL$/, ''),
      region: settings.get(text, ...keys('region_name')) ?? region,
    };
  };
  const routes = { Nova: routeTo(novaApi), Cinder: routeTo(cinderApi), Ironic: routeTo(ironicApi) };
  const home = auth.kind === 'keystone' ? auth.url : (routes.Ironic.override ?? routes.Nova.override);
  if (!home) throw settings.problem('endpoint is missing, and this auth_type has no catalog to find one in');
  const place = `${home.origin}${home.pathname.replace(/(\/v[\d.]+)?\/*$/, '')}`;
  const scope = auth.kind === 'keystone' && region ? `${place} ${region}` : place;
  const pinsRegion = [novaApi, cinderApi, ironicApi].some((api) => settings.get(text, ...keysOf(api, 'region_name')));
  const project = auth.kind === 'keystone' ? auth.request.scope : undefined;
  const partition = JSON.stringify([project, Object.values(routes).map((route) => route.region)]);
  return { auth, tls: tlsOf(settings, env), routes, scope, pinsRegion, partition };
}

function keysOf(api: Api, suffix: string): string[] {
  return api.types.map((type) => `${type.replace('-', '_')}_${suffix}`);
}

/** A cloud with no catalog gives one endpoint. It is Cinder's only if its path says so, as Cinder's always does. */
function sharedEndpoint(auth: Auth, api: Api): URL | undefined {
  const url = auth.kind === 'direct' ? auth.endpoint : undefined;
  return api !== cinderApi || url?.pathname.split('/').includes(api.version) ? url : undefined;
}

function tlsOf(settings: Settings, { HOME }: Environment): TlsOptions {
  const pem = (key: string): string | undefined => {
    const given = settings.get(text, key);
    if (given === undefined) return undefined;
    const path = HOME && given.startsWith('~/') ? join(HOME, given.slice(2)) : given;
    return readPemFile(path, (cause) => settings.problem(`the file that ${key} names ${cause}`));
  };
  const insecure = settings.get(bool, 'insecure') === true || settings.get(bool, 'verify') === false;
  const cert = pem('cert');
  // One file may hold both the certificate and its key.
  const key = cert && (pem('key') ?? cert);
  try {
    if (cert) createSecureContext({ cert, key });
  } catch (error) {
    throw settings.problem(`cert and key are not a usable pair (${messageOf(error)})`);
  }
  return { insecure, ca: insecure ? undefined : pem('cacert'), cert, key };
}

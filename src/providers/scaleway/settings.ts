import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { ConfigError } from '../../config/errors';
import { readConfigFile } from '../../config/file';
import type { CloudSettings } from '../../config/rackhand-config';
import { bool, httpUrl, text, token } from '../../config/values';
import { oneLine } from '../../contract/text';
import { isZone } from './ids';

const DEFAULT_API_URL = 'https://api.scaleway.com';
const DEFAULT_ZONE = 'fr-par-1';
const SECRET_KEY_VARIABLES = ['SCW_SECRET_KEY', 'SCW_TOKEN', 'SCALEWAY_TOKEN'];

export interface ScalewaySettings {
  secretKey: string;
  apiUrl: URL;
  zone: string;
  /** Bounds listings. With none, they cover every project that the key may read. */
  project?: string;
  insecure: boolean;
}

/** One source of settings, under the keys of the scw config file. */
type Layer = Partial<z.output<typeof profileSchema>>;

const zone = text.toLowerCase().refine(isZone, 'must be a zone such as "fr-par-1"');

const entrySchema = z.strictObject({
  profile: text.optional(),
  secretKeyEnv: text.optional(),
  secretKeyFile: text.optional(),
  zone: zone.optional(),
  projectId: text.optional(),
  apiUrl: httpUrl.optional(),
  insecure: bool.optional(),
});

/** Whether anything suggests that this worker is meant to reach Scaleway. */
export function isConfigured(env: Environment): boolean {
  const variables = [...SECRET_KEY_VARIABLES, 'SCW_ACCESS_KEY', 'SCW_PROFILE', 'SCW_CONFIG_PATH'];
  return variables.some((name) => env[name]?.trim()) || configPath(env) !== undefined;
}

/** The settings that `scw` would use: for each key the environment, then the profile. */
export function ambientSettings(env: Environment): ScalewaySettings {
  return complete(ambientLayers(env), env);
}

/** An entry of rackhand.yaml. One that names its own key or profile takes nothing from `SCW_*` but the file's path. */
export function declaredSettings(settings: CloudSettings, env: Environment): ScalewaySettings {
  const entry = settings.parse(entrySchema);
  const secret = settings.secret('secretKey', env);
  const secretKey = token.optional().safeParse(secret);
  if (!secretKey.success) throw settings.problem(`the secret key ${secretKey.error.issues[0]?.message}`);
  const own: Layer = {
    secret_key: secretKey.data,
    api_url: entry.apiUrl,
    default_zone: entry.zone,
    default_project_id: entry.projectId,
    insecure: entry.insecure,
  };
  if (entry.profile !== undefined) return complete([own, ...fileLayers(env, entry.profile)], env, entry.profile);
  return complete(secret === undefined ? [own, ...ambientLayers(env)] : [own], env);
}

function complete(layers: Layer[], env: Environment, profile?: string): ScalewaySettings {
  const first = <Key extends keyof Layer>(key: Key): Layer[Key] =>
    layers.find((layer) => layer[key] !== undefined)?.[key];
  const secretKey = first('secret_key');
  if (secretKey === undefined) {
    const file = configPath(env) ?? 'the scw config file';
    const remedy =
      profile === undefined ? 'set SCW_SECRET_KEY, or secret_key' : `set secret_key for profile "${profile}"`;
    throw new ConfigError(`Scaleway has no secret key: ${remedy} in ${file}.`);
  }
  return {
    secretKey,
    apiUrl: first('api_url') ?? new URL(DEFAULT_API_URL),
    zone: first('default_zone') ?? DEFAULT_ZONE,
    project: first('default_project_id'),
    insecure: first('insecure') ?? false,
  };
}

function ambientLayers(env: Environment): Layer[] {
  function variable<Value>(schema: z.ZodType<Value>, ...names: string[]): Value | undefined {
    const name = names.find((candidate) => env[candidate]?.trim());
    if (name === undefined) return undefined;
    const parsed = schema.safeParse(env[name]);
    if (!parsed.success) throw new ConfigError(`${name} ${parsed.error.issues[0]?.message}.`);
    return parsed.data;
  }
  const variables: Layer = {
    secret_key: variable(token, ...SECRET_KEY_VARIABLES),
    api_url: variable(httpUrl, 'SCW_API_URL'),
    default_zone: variable(zone, 'SCW_DEFAULT_ZONE'),
    default_project_id: variable(text, 'SCW_DEFAULT_PROJECT_ID'),
    insecure: variable(bool, 'SCW_INSECURE'),
  };
  return [variables, ...fileLayers(env, variable(text, 'SCW_PROFILE'))];
}

/** The chosen profile, then the top level that it inherits from. */
function fileLayers(env: Environment, chosen: string | undefined): Layer[] {
  const path = configPath(env);
  const root = path === undefined ? undefined : readConfigFile(path);
  const profile = chosen ?? root?.at('active_profile').parse(unlessBlank(text)) ?? 'default';
  if (!root) {
    if (profile === 'default') return [];
    throw new ConfigError(
      `Scaleway profile "${oneLine(profile, 60)}" is unknown: ${path ?? 'the scw config file'} is missing.`,
    );
  }
  const profiles = root.at('profiles');
  if (profile !== 'default' && !profiles.keys.includes(profile)) {
    const known = oneLine(['default', ...profiles.keys].join(', '), 200);
    throw profiles.problem(`has no profile "${oneLine(profile, 60)}" (known: ${known})`);
  }
  const nodes = profile === 'default' ? [root] : [profiles.at(profile), root];
  return nodes.map((node) => node.parse(profileSchema.optional()) ?? {});
}

const profileSchema = z.object({
  secret_key: unlessBlank(token),
  api_url: unlessBlank(httpUrl),
  default_zone: unlessBlank(zone),
  default_project_id: unlessBlank(text),
  insecure: unlessBlank(bool),
});

function unlessBlank<Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> {
  return z.preprocess((value) => (value === '' ? undefined : value), schema.optional()).optional();
}

function configPath(env: Environment): string | undefined {
  const named = env.SCW_CONFIG_PATH?.trim();
  if (named) return named;
  const home = env.HOME || env.USERPROFILE;
  const base = env.XDG_CONFIG_HOME || (home && join(home, '.config'));
  return base ? ['config.yaml', 'config.yml'].map((name) => join(base, 'scw', name)).find(existsSync) : undefined;
}

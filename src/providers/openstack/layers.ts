import { z } from 'zod';
import { ConfigError } from '../../config/errors';
import type { ConfigNode } from '../../config/file';
import { httpUrl, text } from '../../config/values';
import type { Environment } from '../../config/environment';

/** One source of a cloud's settings, asked by the key that clouds.yaml uses. */
export type Layer = <Schema extends z.ZodType>(key: string, schema: Schema) => z.output<Schema> | undefined;

/** An entry of clouds.yaml, secure.yaml or a profile. Keys may stand under `auth` or beside it, with `_` or `-`. */
export function entryLayer(entry: ConfigNode): Layer {
  return (key, schema) =>
    [key, key.replaceAll('_', '-')]
      .flatMap((spelling) => [entry.at('auth', spelling), entry.at(spelling)])
      .find((node) => node.value !== undefined && node.value !== '')
      ?.parse(schema);
}

export function environmentLayer(env: Environment): Layer {
  return (key, schema) => {
    const variable = `OS_${key.toUpperCase()}`;
    if (!env[variable]) return undefined;
    const parsed = schema.safeParse(env[variable]);
    if (parsed.success) return parsed.data;
    throw new ConfigError(`${variable}: ${parsed.error.issues[0]?.message ?? 'is not valid'}.`);
  };
}

/** Keys that answer one question, such as which project. */
const ALTERNATIVES = [
  ['trust_id', 'project_id', 'tenant_id', 'project_name', 'tenant_name', 'system_scope'],
  ['user_id', 'username', 'user_name'],
  ['password', 'token', 'auth_token', 'application_credential_secret'],
  ...['user_domain', 'project_domain', 'domain', 'application_credential'].map((stem) => [
    `${stem}_id`,
    `${stem}_name`,
  ]),
];

/**
 * The fallback, less what the layers set under another key: a stray project ID must not override their project name.
 */
export function gapsOf(layers: Layer[], fallback: Layer): Layer {
  const isGiven = (key: string): boolean => layers.some((layer) => layer(key, z.unknown()) !== undefined);
  return (key, schema) =>
    ALTERNATIVES.find((keys) => keys.includes(key))?.some(isGiven) ? undefined : fallback(key, schema);
}

/** A cloud's settings: the first layer that has a key decides it. */
export class Settings {
  constructor(
    /** Where they come from, such as `Cloud "prod" in /etc/openstack/clouds.yaml`. */
    private readonly origin: string,
    private readonly layers: Layer[],
    private readonly region?: string,
  ) {}

  /** The schema of an address. Vendors' profiles leave the region in theirs to be filled in. */
  get url(): z.ZodType<URL> {
    const { region } = this;
    return text
      .transform((url) => (region ? url.replaceAll('{region_name}', () => encodeURIComponent(region)) : url))
      .refine((url) => !url.includes('{region_name}'), 'holds {region_name}, but no region is chosen')
      .refine((url) => !/\{\w+\}/.test(url), 'may hold no placeholder but {region_name}')
      .pipe(httpUrl);
  }

  /** `keys` are the names of one setting, the preferred one first. */
  get<Schema extends z.ZodType>(schema: Schema, ...keys: string[]): z.output<Schema> | undefined {
    for (const layer of this.layers) {
      for (const key of keys) {
        const value = layer(key, schema);
        if (value !== undefined) return value;
      }
    }
    return undefined;
  }

  need<Schema extends z.ZodType>(schema: Schema, key: string, ...aliases: string[]): z.output<Schema> {
    const value = this.get(schema, key, ...aliases);
    if (value === undefined) throw this.problem(`${key} is missing`);
    return value;
  }

  problem(message: string): ConfigError {
    return new ConfigError(`${this.origin}: ${message}.`);
  }
}

import { join } from 'node:path';
import { z } from 'zod';
import { ConfigError } from '../../config/errors';
import { readConfigFile } from '../../config/file';
import type { CloudSettings } from '../../config/rackhand-config';
import { httpUrl, positiveNumber, text, token } from '../../config/values';
import { SECOND } from '../../contract/duration';
import type { Environment } from '../../config/environment';
import type { MetalSettings } from './api';

const DEFAULT_ENDPOINT = 'https://api.equinix.com';

const cliFile = z.object({ token: text.optional(), 'project-id': text.optional() });
const declared = z.strictObject({
  endpoint: httpUrl.optional(),
  projectId: text.optional(),
  tokenEnv: text.optional(),
  tokenFile: text.optional(),
});

export function hasToken(env: Environment): boolean {
  return !!(tokenVariable(env) ?? readCliFile(env).token);
}

export function settingsFromEnvironment(env: Environment): MetalSettings {
  const file = readCliFile(env);
  const variable = <Value>(name: string, schema: z.ZodType<Value>, expected: string): Value | undefined =>
    env[name]?.trim() ? valid(env[name], schema, `${name} must be ${expected}.`) : undefined;
  const seconds = variable('EQUINIX_API_TIMEOUT', positiveNumber, 'a number of seconds');
  return {
    base: baseOf(variable('EQUINIX_API_ENDPOINT', httpUrl, `a URL without credentials, such as ${DEFAULT_ENDPOINT}`)),
    token: valid(
      tokenVariable(env) ?? file.token,
      token,
      "METAL_AUTH_TOKEN, or the token in the metal CLI's file, is not a valid token.",
    ),
    projectId: env.METAL_PROJECT_ID?.trim() || file['project-id'] || undefined,
    timeoutMs: seconds && seconds * SECOND,
  };
}

/** Checks the entry at once, and reads the token when the cloud is opened. */
export function declaredSettings(settings: CloudSettings, env: Environment): () => MetalSettings {
  const { endpoint, projectId } = settings.parse(declared);
  const problem = `The tokenEnv or tokenFile of cloud "${settings.name}" must give an Equinix Metal token.`;
  return () => ({ base: baseOf(endpoint), projectId, token: valid(settings.secret('token', env), token, problem) });
}

function tokenVariable(env: Environment): string | undefined {
  return env.METAL_AUTH_TOKEN?.trim() || env.PACKET_AUTH_TOKEN?.trim() || undefined;
}

function readCliFile(env: Environment): z.output<typeof cliFile> {
  const named = env.METAL_CONFIG?.trim();
  const home = env.HOME ?? env.USERPROFILE;
  const usual = home ? ['yaml', 'json'].map((type) => join(home, '.config', 'equinix', `metal.${type}`)) : [];
  for (const path of named ? [named] : usual) {
    const file = readConfigFile(path);
    if (file) return file.parse(cliFile.optional()) ?? {};
  }
  if (named) throw new ConfigError(`METAL_CONFIG names ${named}, which does not exist.`);
  return {};
}

function baseOf(endpoint = new URL(DEFAULT_ENDPOINT)): URL {
  return new URL(`${endpoint.origin}${endpoint.pathname.replace(/(\/metal\/v1)?\/*$/, '')}/metal/v1`);
}

function valid<Value>(value: unknown, schema: z.ZodType<Value>, problem: string): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new ConfigError(problem);
  return parsed.data;
}

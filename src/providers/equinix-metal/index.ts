import { join } from 'node:path';
import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { ConfigError } from '../../config/errors';
import { readConfigFile } from '../../config/file';
import { httpUrl, positiveNumber, text, token } from '../../config/values';
import { SECOND } from '../../contract/duration';
import type { Cloud } from '../cloud';
import type { CloudKit, Provider } from '../provider';
import { MetalApi, type MetalSettings } from './api';
import { hostObserved, hostReleased, hostRemoved } from './devices';
import { reservationObserved } from './reservations';

const NAME = 'equinix-metal';
const DEFAULT_ENDPOINT = 'https://api.equinix.com';

const cliFile = z.object({ token: text.optional(), 'project-id': text.optional() });
const declared = z.strictObject({
  endpoint: httpUrl.optional(),
  projectId: text.optional(),
  tokenEnv: text.optional(),
  tokenFile: text.optional(),
});

export const equinixMetal: Provider = {
  name: NAME,
  list: (env) => (hasToken(env) ? [NAME] : []),
  find: (cloudName, env) =>
    cloudName === NAME && hasToken(env) ? (kit) => open(settingsFromEnvironment(env), kit) : undefined,
  declare: (settings, env) => {
    const { endpoint, projectId } = settings.parse(declared);
    const problem = `The tokenEnv or tokenFile of cloud "${settings.name}" must give an Equinix Metal token.`;
    return (kit) =>
      open({ base: baseOf(endpoint), projectId, token: valid(settings.secret('token', env), token, problem) }, kit);
  },
};

function open(settings: MetalSettings, kit: CloudKit): Cloud {
  const api = new MetalApi(kit.http({ service: 'Equinix Metal' }), settings);
  return {
    provider: NAME,
    scope: settings.base.href,
    partition: settings.projectId,
    canonicalId: (id) => id.toLowerCase(),
    goals: {
      hostObserved: (goal, read) => hostObserved(api, goal, read),
      hostReleased: (goal, read) => hostReleased(api, goal, read),
      hostRemoved: (goal, read) => hostRemoved(api, goal, read),
      reservationObserved: (goal, read) => reservationObserved(api, goal, read),
    },
    async check(call) {
      await api.check(call);
      return `Equinix Metal at ${settings.base.origin} accepts the token`;
    },
  };
}

function hasToken(env: Environment): boolean {
  return !!(tokenVariable(env) ?? readCliFile(env).token);
}

function settingsFromEnvironment(env: Environment): MetalSettings {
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

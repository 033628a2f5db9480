import { z } from 'zod';
import { ConfigError } from '../../config/errors';
import { readPemFile } from '../../config/text-file';
import { httpUrl, text } from '../../config/values';
import type { Environment } from '../../config/environment';
import type { CloudOpener, Provider } from '../provider';
import { openMaas } from './cloud';
import { type ApiKey, parseApiKey } from './oauth';

const NAME = 'maas';

const declared = z.strictObject({
  url: httpUrl,
  apiKeyEnv: text.optional(),
  apiKeyFile: text.optional(),
  caFile: text.optional(),
});

export const maas: Provider = {
  name: NAME,
  list: (env) => (isConfigured(env) ? [NAME] : []),
  find: (cloudName, env) => (cloudName === NAME && isConfigured(env) ? fromEnvironment(env) : undefined),
  declare: (settings, env) => {
    const { url, caFile } = settings.parse(declared);
    const where = `cloud "${settings.name}"`;
    return (kit) => {
      const key = apiKeyOf(settings.secret('apiKey', env), `The apiKeyEnv or apiKeyFile of ${where}`);
      return openMaas({ url, key, ca: certificateOf(caFile && settings.path(caFile), `The caFile of ${where}`) }, kit);
    };
  },
};

function isConfigured(env: Environment): boolean {
  return !!(env.MAAS_API_URL?.trim() || env.MAAS_API_KEY?.trim());
}

function fromEnvironment(env: Environment): CloudOpener {
  return (kit) => {
    const url = httpUrl.safeParse(env.MAAS_API_URL).data;
    if (!url)
      throw new ConfigError('MAAS_API_URL must be a URL without credentials, such as http://maas.example:5240/MAAS.');
    const key = apiKeyOf(env.MAAS_API_KEY, 'MAAS_API_KEY');
    return openMaas({ url, key, ca: certificateOf(env.MAAS_API_CACERT?.trim(), 'MAAS_API_CACERT') }, kit);
  };
}

function apiKeyOf(value: string | undefined, source: string): ApiKey {
  const key = value ? parseApiKey(value) : undefined;
  if (!key)
    throw new ConfigError(`${source} must give a MAAS API key, of the form consumer_key:token_key:token_secret.`);
  return key;
}

function certificateOf(path: string | undefined, source: string): string | undefined {
  return path ? readPemFile(path, () => new ConfigError(`${source} must name a readable PEM file.`)) : undefined;
}

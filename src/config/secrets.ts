import { realpath } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { z } from 'zod';
import { Refusal } from '../contract/failures';
import { secretName } from '../contract/fields';
import { oneLine } from '../contract/text';
import { codeOf, ConfigError } from './errors';
import { readConfigFile } from './file';
import { keepMasked } from './redaction';
import { readTextFile } from './text-file';
import { text } from './values';

/** Read at each use, so that a corrected file needs no restart. Both throw an `InvalidInput` refusal. */
export interface Secrets {
  bmc(name: string): Promise<{ username: string; password: string }>;
  userData(name: string): Promise<string>;
}

type Folder = 'bmc' | 'user-data';

const bmcCredentials = z.object({ username: text, password: z.string().min(1, 'must not be empty') });
/** Kubernetes keeps a mounted secret's files in a folder such as `..2026_01_31_12_00_00.123`, behind links. */
const KUBERNETES_REVISION = /^\.\.[^/\\]+[/\\]/;

export function secretsIn(dir: string | undefined): Secrets {
  async function read<Value>(folder: Folder, name: string, load: (path: string) => Value | undefined): Promise<Value> {
    try {
      const value = load(await locate(dir, folder, name));
      if (value === undefined) throw new ConfigError('there is no such file.');
      return value;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      throw new Refusal('InvalidInput', `The secret ${folder}/${oneLine(name, 255)} cannot be used: ${error.message}`);
    }
  }

  return {
    async bmc(name) {
      // Only the two known keys are ever named in an error.
      const credentials = await read('bmc', name, (path) =>
        readConfigFile(path, { uniqueKeys: true })?.parse(bmcCredentials),
      );
      keepMasked(credentials.password, `${dir}/bmc/${name}`);
      return credentials;
    },
    async userData(name) {
      const userData = await read('user-data', name, readTextFile);
      keepMasked(userData, `${dir}/user-data/${name}`);
      return userData;
    },
  };
}

async function locate(dir: string | undefined, folder: Folder, name: string): Promise<string> {
  if (!dir) throw new ConfigError('RACKHAND_SECRETS_DIR is not set on the worker.');
  if (!secretName.safeParse(name).success)
    throw new ConfigError('its name must be a file name, with no slash or leading dot.');
  const root = await resolve(dir, 'RACKHAND_SECRETS_DIR names no folder.');
  const home = await resolve(join(dir, folder), `RACKHAND_SECRETS_DIR has no folder "${folder}".`);
  const file = await resolve(join(dir, folder, name), 'there is no such file in RACKHAND_SECRETS_DIR.');
  // Kubernetes may swap the revision between the two look-ups above.
  const inRevision = within(root, file)
    ?.replace(KUBERNETES_REVISION, '')
    .startsWith(folder + sep);
  if (within(home, file) === undefined && !inRevision)
    throw new ConfigError('it is a link that leads out of its folder.');
  return file;
}

function within(folder: string, path: string): string | undefined {
  return path.startsWith(folder + sep) ? path.slice(folder.length + 1) : undefined;
}

async function resolve(path: string, ifMissing: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    const code = codeOf(error);
    throw new ConfigError(code === 'ENOENT' || code === 'ENOTDIR' ? ifMissing : `${path} cannot be read (${code}).`);
  }
}

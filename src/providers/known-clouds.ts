import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import type { CloudEntry, RackhandConfig } from '../config/rackhand-config';
import { equinixMetal } from './equinix-metal';
import { findCluster } from './kubernetes';
import { maas } from './maas';
import { openstack } from './openstack';
import type { CloudOpener, Provider } from './provider';
import { scaleway } from './scaleway';
import { plainMachines } from './ssh';

/** When two providers know a name, the earlier one has it. */
const providers: Provider[] = [openstack, scaleway, maas, equinixMetal, plainMachines];

/** How to open the cloud of this name, if there is one. Throws `ConfigError`. */
export function openerOf(name: string, config: RackhandConfig, env: Environment): CloudOpener | undefined {
  const entry = config.cloud(name);
  const opener = entry?.provider === undefined ? find(name, env) : declare(entry, env);
  if (!opener && entry) throw entry.settings.problem('no cloud of this name exists, so the entry needs a "provider"');
  return opener;
}

/** Every configured name, usable or not, and the files that may hide more. */
export function survey(config: RackhandConfig, env: Environment): { names: string[]; faults: ConfigError[] } {
  const faults: ConfigError[] = [];
  const found = providers.flatMap((provider) => noting(faults, () => provider.list(env)) ?? []);
  return { names: [...new Set([...config.cloudNames, ...found])].sort(), faults };
}

function declare({ provider: providerName, settings }: CloudEntry, env: Environment): CloudOpener {
  const provider = providers.find(({ name }) => name === providerName);
  if (!provider) throw settings.problem(`must be one of ${providers.map(({ name }) => name).join(', ')}`, 'provider');
  return provider.declare(settings, env);
}

function find(name: string, env: Environment): CloudOpener | undefined {
  const faults: ConfigError[] = [];
  for (const provider of providers) {
    const opener = noting(faults, () => provider.find(name, env));
    if (opener) return opener;
  }
  const cluster = findCluster(name, env);
  if (!cluster && faults[0]) throw faults[0];
  return cluster;
}

/** One provider's broken file must not hide the other providers' clouds. */
function noting<Value>(faults: ConfigError[], read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    faults.push(error);
    return undefined;
  }
}

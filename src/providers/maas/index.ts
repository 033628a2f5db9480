import { z } from 'zod';
import type { Environment } from '../../config/environment';
import { ConfigError } from '../../config/errors';
import { readPemFile } from '../../config/text-file';
import { httpUrl, text } from '../../config/values';
import type { Goal } from '../../model/stored/goal';
import type { Cloud, LiveNext, LiveObservation, Planner } from '../cloud';
import { Refusal } from '../errors';
import { gone, reached, refuse } from '../next';
import type { CloudKit, CloudOpener, Provider } from '../provider';
import { hostAllocated } from './allocate';
import { canonicalId, MaasApi } from './api';
import { endpointOf } from './bmc';
import { hostInspected } from './inspect';
import { validateLabels } from './labels';
import { factsOf } from './machine';
import { type ApiKey, parseApiKey } from './oauth';
import { ObservedMachine } from './observed';
import { hostPower } from './power';
import { hostProvisioned } from './provision';
import { hostRecorded } from './record';
import { hostObserved, hostRegistered } from './register';
import { hostReleased } from './release';
import { hostRemoved } from './remove';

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
      return openMaas(url, key, certificateOf(caFile && settings.path(caFile), `The caFile of ${where}`), kit);
    };
  },
};

function openMaas(url: URL, key: ApiKey, ca: string | undefined, kit: CloudKit): Cloud {
  const root = url.origin + url.pathname.replace(/(\/api(\/2\.0)?)?\/*$/, '');
  const http = kit.http({ service: 'MAAS', caSetting: 'caFile or MAAS_API_CACERT', tls: { ca } });
  const api = new MaasApi(http, new URL(`${root}/api/2.0`), key, kit.secrets);

  function planner<G extends Goal & { hostId: string }>(
    plan: (observed: ObservedMachine, goal: G) => Promise<LiveObservation>,
    ifMissing?: LiveNext,
  ): Planner<G> {
    return async (goal, read) => {
      const machine = await api.machine(goal.hostId, read);
      if (machine) return plan(new ObservedMachine(api, machine, read), goal);
      return gone(ifMissing ?? refuse('NotFound', `MAAS has no machine with the system ID ${goal.hostId}.`));
    };
  }

  return {
    provider: 'maas',
    scope: root,
    canonicalId,
    validate,
    goals: {
      hostObserved: planner(hostObserved, reached),
      hostRecorded: (goal, read) => hostRecorded(api, goal, read),
      hostRegistered: planner(hostRegistered),
      hostInspected: planner(hostInspected),
      hostAllocated: (goal, read) => hostAllocated(api, goal, read),
      hostProvisioned: planner(hostProvisioned),
      hostReleased: (goal, read) => hostReleased(api, goal, read),
      hostRemoved: planner(hostRemoved, reached),
      hostPower: planner(hostPower),
    },
    // No filter is passed on: MAAS answers 400 to a zone or tag that it does not know.
    listings: { host: async (call) => (await api.allMachines(call)).map(factsOf) },
    async check(call) {
      // A filter that matches nothing proves the key without listing the whole site.
      await api.machines({ agent_name: 'rackhand-check' }, call);
      return `MAAS at ${root} accepts the API key`;
    },
  };
}

function validate(goal: Goal): void {
  if ('host' in goal && goal.host) {
    endpointOf(goal.host.bmc);
    validateLabels(goal.host);
    if (goal.host.resourceClass !== undefined)
      throw new Refusal('Unsupported', 'MAAS has no resource classes: leave out resourceClass.');
  }
  if (goal.kind === 'hostProvisioned' && goal.image.includes('://')) {
    throw new Refusal('InvalidInput', 'On MAAS, image must be a series such as "jammy" or "ubuntu/jammy", not a URL.');
  }
}

function isConfigured(env: Environment): boolean {
  return !!(env.MAAS_API_URL?.trim() || env.MAAS_API_KEY?.trim());
}

function fromEnvironment(env: Environment): CloudOpener {
  return (kit) => {
    const url = httpUrl.safeParse(env.MAAS_API_URL).data;
    if (!url)
      throw new ConfigError('MAAS_API_URL must be a URL without credentials, such as http://maas.example:5240/MAAS.');
    const key = apiKeyOf(env.MAAS_API_KEY, 'MAAS_API_KEY');
    return openMaas(url, key, certificateOf(env.MAAS_API_CACERT?.trim(), 'MAAS_API_CACERT'), kit);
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

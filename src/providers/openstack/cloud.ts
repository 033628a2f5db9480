import type { Call, Cloud } from '../cloud';
import { isUnsupported } from '../errors';
import type { HttpClient } from '../http/client';
import type { CloudKit } from '../provider';
import type { Access } from './access';
import { ApiService } from './api-service';
import { type Api, cinderApi, ironicApi, novaApi } from './apis';
import { openCompute } from './compute';
import { validateComputeGoal } from './compute/validate';
import { errorOf } from './faults';
import { hypervisorGoals } from './hypervisor';
import { hypervisorSnapshot } from './hypervisor/snapshot';
import { directIdentity, Keystone } from './identity';
import { ironicGoals, ironicListing, validateIronicGoal } from './ironic';
import type { Service } from './service';

export function openCloud({ auth, tls, routes, scope, partition }: Access, kit: CloudKit): Cloud {
  const http = (service: string): HttpClient => kit.http({ service, tls, caSetting: 'cacert' });
  const identity = auth.kind === 'keystone' ? new Keystone(auth, http('Keystone')) : directIdentity(auth);
  const connect = (api: Api): Service => new ApiService(api, routes[api.name], identity, http(api.name));
  const [nova, cinder, ironic] = [connect(novaApi), connect(cinderApi), connect(ironicApi)];
  const compute = openCompute(nova, cinder);
  return {
    provider: 'openstack',
    scope,
    partition,
    goals: { ...compute.goals, ...hypervisorGoals(nova), ...ironicGoals(ironic, kit.secrets) },
    snapshot: () => hypervisorSnapshot(nova),
    listings: { ...compute.listings, host: ironicListing(ironic) },
    validate: (goal) => {
      validateComputeGoal(goal);
      validateIronicGoal(goal);
    },
    managesHosts: true,
    check: async (call) => {
      await identity.verify();
      return check(
        [
          { name: novaApi.name, service: nova, path: ['servers', 'detail'] },
          { name: cinderApi.name, service: cinder, path: ['volumes', 'detail'] },
          { name: ironicApi.name, service: ironic, path: ['nodes'] },
        ],
        call,
      );
    },
  };
}

/** Few accounts may use all three APIs, so one that answers is enough. */
async function check(probes: { name: string; service: Service; path: string[] }[], call: Call): Promise<string> {
  const usable: string[] = [];
  const problems: Error[] = [];
  let absence: unknown;
  let place = '';
  for (const { name, service, path } of probes) {
    try {
      const reply = await service.send({ method: 'GET', path, query: { limit: 1 } }, call);
      if (!reply.ok) throw errorOf(reply);
      usable.push(name);
      const { project, region } = await service.location(call);
      place = [project && ` as project ${project}`, region && ` in ${region}`].join('');
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      if (isUnsupported(error)) absence ??= error;
      else problems.push(error);
    }
  }
  if (usable.length === 0) throw problems[0] ?? absence;
  return [`${usable.join(', ')}${place}`, ...problems.map(({ message }) => message)].join('; ');
}

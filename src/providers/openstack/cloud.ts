import type { Call, Cloud } from '../cloud';
import { isUnsupported } from '../errors';
import type { HttpClient } from '../http/client';
import type { CloudKit } from '../provider';
import type { Access } from './access';
import { type Api, cinderApi, ironicApi, novaApi } from './apis';
import { openCompute, validateComputeGoal } from './compute';
import { regionsIn } from './endpoint';
import { errorOf } from './faults';
import { hypervisorGoals } from './hypervisor';
import { hypervisorSnapshot } from './hypervisor/snapshot';
import { directIdentity, Keystone } from './identity';
import { openIronic, validateIronicGoal } from './ironic';
import { Service } from './service';

export function openCloud({ auth, tls, routes, scope, pinsRegion, partition }: Access, kit: CloudKit): Cloud {
  const http = (service: string): HttpClient => kit.http({ service, tls, caSetting: 'cacert' });
  const identity = auth.kind === 'keystone' ? new Keystone(auth, http('Keystone')) : directIdentity(auth);
  const connect = (api: Api): Service => new Service(api, routes[api.name], identity, http(api.name));
  const [nova, cinder, ironic] = [connect(novaApi), connect(cinderApi), connect(ironicApi)];
  const compute = openCompute(nova, cinder);
  const bareMetal = openIronic(ironic, kit.secrets);
  // Kept, so that a long wait for a thaw needs no further login.
  let catalogRegions: string[] | undefined;
  // An API with an endpoint override may be in a region that the catalog lacks.
  const ownRegions = Object.values(routes).flatMap(({ region }) => region ?? []);
  return {
    provider: 'openstack',
    scope,
    regions: async () => [...ownRegions, ...(catalogRegions ??= regionsIn(await identity.session()))],
    pinsRegion,
    partition,
    goals: { ...compute.goals, ...hypervisorGoals(nova), ...bareMetal.goals },
    snapshot: () => hypervisorSnapshot(nova),
    listings: { ...compute.listings, ...bareMetal.listings },
    listsAllProjects: ['server', 'volume'],
    validate: (goal) => {
      validateComputeGoal(goal);
      validateIronicGoal(goal);
    },
    managesHosts: true,
    check: async (call) => {
      await identity.logIn();
      return check([nova, cinder, ironic], call);
    },
  };
}

/** Few accounts may use all three APIs, so one that answers is enough. */
async function check(services: Service[], call: Call): Promise<string> {
  const usable: string[] = [];
  const problems: Error[] = [];
  let absence: unknown;
  let place = '';
  for (const service of services) {
    try {
      (await service.send({ method: 'GET', path: service.api.listing, query: { limit: 1 } }, call)).orThrow(errorOf);
      usable.push(service.api.name);
      const { project, region } = await service.location();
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

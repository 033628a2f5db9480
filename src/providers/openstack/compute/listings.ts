import type { Call, Listed, Listing } from '../../cloud';
import { type Apis, knownHolders, volumeFacts } from './holders';
import { byVolume, serverFacts } from './server';
import { attachedVolume } from './server-volumes';

export async function listServers(
  { nova, cinder }: Apis,
  call: Call,
  { allProjects = false, withoutVolumes }: Parameters<Listing>[1],
): Promise<Listed[]> {
  const servers = await nova.allServers(call, allProjects);
  const holders = byVolume(servers);
  const volumes = new Map(
    (holders.size > 0 && !withoutVolumes ? await cinder.allVolumes(call, allProjects) : []).map((each) => [
      each.id,
      each,
    ]),
  );
  const location = await nova.service.location();
  return servers.map((server) => ({
    ...serverFacts(server, location),
    fault: ['ERROR', 'RESCUE'].includes(server.status) ? `in ${server.status}` : undefined,
    volumes: server.volumes?.map((mapping) => {
      const volume = volumes.get(mapping.id);
      // One that is not listed may be another project's, so nothing is known of it.
      return attachedVolume(
        server,
        mapping,
        volume && { volume, holders: knownHolders(volume, holders.get(volume.id)) },
      );
    }),
  }));
}

export async function listVolumes({ nova, cinder }: Apis, call: Call, allProjects = false): Promise<Listed[]> {
  // Cinder ignores `all_tenants` from anybody but an admin, where Nova refuses it.
  const holding = allProjects ? nova.allServers(call, true).then(byVolume) : nova.serversByVolume();
  const [volumes, holders] = await Promise.all([cinder.allVolumes(call, allProjects), holding]);
  const location = await cinder.service.location();
  return volumes.map((volume) => volumeFacts(volume, knownHolders(volume, holders.get(volume.id)), location));
}

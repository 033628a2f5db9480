import { oneLine } from '../../contract/text';
import type { Call, Listed } from '../cloud';
import { Refusal } from '../errors';
import type { ScalewayApi, Zone } from './api';
import { isZone, ZONES } from './ids';
import { attachedVolume, serverFacts } from './server-state';
import { byVolume, volumeFacts, withServersWord } from './volume-state';

export function listServers(api: ScalewayApi, call: Call, hint: string | undefined): Promise<Listed[]> {
  return inZones(api, hint, async (zone) => {
    const servers = await api.allServers(zone, call);
    const wanted = servers.flatMap(({ volumes }) => volumes.filter(({ identity }) => !identity).map(({ api }) => api));
    const volumes = await Promise.all([...new Set(wanted)].map((home) => api.allVolumes(home, zone, call)));
    const identities = new Map(volumes.flat().map(({ id, identity }) => [id, identity]));
    return servers.map((server) => ({
      ...serverFacts(server, zone.name),
      volumes: server.volumes.map((slot) => attachedVolume(slot, zone.name, identities.get(slot.id))),
    }));
  });
}

export function listVolumes(api: ScalewayApi, call: Call, hint: string | undefined): Promise<Listed[]> {
  return inZones(api, hint, async (zone) => {
    const volumes = await Promise.all([api.allVolumes('instance', zone, call), api.allVolumes('block', zone, call)]);
    const listedBy = byVolume(volumes.flat().length > 0 ? await api.allServers(zone, call) : []);
    return volumes.flat().map((volume) => volumeFacts(withServersWord(volume, listedBy), zone.name));
  });
}

async function inZones(
  api: ScalewayApi,
  hint: string | undefined,
  list: (zone: Zone) => Promise<Listed[]>,
): Promise<Listed[]> {
  if (hint !== undefined && !isZone(hint.toLowerCase())) {
    throw new Refusal('InvalidInput', `"${oneLine(hint, 100)}" is not a Scaleway zone, such as "fr-par-1".`);
  }
  const named = hint?.toLowerCase() ?? api.defaultZone;
  const listings = [...new Set([named, ...(hint === undefined ? ZONES : [])])].map(async (zone) => {
    const listed = await list({ name: zone, mayBeUnserved: zone !== named });
    return listed.map((each) => ({ ...each, address: `${zone}/${each.id}` }));
  });
  return (await Promise.all(listings)).flat();
}

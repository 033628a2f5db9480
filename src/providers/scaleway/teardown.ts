import type { ServerGone, VolumeGone } from '../../model/stored/goal';
import type { LiveObservation, Read } from '../cloud';
import { gone, reached, refuse, step, waitFor } from '../next';
import type { ScalewayApi } from './api';
import { type Address, addressOf } from './ids';
import type { Server, ServerVolume, Volume } from './resources';
import { readingOf, refuseIfLocked, waitUntilReady } from './server-state';
import { refuseIfVolumeLocked, stampOf } from './volume-state';

export async function planServerGone(api: ScalewayApi, goal: ServerGone, read: Read): Promise<LiveObservation> {
  const address = addressOf(goal.serverId, api.defaultZone);
  const server = await api.server(address, read);
  if (!server) return gone(reached, { id: address.id, location: { zone: address.zone } });
  const reading = readingOf(server, address);
  // A Scaleway volume has one server at a time.
  const volumes = server.volumes.map((volume) => ({
    id: volume.id,
    goesWithServer: goesWithServer(volume),
    shared: false,
  }));
  return { ...reading, facts: { ...reading.facts, volumes }, next: nextForServer(api, goal, server, address) };
}

function nextForServer(api: ScalewayApi, goal: ServerGone, server: Server, address: Address): LiveObservation['next'] {
  const { id } = server;
  if (server.state === 'stopping' && server.detail === 'terminating')
    return waitFor(`Scaleway to terminate server ${id}`);
  if (server.isProtected) return refuse('Protected', `Server ${id} is protected at Scaleway, so it cannot be deleted.`);
  const needsStop = server.state !== 'stopped';
  if (needsStop && server.volumes.every((volume) => mayBeTerminated(volume, goal, address.zone))) {
    const terminate = step('terminate', `Terminate server ${id}`, ['stop', 'delete'], (call) =>
      api.act(address, 'terminate', call),
    );
    return refuseIfLocked(server) ?? waitUntilReady(server, 'terminate') ?? terminate;
  }
  const remove = step('delete', `Delete server ${id}`, ['delete'], (call) => api.deleteServer(address, call), {
    needsStop,
  });
  return refuseIfLocked(server) ?? waitUntilReady(server) ?? remove;
}

function goesWithServer({ type, isRoot }: ServerVolume): boolean {
  return type === 'scratch' || (type === 'l_ssd' && isRoot);
}

/** Only a Block API volume is known to survive `terminate`. Any other must be one that the caller can lose. */
function mayBeTerminated(volume: ServerVolume, { deleteVolumes }: ServerGone, zone: string): boolean {
  if (volume.type === 'sbs_volume' || goesWithServer(volume)) return true;
  if (typeof deleteVolumes === 'boolean') return deleteVolumes;
  return deleteVolumes
    .map((text) => addressOf(text, zone))
    .some((listed) => listed.id === volume.id && listed.zone === zone);
}

export async function planVolumeGone(api: ScalewayApi, goal: VolumeGone, read: Read): Promise<LiveObservation> {
  const server = addressOf(goal.serverId ?? goal.volumeId, api.defaultZone);
  const { zone, id } = addressOf(goal.volumeId, server.zone);
  const volume = await api.volume({ zone, id }, read);
  if (!volume) return gone(reached, { id, location: { zone } });
  const remove = step('delete', `Delete volume ${id}`, ['delete'], (call) => api.deleteVolume(zone, volume, call));
  return {
    state: volume.state,
    stamp: stampOf(volume),
    facts: { exists: true, id, name: volume.name, location: { project: volume.project, zone } },
    next: obstacleToDeleting(volume, server.id) ?? remove,
  };
}

function obstacleToDeleting(volume: Volume, serverId: string): LiveObservation['next'] | undefined {
  const { id, state, holders } = volume;
  const other = holders.find((holder) => holder.id !== serverId);
  if (other) return refuse('Conflict', `Volume ${id} belongs to another server, ${other.id}, so it is not deleted.`);
  const locked = refuseIfVolumeLocked(volume);
  if (locked) return locked;
  if (holders.some(({ status }) => status === 'error' || (status === 'detaching' && state === 'error'))) {
    return refuse('OperationFailed', `Scaleway reports an error in detaching volume ${id} from server ${serverId}.`);
  }
  if (holders.length > 0) return waitFor(`volume ${id} to leave server ${serverId}`);
  return state === 'available' || state === 'error' ? undefined : waitFor(`volume ${id} to leave the state "${state}"`);
}

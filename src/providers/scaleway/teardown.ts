import { MINUTE } from '../../contract/duration';
import { wildcardCovers } from '../../model/effects';
import { listedVolumes } from '../../model/goals';
import type { ServerGone, VolumeGone, VolumeObserved } from '../../model/stored/goal';
import type { Refuse } from '../../model/stored/observation';
import type { LiveNext, LiveObservation, Read } from '../cloud';
import { waitAtMost } from '../limited-wait';
import { gone, reached, refuse, step, stopIfRunning, waitFor } from '../next';
import type { ScalewayApi } from './api';
import { type Address, addressOf } from './ids';
import { refuseIfElsewhere } from './misaddressed';
import type { Server, Volume } from './resources';
import { attachedVolume, goesWithServer, observeServer, powerOf, refuseIfLocked, waitUntilReady } from './server-state';
import {
  brokenAttachment,
  byVolume,
  refuseIfVolumeLocked,
  revisionOf,
  volumeFacts,
  waitForState,
  withServersWord,
} from './volume-state';

/** The Block API has taken over a minute to follow a detach. */
const UNNAMED_HOLDER_MS = 2 * MINUTE;

export async function planServerGone(api: ScalewayApi, goal: ServerGone, read: Read): Promise<LiveObservation> {
  const address = addressOf(goal.serverId, api.defaultZone);
  const { zone } = address;
  const server = await api.server(address, read);
  if (!server) {
    const elsewhere =
      (await refuseIfElsewhere(api, 'server', address, read)) ??
      (await refuseMisplacedVolume(api, goal, zone, [], read));
    return gone(elsewhere ?? reached, { id: address.id, location: { zone } });
  }
  const asked = askedFor(goal, server, zone);
  const next = refuseToKeep(goal, server) ?? nextForServer(api, server, address, asked);

  // A slot describes a local volume, but only the volume itself says whether it can be deleted.
  const isChecking = read.sentSteps.length === 0;
  const toRead = [
    ...asked.filter(({ id }) => isChecking || server.volumes.some((slot) => slot.id === id && !slot.identity)),
    ...server.volumes.filter((slot) => goesWithServer(slot) && !slot.identity).map(({ id }) => ({ zone, id })),
  ];
  // Protection is checked until the first write, and before each later one.
  const isWatching = !isChecking && read.purpose === 'poll' && next.kind !== 'step';
  const found = isWatching ? [] : await Promise.all(toRead.map((volume) => api.volume(volume, read)));
  const doomed = found.filter((volume) => volume !== undefined);
  // Only a block volume itself says whether it is managed, and so kept.
  const toDelete = doomed.filter(({ identity }) => goal.deleteVolumes !== true || wildcardCovers(goal, identity));
  const refusal =
    (isChecking ? toDelete.map((volume) => refuseToDelete(volume, server.id)).find(Boolean) : undefined) ??
    (await refuseMisplacedVolume(api, goal, zone, doomed, read));

  const seen = observeServer(server, address);
  const volumes = server.volumes.map((slot) =>
    attachedVolume(slot, zone, doomed.find(({ id }) => id === slot.id)?.identity),
  );
  return { ...seen, facts: { ...seen.facts, volumes }, next: next.kind === 'refuse' ? next : (refusal ?? next) };
}

/** A listed volume that is not among `found` will count as deleted. */
async function refuseMisplacedVolume(
  api: ScalewayApi,
  goal: ServerGone,
  zone: string,
  found: Volume[],
  read: Read,
): Promise<Refuse | undefined> {
  for (const address of listedVolumes(goal).map((text) => addressOf(text, zone))) {
    if (found.some(({ id }) => id === address.id)) continue;
    const refusal = await refuseIfElsewhere(api, 'volume', address, read);
    if (refusal) return refusal;
  }
  return undefined;
}

function askedFor(goal: ServerGone, server: Server, zone: string): Address[] {
  const { deleteVolumes } = goal;
  if (Array.isArray(deleteVolumes)) return deleteVolumes.map((text) => addressOf(text, zone));
  return server.volumes.filter((slot) => wildcardCovers(goal, slot)).map(({ id }) => ({ zone, id }));
}

function refuseToKeep({ keepVolumes }: ServerGone, server: Server): Refuse | undefined {
  const doomed = keepVolumes ? server.volumes.filter((slot) => slot.type !== 'sbs_volume') : [];
  const scratch = doomed.find(({ type }) => type === 'scratch');
  if (scratch)
    return refuse('Unsupported', `Volume ${scratch.id} is scratch storage, which cannot outlive server ${server.id}.`);
  const lost = isTerminating(server) && doomed.find((slot) => !goesWithServer(slot));
  return lost
    ? refuse('Conflict', `Server ${server.id} is already being terminated, and volume ${lost.id} with it.`)
    : undefined;
}

function isTerminating({ state, detail }: Server): boolean {
  return state === 'stopping' && detail === 'terminating';
}

function nextForServer(api: ScalewayApi, server: Server, address: Address, asked: Address[]): LiveNext {
  const { id } = server;
  if (isTerminating(server)) return waitFor(`Scaleway to terminate server ${id}`);
  if (server.isProtected) return refuse('Protected', `Server ${id} is protected at Scaleway, so it cannot be deleted.`);
  const needsStop = server.state !== 'stopped';
  // Only a Block API volume is known to survive `terminate`. Any other must be one that the caller can lose.
  const losesNothing = server.volumes.every(
    (slot) =>
      slot.type === 'sbs_volume' ||
      goesWithServer(slot) ||
      asked.some((volume) => volume.id === slot.id && volume.zone === address.zone),
  );
  if (needsStop && losesNothing) {
    const does = [...stopIfRunning(powerOf(server)), 'delete'] as const;
    const terminate = step('terminate', `Terminate server ${id}`, does, (call) => api.act(address, 'terminate', call));
    return refuseIfLocked(server) ?? waitUntilReady(server, 'terminate') ?? terminate;
  }
  const remove = step('delete', `Delete server ${id}`, ['delete'], (call) => api.deleteServer(address, call), {
    needsStop,
  });
  return refuseIfLocked(server) ?? waitUntilReady(server) ?? remove;
}

export async function planVolume(
  api: ScalewayApi,
  goal: VolumeGone | VolumeObserved,
  read: Read,
): Promise<LiveObservation> {
  const server = goal.serverId === undefined ? undefined : addressOf(goal.serverId, api.defaultZone);
  const { zone, id } = addressOf(goal.volumeId, server?.zone ?? api.defaultZone);
  const found = await api.volume({ zone, id }, read);
  if (!found) {
    // With a server, `serverGone` has looked already.
    const elsewhere = server ? undefined : await refuseIfElsewhere(api, 'volume', { zone, id }, read);
    return gone(elsewhere ?? reached, { id, location: { zone } });
  }
  // After a termination, the server that had it is known to be gone.
  const asksServers = found.holders.length === 0 && read.purpose !== 'poll' && !(server && goal.kind === 'volumeGone');
  const servers = asksServers ? await api.allServers({ name: zone, mayBeUnserved: false }, read, found.project) : [];
  const volume = withServersWord(found, byVolume(servers));
  const remove = step('delete', `Delete volume ${id}`, ['delete'], (call) => api.deleteVolume(zone, volume, call));
  return {
    state: volume.state,
    stamp: revisionOf(volume),
    facts: volumeFacts(volume, zone),
    next:
      goal.kind === 'volumeObserved'
        ? reached
        : (refuseToDelete(volume, server?.id) ?? waitUntilDeletable(volume) ?? remove),
  };
}

/** What would still bar the deletion once the volume has left `serverId`. */
function refuseToDelete(volume: Volume, serverId: string | undefined): Refuse | undefined {
  const other = volume.holders.find((holder) => holder.id !== serverId);
  if (!other) return refuseIfVolumeLocked(volume);
  return refuse('Conflict', `Volume ${volume.id} cannot be deleted: it is attached to server ${other.id}.`);
}

function waitUntilDeletable(volume: Volume): LiveNext | undefined {
  const [holder] = volume.holders;
  if (holder) return brokenAttachment(volume, holder) ?? waitFor(`volume ${volume.id} to leave server ${holder.id}`);
  if (volume.state === 'in_use') {
    const message = `Volume ${volume.id} cannot be deleted: Scaleway has it in use, but names no holder.`;
    return waitAtMost(waitForState(volume), UNNAMED_HOLDER_MS, refuse('Conflict', message));
  }
  return ['available', 'error'].includes(volume.state) ? undefined : waitForState(volume);
}

import type { AttachedVolume, Facts, Identity, Refuse, Wait } from '../../model/stored/observation';
import type { LiveObservation } from '../cloud';
import { gone, refuse, waitFor } from '../next';
import type { ServerAction } from './api';
import type { Address } from './ids';
import type { Server, ServerVolume } from './resources';

const powerByState = new Map<string, Facts['power']>([
  ['running', 'on'],
  ['stopped', 'off'],
  ['stopped in place', 'standby'],
  ['starting', 'changing'],
  ['stopping', 'changing'],
]);

export function powerOf(server: Server): Facts['power'] {
  return powerByState.get(server.state) ?? 'unknown';
}

export function serverFacts(server: Server, zone: string): Facts & { id: string } {
  const { id, identity, project, addresses } = server;
  const scratch = server.volumes.filter(({ type }) => type === 'scratch').map((volume) => ({ id: volume.id }));
  const scratchVolumes = scratch.length > 0 ? scratch : undefined;
  return {
    exists: true,
    id,
    ...identity,
    addresses,
    zone,
    location: { project, zone },
    power: powerOf(server),
    scratchVolumes,
  };
}

export function observeServer(server: Server, { zone }: Address): Omit<LiveObservation, 'next'> {
  return { state: server.state, message: server.detail, stamp: server.changedAt, facts: serverFacts(server, zone) };
}

export function goesWithServer({ type, isRoot }: ServerVolume): boolean {
  return type === 'scratch' || (type === 'l_ssd' && isRoot);
}

/** A Scaleway volume has one server at a time, so none is shared. */
export function attachedVolume(slot: ServerVolume, zone: string, identity: Identity | undefined): AttachedVolume {
  const rootDisk = slot.type === 'l_ssd' ? 'local' : 'volume';
  return {
    id: slot.id,
    managedBy: slot.managedBy,
    ...(identity ?? slot.identity),
    zone,
    ...(slot.isRoot && { rootDisk }),
    goesWithServer: goesWithServer(slot),
    shared: false,
  };
}

export function missingServer({ zone, id }: Address): LiveObservation {
  return gone(refuse('NotFound', `Server ${id} does not exist in zone ${zone}.`), { id, location: { zone } });
}

export function refuseIfLocked(server: Server): Refuse | undefined {
  if (server.state !== 'locked') return undefined;
  return refuse('Protected', `Server ${server.id} is locked by Scaleway; only its support can unlock it.`);
}

/** Protection bars every way down. A server that is down, or already on its way, needs none. */
export function refuseIfUnstoppable(server: Server, verb: string): Refuse | undefined {
  if (!server.isProtected || server.state === 'stopped' || server.state === 'stopping') return undefined;
  return refuse('Protected', `Server ${server.id} is protected at Scaleway, so it cannot be ${verb}.`);
}

/** Scaleway allows no action while a volume is attaching or snapshotting, even in a settled state. */
export function waitUntilReady(server: Server, action?: ServerAction): Wait | undefined {
  const power = powerOf(server);
  if (power === 'changing' || power === 'unknown')
    return waitFor(`server ${server.id} to leave the state "${server.state}"`);
  const isAllowed = action ? server.allowedActions.includes(action) : server.allowedActions.length > 0;
  return isAllowed ? undefined : waitFor(`Scaleway to allow ${action ?? 'changes'} on server ${server.id}`);
}

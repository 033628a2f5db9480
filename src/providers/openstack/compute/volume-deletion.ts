import { SECOND } from '../../../contract/duration';
import type { VolumeGone, VolumeObserved } from '../../../model/stored/goal';
import type { Refuse, Wait } from '../../../model/stored/observation';
import type { Call, LiveObservation, Read } from '../../cloud';
import { waitAtMost } from '../../limited-wait';
import { gone, reached, refuse, step, waitFor } from '../../next';
import type { Cinder } from './cinder';
import { type Apis, confirmedHoldersOf, holderBesides, holdersOf, inWords, orUnnamed, volumeFacts } from './holders';
import { refuseIfName } from './names';
import { isUnusable, type Volume } from './volume';

const DELETABLE = ['available', 'error', 'error_restoring', 'error_extending', 'error_managing'];
/** Nova frees a server's volumes before it answers not-found. */
const RELEASE_MS = 20 * SECOND;

export async function planVolumeObserved(apis: Apis, goal: VolumeObserved, read: Read): Promise<LiveObservation> {
  const volume = await apis.cinder.volume(goal.volumeId, read);
  if (!volume) return missing(apis.cinder, goal.volumeId, read);
  const facts = volumeFacts(volume, await confirmedHoldersOf(apis, volume, read), await apis.cinder.service.location());
  return { state: volume.status, stamp: volume.revision, facts, next: reached };
}

export async function planVolumeGone(apis: Apis, goal: VolumeGone, read: Read): Promise<LiveObservation> {
  const { nova, cinder } = apis;
  const { serverId, volumeId } = goal;
  const volume = await cinder.volume(volumeId, read);
  if (!volume) return missing(cinder, volumeId, read);
  const { id, status } = volume;
  // With a server, `serverGone` has asked Nova already.
  const asksNova = serverId === undefined && read.purpose !== 'poll' && status !== 'deleting';
  const holders = await (asksNova ? confirmedHoldersOf : holdersOf)(apis, volume, read);
  const facts = volumeFacts(volume, holders, await cinder.service.location());
  const seen = { state: status, stamp: volume.revision, facts };

  const isFree = holders.length === 0 && DELETABLE.includes(status);
  const obstacle =
    refuseToDelete(volume, serverId === undefined ? orUnnamed(volume, holders) : holders, serverId) ??
    (isFree || read.purpose !== 'poll' ? await snapshotsInTheWay(cinder, volume, read) : undefined);
  if (obstacle) return { ...seen, next: obstacle };
  const deletion = step('delete-volume', `Delete volume ${id}`, ['delete'], (call) => cinder.delete(id, call));
  if (isFree) return { ...seen, next: deletion };
  if (status === 'deleting') return { ...seen, next: waitFor(`Cinder to delete volume ${id}`) };
  if (serverId === undefined || holders.length === 0) {
    return { ...seen, next: waitFor(`volume ${id} to stop being ${status}`) };
  }
  const leaving = waitFor(`volume ${id}, which is ${status}, to leave server ${serverId}`);
  const isOrphan = read.purpose === 'poll' && status !== 'detaching' && !(await nova.server(serverId, read));
  return { ...seen, next: isOrphan ? waitAtMost(leaving, RELEASE_MS, refuseOrphan(volume, serverId)) : leaving };
}

export function refuseOrphan({ id, status }: Volume, serverId: string): Refuse {
  return refuse('Conflict', `Cinder has volume ${id} ${status} on server ${serverId}, which is gone.`);
}

/** What would still bar the deletion once the volume has left `serverId`, snapshots apart. */
export function refuseToDelete(volume: Volume, holders: string[], serverId: string | undefined): Refuse | undefined {
  const { id, status, group } = volume;
  const conflict = (why: string): Refuse => refuse('Conflict', `Volume ${id} cannot be deleted${why}.`);
  if (status === 'deleting') return undefined;
  const holder = holderBesides(holders, serverId);
  if (holder && status === 'available')
    return conflict(`: Cinder calls it available, but ${inWords(holder)} still has it`);
  if (holder) return conflict(`: it is attached to ${inWords(holder)}`);
  if (status === 'error_deleting') {
    const message = `Cinder failed to delete volume ${id}: it is error_deleting until an admin resets it.`;
    return refuse('OperationFailed', message);
  }
  if (isUnusable(volume) && !DELETABLE.includes(status)) return conflict(` while it is ${status}`);
  return group ? conflict(` while it is in group ${group}`) : undefined;
}

export async function snapshotsInTheWay(
  cinder: Cinder,
  volume: Volume,
  call: Call,
): Promise<Refuse | Wait | undefined> {
  const snapshots = volume.status === 'deleting' ? [] : await cinder.snapshotsOf(volume.id, call);
  const staying = snapshots.filter(({ status }) => status !== 'deleting').map(({ id }) => id);
  if (staying.length === 0) return snapshots[0] && waitFor(`the snapshots of volume ${volume.id} to be deleted`);
  const named = `${staying.slice(0, 3).join(', ')}${staying.length > 3 ? ` and ${staying.length - 3} more` : ''}`;
  return refuse('Conflict', `Volume ${volume.id} cannot be deleted while it has snapshots: ${named}.`);
}

async function missing(cinder: Cinder, volumeId: string, read: Read): Promise<LiveObservation> {
  const location = await cinder.service.location();
  const refusal = await refuseIfName(cinder.service, 'volume', volumeId, read);
  return refusal ? gone(refusal, { location }) : gone(reached, { id: volumeId, location });
}

import { MINUTE } from '../../../contract/duration';
import { isUuid } from '../../../contract/ids';
import type { ServerGone, VolumeGone } from '../../../model/stored/goal';
import { type AttachedVolume, type ProviderFailure, type SentStep, sentStep } from '../../../model/stored/observation';
import type { LiveObservation, Read } from '../../cloud';
import { unlessFailed } from '../../errors';
import { gone, reached, refuse, step, waitFor } from '../../next';
import { attachmentTo, type Cinder, isUnusable, otherHolder, type Volume } from './cinder';
import { failureOf, type Nova } from './nova';
import { observeServer, refuseLocked, type Server } from './server';

const DELETING_TASKS = ['deleting', 'soft-deleting'];
const STUCK_AFTER_MS = 5 * MINUTE;
const DELETABLE_VOLUME = ['available', 'error', 'error_restoring', 'error_extending', 'error_managing'];

export async function planServerGone(
  nova: Nova,
  cinder: Cinder,
  goal: ServerGone,
  read: Read,
): Promise<LiveObservation> {
  const { serverId, force } = goal;
  const server = await nova.server(serverId, read);
  const location = await nova.location(read);
  if (!server) {
    // Nova answers not-found for a name too, and a running server must not be reported as gone.
    const id = isUuid(serverId) || read.sentSteps.length > 0 ? undefined : await nova.idOfServerNamed(serverId, read);
    if (id === undefined) return gone(reached, { id: serverId, location });
    return gone(refuse('InvalidInput', `serverId must be an ID: "${serverId}" is the name of server ${id}.`), {
      location,
    });
  }

  const seen = observeServer(server, location);
  const softDeleted = server.status === 'SOFT_DELETED';
  seen.facts = { ...seen.facts, softDeleted, volumes: await volumesOf(nova, cinder, server, goal, read) };
  if (server.status === 'UNKNOWN') return { ...seen, next: waitFor(`Nova to learn the state of server ${serverId}`) };
  if (server.status === 'DELETED' || (DELETING_TASKS.includes(server.task ?? '') && !isStuckDeleting(server, read))) {
    return { ...seen, next: waitFor(`Nova to delete server ${serverId}`) };
  }
  if (softDeleted && !force) {
    return { ...seen, next: server.task ? waitFor(`server ${serverId} to finish ${server.task}`) : reached };
  }
  if (server.locked) return { ...seen, next: refuseLocked(server) };
  if (goal.deleteVolumes === true && !seen.facts.volumes && read.purpose !== 'poll' && read.sentSteps.length === 0) {
    const message = `This cloud does not show the volumes of server ${serverId}, so deleteVolumes must list their IDs.`;
    return { ...seen, next: refuse('Unsupported', message) };
  }

  const name = force ? 'force-delete' : 'delete';
  const summary = `Delete server ${serverId}${force ? ', skipping soft deletion' : ''}`;
  const sent = sentStep(read.sentSteps, name);
  const failure = sent && (await deletionFailure(nova, server, sent, read));
  return {
    ...seen,
    failure,
    next: step(name, summary, ['stop', 'delete'], (call) => nova.delete(serverId, force, call)),
  };
}

/** A deletion whose compute host has died goes on only if it is asked for again. Nova ignores a needless repeat. */
function isStuckDeleting({ task, updated }: Server, { sentSteps }: Read): boolean {
  return task === 'deleting' && sentSteps.length === 0 && Date.now() - Date.parse(updated ?? '') > STUCK_AFTER_MS;
}

async function deletionFailure(
  nova: Nova,
  server: Server,
  sent: SentStep,
  read: Read,
): Promise<ProviderFailure | undefined> {
  if (server.status !== 'ERROR' || server.task) return undefined;
  const what = server.fault ?? 'the server went into ERROR';
  if (server.stamp !== sent.stamp) return failureOf(sent, what);
  // The same ERROR as before the write: a stale read, or a second failure within one second.
  const record = await nova.actionOf(server.id, sent, read);
  return record?.message ? failureOf(sent, what) : undefined;
}

async function volumesOf(
  nova: Nova,
  cinder: Cinder,
  server: Server,
  goal: ServerGone,
  read: Read,
): Promise<AttachedVolume[] | undefined> {
  const deletes = goal.deleteVolumes === true || (goal.deleteVolumes !== false && goal.deleteVolumes.length > 0);
  let { volumes } = server;
  if (!volumes && read.purpose !== 'poll' && server.status !== 'UNKNOWN') {
    const listing = nova.attachedVolumes(server.id, read);
    volumes = await (deletes ? listing : unlessFailed(listing));
  }
  const described = volumes?.map(async (attached) => {
    const volume = deletes ? await cinder.volume(attached.id, read) : undefined;
    return { ...attached, shared: volume !== undefined && otherHolder(volume, server.id) !== undefined };
  });
  return described && Promise.all(described);
}

export async function planVolumeGone(cinder: Cinder, goal: VolumeGone, read: Read): Promise<LiveObservation> {
  const volume = await cinder.volume(goal.volumeId, read);
  const location = await cinder.location(read);
  if (!volume) {
    const { volumeId } = goal;
    const id = isUuid(volumeId) || read.sentSteps.length > 0 ? undefined : await cinder.idOfVolumeNamed(volumeId, read);
    if (id === undefined) return gone(reached, { id: volumeId, location });
    const message = `deleteVolumes must list IDs: "${volumeId}" is the name of volume ${id}.`;
    return gone(refuse('InvalidInput', message), { location });
  }
  const facts = { exists: true, id: volume.id, name: volume.name, location };
  return {
    state: volume.status,
    stamp: volume.stamp,
    facts,
    next: towardsDeletion(cinder, volume, goal.serverId ?? ''),
  };
}

function towardsDeletion(cinder: Cinder, volume: Volume, serverId: string): LiveObservation['next'] {
  const { id, status } = volume;
  const holder = otherHolder(volume, serverId);
  if (holder) return refuse('Conflict', `Volume ${id} cannot be deleted: it is attached to ${holder}.`);
  if (status === 'deleting') return waitFor(`Cinder to delete volume ${id}`);
  if (status === 'error_deleting') {
    return refuse(
      'OperationFailed',
      `Cinder failed to delete volume ${id}: it is error_deleting until an admin resets it.`,
    );
  }
  if (attachmentTo(volume, serverId)) return waitFor(`volume ${id}, which is ${status}, to leave server ${serverId}`);
  if (DELETABLE_VOLUME.includes(status))
    return step('delete-volume', `Delete volume ${id}`, ['delete'], (call) => cinder.delete(id, call));
  if (isUnusable(volume)) {
    return refuse('Conflict', `Volume ${id} cannot be deleted while it is ${status}.`);
  }
  return waitFor(`volume ${id} to stop being ${status}`);
}

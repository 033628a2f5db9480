import { MINUTE } from '../../../contract/duration';
import type { ServerGone } from '../../../model/stored/goal';
import { type ProviderFailure, type SentStep, sentStep } from '../../../model/stored/observation';
import type { LiveNext, LiveObservation, Read } from '../../cloud';
import { unlessFailed } from '../../errors';
import { gone, noEffects, reached, refuse, step, stopIfRunning, waitFor } from '../../next';
import type { Apis } from './holders';
import { refuseIfName } from './names';
import { failureOf, type Nova } from './nova';
import { type Mapping, observeServer, powerOf, refuseLocked, type Server } from './server';
import { attachedVolume, type Details, obstacleAmong, readDoomedVolumes } from './server-volumes';

const DELETING_TASKS = ['deleting', 'soft-deleting'];
const STUCK_AFTER_MS = 5 * MINUTE;
const CLEARS_MARKS_FROM = 85;

type Verdict = Pick<LiveObservation, 'next' | 'failure'>;

export async function planServerGone(apis: Apis, goal: ServerGone, read: Read): Promise<LiveObservation> {
  const { nova } = apis;
  const { serverId } = goal;
  const untouched = read.sentSteps.length === 0;
  const server = await nova.server(serverId, read);
  const location = await nova.service.location();
  const misnamed = !server && (await refuseIfName(nova.service, 'server', serverId, read));
  if (misnamed) return gone(misnamed, { location });

  const mappings = server && (await mappingsOf(nova, server, goal, read));
  const verdict = server ? await judge(nova, server, mappings, goal, read) : { next: reached };
  const { kind } = verdict.next;
  // Protection is checked until the first write, and before each later one.
  const isWatching = !untouched && (!server || (read.purpose === 'poll' && kind !== 'step'));
  const doomed = isWatching ? new Map<string, Details>() : await readDoomedVolumes(apis, goal, mappings ?? [], read);
  const obstacle = untouched && kind !== 'refuse' ? await obstacleAmong(doomed, apis, goal, read) : undefined;
  const next = obstacle && (obstacle.kind === 'refuse' || kind === 'step') ? obstacle : verdict.next;
  if (!server) return gone(next, { id: serverId, location });

  const seen = observeServer(server, location);
  const volumes = mappings?.map((mapping) => attachedVolume(server, mapping, doomed.get(mapping.id)));
  const softDeleted = server.status === 'SOFT_DELETED';
  const warning = goal.force ? undefined : seen.facts.warning;
  return { ...seen, ...verdict, facts: { ...seen.facts, softDeleted, volumes, warning }, next };
}

async function judge(
  nova: Nova,
  server: Server,
  mappings: Mapping[] | undefined,
  { serverId, force, deleteVolumes, keepVolumes }: ServerGone,
  read: Read,
): Promise<Verdict> {
  const { status, task } = server;
  if (status === 'UNKNOWN') return { next: waitFor(`Nova to learn the state of server ${serverId}`) };
  const marked = keepVolumes ? mappings?.find(({ deleteOnTermination }) => deleteOnTermination !== false) : undefined;
  if (marked && (status === 'DELETED' || task === 'deleting')) {
    return {
      next: refuse('Conflict', `Server ${serverId} is already being deleted, and volume ${marked.id} with it.`),
    };
  }
  if (status === 'DELETED' || (DELETING_TASKS.includes(task ?? '') && !isStuckDeleting(server, read))) {
    return { next: waitFor(`Nova to delete server ${serverId}`) };
  }
  const isFarEnough = status === 'SOFT_DELETED' && !force;
  if (isFarEnough && task) return { next: waitFor(`server ${serverId} to finish ${task}`) };
  if (!mappings && read.purpose !== 'poll') {
    const hidden = `This cloud does not show the volumes of server ${serverId}`;
    if (keepVolumes) return { next: refuse('Unsupported', `${hidden}, so it cannot be made to keep them.`) };
    if (deleteVolumes === true && read.sentSteps.length === 0 && !isFarEnough) {
      return { next: refuse('Unsupported', `${hidden}, so deleteVolumes must list their IDs.`) };
    }
  }
  if (isFarEnough && !marked) return { next: reached };
  if (server.locked) return { next: refuseLocked(server) };
  if (marked) return { next: await keeping(nova, server.id, marked.id) };

  const name = force ? 'force-delete' : 'delete';
  const summary = `Delete server ${serverId}${force ? ', skipping soft deletion' : ''}`;
  const sent = sentStep(read.sentSteps, name);
  return {
    failure: sent && (await deletionFailure(nova, server, sent, read)),
    next: step(name, summary, [...stopIfRunning(powerOf(server)), 'delete'], (call) =>
      nova.delete(serverId, force, call),
    ),
  };
}

async function keeping(nova: Nova, serverId: string, volumeId: string): Promise<LiveNext> {
  const offered = await nova.service.microversion();
  if (offered < CLEARS_MARKS_FROM) {
    const why = `that takes Nova's microversion 2.${CLEARS_MARKS_FROM}, and this cloud offers 2.${offered}`;
    return refuse('Unsupported', `Volume ${volumeId} cannot be kept from going with server ${serverId}: ${why}.`);
  }
  const summary = `Clear delete-on-termination of volume ${volumeId} on server ${serverId}`;
  return step(`keep ${volumeId}`, summary, noEffects, (call) => nova.keep(serverId, volumeId, call));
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
  if (server.revision !== sent.stamp) return failureOf(sent, what);
  // The same ERROR as before the write: a stale read, or a second failure within one second.
  const record = await nova.actionOf(server.id, sent, read);
  return record?.message ? failureOf(sent, what) : undefined;
}

/** Undefined where the cloud does not show them. */
async function mappingsOf(nova: Nova, server: Server, goal: ServerGone, read: Read): Promise<Mapping[] | undefined> {
  const { deleteVolumes, keepVolumes } = goal;
  if (server.volumes || server.status === 'UNKNOWN' || (read.purpose === 'poll' && !keepVolumes)) return server.volumes;
  const listing = nova.attachedVolumes(server.id, read);
  const matters = keepVolumes || (Array.isArray(deleteVolumes) ? deleteVolumes.length > 0 : deleteVolumes);
  return matters ? listing : unlessFailed(listing);
}

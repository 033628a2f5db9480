import type { VolumeAttached, VolumeDetached } from '../../../model/stored/goal';
import { type Refuse, sentStep, type Wait } from '../../../model/stored/observation';
import type { LiveObservation, Read } from '../../cloud';
import { gone, reached, refuse, noEffects, step, waitFor } from '../../next';
import { attachmentTo, type Cinder, isInTransition, isUnusable, otherHolder, type Volume } from './cinder';
import { failureOf, type Nova } from './nova';
import { isResting, refuseInState, refuseLocked, refuseMissing, type Server, serverFacts } from './server';

/** The resting statuses in which Nova changes no attachment. */
const NO_CHANGES = ['ERROR', 'SUSPENDED', 'RESCUE'];
const FIRST_DISK = /^\/dev\/(x?v|s|h)da1?$/;

type Change = VolumeAttached | VolumeDetached;
type Verdict = Pick<LiveObservation, 'next' | 'failure'>;

/** Cinder says whether the change has happened. Nova says whether it can, or is under way. */
export async function planAttachment(nova: Nova, cinder: Cinder, goal: Change, read: Read): Promise<LiveObservation> {
  const { serverId, volumeId } = goal;
  const volume = await cinder.volume(volumeId, read);
  const location = await nova.location(read);
  const seen = { state: volume?.status ?? 'gone', stamp: volume?.stamp ?? '' };
  const done = volume ? isDone(goal, volume) : goal.kind === 'volumeDetached' && read.sentSteps.length > 0;
  if (read.purpose === 'poll') {
    const facts = { exists: true, id: serverId, location };
    if (done) return { ...seen, facts, next: reached };
    if (volume && isInTransition(volume)) return { ...seen, facts, next: waitForVolume(volume) };
  }

  const server = await nova.server(serverId, read);
  if (!server) {
    const next = goal.kind === 'volumeDetached' && volume ? withoutServer(goal, volume, read) : undefined;
    return { ...gone(next ?? refuseMissing('Server', serverId), { id: serverId, location }), ...(next && seen) };
  }
  const facts = serverFacts(server, location);
  if (done) return { ...seen, facts, next: reached };
  if (!volume) return { ...seen, facts, next: refuseMissing('Volume', volumeId) };
  const shelved = refuseWhileOffloaded(goal, server, volume, read);
  if (shelved) return { ...seen, facts, next: shelved };
  const judge = goal.kind === 'volumeAttached' ? judgeAttach : judgeDetach;
  return { ...seen, facts, ...(await judge(nova, server, volume, read)) };
}

function isDone({ kind, serverId }: Change, volume: Volume): boolean {
  const attached = attachmentTo(volume, serverId) !== undefined;
  if (kind === 'volumeAttached') return attached && volume.status === 'in-use';
  // The next user may take the volume between two polls, so `available` may never be seen.
  const elsewhere = volume.status === 'in-use' && otherHolder(volume, serverId) !== undefined;
  return !attached && (volume.status === 'available' || elsewhere);
}

/** A deleted server lets go of its volumes. A volume that is elsewhere from the start suggests a mistyped server ID. */
function withoutServer(goal: Change, volume: Volume, read: Read): LiveObservation['next'] | undefined {
  if (isInTransition(volume)) return waitForVolume(volume);
  if (isDone(goal, volume)) return volume.status === 'available' || read.sentSteps.length > 0 ? reached : undefined;
  if (!attachmentTo(volume, goal.serverId)) return undefined;
  return refuse(
    'Conflict',
    `Cinder has volume ${volume.id} ${volume.status} on server ${goal.serverId}, which is gone.`,
  );
}

function refuseWhileOffloaded(goal: Change, server: Server, volume: Volume, read: Read): Refuse | undefined {
  if (server.status !== 'SHELVED_OFFLOADED' || !isResting(server)) return undefined;
  const entry = server.volumes?.find(({ id }) => id === volume.id);
  const conflict = (why: string): Refuse => refuse('Conflict', `Unshelve server ${server.id} first: ${why}.`);
  if (entry && volume.status === 'reserved' && read.sentSteps.length === 0) {
    return conflict(`volume ${volume.id} stays reserved for it until then`);
  }
  const wouldBeDeleted = goal.kind === 'volumeDetached' && attachmentTo(volume, server.id) && entry?.goesWithServer;
  return wouldBeDeleted
    ? conflict(`Nova would delete volume ${volume.id}, which is marked delete-on-termination`)
    : undefined;
}

async function judgeAttach(nova: Nova, server: Server, volume: Volume, read: Read): Promise<Verdict> {
  const sent = sentStep(read.sentSteps, 'attach');
  const refusal = serverRefusal(server, 'take a volume', [...NO_CHANGES, 'SOFT_DELETED']);
  if (refusal && !sent) return { next: refusal };
  if (isInTransition(volume)) return { next: waitForVolume(volume) };
  if (isUnusable(volume)) return { next: refuseUnusable(volume, 'attached', read) };
  const holder = volume.multiattach ? undefined : otherHolder(volume, server.id);
  if (holder) return { next: refuse('Conflict', `Volume ${volume.id} is attached to ${holder}.`) };

  const underWay = { next: waitFor(`Cinder to show volume ${volume.id} in use on server ${server.id}, as Nova does`) };
  if (server.volumes?.some(({ id }) => id === volume.id)) return underWay;
  if (!isResting(server)) return { next: waitForServer(server) };
  const summary = `Attach volume ${volume.id} to server ${server.id}`;
  const next = refusal ?? step('attach', summary, noEffects, (call) => nova.attach(server.id, volume, call));
  if (!sent) return { next };

  const record = await nova.actionOf(server.id, sent, read);
  // A failure in the storage backend may leave no record, and no trace in a stamp that counts whole seconds.
  const isPending = record?.message ? false : await nova.hasAttachment(server.id, volume.id, read);
  if (isPending !== false) return isPending ? underWay : { next };
  return {
    failure: failureOf(sent, `the attach was rolled back, and the volume is ${volume.status} again`, record),
    next,
  };
}

async function judgeDetach(nova: Nova, server: Server, volume: Volume, read: Read): Promise<Verdict> {
  const sent = sentStep(read.sentSteps, 'detach');
  if (isRoot(server, volume)) {
    return {
      next: refuse('Conflict', `Volume ${volume.id} is the root disk of server ${server.id}, and is never detached.`),
    };
  }
  const attached = attachmentTo(volume, server.id) !== undefined;
  const refusal = serverRefusal(server, 'give up a volume', NO_CHANGES);
  if (refusal && attached && !sent) return { next: refusal };
  if (isUnusable(volume)) return { next: refuseUnusable(volume, 'detached', read) };
  if (volume.status !== 'in-use' || !attached) return { next: waitForVolume(volume) };
  if (!isResting(server)) return { next: waitForServer(server) };
  const summary = `Detach volume ${volume.id} from server ${server.id}`;
  const next = refusal ?? step('detach', summary, noEffects, (call) => nova.detach(server.id, volume, call));
  if (!sent) return { next };

  const record = await nova.actionOf(server.id, sent, read);
  if (record?.message)
    return { failure: failureOf(sent, 'the detach was rolled back, and the volume is in-use again', record), next };
  // Another server's work can put a shared volume back to `in-use` while our detach goes on.
  const novaLetGo = server.volumes?.every(({ id }) => id !== volume.id);
  if (novaLetGo || (volume.multiattach && record))
    return { next: waitFor(`volume ${volume.id} to leave server ${server.id}`) };
  return { next };
}

/** Only admins see the root device's name. Nova's own refusal covers a root disk that is not the first. */
function isRoot(server: Server, volume: Volume): boolean {
  const device = attachmentTo(volume, server.id)?.device;
  if (!device || !(server.bootsFromVolume || volume.bootable)) return false;
  return server.rootDevice ? device === server.rootDevice : FIRST_DISK.test(device);
}

function serverRefusal(server: Server, action: string, statuses: string[]): Refuse | undefined {
  if (server.locked) return refuseLocked(server);
  return isResting(server) && statuses.includes(server.status) ? refuseInState(server, action) : undefined;
}

function refuseUnusable({ id, status }: Volume, past: string, { sentSteps }: Read): Refuse {
  return refuse(
    sentSteps.length > 0 ? 'OperationFailed' : 'Conflict',
    `Volume ${id} cannot be ${past} while it is ${status}.`,
  );
}

function waitForVolume({ id, status }: Volume): Wait {
  return waitFor(`volume ${id} to settle from ${status}`);
}

function waitForServer({ id, state }: Server): Wait {
  return waitFor(`server ${id} to settle from ${state}`);
}

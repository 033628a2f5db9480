import { SECOND } from '../../../contract/duration';
import { isUuid } from '../../../contract/ids';
import { actionsOf } from '../../../model/goals';
import type { VolumeAttached, VolumeChange } from '../../../model/stored/goal';
import { type Refuse, sentStep, type Wait } from '../../../model/stored/observation';
import type { LiveNext, LiveObservation, Read } from '../../cloud';
import { BRIEFLY_MS, waitAtMost } from '../../limited-wait';
import { gone, noEffects, reached, refuse, step, waitFor } from '../../next';
import { type Apis, holderBesides, holdersOf, inWords, knownHolders } from './holders';
import { refuseIfName } from './names';
import { failureOf, type Nova } from './nova';
import { isResting, refuseInState, refuseLocked, refuseMissing, type Server, serverFacts } from './server';
import { attachmentTo, isInTransition, isRoot, isUnusable, type Volume, waitForVolume } from './volume';
import { refuseOrphan } from './volume-deletion';

/** The resting statuses in which Nova changes no attachment. */
const NO_CHANGES = ['ERROR', 'SUSPENDED', 'RESCUE'];
const MULTIATTACH_FROM = 60;
/** Our own write explains a disagreement for longer: a replica may lag, or the compute host be slow. */
const AFTER_WRITE_MS = 60 * SECOND;

type Verdict = Pick<LiveObservation, 'next' | 'failure'>;

/** Nova and Cinder each keep a record of an attachment, and a change is done when both show it. */
export async function planAttachment(apis: Apis, goal: VolumeChange, read: Read): Promise<LiveObservation> {
  const { nova, cinder } = apis;
  const { serverId, volumeId } = goal;
  const actual = await cinder.volume(volumeId, read);
  const volume = actual && goal.kind === 'volumeAttached' ? afterLeaving(actual, goal) : actual;
  const location = await nova.service.location();
  const seen = { state: actual?.status ?? 'gone', stamp: actual?.revision ?? '' };
  // Under way, by Cinder's word alone. A reservation may be another server's, and may stay, so it is checked first.
  const isOurs = volume?.status !== 'reserved' || (!volume.multiattach && read.sentSteps.length > 0);
  if (read.purpose === 'poll' && volume && isInTransition(volume) && isOurs) {
    return { ...seen, facts: { exists: true, id: serverId, location }, next: waitForVolume(volume) };
  }

  const server = await nova.server(serverId, read);
  const misnamed = server
    ? !actual && (await refuseIfName(cinder.service, 'volume', volumeId, read))
    : await refuseIfName(nova.service, 'server', serverId, read);
  if (misnamed)
    return server ? { ...seen, facts: serverFacts(server, location), next: misnamed } : gone(misnamed, { location });
  if (!server) {
    const next = goal.kind === 'volumeDetached' ? withoutServer(serverId, volume, read) : undefined;
    return { ...gone(next ?? refuseMissing('Server', serverId), { id: serverId, location }), ...(next && seen) };
  }
  return { ...seen, facts: serverFacts(server, location), ...(await judge(apis, goal, server, volume, read)) };
}

function afterLeaving(volume: Volume, { serverId, afterLeaving: from }: VolumeAttached): Volume {
  const leaving = from !== undefined && from !== serverId && attachmentTo(volume, from);
  if (!leaving) return volume;
  const attachments = volume.attachments.filter((attachment) => attachment !== leaving);
  const isFreed = volume.status === 'in-use' && attachments.length === 0;
  return { ...volume, attachments, status: isFreed ? 'available' : volume.status };
}

/** A deleted server lets go of its volumes. A volume that is elsewhere from the start suggests a mistyped server ID. */
function withoutServer(serverId: string, volume: Volume | undefined, read: Read): LiveNext | undefined {
  if (volume && isInTransition(volume)) return waitForVolume(volume);
  if (volume && attachmentTo(volume, serverId)) return refuseOrphan(volume, serverId);
  if (volume && isUnusable(volume)) return undefined;
  return volume?.status === 'available' || read.sentSteps.length > 0 ? reached : undefined;
}

async function judge(
  apis: Apis,
  goal: VolumeChange,
  server: Server,
  volume: Volume | undefined,
  read: Read,
): Promise<Verdict> {
  const { nova } = apis;
  const attaching = goal.kind === 'volumeAttached';
  if (!volume && (attaching || read.sentSteps.length === 0)) return { next: refuseMissing('Volume', goal.volumeId) };
  if (server.status === 'UNKNOWN' && !server.volumes) return { next: waitForServer(server) };
  const novaHas =
    server.volumes?.some(({ id }) => id === (volume?.id ?? goal.volumeId)) ??
    (await nova.hasAttachment(server.id, goal.volumeId, read));
  if (!volume) return { next: novaHas ? waitForAgreement(server, goal.volumeId, 'gone', novaHas, read) : reached };

  const cinderHas = attachmentTo(volume, server.id) !== undefined;
  const isSettled = volume.status === (volume.attachments.length > 0 ? 'in-use' : 'available');
  // The next user may take the volume between two polls, so `available` may never be seen.
  if (isSettled && cinderHas === attaching && (novaHas ?? attaching) === attaching) return { next: reached };
  const shelved = refuseWhileOffloaded(goal, server, volume, read);
  if (shelved) return { next: shelved };

  const reserver = volume.status === 'reserved' && novaHas === false && (await reserverOf(apis, volume, server, read));
  if (reserver && !attaching) return { next: reached };
  if (reserver) return { next: refuse('Conflict', `Volume ${volume.id} is reserved for ${inWords(reserver)}.`) };

  const verdict = await (attaching
    ? judgeAttach(nova, server, volume, read)
    : judgeDetach(nova, goal, server, volume, read));
  const disagree =
    !isInTransition(volume) && !isUnusable(volume) && (!isSettled || (novaHas ?? cinderHas) !== cinderHas);
  // Another server's work puts a shared volume back to `in-use` while our own change goes on.
  const isUnderWay = volume.multiattach && read.sentSteps.length > 0;
  if (!disagree || isUnderWay || verdict.failure || verdict.next.kind === 'refuse') return verdict;
  const where = cinderHas ? 'with an attachment to it' : 'with no attachment to it';
  return { next: waitForAgreement(server, volume.id, `${volume.status}, ${where}`, novaHas ?? cinderHas, read) };
}

/** Another server for which the volume stays reserved: any, unless they can share it, and then only a shelved one. */
async function reserverOf(apis: Apis, volume: Volume, server: Server, read: Read): Promise<string | undefined> {
  const holders = await holdersOf(apis, volume, read);
  if (holders.includes(server.id)) return undefined;
  if (!volume.multiattach) return holders[0];
  const others = await Promise.all(holders.filter(isUuid).map((id) => apis.nova.server(id, read)));
  return others.every((other) => other?.status === 'SHELVED_OFFLOADED' && isResting(other)) ? holders[0] : undefined;
}

function waitForAgreement(server: Server, volumeId: string, inCinder: string, novaHas: boolean, read: Read): Wait {
  const wait = waitFor(`Nova and Cinder to agree on volume ${volumeId} and server ${server.id}`);
  if (!isResting(server)) return wait;
  const message =
    `Nova and Cinder disagree: Nova says that server ${server.id} ${novaHas ? 'has' : 'does not have'} volume ` +
    `${volumeId}, and Cinder that it is ${inCinder}. An admin must correct the record that is wrong.`;
  return waitAtMost(wait, read.sentSteps.length > 0 ? AFTER_WRITE_MS : BRIEFLY_MS, refuse('Conflict', message));
}

function refuseWhileOffloaded(goal: VolumeChange, server: Server, volume: Volume, read: Read): Refuse | undefined {
  if (server.status !== 'SHELVED_OFFLOADED' || !isResting(server)) return undefined;
  const mapping = server.volumes?.find(({ id }) => id === volume.id);
  const attached = attachmentTo(volume, server.id) !== undefined;
  const conflict = (why: string): Refuse => refuse('Conflict', `Unshelve server ${server.id} first: ${why}.`);
  const isReserved = volume.status === 'reserved' || (volume.multiattach && volume.status === 'in-use' && !attached);
  if (mapping && isReserved && read.sentSteps.length === 0) {
    return conflict(`volume ${volume.id} stays reserved for it until then`);
  }
  if (goal.kind === 'volumeAttached') {
    return volume.multiattach && !mapping ? conflict(`it cannot take multiattach volume ${volume.id}`) : undefined;
  }
  return attached && mapping?.deleteOnTermination
    ? conflict(`Nova would delete volume ${volume.id}, which is marked delete-on-termination`)
    : undefined;
}

async function judgeAttach(nova: Nova, server: Server, volume: Volume, read: Read): Promise<Verdict> {
  const sent = sentStep(read.sentSteps, 'attach');
  const refusal = serverRefusal(server, 'take a volume', [...NO_CHANGES, 'SOFT_DELETED']);
  if (refusal && !sent) return { next: refusal };
  if (isInTransition(volume)) return { next: waitForVolume(volume) };
  if (isUnusable(volume)) return { next: refuseUnusable(volume, 'attached', read) };
  const holder = volume.multiattach ? undefined : holderBesides(knownHolders(volume), server.id);
  if (holder) return { next: refuse('Conflict', `Volume ${volume.id} is attached to ${inWords(holder)}.`) };
  if (volume.multiattach && (await nova.service.microversion()) < MULTIATTACH_FROM) {
    return { next: refuse('Conflict', `Volume ${volume.id} is multiattach, which this Nova is too old to attach.`) };
  }

  const underWay = { next: waitFor(`Cinder to show volume ${volume.id} in use on server ${server.id}, as Nova does`) };
  if (server.volumes?.some(({ id }) => id === volume.id)) return underWay;
  if (!isResting(server)) return { next: waitForServer(server) };
  const summary = `Attach volume ${volume.id} to server ${server.id}`;
  const next = refusal ?? step('attach', summary, noEffects, (call) => nova.attach(server.id, volume, call));
  if (!sent) return { next };

  const record = await nova.actionOf(server.id, sent, read);
  // A failure in the storage backend may leave no record, and no trace in a revision that counts whole seconds.
  const isPending = record?.message ? false : await nova.hasAttachment(server.id, volume.id, read);
  if (isPending !== false) return isPending ? underWay : { next };
  return {
    failure: failureOf(sent, `the attach was rolled back, and the volume is ${volume.status} again`, record),
    next,
  };
}

async function judgeDetach(
  nova: Nova,
  goal: VolumeChange,
  server: Server,
  volume: Volume,
  read: Read,
): Promise<Verdict> {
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
  const next = refusal ?? step('detach', summary, actionsOf(goal), (call) => nova.detach(server.id, volume, call));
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

function waitForServer({ id, state }: Server): Wait {
  return waitFor(`server ${id} to settle from ${state}`);
}

import { SECOND } from '../../contract/duration';
import type { Action } from '../../contract/effects';
import { actionsOf } from '../../model/goals';
import type { VolumeChange } from '../../model/stored/goal';
import { type Refuse, sentStep, type Wait } from '../../model/stored/observation';
import type { LiveNext, LiveObservation, PerformableStep, Read } from '../cloud';
import { waitAtMost } from '../limited-wait';
import { reached, refuse, step, waitFor } from '../next';
import type { ScalewayApi } from './api';
import { type Address, addressOf } from './ids';
import type { Holder, Server, ServerVolume, Volume, VolumeApi } from './resources';
import { missingServer, observeServer, refuseIfLocked, refuseIfUnstoppable, waitUntilReady } from './server-state';
import { brokenAttachment, isLocal, refuseIfVolumeLocked, revisionOf, waitForState } from './volume-state';

const MAX_VOLUMES = 16;
const GB = 1e9;
/** The states in which an attached volume is of use to its server. The Instance API calls it `available` then. */
const USABLE: Record<VolumeApi, string[]> = {
  block: ['in_use', 'snapshotting', 'resizing', 'updating', 'locked'],
  instance: ['available', 'snapshotting', 'resizing', 'saving'],
};
/** The Block API has taken over a minute to follow a detach, so our own write explains a disagreement for longer. */
const DISAGREEMENT_MS = { untouched: 20 * SECOND, afterWrite: 120 * SECOND };

/** The server and the volume each tell of an attachment, and they disagree while it changes. */
interface Pair {
  address: Address;
  server: Server;
  volume: Volume;
  volumeZone: string;
  /** The server's side. */
  slot?: ServerVolume;
  /** The volume's side. */
  holder?: Holder;
  hasWritten: boolean;
  /** What the change itself does, apart from a stop. */
  does: Action[];
}

export async function planAttachment(api: ScalewayApi, goal: VolumeChange, read: Read): Promise<LiveObservation> {
  const address = addressOf(goal.serverId, api.defaultZone);
  const from =
    goal.kind === 'volumeAttached' && goal.afterLeaving ? addressOf(goal.afterLeaving, api.defaultZone) : undefined;
  const { zone, id } = addressOf(goal.volumeId, address.zone);
  const [server, volume] = await Promise.all([api.server(address, read), api.volume({ zone, id }, read)]);
  if (!server) return missingServer(address);
  const seen = observeServer(server, address);
  const slot = server.volumes.find((candidate) => candidate.id === id);
  if (!volume) {
    const deletedSinceDetach = !slot && sentStep(read.sentSteps, 'detach');
    return {
      ...seen,
      next: deletedSinceDetach ? reached : refuse('NotFound', `Volume ${id} does not exist in zone ${zone}.`),
    };
  }
  const holder = volume.holders.find((candidate) => candidate.id === server.id);
  const pair: Pair = {
    address,
    server,
    volume: from && from.id !== server.id ? afterLeaving(volume, from.id) : volume,
    volumeZone: zone,
    slot,
    holder,
    hasWritten: read.sentSteps.length > 0,
    does: actionsOf(goal),
  };
  return {
    ...seen,
    state: `server ${server.state}, volume ${holder?.status ?? volume.state}`,
    stamp: revisionOf(volume),
    next: goal.kind === 'volumeAttached' ? await nextToAttach(api, pair) : nextToDetach(api, pair),
  };
}

function afterLeaving(volume: Volume, serverId: string): Volume {
  const holders = volume.holders.filter(({ id }) => id !== serverId);
  const isFreed = volume.state === 'in_use' && holders.length < volume.holders.length;
  return { ...volume, holders, state: isFreed ? 'available' : volume.state };
}

async function nextToAttach(api: ScalewayApi, pair: Pair): Promise<LiveNext> {
  const { address, server, volume, slot, holder } = pair;
  const isUsable =
    USABLE[volume.api].includes(volume.state) && !['attaching', 'hotsyncing'].includes(slot?.state ?? '');
  if (slot && holder?.status === 'attached' && isUsable) return reached;
  const obstacle = refuseToAttach(pair) ?? (holder && brokenAttachment(volume, holder));
  if (obstacle) return obstacle;
  if (slot || holder)
    return waitForAgreement(pair, `the attachment of volume ${volume.id} to server ${server.id} to settle`);
  const summary = `Attach volume ${volume.id} to server ${server.id}`;
  return (
    refuseToChange(pair) ??
    (await refuseIfNoRoom(api, pair)) ??
    waitUntilFree(volume) ??
    change(pair, 'attach', summary, (call) => api.attach(address, volume, call))
  );
}

function nextToDetach(api: ScalewayApi, pair: Pair): LiveNext {
  const { address, server, volume, slot, holder } = pair;
  const leaving = waitForAgreement(pair, `volume ${volume.id} to leave server ${server.id}`);
  if (!slot) {
    if (holder) return brokenAttachment(volume, holder) ?? leaving;
    return ['in_use', 'hotsyncing'].includes(volume.state) && volume.holders.length === 0 ? leaving : reached;
  }
  if (slot.isRoot) {
    return refuse('Conflict', `Volume ${volume.id} is the root volume of server ${server.id}, and is never detached.`);
  }
  const refusal = refuseToChange(pair);
  if (refusal) return refusal;
  if (holder?.status !== 'attached' && holder?.status !== 'error') return leaving;
  if (!['available', 'in_use', 'error'].includes(volume.state)) return waitForState(volume);
  const summary = `Detach volume ${volume.id} from server ${server.id}`;
  return change(pair, 'detach', summary, (call) => api.detach(address, volume, call));
}

/** A reference that is `attaching` or `detaching` explains any difference between the two sides. */
function waitForAgreement({ server, volume, slot, holder, hasWritten }: Pair, what: string): Wait {
  const volumeSaysSo = holder?.status === 'attached' && !(volume.api === 'block' && volume.state === 'available');
  if (!!slot === volumeSaysSo || (holder && holder.status !== 'attached')) return waitFor(what);
  const message =
    `Scaleway's records disagree: server ${server.id} ${slot ? 'lists' : 'does not list'} volume ${volume.id}, ` +
    `which is ${volume.state} and ${holder ? 'names' : 'does not name'} that server. Ask Scaleway's support to correct it.`;
  return waitAtMost(
    waitFor(what),
    DISAGREEMENT_MS[hasWritten ? 'afterWrite' : 'untouched'],
    refuse('Conflict', message),
  );
}

function change(
  { server, volume, does }: Pair,
  name: string,
  summary: string,
  perform: PerformableStep['perform'],
): LiveNext {
  return (
    waitUntilReady(server) ??
    step(name, summary, does, perform, { needsStop: isLocal(volume) && server.state !== 'stopped' })
  );
}

function refuseToChange({ server, volume }: Pair): Refuse | undefined {
  if (volume.type === 'scratch') {
    return refuse('Unsupported', `Volume ${volume.id} is scratch storage, which cannot be attached or detached.`);
  }
  const unstoppable = isLocal(volume)
    ? refuseIfUnstoppable(server, `stopped for local volume ${volume.id}`)
    : undefined;
  return refuseIfLocked(server) ?? refuseIfVolumeLocked(volume) ?? unstoppable;
}

function refuseToAttach({ address, server, volume, volumeZone }: Pair): Refuse | undefined {
  if (volumeZone !== address.zone) {
    return refuse(
      'Conflict',
      `Volume ${volume.id} is in zone ${volumeZone}, but server ${server.id} is in ${address.zone}.`,
    );
  }
  if (volume.project && server.project && volume.project !== server.project) {
    return refuse(
      'Conflict',
      `Volume ${volume.id} is in project ${volume.project}, but server ${server.id} is in ${server.project}.`,
    );
  }
  const other = volume.holders.find(({ id, status }) => id !== server.id && !['detaching', 'error'].includes(status));
  if (other) return refuse('Conflict', `Volume ${volume.id} belongs to another server, ${other.id}.`);
  if (volume.state === 'error')
    return refuse('OperationFailed', `Volume ${volume.id} is in the state "error" at Scaleway.`);
  return undefined;
}

async function refuseIfNoRoom(api: ScalewayApi, { address, server, volume }: Pair): Promise<Refuse | undefined> {
  if (server.volumes.length >= MAX_VOLUMES) {
    return refuse('Conflict', `Server ${server.id} already has ${MAX_VOLUMES} volumes, the most that Scaleway allows.`);
  }
  if (volume.type !== 'l_ssd' || server.type === undefined) return undefined;
  const { total, each } = (await api.localLimits(address.zone, server.type)) ?? {};
  const used = server.volumes.reduce((sum, { type, size }) => sum + (type === 'l_ssd' ? size : 0), 0);
  const misfit = (limit: string): Refuse =>
    refuse(
      'Conflict',
      `Local volume ${volume.id} of ${volume.size / GB} GB does not fit server ${server.id}: a ${server.type} takes ${limit}.`,
    );
  if (total?.max_size === 0) return misfit('no local volumes');
  if (total && used + volume.size > total.max_size)
    return misfit(`${total.max_size / GB} GB in all, and ${used / GB} GB are in use`);
  if (each && (volume.size < each.min_size || volume.size > each.max_size)) {
    return misfit(`local volumes of ${each.min_size / GB} to ${each.max_size / GB} GB`);
  }
  return undefined;
}

function waitUntilFree(volume: Volume): Refuse | Wait | undefined {
  const [holder] = volume.holders;
  if (holder) return brokenAttachment(volume, holder) ?? waitFor(`volume ${volume.id} to leave server ${holder.id}`);
  return volume.state === 'available' ? undefined : waitForState(volume);
}

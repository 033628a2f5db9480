import { SECOND } from '../../contract/duration';
import type { Facts, Refuse, Wait } from '../../model/stored/observation';
import { waitAtMost } from '../limited-wait';
import { refuse, waitFor } from '../next';
import type { Holder, Server, Volume } from './resources';

/** A reference passes through `error` in an ordinary detach. */
const PASSING_ERROR_MS = 30 * SECOND;

export function volumeFacts({ id, identity, project, state, holders }: Volume, zone: string): Facts & { id: string } {
  const unnamed = holders.length === 0 && state === 'in_use' ? ['a holder that Scaleway does not name'] : [];
  const held = [...holders.map((holder) => holder.id), ...unnamed];
  return { exists: true, id, ...identity, zone, holders: held, location: { project, zone } };
}

/** The volume's own record can lag, so "no holder" needs the servers' word too. */
export function withServersWord(volume: Volume, listedBy: Map<string, string>): Volume {
  const id = volume.holders.length === 0 ? listedBy.get(volume.id) : undefined;
  return id === undefined ? volume : { ...volume, holders: [{ id, status: 'attached' }] };
}

/** The ID of the server that lists each volume. */
export function byVolume(servers: Server[]): Map<string, string> {
  return new Map(servers.flatMap((server) => server.volumes.map(({ id }) => [id, server.id])));
}

/** Scaleway moves no change time when a volume starts to attach or detach, so the holders are part of the revision. */
export function revisionOf({ changedAt, holders }: Volume): string {
  return [changedAt, ...holders.map(({ status }) => status)].join(' ');
}

export function refuseIfVolumeLocked({ id, state }: Volume): Refuse | undefined {
  if (state !== 'locked') return undefined;
  return refuse('Protected', `Volume ${id} is locked by Scaleway; only its support can unlock it.`);
}

/** Block volumes plug into a running server. Any other kind is taken to live on the host. */
export function isLocal({ type }: Volume): boolean {
  return type !== 'sbs_volume' && type !== 'b_ssd';
}

export function waitForState({ id, state }: Volume): Wait {
  return waitFor(`volume ${id} to leave the state "${state}"`);
}

/** Scaleway documents no way back from an error that stays, so none is guessed at. */
export function brokenAttachment({ id, state }: Volume, holder: Holder): Refuse | Wait | undefined {
  const message = `Scaleway reports an error in the attachment of volume ${id} to server ${holder.id}.`;
  const refusal = refuse('OperationFailed', message);
  if (holder.status !== 'error') return holder.status === 'detaching' && state === 'error' ? refusal : undefined;
  const wait = waitFor(`the error in the attachment of volume ${id} to server ${holder.id} to pass`);
  return waitAtMost(wait, PASSING_ERROR_MS, refusal);
}

import { isUuid } from '../../../contract/ids';
import type { Location } from '../../../contract/results';
import type { Facts } from '../../../model/stored/observation';
import type { Call } from '../../cloud';
import type { Cinder } from './cinder';
import type { Nova } from './nova';
import type { Volume } from './volume';

export interface Apis {
  nova: Nova;
  cinder: Cinder;
}

const OUTSIDE_NOVA = 'a host outside Nova';
const UNNAMED = 'a holder that Cinder does not name';
const HELD = ['reserved', 'attaching', 'in-use', 'detaching'];

/** The holders that the volume itself shows, and `more` that were learnt elsewhere. */
export function knownHolders(volume: Volume, more: string[] = []): string[] {
  return [...new Set([...volume.attachments.map(({ serverId }) => serverId || OUTSIDE_NOVA), ...more])];
}

/** A volume that is held by its status never looks unattached, whatever the records say. */
export function orUnnamed(volume: Volume, holders: string[]): string[] {
  return holders.length === 0 && HELD.includes(volume.status) ? [UNNAMED] : holders;
}

/** Includes those that have only reserved it. Costs a request only where there can be one. */
export async function holdersOf({ nova, cinder }: Apis, volume: Volume, call: Call): Promise<string[]> {
  if (!['reserved', 'attaching'].includes(volume.status) && !(volume.multiattach && volume.status !== 'available')) {
    return knownHolders(volume);
  }
  const recorded = await cinder.serversWith(volume.id, call);
  return knownHolders(volume, recorded ?? (await nova.serversByVolume()).get(volume.id));
}

/** An admin can reset Cinder's record of a volume that a server is still using, so "none" needs Nova's word too. */
export async function confirmedHoldersOf(apis: Apis, volume: Volume, call: Call): Promise<string[]> {
  const holders = await holdersOf(apis, volume, call);
  return holders.length > 0 ? holders : orUnnamed(volume, (await apis.nova.serversByVolume()).get(volume.id) ?? []);
}

export function volumeFacts(volume: Volume, holders: string[], location: Location): Facts & { id: string } {
  return { exists: true, id: volume.id, ...volume.identity, holders: orUnnamed(volume, holders), location };
}

export function holderBesides(holders: string[], serverId: string | undefined): string | undefined {
  return holders.find((holder) => holder !== serverId?.toLowerCase());
}

export function inWords(holder: string): string {
  return isUuid(holder) ? `server ${holder}` : holder;
}

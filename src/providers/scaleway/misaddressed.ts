import { isUuid } from '../../contract/ids';
import type { Refuse } from '../../model/stored/observation';
import type { Call, Read } from '../cloud';
import { unlessFailed, unlessRefused } from '../errors';
import { refuse, refuseName } from '../next';
import type { ScalewayApi } from './api';
import type { Kind } from './errors';
import { type Address, ZONES } from './ids';

/** In the wrong zone everything looks deleted, so what was not found at `address` is looked for in the other zones. */
export async function refuseIfElsewhere(
  api: ScalewayApi,
  kind: Kind,
  address: Address,
  read: Read,
): Promise<Refuse | undefined> {
  if (read.sentSteps.length > 0 || read.purpose === 'poll') return undefined;
  const { id } = address;
  const others = [...new Set([api.defaultZone, ...ZONES])].filter((zone) => zone !== address.zone);
  const lookUps = others.map((zone) => api.isAt(kind, { zone, id }, read));
  const answers = await Promise.allSettled(lookUps);
  const zone = others[answers.findIndex((answer) => answer.status === 'fulfilled' && answer.value)];
  if (zone)
    return refuse('NotFound', `The ${kind} is in zone ${zone}, not ${address.zone}: give it as "${zone}/${id}".`);
  // It may be in a zone that did not answer.
  await Promise.all(lookUps);
  return undefined;
}

/** Looks in the cloud's own zone. */
export async function refuseIfName(
  api: ScalewayApi,
  kind: Kind,
  name: string,
  call: Call,
): Promise<Refuse | undefined> {
  if (isUuid(name) || name.includes('/')) return undefined;
  const zone = { name: api.defaultZone, mayBeUnserved: false };
  const listings: Promise<{ id: string; identity: { name?: string } }[]>[] =
    kind === 'server'
      ? [api.allServers(zone, call)]
      : [api.allVolumes('instance', zone, call), api.allVolumes('block', zone, call)];
  // The name is refused in any case, so a listing that fails only costs the advice.
  const readable = await Promise.all(listings.map((listing) => unlessFailed(unlessRefused(listing))));
  const all = readable.flatMap((listed) => listed ?? []);
  const ids = all.filter(({ identity }) => identity.name === name).map(({ id }) => id);
  return refuseName(kind, name, ids);
}

import { isUuid } from '../../contract/ids';
import type { Refuse } from '../../model/stored/observation';
import type { Call, Read } from '../cloud';
import { unlessFailed, unlessRefused } from '../errors';
import { refuse, refuseName } from '../next';
import type { ScalewayApi } from './api';
import type { Kind } from './errors';
import { ZONES } from './ids';

/** In the wrong zone everything looks deleted, so an ID that names no zone is looked for in the others too. */
export async function refuseIfElsewhere(
  api: ScalewayApi,
  kind: Kind,
  id: string,
  read: Read,
): Promise<Refuse | undefined> {
  if (!isUuid(id) || read.sentSteps.length > 0 || read.purpose === 'poll') return undefined;
  const others = ZONES.filter((zone) => zone !== api.defaultZone);
  const found = await Promise.all(others.map((zone) => ifReadable<unknown>(api[kind]({ zone, id }, read))));
  const zone = others.find((_, index) => found[index]);
  if (!zone) return undefined;
  return refuse('NotFound', `The ${kind} is in zone ${zone}, not ${api.defaultZone}: give it as "${zone}/${id}".`);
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
  const all = (await Promise.all(listings.map(ifReadable))).flatMap((listed) => listed ?? []);
  const ids = all.filter(({ identity }) => identity.name === name).map(({ id }) => id);
  return refuseName(kind, name, ids);
}

/** A zone may be unserved, or closed to this key. */
function ifReadable<Value>(read: Promise<Value>): Promise<Value | undefined> {
  return unlessFailed(unlessRefused(read));
}

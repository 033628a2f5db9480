import type { ResourceKind } from '../contract/effects';
import { Refusal } from '../contract/failures';
import { bareId, isUuid, normaliseId } from '../contract/ids';
import type { OperationName } from '../contract/inputs';
import type { FleetMember, RawInput } from './stored/fleet';
import { type Packed, pack } from './stored/packed';

/** Of Temporal's 2 MB, this leaves room for the children and results that a running fleet adds. */
const MAX_PLANNED_BYTES = 1_600_000;

export function kindOf({ serverId, volumeId }: RawInput): ResourceKind {
  return serverId ? 'server' : volumeId ? 'volume' : 'host';
}

/** The ID as effects give it. A host's name keeps its letter case. */
export function plainId(given: string): string {
  return isUuid(bareId(given)) ? bareId(given) : normaliseId(given);
}

/** `server` is the same number for all members on one server or host. */
export function newMember(index: number, server: number, workflow: OperationName, input: RawInput): FleetMember {
  const { serverId, hostId, name, volumeId, deleteVolumes } = input;
  const target = serverId ?? hostId ?? name ?? volumeId;
  const volumes = [volumeId ?? [], Array.isArray(deleteVolumes) ? deleteVolumes : []].flat().map(bareId);
  const volume = serverId && volumeId ? bareId(volumeId) : undefined;
  return { index, workflow, input, resources: [server, ...volumes], volume, id: target ? plainId(target) : undefined };
}

export function titleOf({ index, workflow, volume, id = 'a host from the pool', name }: FleetMember): string {
  return `#${index} ${workflow} ${volume ? `${volume} on ` : ''}${id}${name && name !== id ? ` ("${name}")` : ''}`;
}

/** A selection cannot know why a machine is off: it may be held, or stopped on purpose. So it starts none by a reboot. */
export function needsRunningMachine({ power }: Partial<RawInput> = {}): boolean {
  return power === 'reboot';
}

export function requireGroups(members: FleetMember[], groupBy: string | undefined): void {
  if (!groupBy || members.length === 0 || members.some(({ group }) => group)) return;
  throw new Refusal('Conflict', `Nothing was started, as no member has a value for groupBy "${groupBy}".`);
}

/** Only very many volumes or very long names can make this fail, and it is found before anything is written. */
export function packPlanned<T>(planned: T): Packed<T> {
  const packed = pack(planned);
  if (packed.length <= MAX_PLANNED_BYTES) return packed;
  throw new Refusal('InvalidInput', 'its members and their plan exceed what Temporal can carry; split the fleet');
}

export function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

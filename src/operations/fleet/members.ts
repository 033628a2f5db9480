import type { ResourceKind } from '../../contract/effects';
import { Refusal } from '../../contract/failures';
import { bareId, plainId } from '../../contract/ids';
import type { FleetMember, RawInput } from '../../model/stored/fleet';
import { pack, type Packed } from '../../model/stored/packed';
import { operationNamed } from '..';
import type { VolumeWork } from '../definition';

/** Of Temporal's 2 MB, this leaves room for the children and results that a running fleet adds. */
const MAX_PLANNED_BYTES = 1_600_000;
const UNCHOSEN = 'a host from the pool';

export function kindOf({ serverId, volumeId }: RawInput): ResourceKind {
  return serverId ? 'server' : volumeId ? 'volume' : 'host';
}

/** `server` is the same number for all members on one server or host. */
export function newMember(index: number, server: number, workflow: string, input: RawInput): FleetMember {
  const operation = operationNamed(workflow);
  const { kind, id } = operation.target(input);
  const own = volumeWorkOf({ workflow, input })?.id;
  const listed = (operation.volumes && operation.volumes.listed?.(input)) || [];
  const volumes = [own ?? [], listed].flat().map(bareId);
  const volume = kind === 'server' && own ? bareId(own) : undefined;
  return { index, workflow, input, resources: [server, ...volumes], volume, id: id ? plainId(id) : undefined };
}

type Request = Pick<FleetMember, 'workflow'> & { input: object };

export function volumeWorkOf({ workflow, input }: Request): VolumeWork | undefined {
  const { volumes } = operationNamed(workflow);
  return volumes ? volumes.work?.(input) : undefined;
}

/** The server that it gives its target to, if that is a volume. */
export function destinationOf(request: Request): string | undefined {
  const { kind } = operationNamed(request.workflow).target(request.input);
  return kind === 'volume' ? volumeWorkOf(request)?.serverId : undefined;
}

export function endsTenancy({ workflow, input }: Request): boolean {
  const { tenancy } = operationNamed(workflow);
  return tenancy && tenancy.ends(input);
}

export function nameOf({ name, id }: Pick<FleetMember, 'name' | 'id'>): string {
  return name || id || UNCHOSEN;
}

export function titleOf({ workflow, volume, id = UNCHOSEN, name }: FleetMember): string {
  return `${workflow} ${volume ? `${volume} on ` : ''}${id}${name && name !== id ? ` ("${name}")` : ''}`;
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

import { normaliseId } from '../../contract/ids';
import type { OperationName } from '../../contract/inputs';
import type { Ending } from '../../model/stored/fleet';

/** The fields that a fleet reads of an input. It has been validated, but is as the caller wrote it. */
export interface RawInput {
  cloud: string;
  serverId?: string | null;
  volumeId?: string | null;
  hostId?: string | null;
  name?: string | null;
  expectedTenancy?: string | null;
  reimage?: boolean | null;
  dryRun?: boolean | null;
  reason?: string | null;
  requestedBy?: string | null;
}

export interface Operation {
  index: number;
  /** The same number for all operations on one server. */
  server: number;
  workflow: OperationName;
  input: RawInput;
  /** Empty for the fleet's own. */
  taskQueue: string;
  /** The only tenancy that it may tear down, once a plan has shown it. */
  heldTo?: string;
  /** Why the plan showed this teardown as refused. Nobody approved its data loss, so it is not run. */
  refusedAs?: Ending['errorType'];
}

/** Without keys, 10,000 operations and their tenancies fit in one payload. */
export type PackedOperation = [number, number, OperationName, RawInput, string, string?, Ending['errorType']?];

export function pack({ index, server, workflow, input, taskQueue, heldTo, refusedAs }: Operation): PackedOperation {
  if (refusedAs) return [index, server, workflow, input, taskQueue, '', refusedAs];
  return heldTo ? [index, server, workflow, input, taskQueue, heldTo] : [index, server, workflow, input, taskQueue];
}

export function unpack([index, server, workflow, input, taskQueue, heldTo, refusedAs]: PackedOperation): Operation {
  return { index, server, workflow, input, taskQueue, heldTo: heldTo || undefined, refusedAs };
}

/** The server or host, unless that is yet to be chosen. */
export function targetOf({ input }: Operation): string | undefined {
  const id = input.serverId ?? input.hostId ?? input.name;
  return id ? normaliseId(id) : undefined;
}

/** The same for all spellings of the volume that it attaches or detaches. */
export function volumeOf({ input }: Operation): string | undefined {
  return input.volumeId?.trim().toLowerCase().split('/').at(-1);
}

export function titleOf(operation: Operation): string {
  const subject = [volumeOf(operation), targetOf(operation) ?? 'a host from the pool'].filter(Boolean).join(' on ');
  return `#${operation.index} ${operation.workflow} ${subject}`;
}

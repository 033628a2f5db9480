import { createHash } from 'node:crypto';
import { isHttp } from './image';
import { textOf, type Node } from './node';
import { change, without, type Operation } from './patch';
import { isOccupied } from './states';

/** Our key in `instance_info` for a restored tenancy that is no UUID, and so cannot be the `instance_uuid`. */
export const TENANCY_NOTE = 'rackhand_tenancy';

export function tenancyOf(node: Node): string | undefined {
  const named = node.instance_uuid?.toLowerCase() ?? textOf(node.instance_info[TENANCY_NOTE]);
  if (named) return named;
  const marks = lastingMarks(node.instance_info);
  if (!marks.some(Boolean) && !isOccupied(node.provision_state)) return undefined;
  return `info-${createHash('sha256').update(JSON.stringify(marks)).digest('hex').slice(0, 32)}`;
}

/**
 * What a tenant wrote and a deploy leaves alone. A redirect moves an HTTP image to another server but keeps its
 * checksum and, as a rule, its file name; Ironic fills in the checksum of any other image itself.
 */
function lastingMarks(info: Node['instance_info']): (string | undefined)[] {
  const source = textOf(info.image_source) ?? '';
  const image = isHttp(source)
    ? [source.split(/[?#]/)[0]?.split('/').at(-1), textOf(info.image_checksum) ?? textOf(info.image_os_hash_value)]
    : [textOf(source), undefined];
  return [...image, textOf(info.boot_iso), textOf(info.display_name)];
}

/** Leaves the node as a tear-down would. */
export function dropClaim(node: Node): Operation[] {
  const info = change(node, 'instance_info', without(Object.keys(node.instance_info)));
  return node.instance_uuid ? [{ op: 'remove', path: '/instance_uuid' }, ...info] : info;
}

import { createHash } from 'node:crypto';
import { isUuid } from '../../../contract/ids';
import { isHttp } from './image';
import { textOf, type Node } from './node';
import { change, without, type Operation } from './patch';
import { isOccupied } from './states';

/** Our key in `instance_info` for a tenancy that cannot be the `instance_uuid`: a lessee's, or one that is no UUID. */
export const TENANCY_NOTE = 'rackhand_tenancy';

/** The instance that the node is associated with. A scheduler may deploy under it at any moment. */
export function instanceOf(node: Node): string | undefined {
  const noted = textOf(node.instance_info[TENANCY_NOTE]);
  return (node.instance_uuid ?? (noted && isUuid(noted) ? noted : undefined))?.toLowerCase();
}

export function tenancyOf(node: Node): string | undefined {
  const named = instanceOf(node) ?? textOf(node.instance_info[TENANCY_NOTE]);
  if (named) return named;
  const marks = lastingMarks(node.instance_info);
  // Aborting a held deployment empties the record and leaves it in `deploy failed`. That is no new tenant.
  const runsSomething = isOccupied(node.provision_state) && node.provision_state !== 'deploy failed';
  if (!marks.some(Boolean) && !runsSomething) return undefined;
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
export function clearInstance(node: Node): Operation[] {
  const info = change(node, 'instance_info', without(Object.keys(node.instance_info)));
  return node.instance_uuid ? [{ op: 'remove', path: '/instance_uuid' }, ...info] : info;
}

import type { Request } from '../../core';
import { ironicError, isLessee, requireVersion } from './access';
import { newRecord, type Dictionary, type Node } from './node';

const FIELDS_SINCE: Record<string, number> = {
  name: 5,
  clean_step: 7,
  network_interface: 20,
  resource_class: 21,
  traits: 37,
  fault: 42,
  deploy_step: 44,
  conductor_group: 46,
  automated_clean: 47,
  protected: 48,
  protected_reason: 48,
  conductor: 49,
  owner: 50,
  description: 51,
  allocation_uuid: 52,
  retired: 61,
  retired_reason: 61,
  lessee: 65,
  network_data: 66,
  shard: 82,
  parent_node: 83,
  service_step: 87,
  disable_power_off: 95,
};

/** What a lessee sees instead, whatever the field holds. */
const REDACTED: Dictionary = {
  last_error: '** Value Redacted - Requires baremetal:node:get:last_error permission. **',
  reservation: '** Redacted - requires baremetal:node:get:reservation permission. **',
  driver_info: { content: '** Redacted - requires baremetal:node:get:driver_info permission. **' },
  driver_internal_info: { content: '** Redacted - Requires baremetal:node:get:driver_internal_info permission. **' },
};

export const ALL_FIELDS = Object.keys(newRecord('', ''));
export const SUMMARY_FIELDS = ['uuid', 'name', 'instance_uuid', 'maintenance', 'power_state', 'provision_state'];

export function fieldSince(field: string): number {
  return FIELDS_SINCE[field] ?? (field.endsWith('_interface') ? 31 : 1);
}

export function requestedFields(query: URLSearchParams, version: number): string[] | undefined {
  const fields = query.get('fields')?.split(',');
  if (fields) requireVersion(version, 8);
  for (const field of fields ?? []) {
    if (field === 'created_at' || field === 'updated_at') throw ironicError(400, `Field(s) "${field}" are not valid`);
    if (!ALL_FIELDS.includes(field)) throw ironicError(500, `'Node' object has no attribute '${field}'`);
    requireVersion(version, fieldSince(field));
  }
  return fields;
}

export function nodeView(node: Node, request: Request, version: number, fields = ALL_FIELDS): object {
  const view: Dictionary = {};
  const hidden = isLessee(request, node) ? REDACTED : {};
  for (const field of fields) {
    if (version >= fieldSince(field)) view[field] = hidden[field] ?? fieldView(node, field, version);
  }
  return { ...view, links: [{ href: `${request.origin}/v1/nodes/${node.id}`, rel: 'self' }] };
}

function fieldView({ record }: Node, field: string, version: number): unknown {
  if (field === 'driver_info' || field === 'instance_info') return masked(record[field]);
  if (field === 'provision_state' && record[field] === 'available' && version < 2) return null;
  if (field === 'provision_state' && record[field] === 'inspect wait' && version < 39) return 'inspecting';
  return record[field];
}

function masked(values: Dictionary): Dictionary {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, /password|configdrive|image_url/.test(key) ? '******' : value]),
  );
}

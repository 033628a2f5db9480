import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { json, type Reply, type Request } from '../../core';
import { isUuid, nextPageUrl, pageLimit, parseBody } from '../conventions';
import {
  forbidLessee,
  forbidOwningMember,
  ironicError,
  isHidden,
  nodeOf,
  requireUnlocked,
  requireUnprotected,
  requireVersion,
  versionOf,
} from './access';
import { newRecord, type Node, type NodeRecord } from './node';
import type { Nodes } from './nodes';
import { applyPatch, jsonPatch } from './patch';
import { ALL_FIELDS, fieldSince, nodeView, requestedFields, SUMMARY_FIELDS } from './views';

const DRIVERS = ['redfish', 'ipmi', 'fake-hardware'];
const FILTERS = [
  'provision_state',
  'maintenance',
  'fault',
  'resource_class',
  'owner',
  'lessee',
  'shard',
  'driver',
  'instance_uuid',
  'retired',
  'parent_node',
];
const LIST_PARAMETERS = [...FILTERS, 'fields', 'detail', 'limit', 'marker', 'sort_key', 'sort_dir', 'include_children'];
const OWNERS_FIELDS = ['instance_uuid', 'driver_info', 'properties', 'name', 'retired', 'lessee', 'owner'];
const UPDATABLE_IN_TRANSITION = /failed$|^(error|verifying|inspecting|inspect wait)$/;
const INTERFACES_UPDATABLE = ['enroll', 'manageable', 'available', 'inspect wait'];
const REMOVABLE = ['enroll', 'manageable', 'adopt failed', 'available'];

const uuid = z.string().refine(isUuid, 'Expected a UUID').toLowerCase();
const dictionary = z.record(z.string(), z.unknown());
const label = z.string().nullable();
const writable = z
  .strictObject({
    name: z
      .string()
      .regex(/^[\w.~-]{1,255}$/)
      .refine((name) => !isUuid(name), 'A name cannot be a UUID')
      .nullable(),
    driver: z.string(),
    driver_info: dictionary,
    properties: dictionary,
    extra: dictionary,
    instance_info: dictionary,
    instance_uuid: uuid.nullable(),
    maintenance: z.boolean(),
    protected: z.boolean(),
    protected_reason: label,
    retired: z.boolean(),
    retired_reason: label,
    disable_power_off: z.boolean(),
    automated_clean: z.boolean().nullable(),
    resource_class: z.string().max(80).nullable(),
    description: label,
    owner: label,
    lessee: label,
    shard: label,
    conductor_group: z.string(),
    boot_interface: z.string(),
    deploy_interface: z.string(),
    inspect_interface: z.string(),
    management_interface: z.string(),
    power_interface: z.string(),
    network_interface: z.string(),
  })
  .partial();
const creation = writable.extend({ driver: z.string(), uuid: uuid.optional() });

/** Creating, reading, changing and removing nodes. */
export class RecordsApi {
  constructor(private readonly nodes: Nodes) {}

  show(request: Request): Reply {
    const version = versionOf(request, this.nodes);
    return json(200, nodeView(nodeOf(request, this.nodes), request, version, requestedFields(request.query, version)));
  }

  list(request: Request, detailPath: boolean): Reply {
    const { query } = request;
    const version = versionOf(request, this.nodes);
    const unknown = [...query.keys()].find((key) => !LIST_PARAMETERS.includes(key));
    if (unknown !== undefined) throw ironicError(400, `Unknown argument: "${unknown}"`);
    const detail = detailPath || query.get('detail')?.toLowerCase() === 'true';
    if (detail && query.has('fields'))
      throw ironicError(400, "Can't specify ?detail=True and fields in the same request.");
    const fields = requestedFields(query, version) ?? (detail ? ALL_FIELDS : SUMMARY_FIELDS);
    if (query.has('include_children') || query.has('parent_node')) requireVersion(version, 83);
    const withChildren = query.get('include_children')?.toLowerCase() === 'true';
    const filters = [...query].filter(([key]) => FILTERS.includes(key));
    const page = this.nodes.database.nodes.page({
      marker: query.get('marker'),
      limit: pageLimit(request, this.nodes.pageSize, ironicError),
      newestFirst: query.get('sort_dir') === 'desc',
      where: (node) =>
        !isHidden(request, this.nodes, node) &&
        (withChildren || query.has('parent_node') || node.record.parent_node === null) &&
        filters.every(([key, value]) => String(node.record[key]).toLowerCase() === value.toLowerCase()),
    });
    if (!page) throw ironicError(404, `Node ${query.get('marker')} could not be found.`);
    const nodes = page.rows.map((node) => nodeView(node, request, version, fields));
    return json(200, { nodes, next: page.next && nextPageUrl(request, page.next) });
  }

  create(request: Request): Reply {
    const version = versionOf(request, this.nodes);
    const { uuid: id = randomUUID(), ...given } = parseBody(creation, request.body, ironicError);
    this.check(id, given, version);
    if (this.nodes.database.nodes.get(id)) throw ironicError(409, `A node with UUID ${id} already exists.`);
    const record = {
      ...newRecord(id, given.driver),
      ...given,
      provision_state: version >= 11 ? 'enroll' : 'available',
    };
    const node = this.nodes.database.insert(record, 'create');
    request.resource = id;
    return json(201, nodeView(node, request, version), { location: `${request.origin}/v1/nodes/${id}` });
  }

  patch(request: Request): Reply {
    const version = versionOf(request, this.nodes);
    const operations = parseBody(jsonPatch, request.body, ironicError);
    const node = nodeOf(request, this.nodes);
    const ownersField = OWNERS_FIELDS.find((field) => operations.some(({ path }) => path.split('/')[1] === field));
    if (ownersField) forbidLessee(request, node, `update:${ownersField}`);
    const { target_provision_state: target, provision_state: state } = node.record;
    if (target !== null && !UPDATABLE_IN_TRANSITION.test(state)) {
      throw ironicError(409, `Node ${node.id} can not be updated while a state transition is in progress.`);
    }
    const changes = parseBody(writable, applyPatch(node.record, operations), ironicError);
    requireUnlocked(node);
    checkAgainstState(node, changes);
    this.check(node.id, changes, version);
    this.nodes.database.update(node, changes, 'patch');
    if (changes.maintenance === false) this.nodes.conductor.setMaintenance(node, false, null, 'patch');
    return json(200, nodeView(node, request, version));
  }

  delete(request: Request): Reply {
    const node = nodeOf(request, this.nodes);
    forbidLessee(request, node, 'delete');
    forbidOwningMember(request, node);
    const { maintenance, instance_uuid: instance, provision_state: state } = node.record;
    requireUnlocked(node);
    if (!maintenance && instance) throw ironicError(409, `Node ${node.id} is associated with instance ${instance}.`);
    requireUnprotected(node);
    if (!maintenance && !REMOVABLE.includes(state)) {
      const valid = `Valid provision states to perform deletion are: "${REMOVABLE.join(', ')}", or set the node into maintenance mode`;
      throw ironicError(409, `Can not delete node "${node.id}" while it is in provision state "${state}". ${valid}`);
    }
    this.nodes.database.delete(node, 'delete');
    return json(204);
  }

  private check(id: string, values: Partial<NodeRecord>, version: number): void {
    const { name, driver, instance_uuid: instance } = values;
    const { nodesByName, nodesByInstance } = this.nodes.database;
    const isAnother = (node: Node | undefined): boolean => node !== undefined && node.id !== id;
    for (const field of Object.keys(values)) requireVersion(version, fieldSince(field));
    if (driver !== undefined && !DRIVERS.includes(driver)) {
      throw ironicError(
        400,
        `No valid host was found. Reason: No conductor service registered which supports driver ${driver} for conductor group "".`,
      );
    }
    if (name && isAnother(nodesByName.get(name))) throw ironicError(409, `A node with name ${name} already exists.`);
    if (instance && isAnother(nodesByInstance.get(instance))) {
      throw ironicError(
        409,
        `Instance ${instance} is already associated with a node, it cannot be associated with this other node ${id}`,
      );
    }
  }
}

function checkAgainstState({ id, record }: Node, changes: Partial<NodeRecord>): void {
  const state = record.provision_state;
  if (changes.instance_uuid && record.instance_uuid && changes.instance_uuid !== record.instance_uuid) {
    throw ironicError(409, `Node ${id} is associated with instance ${record.instance_uuid}.`);
  }
  if (changes.protected && state !== 'active' && state !== 'rescue') {
    throw ironicError(
      409,
      `Node ${id} can only be made protected in provision states "active" or "rescue", the current state is ${state}`,
    );
  }
  if (changes.retired && state === 'available') {
    throw ironicError(409, `Node ${id} can not have 'retired' set in provision state 'available'`);
  }
  const changesClass = 'resource_class' in changes && changes.resource_class !== record.resource_class;
  if (changesClass && record.resource_class && !INTERFACES_UPDATABLE.includes(state)) {
    throw ironicError(
      409,
      `Node ${id} can not have resource_class updated unless it is in one of allowed (${INTERFACES_UPDATABLE.join(', ')}) states.`,
    );
  }
  const changesDriver = Object.keys(changes).some(
    (key) => /^driver$|_interface$/.test(key) && changes[key] !== record[key],
  );
  if (changesDriver && !record.maintenance && !INTERFACES_UPDATABLE.includes(state)) {
    const allowed = `${INTERFACES_UPDATABLE.join(', ')} or in maintenance mode`;
    throw ironicError(
      409,
      `Node ${id} can not have its driver or interfaces updated unless it is in one of allowed (${allowed}) states.`,
    );
  }
}

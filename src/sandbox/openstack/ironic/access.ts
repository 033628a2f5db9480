import { header, json, param, Refusal, type Request } from '../../core';
import { isUuid } from '../conventions';
import { imageOf, type Node } from './node';
import type { Nodes } from './nodes';

export function ironicError(code: number, message: string): Refusal {
  const detail = { faultcode: code < 500 ? 'Client' : 'Server', faultstring: message, debuginfo: null };
  return new Refusal(json(code, { error_message: JSON.stringify(detail) }));
}

export function versionOf(request: Request, { maxVersion }: Nodes): number {
  const asked = header(request, 'x-openstack-ironic-api-version') ?? '1.1';
  const minor = asked === 'latest' ? maxVersion : Number(/^1\.(\d+)$/.exec(asked)?.[1]);
  if (minor >= 1 && minor <= maxVersion) return minor;
  const description = `Version ${asked} was requested but the minor version is not supported by this service. The supported version range is: [1.1, 1.${maxVersion}].`;
  throw new Refusal(json(406, { error_message: JSON.stringify({ code: 406, title: 'Not Acceptable', description }) }));
}

export function requireVersion(version: number, since: number): void {
  if (version < since)
    throw ironicError(406, `Request not acceptable. The minimal required API version should be 1.${since}`);
}

/** Also notes what a write met, for checkers. */
export function nodeOf(request: Request, nodes: Nodes, id = param(request, 'id')): Node {
  const node = isUuid(id) || versionOf(request, nodes) >= 5 ? nodes.find(id) : undefined;
  if (!node || isHidden(request, nodes, node)) throw ironicError(404, `Node ${id} could not be found.`);
  request.resource = node.id;
  if (request.method !== 'GET') {
    const { provision_state: state, instance_uuid: tenancy, maintenance, fault } = node.record;
    const inFlight = [node.record.target_power_state, /(ing|wait|call-back)$/.test(state) && state].filter(Boolean);
    Object.assign(request.notes, { state, tenancy, image: imageOf(node.record), maintenance, fault, inFlight });
  }
  return node;
}

export function isHidden({ notes: { project } }: Request, { hidesNodes }: Nodes, { record }: Node): boolean {
  return hidesNodes && project !== undefined && record.owner !== project && record.lessee !== project;
}

/** A member of the project that owns a node may tear it down, but only its admin may delete it. */
export function forbidOwningMember({ notes: { project, admin } }: Request, { record }: Node): void {
  if (project === undefined || record.owner !== project || admin) return;
  throw ironicError(403, '"baremetal:node:delete:self_owned_node" is disallowed by policy');
}

/** Whether the caller's project leases the node without owning it. It has the rights of that project's admin. */
export function isLessee({ notes: { project } }: Request, { record }: Node): boolean {
  return project !== undefined && record.lessee === project && record.owner !== project;
}

export function forbidLessee(request: Request, node: Node, rule: string): void {
  if (isLessee(request, node)) throw ironicError(403, `"baremetal:node:${rule}" is disallowed by policy`);
}

export function requireUnlocked({ id, record }: Node): void {
  if (record.reservation === null) return;
  throw ironicError(
    409,
    `Node ${id} is locked by host ${record.reservation}, please retry after the current operation is completed.`,
  );
}

export function requireUnprotected({ id, record }: Node): void {
  if (record.protected) throw ironicError(403, `Node ${id} is protected and cannot be undeployed, rebuilt or deleted.`);
}

export function wrongState({ id, record }: Node, action: string): Refusal {
  const state = record.provision_state;
  return ironicError(
    400,
    `The requested action "${action}" can not be performed on node "${id}" while it is in state "${state}".`,
  );
}

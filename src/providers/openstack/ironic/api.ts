import { z } from 'zod';
import { isUuid } from '../../../contract/ids';
import type { Call, Receipt } from '../../cloud';
import { Refusal } from '../../errors';
import type { Reply } from '../../http/reply';
import type { Query } from '../../http/url';
import { type Listing, SharedReads } from '../../shared-reads';
import type { Service, ServiceRequest } from '../service';
import { errorOf, isNodeNotFound } from './errors';
import { type Inventory, inventorySchema } from './hardware';
import { type Node, NODE_FIELDS, nodeSchema } from './node';

/** The first with config drives as JSON. */
const OLDEST_VERSION = 56;
const INVENTORY_VERSION = 81;
const CHILD_NODES_VERSION = 83;
const FIELD_VERSIONS: Record<string, number> = {
  retired: 61,
  lessee: 65,
  network_data: 66,
  parent_node: CHILD_NODES_VERSION,
  disable_power_off: 95,
};
/** Ironic 21.4 refuses the times in `fields`, and the last is large while a node is worked on. */
const ONLY_IN_WHOLE_NODE = ['created_at', 'updated_at', 'driver_internal_info'];
const PAGE_SIZE = 1000;
/** Whole nodes are slow for Ironic to render. */
const DETAILED_PAGE_SIZE = 250;
const MAX_PAGE_BYTES = 64 * 2 ** 20;

const page = z.object({ nodes: z.array(z.looseObject({ uuid: z.string() })), next: z.string().nullish() });
const detailedPage = page.extend({ nodes: z.array(nodeSchema) });
const interfaceCheck = z.object({ result: z.boolean().nullish(), reason: z.string().nullish() }).optional();
const validation = z.object({ power: interfaceCheck, boot: interfaceCheck });
const portList = z.object({ ports: z.array(z.object({ address: z.string(), node_uuid: z.string() })) });

/** Ironic's REST API: reads that return parsed rows, and writes that throw what their reply means. */
export class IronicApi {
  private readonly shared = new SharedReads<Node>({
    readOne: (id, call) => this.wholeNode(id, call),
    list: (ids, maxRows, call) => this.listNodes(ids, maxRows, call),
  });

  constructor(readonly service: Service) {}

  /** By UUID or name. Undefined only on Ironic's own not-found. */
  node(id: string, call: Call): Promise<Node | undefined> {
    return isUuid(id) ? this.shared.read(id, call) : this.wholeNode(id, call);
  }

  /** Unlike a listing, it has the times. It names no `fields`, as one that this Ironic does not know would fail it. */
  async wholeNode(id: string, call: Call): Promise<Node | undefined> {
    await this.supportedVersion();
    const reply = await this.service.send({ method: 'GET', path: ['nodes', id] }, call);
    if (isNodeNotFound(reply, id)) return undefined;
    const node = reply.orThrow(errorOf).parse(nodeSchema);
    const spellings = [node.uuid, node.uuid.replaceAll('-', ''), node.name];
    if (spellings.some((spelling) => spelling?.toLowerCase() === id.toLowerCase())) return node;
    throw reply.callFailure('the reply is about another node');
  }

  /** Every node that this account may see. */
  async allNodes(call: Call): Promise<Node[]> {
    const children = await this.withChildren();
    const found: Node[] = [];
    for (;;) {
      const marker = found.at(-1)?.uuid;
      const query = { ...children, detail: true, limit: DETAILED_PAGE_SIZE, marker };
      const reply = await this.service.send({ method: 'GET', path: ['nodes'], query, maxBytes: MAX_PAGE_BYTES }, call);
      if (marker && isNodeNotFound(reply, marker)) {
        // It was deleted between two pages, so the node before it marks the same place.
        found.pop();
        continue;
      }
      const { nodes, next } = reply.orThrow(errorOf).parse(detailedPage);
      if (nodes.some(({ uuid }) => uuid === marker) || (next && nodes.length === 0)) {
        throw reply.callFailure('the listing does not advance from one page to the next');
      }
      found.push(...nodes);
      if (!next) return found;
    }
  }

  async childrenOf(node: Node, call: Call): Promise<Node[]> {
    if ((await this.supportedVersion()) < CHILD_NODES_VERSION) return [];
    const found = await this.nodesWhere({ parent_node: node.uuid }, call);
    return found.filter((child) => child.parent_node === node.uuid);
  }

  /** The node that is associated with this instance. Ironic allows only one. */
  async holderOf(instance: string, call: Call): Promise<Node | undefined> {
    const found = await this.nodesWhere({ ...(await this.withChildren()), instance_uuid: instance }, call);
    return found.find((node) => node.instance_uuid?.toLowerCase() === instance.toLowerCase());
  }

  /** Why the node's power and boot interfaces would refuse to work, if Ironic lets us ask. */
  async validationErrorsOf(node: Node, call: Call): Promise<string[]> {
    const reply = await this.service.send({ method: 'GET', path: ['nodes', node.uuid, 'validate'] }, call);
    if (!reply.ok) return [];
    const { power, boot } = reply.parse(validation);
    return [power, boot].flatMap((check) => (check?.result === false && check.reason ? [check.reason] : []));
  }

  async macsOf(node: Node, call: Call): Promise<string[]> {
    return macsIn(await this.listPorts({ node: node.uuid }, call), node);
  }

  /** For a report: none if Ironic does not show us ports. */
  async shownMacsOf(node: Node, call: Call): Promise<string[]> {
    const reply = await this.listPorts({ node: node.uuid }, call);
    return reply.notOffered ? [] : macsIn(reply, node);
  }

  /** The UUID of the node that has a port with this address. */
  async ownerOf(mac: string, call: Call): Promise<string | undefined> {
    const found = (await this.listPorts({ address: mac }, call)).orThrow(errorOf).parse(portList).ports;
    return found.find((port) => port.address.toLowerCase() === mac)?.node_uuid;
  }

  /** Undefined if Ironic keeps none, or does not show it to us. */
  async inventoryOf(node: Node, call: Call): Promise<Inventory | undefined> {
    if ((await this.service.microversion()) < INVENTORY_VERSION) return undefined;
    const reply = await this.service.send({ method: 'GET', path: ['nodes', node.uuid, 'inventory'] }, call);
    if (reply.notOffered) return undefined;
    return reply.orThrow(errorOf).parse(z.object({ inventory: inventorySchema.nullish() })).inventory ?? undefined;
  }

  async write(request: ServiceRequest, call: Call): Promise<Receipt> {
    const reply = await this.service.send(request, call);
    return { requestId: reply.orThrow(errorOf).requestId };
  }

  private async withChildren(): Promise<Query> {
    return (await this.supportedVersion()) >= CHILD_NODES_VERSION ? { include_children: true } : {};
  }

  /** For a filter that matches a few. None if policy forbids listing. */
  private async nodesWhere(filter: Query, call: Call): Promise<Node[]> {
    const reply = await this.service.send({ method: 'GET', path: ['nodes'], query: { ...filter, detail: true } }, call);
    return reply.status === 403 && reply.notOffered ? [] : reply.orThrow(errorOf).parse(detailedPage).nodes;
  }

  private listPorts(filter: Record<string, string>, call: Call): Promise<Reply> {
    const query = { ...filter, fields: 'uuid,address,node_uuid' };
    return this.service.send({ method: 'GET', path: ['ports'], query }, call);
  }

  /** Ironic cannot filter by UUID. Whatever a listing fails to show is read singly afterwards. */
  private async listNodes(ids: string[], maxRows: number, call: Call): Promise<Listing<Node>> {
    const fields = listedFields(await this.supportedVersion()).join(',');
    const wanted = new Set(ids);
    const rows = new Map<string, Node>();
    let marker: string | undefined;
    for (let listed = 0; listed < maxRows;) {
      const query = { fields, limit: Math.min(PAGE_SIZE, maxRows - listed), marker };
      const reply = await this.service.send({ method: 'GET', path: ['nodes'], query, maxBytes: MAX_PAGE_BYTES }, call);
      // Policy may forbid listing, and the marker's node may have been deleted.
      if (reply.status === 403 || reply.status === 404) break;
      const { nodes, next } = reply.orThrow(errorOf).parse(page);
      for (const row of nodes) {
        const node = wanted.has(row.uuid) ? nodeSchema.safeParse(row).data : undefined;
        if (node) rows.set(node.uuid, node);
      }
      if (!next || nodes.length === 0 || rows.size === wanted.size) return { rows, complete: true };
      listed += nodes.length;
      marker = nodes.at(-1)?.uuid;
    }
    return { rows, complete: false };
  }

  private async supportedVersion(): Promise<number> {
    const version = await this.service.microversion();
    if (version < OLDEST_VERSION) {
      throw new Refusal(
        'Unsupported',
        `Ironic offers API version 1.${version}, and 1.${OLDEST_VERSION} or later is needed.`,
      );
    }
    return version;
  }
}

function listedFields(version: number): string[] {
  return NODE_FIELDS.filter((field) => !ONLY_IN_WHOLE_NODE.includes(field) && (FIELD_VERSIONS[field] ?? 0) <= version);
}

function macsIn(reply: Reply, node: Node): string[] {
  const { ports } = reply.orThrow(errorOf).parse(portList);
  return ports.filter((port) => port.node_uuid === node.uuid).map((port) => port.address.toLowerCase());
}

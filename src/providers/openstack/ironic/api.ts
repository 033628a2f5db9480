import { z } from 'zod';
import { isUuid } from '../../../contract/ids';
import type { Location } from '../../../contract/results';
import type { Call, Receipt } from '../../cloud';
import { Refusal } from '../../errors';
import type { Reply } from '../../http/reply';
import { SharedReads } from '../../shared-reads';
import type { Query } from '../../http/url';
import type { Account } from '../identity';
import type { Service, ServiceRequest } from '../service';
import { errorOf, isNodeNotFound } from './errors';
import { inventorySchema, type Inventory } from './hardware';
import { NODE_FIELDS, nodeSchema, type Node } from './node';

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
const ports = z.object({ ports: z.array(z.object({ address: z.string(), node_uuid: z.string() })) });

/** Ironic's REST API: reads that return parsed rows, and writes that throw what their reply means. */
export class IronicApi {
  private readonly shared = new SharedReads<Node>({
    readOne: (id, call) => this.readNode(id, call),
    list: (ids, maxRows, call) => this.listNodes(ids, maxRows, call),
  });

  constructor(private readonly service: Service) {}

  location(call: Call): Promise<Location> {
    return this.service.location(call);
  }

  account(): Promise<Account> {
    return this.service.account();
  }

  /** By UUID or name. Undefined only on Ironic's own not-found. */
  node(id: string, call: Call): Promise<Node | undefined> {
    return isUuid(id) ? this.shared.read(id, call) : this.readNode(id, call);
  }

  /** Never from a listing, which lacks the times that show a power action. */
  wholeNode(id: string, call: Call): Promise<Node | undefined> {
    return this.readNode(id, call);
  }

  /** Every node that this account may see. */
  async allNodes(call: Call): Promise<Node[]> {
    const children = await this.withChildren(call);
    const found: Node[] = [];
    for (;;) {
      const marker = found.at(-1)?.uuid;
      const query = { ...children, detail: true, limit: DETAILED_PAGE_SIZE, marker };
      const reply = await this.send({ method: 'GET', path: ['nodes'], query, maxBytes: MAX_PAGE_BYTES }, call);
      if (marker && isNodeNotFound(reply, marker)) {
        // It was deleted between two pages, so the node before it marks the same place.
        found.pop();
        continue;
      }
      if (!reply.ok) throw errorOf(reply);
      const { nodes, next } = reply.parse(detailedPage);
      if (nodes.some(({ uuid }) => uuid === marker) || (next && nodes.length === 0)) {
        throw reply.callFailure('the listing does not advance from one page to the next');
      }
      found.push(...nodes);
      if (!next) return found;
    }
  }

  async childrenOf(node: Node, call: Call): Promise<Node[]> {
    if ((await this.supportedVersion(call)) < CHILD_NODES_VERSION) return [];
    const found = await this.nodesWhere({ parent_node: node.uuid }, call);
    return found.filter((child) => child.parent_node === node.uuid);
  }

  /** The node that is associated with this instance. Ironic allows only one. */
  async holderOf(instance: string, call: Call): Promise<Node | undefined> {
    const found = await this.nodesWhere({ ...(await this.withChildren(call)), instance_uuid: instance }, call);
    return found.find((node) => node.instance_uuid?.toLowerCase() === instance.toLowerCase());
  }

  /** Why the node's power and boot interfaces would refuse to work, if Ironic lets us ask. */
  async validationErrorsOf(node: Node, call: Call): Promise<string[]> {
    const reply = await this.send({ method: 'GET', path: ['nodes', node.uuid, 'validate'] }, call);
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
    const found = portsIn(await this.listPorts({ address: mac }, call));
    return found.find((port) => port.address.toLowerCase() === mac)?.node_uuid;
  }

  /** Undefined if Ironic keeps none, or does not show it to us. */
  async inventoryOf(node: Node, call: Call): Promise<Inventory | undefined> {
    if ((await this.service.microversion(call)) < INVENTORY_VERSION) return undefined;
    const reply = await this.send({ method: 'GET', path: ['nodes', node.uuid, 'inventory'] }, call);
    if (reply.ok) return reply.parse(z.object({ inventory: inventorySchema.nullish() })).inventory ?? undefined;
    if (reply.notOffered) return undefined;
    throw errorOf(reply);
  }

  async write(request: ServiceRequest, call: Call): Promise<Receipt> {
    const reply = await this.send(request, call);
    if (!reply.ok) throw errorOf(reply);
    return { requestId: reply.requestId };
  }

  /** For the few requests whose errors have a meaning of their own. */
  send(request: ServiceRequest, call: Call): Promise<Reply> {
    return this.service.send(request, call);
  }

  private async withChildren(call: Call): Promise<Query> {
    return (await this.supportedVersion(call)) >= CHILD_NODES_VERSION ? { include_children: true } : {};
  }

  /** For a filter that matches a few. None if policy forbids listing. */
  private async nodesWhere(filter: Query, call: Call): Promise<Node[]> {
    const reply = await this.send({ method: 'GET', path: ['nodes'], query: { ...filter, detail: true } }, call);
    if (reply.status === 403) return [];
    if (!reply.ok) throw errorOf(reply);
    return reply.parse(detailedPage).nodes;
  }

  private listPorts(filter: Record<string, string>, call: Call): Promise<Reply> {
    return this.send({ method: 'GET', path: ['ports'], query: { ...filter, fields: 'uuid,address,node_uuid' } }, call);
  }

  /** Without `fields`, as one name that this Ironic does not know would fail the read. */
  private async readNode(id: string, call: Call): Promise<Node | undefined> {
    await this.supportedVersion(call);
    const reply = await this.send({ method: 'GET', path: ['nodes', id] }, call);
    if (isNodeNotFound(reply, id)) return undefined;
    if (!reply.ok) throw errorOf(reply);
    const node = reply.parse(nodeSchema);
    const spellings = [node.uuid, node.uuid.replaceAll('-', ''), node.name];
    if (spellings.some((spelling) => spelling?.toLowerCase() === id.toLowerCase())) return node;
    throw reply.callFailure('the reply is about another node');
  }

  /** Ironic cannot filter by UUID. Whatever a listing fails to show is read singly afterwards. */
  private async listNodes(
    ids: string[],
    maxRows: number,
    call: Call,
  ): Promise<{ rows: Map<string, Node>; complete: boolean }> {
    const fields = listedFields(await this.supportedVersion(call)).join(',');
    const wanted = new Set(ids);
    const rows = new Map<string, Node>();
    let marker: string | undefined;
    for (let listed = 0; listed < maxRows;) {
      const query = { fields, limit: Math.min(PAGE_SIZE, maxRows - listed), marker };
      const reply = await this.send({ method: 'GET', path: ['nodes'], query, maxBytes: MAX_PAGE_BYTES }, call);
      // Policy may forbid listing, and the marker's node may have been deleted.
      if (reply.status === 403 || reply.status === 404) break;
      if (!reply.ok) throw errorOf(reply);
      const { nodes, next } = reply.parse(page);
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

  private async supportedVersion(call: Call): Promise<number> {
    const version = await this.service.microversion(call);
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

function portsIn(reply: Reply): z.output<typeof ports>['ports'] {
  if (!reply.ok) throw errorOf(reply);
  return reply.parse(ports).ports;
}

function macsIn(reply: Reply, node: Node): string[] {
  return portsIn(reply)
    .filter((port) => port.node_uuid === node.uuid)
    .map((port) => port.address.toLowerCase());
}

import { z } from 'zod';
import { json, param, type Reply, type Request } from '../../core';
import { isUuid, nextPageUrl, pageLimit, parseBody } from '../conventions';
import { ironicError, nodeOf, requireUnlocked } from './access';
import type { Dictionary, Port } from './node';
import type { Nodes } from './nodes';

const mac = z
  .string()
  .regex(/^[0-9a-f]{2}(:[0-9a-f]{2}){5}$/i, 'Expected a MAC address')
  .toLowerCase();
const creation = z.strictObject({
  node_uuid: z.string().refine(isUuid, 'Expected a UUID'),
  address: mac,
  uuid: z.string().refine(isUuid, 'Expected a UUID').optional(),
  pxe_enabled: z.boolean().optional(),
  extra: z.looseObject({}).optional(),
});

export class PortsApi {
  constructor(private readonly nodes: Nodes) {}

  list(request: Request, detailPath: boolean): Reply {
    const { query } = request;
    const nodeName = request.params.id ?? query.get('node') ?? query.get('node_uuid');
    const nodeId = nodeName === null ? undefined : nodeOf(request, this.nodes, nodeName).id;
    const address = parseBody(mac.nullable(), query.get('address'), ironicError);
    const detail = detailPath || query.get('detail')?.toLowerCase() === 'true';
    const fields = query.get('fields')?.split(',') ?? (detail ? undefined : ['uuid', 'address']);
    const page = this.nodes.database.ports.page({
      marker: query.get('marker'),
      limit: pageLimit(request, this.nodes.pageSize, ironicError),
      newestFirst: false,
      where: (port) => (nodeId ? port.nodeId === nodeId : address === null || port.address === address),
    });
    if (!page) throw ironicError(404, `Port ${query.get('marker')} could not be found.`);
    return json(200, {
      ports: page.rows.map((port) => view(port, fields)),
      next: page.next && nextPageUrl(request, page.next),
    });
  }

  show(request: Request): Reply {
    return json(200, view(this.portOf(request)));
  }

  create(request: Request): Reply {
    const {
      node_uuid: nodeId,
      address,
      uuid,
      pxe_enabled: pxeEnabled,
    } = parseBody(creation, request.body, ironicError);
    const { database } = this.nodes;
    if (!database.find(nodeId)) throw ironicError(400, `Node ${nodeId} could not be found.`);
    const node = nodeOf(request, this.nodes, nodeId);
    requireUnlocked(node);
    if (database.portsByAddress.has(address))
      throw ironicError(409, `A port with MAC address ${address} already exists.`);
    if (uuid && database.ports.get(uuid)) throw ironicError(409, `A port with UUID ${uuid} already exists.`);
    return json(201, view(database.insertPort(node, address, uuid, pxeEnabled)));
  }

  delete(request: Request): Reply {
    const port = this.portOf(request);
    requireUnlocked(nodeOf(request, this.nodes, port.nodeId));
    this.nodes.database.deletePort(port);
    return json(204);
  }

  private portOf(request: Request): Port {
    const port = this.nodes.database.ports.get(param(request, 'port'));
    if (!port) throw ironicError(404, `Port ${param(request, 'port')} could not be found.`);
    return port;
  }
}

function view({ id, address, nodeId, pxeEnabled }: Port, fields?: string[]): object {
  const all: Dictionary = {
    uuid: id,
    address,
    node_uuid: nodeId,
    pxe_enabled: pxeEnabled,
    extra: {},
    internal_info: {},
  };
  return { ...Object.fromEntries((fields ?? Object.keys(all)).map((field) => [field, all[field] ?? null])), links: [] };
}

import { z } from 'zod';
import { scrub } from '../../../config/redaction';
import type { Dependent, Facts, Identity } from '../../../model/stored/observation';
import { hardwareOf } from './hardware';
import { imageOf } from './image';
import { tagsOf, zoneOf } from './labels';
import { maintenanceOf } from './maintenance';
import type { Node } from './node';
import { isFailed } from './states';
import { tenancyOf } from './tenancy';

const MAX_ADDRESSES = 32;
const networks = z.array(z.object({ ip_address: z.string().nullish() })).catch([]);

export function factsOf(node: Node): Facts {
  const tenancy = tenancyOf(node);
  return {
    exists: true,
    ...identityOf(node),
    tenancy,
    stage: stageOf(node.provision_state, tenancy),
    image: imageOf(node)?.source,
    addresses: addressesOf(node),
    hardware: hardwareOf(node),
    maintenance: maintenanceOf(node) === 'operator',
    inMaintenance: node.maintenance,
  };
}

function identityOf(node: Node): Identity {
  const { traits, redacted } = node;
  return {
    id: node.uuid,
    name: redacted.includes('name') ? undefined : (node.name ?? ''),
    tags: tagsOf(node),
    tagsIncomplete: traits === undefined || redacted.includes('extra') || undefined,
    zone: zoneOf(node),
    createdAt: node.created_at,
    power: powerOf(node),
  };
}

function powerOf(node: Node): Facts['power'] {
  if (node.target_power_state) return 'changing';
  if (node.power_state === 'power on') return 'on';
  return node.power_state === 'power off' ? 'off' : 'unknown';
}

function stageOf(state: string, tenancy: string | undefined): Facts['stage'] {
  if (state === 'enroll' || state === 'verifying') return 'unverified';
  if (state === 'active') return 'provisioned';
  if (isFailed(state)) return 'failed';
  return (state === 'manageable' || state === 'available') && tenancy === undefined ? 'free' : 'busy';
}

/** Ironic knows only the static addresses that an operator gave the node. */
function addressesOf(node: Node): string[] {
  const addresses = networks.parse(node.network_data.networks).flatMap((network) => network.ip_address ?? []);
  return addresses.slice(0, MAX_ADDRESSES);
}

/** The running nodes that draw their power from this one, directly or through another. */
export async function poweredBy(parent: Node, childrenOf: (node: Node) => Node[] | Promise<Node[]>): Promise<Node[]> {
  // A map is iterated as it grows, and holds each node once even if the records form a loop.
  const family = new Map([[parent.uuid, parent]]);
  for (const node of family.values()) {
    for (const child of await childrenOf(node)) {
      if (!child.driver_info.has_dedicated_power_supply) family.set(child.uuid, child);
    }
  }
  return [...family.values()].slice(1).filter(({ power_state: power }) => power !== 'power off');
}

export function asDependents(children: Node[]): Dependent[] | undefined {
  return children.length > 0 ? children.map(({ uuid, name }) => ({ id: uuid, name: name && scrub(name) })) : undefined;
}

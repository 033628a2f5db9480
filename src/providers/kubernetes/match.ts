import { addTo } from '../../model/lists';
import type { Machine, MatchedBy } from '../../model/stored/kubernetes';
import type { Refuse } from '../../model/stored/observation';
import { isSameMachine } from '../host-names';
import { refuse } from '../next';
import type { Node } from './objects';
import { fewOf } from './obstacles';

const BARE_METAL_HOST = /^(?:metal3:\/\/|baremetalhost:\/\/\/)([^/]+)\/([^/]+)\/[^/]+$/;
/** Schemes that are known to hold a provider's own name for a machine. Others hold the Node's name, or nothing of use. */
const KNOWN_SCHEME =
  /^(openstack|scaleway|maas|equinixmetal|packet|aws|azure|gce|hcloud|digitalocean):\/\/.*[^/]$|^metal3:\/\/.+\/.+\//;
/** These end in the Node's name, or the UID of an object that no provider knows. */
const NAMES_NO_MACHINE = /^(k3s|rke2):|^metal3:\/\/[^/]*$/;

export interface NodeMatch {
  node: Node;
  by: MatchedBy;
}

/** Whether a Node's `spec.providerID` is this machine's. Undefined if it proves nothing. */
export function namesMachine(providerId: string, { id, name, tenancy }: Machine): boolean | undefined {
  if (NAMES_NO_MACHINE.test(providerId)) return undefined;
  const [, namespace, host] = BARE_METAL_HOST.exec(providerId) ?? [];
  const last = providerId.slice(providerId.lastIndexOf('/') + 1).toLowerCase();
  const isMatch = host ? name === `${namespace}~${host}` : [id, tenancy].some((each) => each?.toLowerCase() === last);
  return isMatch || (KNOWN_SCHEME.test(providerId) ? false : undefined);
}

/**
 * The machine's one Node, by the surest sign that any Node gives. The pods of a wrong Node can be listed, and look
 * like a finished drain, so any doubt is a refusal.
 */
export function matchNode(nodes: Node[], machine: Machine, nodeName?: string): NodeMatch | Refuse {
  const possible = nodes.filter(({ spec }) => namesMachine(spec.providerID, machine) !== false);
  const ownNames = [machine.name ?? [], machine.aliases ?? []].flat();
  const signs: [MatchedBy, (node: Node) => boolean | undefined][] = [
    ['providerID', ({ spec }) => namesMachine(spec.providerID, machine)],
    ['systemUUID', ({ status }) => hasUuid(machine, status.nodeInfo.systemUUID)],
    ['name', ({ metadata }) => metadata.name === machine.name?.toLowerCase()],
    ['name', ({ metadata }) => isSameMachine(metadata.name, ownNames)],
  ];
  const [by, fits] = signs.find(([, sign]) => possible.some(sign)) ?? [];
  const matches = fits ? possible.filter(fits) : [];
  const names = fewOf(matches.map(({ metadata }) => metadata.name));

  if (nodeName !== undefined) {
    const node = nodes.find(({ metadata }) => metadata.name === nodeName);
    if (!node) return refuse('NotFound', `The cluster has no Node ${nodeName}.`);
    if (!possible.includes(node)) {
      return refuse(
        'Conflict',
        `Node ${nodeName} has the providerID ${node.spec.providerID}, which is not ${machine.id}.`,
      );
    }
    if (!by || by === 'name' || matches.includes(node)) return { node, by: 'input' };
    return refuse('Conflict', `Node ${names} has the ${by} of ${machine.id}, and Node ${nodeName} does not.`);
  }
  const [node, another] = matches;
  if (!node || !by) {
    return refuse('NotFound', `No Node of the cluster has the providerID, systemUUID or name of ${machine.id}.`);
  }
  return another ? refuse('Conflict', `Several Nodes have the ${by} of ${machine.id}: ${names}.`) : { node, by };
}

/** Finds the few Nodes that `matchNode` could take for a machine, so that matching a whole cluster is not quadratic. */
export function indexOf(nodes: Node[]): (machine: Machine, nodeName?: string) => Node[] {
  const keyOf = (sign: string): string => sign.toLowerCase().split('.')[0] ?? '';
  const byKey = new Map<string, Node[]>();
  for (const node of nodes) {
    const { providerID } = node.spec;
    const [, namespace, host] = BARE_METAL_HOST.exec(providerID) ?? [];
    const provided = host ? `${namespace}~${host}` : providerID.slice(providerID.lastIndexOf('/') + 1);
    for (const sign of [node.metadata.name, provided, ...spellingsOf(node.status.nodeInfo.systemUUID)])
      addTo(byKey, keyOf(sign), node);
  }
  return ({ id, name, aliases = [], tenancy }, nodeName) => [
    ...new Set([id, name, tenancy, nodeName, ...aliases].flatMap((sign) => (sign && byKey.get(keyOf(sign))) || [])),
  ];
}

function hasUuid({ id, tenancy }: Machine, systemUuid: string): boolean {
  const spellings = spellingsOf(systemUuid);
  return [id, tenancy].some((each) => each && spellings.includes(each.toLowerCase()));
}

/** Some firmware gives the first three fields of its UUID with their bytes reversed. */
function spellingsOf(systemUuid: string): string[] {
  const fields = systemUuid.toLowerCase().split('-');
  const swapped = fields.map((field, index) => (index < 3 ? field.match(/../g)?.reverse().join('') : field));
  return [fields.join('-'), swapped.join('-')];
}

import type { LiveObservation } from '../cloud';
import { reached } from '../next';
import { ownerOf } from './node';
import { type Node, readiness } from './objects';

/** RKE spells it with no dash. */
const ROLES = ['control-plane', 'controlplane', 'master', 'etcd'].map((role) => `node-role.kubernetes.io/${role}`);

export function isControlPlane({ metadata: { labels } }: Node): boolean {
  return ROLES.some((role) => role in labels && labels[role] !== 'false');
}

/** Some clusters keep these Nodes cordoned, so only an operation's cordon counts. */
export function controlPlaneIn(nodes: Node[]): LiveObservation {
  const controlPlane = nodes.filter(isControlPlane).map((node) => {
    const { uid: id, name } = node.metadata;
    const owner = ownerOf(node, undefined);
    const why =
      readiness(node) === 'True' ? owner && `Node ${name} is cordoned by ${owner}` : `Node ${name} is not Ready`;
    return { id, name, why };
  });
  return { state: '', stamp: '', facts: { exists: true, controlPlane }, next: reached };
}

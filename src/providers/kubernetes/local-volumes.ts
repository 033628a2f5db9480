import type { Node, Pod, Requirement, Volume } from './objects';
import { claimsOf, meets } from './pods';

/** The claimed volumes whose data is on the Node's own disks, whether or not a pod uses them now. */
export function localVolumesOf(node: Node, pods: Pod[], volumes: Volume[]): Volume[] {
  const { name, labels } = node.metadata;
  const namesNode = ({ operator, values }: Requirement): boolean =>
    operator === 'In' && values.some((value) => value === name || value === labels['kubernetes.io/hostname']);

  return volumes.filter(({ spec: { claimRef, local, hostPath, nodeAffinity } }) => {
    if (!claimRef) return false;
    const neighbours = pods.filter(({ metadata }) => metadata.namespace === claimRef.namespace);
    const isScratch = ({ metadata, spec }: Pod): boolean =>
      spec.volumes.some((volume) => volume.ephemeral && `${metadata.name}-${volume.name}` === claimRef.name);
    if (neighbours.some(isScratch)) return false;
    const isOnDisk = Boolean(local ?? hostPath);
    if (!nodeAffinity) return isOnDisk && neighbours.some((pod) => claimsOf(pod).includes(claimRef.name));
    // A CSI driver of local disks, such as TopoLVM, shows only in that it ties the volume to a Node by name.
    return nodeAffinity.required.nodeSelectorTerms.some(
      ({ matchExpressions, matchFields }) =>
        matchExpressions.every((each) => meets(labels, each)) &&
        matchFields.every((each) => meets({ 'metadata.name': name }, each)) &&
        (isOnDisk || [...matchExpressions, ...matchFields].some(namesNode)),
    );
  });
}

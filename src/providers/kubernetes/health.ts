import type { Resident } from '../../model/stored/kubernetes';
import { nameOf, type Pod, readiness } from './objects';
import { belongsToNode, daemonSetOf } from './pods';

/** The Node's DaemonSet and static pods that are ready. A DaemonSet's pod may come back under another name. */
export function readyResidents(pods: Pod[]): Resident[] {
  return pods
    .filter((pod) => belongsToNode(pod) && readiness(pod) === 'True' && !pod.metadata.deletionTimestamp)
    .map((pod) => {
      const daemonSet = daemonSetOf(pod);
      return {
        id: daemonSet ? `the pod of DaemonSet ${pod.metadata.namespace}/${daemonSet}` : `static pod ${nameOf(pod)}`,
        containerId: pod.status.containerStatuses[0]?.containerID,
      };
    });
}

/** Those that are not ready again. No container outlives a boot, so a status that names the old one is stale. */
export function missingResidents(before: Resident[], pods: Pod[]): Resident[] {
  const now = readyResidents(pods);
  return before.filter(
    ({ id, containerId }) => !now.some((each) => each.id === id && (!containerId || each.containerId !== containerId)),
  );
}

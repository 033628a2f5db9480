import type { Resident } from '../../model/stored/kubernetes';
import type { Call } from '../cloud';
import type { KubernetesApi } from './api';
import { nameOf, type Pod, readiness } from './objects';
import { belongsToNode, daemonSetOf } from './pods';

const OF_DAEMON_SET = 'the pod of DaemonSet ';

/** The Node's DaemonSet and static pods that are ready. */
export function readyResidents(pods: Pod[]): Resident[] {
  return pods
    .filter((pod) => belongsToNode(pod) && readiness(pod) === 'True' && !pod.metadata.deletionTimestamp)
    .map((pod) => ({ id: residentIdOf(pod), containerId: pod.status.containerStatuses[0]?.containerID }));
}

/** Those that are not ready again. No container outlives a boot, so a status that names the old one is stale. */
export function missingResidents(before: Resident[], pods: Pod[]): Resident[] {
  const now = readyResidents(pods);
  return before.filter(
    ({ id, containerId }) => !now.some((each) => each.id === id && (!containerId || each.containerId !== containerId)),
  );
}

/** The missing ones, but for those whose DaemonSet has been deleted. */
export async function awaitedResidents(
  api: KubernetesApi,
  node: string,
  before: Resident[],
  call: Call,
): Promise<Resident[]> {
  const pods = await api.podsOn(node, call);
  const present = new Set(pods.filter(belongsToNode).map(residentIdOf));
  const awaited: Resident[] = [];
  for (const resident of missingResidents(before, pods)) {
    const { id } = resident;
    const [namespace = '', name = ''] = id.slice(OF_DAEMON_SET.length).split('/');
    const mayBeDeleted = id.startsWith(OF_DAEMON_SET) && !present.has(id);
    if (!mayBeDeleted || (await api.hasDaemonSet(namespace, name, call))) awaited.push(resident);
  }
  return awaited;
}

/** A DaemonSet's pod may come back under another name. The ledger keeps these words, so they are a stored format. */
function residentIdOf(pod: Pod): string {
  const daemonSet = daemonSetOf(pod);
  return daemonSet ? `${OF_DAEMON_SET}${pod.metadata.namespace}/${daemonSet}` : `static pod ${nameOf(pod)}`;
}

import { addTo } from '../../model/lists';
import { once } from '../../model/once';
import type { Call, Planners } from '../cloud';
import type { ClusterReads, KubernetesApi } from './api';
import { controlPlaneIn } from './control-plane';
import { found } from './find';
import { indexOf } from './match';
import type { Node, Pod } from './objects';

export function clusterSnapshot(api: KubernetesApi, cluster: string): Planners {
  const podsByNode = once(async (call: Call) => {
    const byNode = new Map<string, Pod[]>();
    for (const pod of await api.pods(call)) addTo(byNode, pod.spec.nodeName, pod);
    return byNode;
  });
  const reads: ClusterReads = {
    nodes: once((call: Call) => api.nodes(call)),
    podsOn: async (node, call) => (await podsByNode(call)).get(node) ?? [],
    budgets: once((call: Call) => api.budgets(call)),
    volumes: once((call: Call) => api.volumes(call)),
  };
  const index = once(async (call: Call) => indexOf(await reads.nodes(call)));
  return {
    nodeFound(goal, read) {
      const nodes = async (call: Call): Promise<Node[]> => (await index(call))(goal.machine, goal.nodeName);
      return found({ ...reads, nodes }, cluster, goal, read);
    },
    controlPlaneObserved: async (_, read) => controlPlaneIn(await reads.nodes(read)),
  };
}

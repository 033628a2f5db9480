import { addTo } from '../../model/lists';
import { once } from '../../model/once';
import type { Call, Planners } from '../cloud';
import type { ClusterReads, KubernetesApi } from './api';
import { found } from './find';
import type { Pod } from './objects';

export function clusterSnapshot(api: KubernetesApi): Planners {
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
  return { nodeFound: (goal, read) => found(reads, goal, read) };
}

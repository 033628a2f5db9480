import type { Goal } from '../../model/stored/goal';
import { KUBERNETES_CLOUD_PREFIX } from '../../model/stored/kubernetes';
import type { Cloud, LiveObservation, Planner, Read } from '../cloud';
import type { Provider } from '../provider';
import { KubernetesApi } from './api';
import { controlPlaneIn } from './control-plane';
import { credentialsFor } from './credentials';
import { drained } from './drain';
import { found } from './find';
import { contextNamed } from './kubeconfig';
import { cordoned, deleted, ready, uncordoned } from './node';
import { clusterSnapshot } from './snapshot';

/** Only the hook opens these clouds, so they are neither listed nor declared. */
export const findCluster: Provider['find'] = (cloudName, env) => {
  if (!cloudName.startsWith(KUBERNETES_CLOUD_PREFIX)) return undefined;
  const context = contextNamed(cloudName.slice(KUBERNETES_CLOUD_PREFIX.length), env);
  const server = new URL(context.cluster.server);
  return (kit) =>
    cluster(new KubernetesApi(server, credentialsFor(context, kit), kit), server.origin + server.pathname);
};

export function cluster(api: KubernetesApi, scope: string): Cloud {
  /** These goals follow `nodeFound`, so the cluster has answered, if only to another worker. */
  const later =
    <G extends Goal>(planner: (api: KubernetesApi, goal: G, read: Read) => Promise<LiveObservation>): Planner<G> =>
    (goal, read) => {
      api.hasAnswered = true;
      return planner(api, goal, read);
    };
  return {
    provider: 'kubernetes',
    scope,
    goals: {
      nodeFound: (goal, read) => found(api, scope, goal, read),
      nodeCordoned: later(cordoned),
      nodeDrained: later(drained),
      nodeReady: later(ready),
      nodeUncordoned: later(uncordoned),
      nodeGone: later(deleted),
      controlPlaneObserved: async (_, read) => controlPlaneIn(await api.nodes(read)),
    },
    snapshot: () => clusterSnapshot(api, scope),
    check: async (call) => `${(await api.nodes(call)).length} Nodes at ${scope}`,
  };
}

import { KUBERNETES_CLOUD_PREFIX } from '../../model/stored/kubernetes';
import type { Cloud } from '../cloud';
import type { Provider } from '../provider';
import { KubernetesApi } from './api';
import { credentialsFor } from './credentials';
import { Drain } from './drain';
import { found } from './find';
import { contextNamed } from './kubeconfig';
import { cordoned, deleted, ready, uncordoned } from './node';

/** Only the hook opens these clouds, so they are neither listed nor declared. */
export const findCluster: Provider['find'] = (cloudName, env) => {
  if (!cloudName.startsWith(KUBERNETES_CLOUD_PREFIX)) return undefined;
  const context = contextNamed(cloudName.slice(KUBERNETES_CLOUD_PREFIX.length), env);
  const server = new URL(context.cluster.server);
  return (kit) => cluster(new KubernetesApi(server, credentialsFor(context), kit), server.origin + server.pathname);
};

export function cluster(api: KubernetesApi, scope: string): Cloud {
  const drain = new Drain(api);
  return {
    provider: 'kubernetes',
    scope,
    goals: {
      nodeFound: (goal, read) => found(api, goal, read),
      nodeCordoned: (goal, read) => cordoned(api, goal, read),
      nodeDrained: (goal, read) => drain.observe(goal, read),
      nodeReady: (goal, read) => ready(api, goal, read),
      nodeUncordoned: (goal, read) => uncordoned(api, goal, read),
      nodeGone: (goal, read) => deleted(api, goal, read),
    },
    check: async (call) => `${(await api.nodes(call)).length} Nodes at ${scope}`,
  };
}

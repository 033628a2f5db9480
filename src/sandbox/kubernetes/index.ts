import { randomUUID } from 'node:crypto';
import { stringify } from 'yaml';
import { type Core, header } from '../core';
import { type Admission, routes } from './api';
import { Cluster } from './cluster';
import { SERVICE } from './model';
import { failure, statusBody } from './views';

export type { NodeSpec, WorkloadSpec } from './cluster';
export type { Budget, Node, Pod, Workload } from './model';

/** As much of Kubernetes as a drain meets. */
export class Kubernetes extends Cluster {
  url = '';
  token = 'sandbox-kubernetes-token';
  readonly webhooks = new Set<Admission>();

  /** With the one context `sandbox`. */
  kubeconfig(): string {
    const name = 'sandbox';
    return stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster: { server: this.url } }],
      users: [{ name, user: { token: this.token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    });
  }
}

export async function startKubernetes(core: Core): Promise<Kubernetes> {
  const kubernetes = new Kubernetes(core);
  const service = await core.serve({
    name: SERVICE,
    router: routes(kubernetes, kubernetes.webhooks),
    errorBody: (status, message) => statusBody(status, message),
    notFound: () => failure(404, 'the server could not find the requested resource'),
    around: async (request, next) => {
      const isKnown = header(request, 'authorization') === `Bearer ${kubernetes.token}`;
      return { ...(isKnown ? await next() : failure(401, 'Unauthorized')), headers: { 'audit-id': randomUUID() } };
    },
  });
  kubernetes.url = service.url;
  return kubernetes;
}

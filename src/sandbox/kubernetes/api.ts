import { z } from 'zod';
import { header, json, param, Refusal, type Reply, type Request, Router } from '../core';
import type { Cluster } from './cluster';
import type { Node, Pod } from './model';
import { budgetView, failure, nodeView, podView, volumeView } from './views';

/** An admission webhook for evictions. It is asked before any budget, and words that it returns are a 429. */
export type Admission = (pod: Pod) => string | undefined;

const deleteOptions = z.object({ preconditions: z.object({ uid: z.string() }).optional() }).optional();
const eviction = z.object({ metadata: z.object({ name: z.string() }), deleteOptions });
const nodePatch = z.object({
  metadata: z
    .object({ resourceVersion: z.string(), annotations: z.record(z.string(), z.string().nullable()) })
    .partial()
    .default({}),
  spec: z.object({ unschedulable: z.boolean().nullish() }).default({}),
});

export function routes(cluster: Cluster, webhooks: Set<Admission>): Router {
  const nodeIn = (request: Request): Node => cluster.nodes.get(param(request, 'id')) ?? notFound('nodes', request);
  const budgets = (): object[] => [...cluster.budgets].map((each) => budgetView(each, cluster.healthy(each.workload)));
  return new Router()
    .on('GET', '/api/v1/nodes', (request) => page(request, [...cluster.nodes.values()].map(nodeView)))
    .on('GET', '/api/v1/nodes/:id', (request) => json(200, nodeView(nodeIn(request))))
    .on('PATCH', '/api/v1/nodes/:id', (request) => patchNode(cluster, nodeIn(request), request))
    .on('DELETE', '/api/v1/nodes/:id', (request) => {
      const node = nodeIn(request);
      requireUid(node, bodyOf(request, deleteOptions));
      cluster.deleteNode(node);
      return json(200, { kind: 'Status', status: 'Success' });
    })
    .on('GET', '/api/v1/pods', (request) => {
      const node = /^spec\.nodeName=(.*)$/.exec(request.query.get('fieldSelector') ?? '')?.[1];
      const pods = node === undefined ? [...cluster.pods] : cluster.podsOn(node);
      return page(request, pods.map(podView), node !== undefined);
    })
    .on('POST', '/api/v1/namespaces/:namespace/pods/:id/eviction', (request) => evict(cluster, webhooks, request))
    .on('GET', '/apis/apps/v1/namespaces/:namespace/daemonsets/:id', (request) => {
      const { namespace, id: name } = request.params;
      const exists = [...cluster.daemonSets].some((each) => each.namespace === namespace && each.name === name);
      return exists ? json(200, { metadata: { namespace, name } }) : notFound('daemonsets', request);
    })
    .on('GET', '/api/v1/persistentvolumes', (request) => page(request, cluster.localVolumes.map(volumeView)))
    .on('GET', '/apis/policy/v1/poddisruptionbudgets', (request) => page(request, budgets()))
    .on('GET', '/apis/storage.k8s.io/v1/volumeattachments', (request) => page(request, []));
}

function patchNode(cluster: Cluster, node: Node, request: Request): Reply {
  if (!/merge-patch\+json/.test(header(request, 'content-type') ?? '')) {
    return failure(415, 'the body of the request was in an unknown format');
  }
  const { metadata, spec } = bodyOf(request, nodePatch);
  if (metadata.resourceVersion !== undefined && metadata.resourceVersion !== String(node.revision)) {
    return failure(409, `Operation cannot be fulfilled on nodes "${node.name}": the object has been modified`);
  }
  const annotations = Object.entries({ ...node.annotations, ...metadata.annotations });
  node.annotations = Object.fromEntries(annotations.filter((each): each is [string, string] => each[1] !== null));
  const manager = node.cordonedBy ?? request.query.get('fieldManager') ?? 'unknown';
  const isCordoned = spec.unschedulable === undefined ? node.cordonedBy !== undefined : spec.unschedulable;
  cluster.cordon(node, isCordoned ? manager : undefined);
  return json(200, nodeView(node));
}

function evict(cluster: Cluster, webhooks: Set<Admission>, request: Request): Reply {
  const { id, namespace } = request.params;
  const body = bodyOf(request, eviction);
  if (body.metadata.name !== id) return failure(400, 'name in URL does not match name in Eviction object');
  const pod = [...cluster.pods].find(({ name, workload }) => name === id && workload.namespace === namespace);
  if (!pod) return notFound('pods', request);
  const denial = [...webhooks].map((admit) => admit(pod)).find(Boolean);
  if (denial) return failure(429, `admission webhook "operator.sandbox.test" denied the request: ${denial}`);

  const isExempt = pod.phase !== 'Running' || pod.deletedAt !== undefined;
  const [budget, another] = isExempt ? [] : [...cluster.budgets].filter(({ workload }) => workload === pod.workload);
  if (another)
    return failure(
      500,
      'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.',
    );
  const healthy = budget ? cluster.healthy(pod.workload) : 0;
  if (budget && healthy - Number(pod.ready) < Math.max(budget.minAvailable, pod.ready ? 0 : 1)) {
    const message = `The disruption budget ${budget.name} needs ${budget.minAvailable} healthy pods and has ${healthy} currently`;
    const causes = [{ reason: 'DisruptionBudget', message }];
    return failure(429, "Cannot evict pod as it would violate the pod's disruption budget.", { causes });
  }
  requireUid(pod, body.deleteOptions);
  cluster.deletePod(pod);
  return json(201, { kind: 'Status', status: 'Success', code: 201 });
}

function page({ query }: Request, all: object[], isSelected = false): Reply {
  if (query.has('fieldSelector') && !isSelected) return failure(400, 'field label not supported');
  const start = Number(query.get('continue'));
  const end = start + (Number(query.get('limit')) || all.length);
  return json(200, {
    metadata: { continue: end < all.length ? String(end) : undefined },
    items: all.slice(start, end),
  });
}

function requireUid({ uid }: Node | Pod, options: z.output<typeof deleteOptions>): void {
  const wanted = options?.preconditions?.uid ?? uid;
  if (wanted !== uid)
    throw new Refusal(failure(409, `Precondition failed: UID in precondition: ${wanted}, UID in object meta: ${uid}`));
}

function bodyOf<Body>(request: Request, schema: z.ZodType<Body>): Body {
  const parsed = schema.safeParse(request.body);
  if (!parsed.success) throw new Refusal(failure(400, z.prettifyError(parsed.error)));
  return parsed.data;
}

function notFound(kind: string, request: Request): never {
  const name = param(request, 'id');
  throw new Refusal(failure(404, `${kind} "${name}" not found`, { name, kind }));
}

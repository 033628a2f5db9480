import type { z } from 'zod';
import type { Call, Receipt } from '../cloud';
import { CallFailure } from '../errors';
import type { HttpClient, HttpRequest } from '../http/client';
import type { Reply } from '../http/reply';
import { type Query, urlOf } from '../http/url';
import type { CloudKit } from '../provider';
import type { CredentialSource } from './credentials';
import * as objects from './objects';
import type { Attachment, Budget, Node, Pod, Volume } from './objects';

/** The name under which the API server records the fields that we write. */
export const FIELD_MANAGER = 'rackhand';
const PAGE_SIZE = 250;
const MAX_PAGE_BYTES = 32 * 2 ** 20;
const CORE = ['api', 'v1'];

export type EvictionAnswer =
  { kind: 'accepted'; requestId?: string } | { kind: 'gone' } | { kind: 'not-yet'; byBudget: boolean; why: string };

/** What finding a Node and foreseeing its drain takes. */
export type ClusterReads = Pick<KubernetesApi, 'nodes' | 'podsOn' | 'budgets' | 'volumes'>;

/** The calls of a drain. deploy/kubernetes/rbac.yaml allows exactly these. */
export class KubernetesApi {
  /** The cluster has taken these credentials before, so a 401 or 403 is waited through for a while. */
  hasAnswered = false;
  private connection?: { tls: string; http: HttpClient };

  constructor(
    private readonly server: URL,
    private readonly credentials: CredentialSource,
    private readonly kit: CloudKit,
  ) {}

  nodes(call: Call): Promise<Node[]> {
    return this.list([...CORE, 'nodes'], objects.node, call);
  }

  node(name: string, call: Call): Promise<Node | undefined> {
    return this.get([...CORE, 'nodes', name], objects.node, call);
  }

  pods(call: Call): Promise<Pod[]> {
    return this.list([...CORE, 'pods'], objects.pod, call);
  }

  podsOn(nodeName: string, call: Call): Promise<Pod[]> {
    return this.list([...CORE, 'pods'], objects.pod, call, { fieldSelector: `spec.nodeName=${nodeName}` });
  }

  async hasDaemonSet(namespace: string, name: string, call: Call): Promise<boolean> {
    const path = ['apis', 'apps', 'v1', 'namespaces', namespace, 'daemonsets', name];
    return (await this.get(path, objects.daemonSet, call)) !== undefined;
  }

  budgets(call: Call): Promise<Budget[]> {
    return this.list(['apis', 'policy', 'v1', 'poddisruptionbudgets'], objects.budget, call);
  }

  volumes(call: Call): Promise<Volume[]> {
    return this.list([...CORE, 'persistentvolumes'], objects.volume, call);
  }

  async attachmentsOn(nodeName: string, call: Call): Promise<Attachment[]> {
    const all = await this.list(['apis', 'storage.k8s.io', 'v1', 'volumeattachments'], objects.attachment, call);
    return all.filter(({ spec }) => spec.nodeName === nodeName);
  }

  async volumeOfClaim(namespace: string, name: string, call: Call): Promise<string | undefined> {
    const path = [...CORE, 'namespaces', namespace, 'persistentvolumeclaims', name];
    return (await this.get(path, objects.claim, call))?.spec.volumeName;
  }

  /** Applies only to the Node as it was read. A null removes a field. */
  patchNode({ metadata }: Node, spec: object, annotations: object, call: Call): Promise<Receipt> {
    const url = urlOf(this.server, [...CORE, 'nodes', metadata.name], { fieldManager: FIELD_MANAGER });
    const json = { metadata: { resourceVersion: metadata.resourceVersion, annotations }, spec };
    return this.write(
      { method: 'PATCH', url, json, headers: { 'content-type': 'application/merge-patch+json' } },
      call,
    );
  }

  deleteNode({ metadata: { name, uid } }: Node, call: Call): Promise<Receipt> {
    const url = urlOf(this.server, [...CORE, 'nodes', name]);
    return this.write({ method: 'DELETE', url, json: { preconditions: { uid } } }, call);
  }

  /** Without the precondition, this could hit a successor of the same name on another Node. */
  async evict({ metadata: { namespace, name, uid } }: Pod, call: Call): Promise<EvictionAnswer> {
    const url = urlOf(this.server, [...CORE, 'namespaces', namespace, 'pods', name, 'eviction']);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } };
    const json = { ...eviction, deleteOptions: { preconditions: { uid } } };
    // A budget or a webhook answers with a Status, and the server's own throttling in plain text.
    const throttles = (reply: Reply): boolean => !reply.match(objects.status);
    const reply = await this.send({ method: 'POST', url, json, throttles }, call);
    if (reply.ok) return { kind: 'accepted', requestId: reply.header('audit-id') };
    const status = reply.match(objects.status);
    if (reply.status === 404 && status) return { kind: 'gone' };
    const error = this.errorOf(reply);
    if (!status || !(error instanceof CallFailure) || error.options.lasting) throw error;
    const byBudget =
      hasCause(reply, 'DisruptionBudget') || status.message.includes('more than one PodDisruptionBudget');
    return { kind: 'not-yet', byBudget, why: error.message };
  }

  /** Undefined only on the API's own not-found for that name. */
  private async get<Value>(path: string[], schema: z.ZodType<Value>, call: Call): Promise<Value | undefined> {
    const reply = await this.send({ method: 'GET', url: urlOf(this.server, path) }, call);
    if (reply.ok) return reply.parse(schema);
    if (reply.status === 404 && reply.match(objects.status)?.details?.name === path.at(-1)) return undefined;
    throw this.errorOf(reply);
  }

  private async list<Item>(path: string[], item: z.ZodType<Item>, call: Call, query: Query = {}): Promise<Item[]> {
    const items: Item[] = [];
    let next: string | undefined;
    do {
      const url = urlOf(this.server, path, { ...query, limit: PAGE_SIZE, continue: next });
      const reply = await this.send({ method: 'GET', url, maxBytes: MAX_PAGE_BYTES }, call);
      if (!reply.ok) throw this.errorOf(reply);
      const page = reply.parse(objects.pageOf(item));
      items.push(...page.items);
      next = page.metadata.continue;
    } while (next);
    return items;
  }

  private async write(request: Request, call: Call): Promise<Receipt> {
    const reply = await this.send(request, call);
    if (!reply.ok) throw this.errorOf(reply);
    return { requestId: reply.header('audit-id') };
  }

  private async send(request: Request, call: Call): Promise<Reply> {
    const credentials = await this.credentials.current();
    const { headers, tls, proxy } = credentials;
    // A renewed certificate needs new connections.
    if (this.connection?.tls !== JSON.stringify(tls)) {
      const caSetting = "the kubeconfig's certificate-authority";
      this.connection = {
        tls: JSON.stringify(tls),
        http: this.kit.http({ service: 'Kubernetes', tls, proxy, caSetting }),
      };
    }
    const reply = await this.connection.http.send({ ...request, headers: { ...headers, ...request.headers } }, call);
    if (reply.ok) this.hasAnswered = true;
    if (reply.status === 401) this.credentials.discard(credentials);
    return reply;
  }

  private errorOf(reply: Reply): Error {
    const status = reply.match(objects.status);
    const causes = status?.details?.causes ?? [];
    const words = status && [status.message, ...causes.map(({ message }) => message)].join(' ');
    // The object has changed or is about to go, or a listing has expired. The next observation says what is due.
    if ([409, 410].includes(reply.status) || hasCause(reply, 'NamespaceTerminating')) return reply.busy(words);
    // An API server that is starting knows nobody's rights yet, and a token may have run out early.
    const mayPass = this.hasAnswered && [401, 403].includes(reply.status);
    return mayPass ? new CallFailure(reply.describe(words), { harmless: true, lasting: true }) : reply.error(words);
  }
}

type Request = HttpRequest & { headers?: Record<string, string> };

function hasCause(reply: Reply, cause: string): boolean {
  return reply.match(objects.status)?.details?.causes.some(({ reason }) => reason === cause) ?? false;
}

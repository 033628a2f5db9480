// Plain JavaScript, as the benchmark uses it too.
const { randomUUID } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { createInterface } = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');
const { Agent, request } = require('undici');
const { parse } = require('yaml');

const POOL = 'lab/pool';
const START_MS = 'lab/start-ms';
const FINISHES = 'lab/finishes';
const paths = {
  Deployment: 'apis/apps/v1',
  DaemonSet: 'apis/apps/v1',
  StatefulSet: 'apis/apps/v1',
  PodDisruptionBudget: 'apis/policy/v1',
  VolumeAttachment: 'apis/storage.k8s.io/v1',
};
const clusterWide = ['Namespace', 'Node', 'PersistentVolume', 'VolumeAttachment'];

const isReady = (pod) =>
  !pod.metadata.deletionTimestamp &&
  pod.status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

/** The lab's administrator, and a stand-in for every kubelet: it starts bound pods, and removes deleted ones. */
class Cluster {
  /** By UID, as last seen. */
  pods = new Map();
  /** Called after each change to a pod. */
  watchers = new Set();
  /** The Nodes whose kubelet does nothing. */
  silent = new Set();

  /** `folder` is the lab's `LAB_KUBE_DIR`. */
  constructor(folder) {
    if (!folder) throw new Error('No Kubernetes lab is up. Use `npm run test:kubernetes`, which starts one.');
    this.folder = folder;
    this.workerKubeconfig = join(folder, 'worker-kubeconfig');
    const { clusters, users } = parse(readFileSync(join(folder, 'kubeconfig'), 'utf8'));
    this.server = clusters[0].cluster.server;
    this.token = users[0].user.token;
    this.ca = readFileSync(join(folder, 'cert.pem'), 'utf8');
    this.dispatcher = new Agent({ connect: { ca: this.ca }, bodyTimeout: 0 });
  }

  async open() {
    const { body } = await this.send('GET', 'api/v1/pods?watch=1&resourceVersion=0');
    createInterface({ input: body })
      .on('line', (line) => this.#onPod(JSON.parse(line)))
      .on('error', () => {});
    return this;
  }

  close() {
    return this.dispatcher.destroy();
  }

  /** Undefined for a 404. */
  async call(method, path, json) {
    const { statusCode, body } = await this.send(method, path, json);
    const reply = await body.json();
    if (statusCode === 404 && method !== 'POST') return undefined;
    if (statusCode >= 300) throw new Error(`${method} ${path}: ${statusCode} ${reply.message}`);
    return reply;
  }

  /** A namespace, whose pods run only on the Nodes that are added to it. */
  async addPool() {
    const pool = new Pool(this, `pool-${randomUUID().slice(0, 8)}`);
    await pool.create('Namespace', pool.name);
    return pool;
  }

  /** What the worker's account has asked, from the API server's own audit log. */
  requests() {
    const lines = readFileSync(join(this.folder, 'audit.jsonl'), 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => {
      const { verb, objectRef = {}, responseStatus, auditID } = JSON.parse(line);
      const { resource, subresource, namespace, name } = objectRef;
      return { verb, resource: subresource ?? resource, namespace, name, status: responseStatus.code, auditID };
    });
  }

  send(method, path, json, more = {}) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': type, ...more };
    return request(`${this.server}/${path}`, {
      method,
      headers,
      body: JSON.stringify(json),
      dispatcher: this.dispatcher,
    });
  }

  #onPod({ type, object: pod }) {
    if (type === 'ERROR') throw new Error(`The watch of the pods failed: ${pod.message}`);
    const { uid, deletionTimestamp } = pod.metadata;
    const before = this.pods.get(uid);
    if (type === 'DELETED') this.pods.delete(uid);
    else this.pods.set(uid, pod);
    for (const watcher of this.watchers) watcher();
    if (type === 'DELETED' || !pod.spec.nodeName || this.silent.has(pod.spec.nodeName)) return;
    const path = `api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}`;
    const start = async () => {
      await sleep(Number(pod.metadata.annotations?.[START_MS] ?? 0));
      const running = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
      const status = pod.metadata.annotations?.[FINISHES] ? { phase: 'Succeeded' } : running;
      await this.call('PATCH', `${path}/status`, { metadata: { uid }, status });
    };
    const remove = () => this.call('DELETE', path, { gracePeriodSeconds: 0, preconditions: { uid } });
    // These fail only if the pod has been replaced, or the lab is closing.
    if (deletionTimestamp && !before?.metadata.deletionTimestamp) remove().catch(() => {});
    else if (!before?.spec.nodeName && pod.status.phase === 'Pending') start().catch(() => {});
  }
}

class Pool {
  constructor(cluster, name) {
    Object.assign(this, { cluster, name });
  }

  pathOf(kind, name = '') {
    const namespace = clusterWide.includes(kind) ? '' : `/namespaces/${this.name}`;
    return `${paths[kind] ?? 'api/v1'}${namespace}/${kind.toLowerCase()}s${name && `/${name}`}`;
  }

  create(kind, name, spec, metadata = {}) {
    return this.cluster.call('POST', this.pathOf(kind), { metadata: { name, ...metadata }, spec });
  }

  get(kind, name) {
    return this.cluster.call('GET', this.pathOf(kind, name));
  }

  patch(kind, name, change) {
    return this.cluster.call('PATCH', this.pathOf(kind, name), change);
  }

  delete(kind, name) {
    return this.cluster.call('DELETE', this.pathOf(kind, name));
  }

  /** Returns its name. */
  async addNode(providerID, name = `${this.name}-${randomUUID().slice(0, 8)}`) {
    await this.create('Node', name, { providerID }, { labels: { [POOL]: this.name, 'kubernetes.io/hostname': name } });
    await this.boot(name);
    // The controller would take some seconds to lift `not-ready`.
    await this.patch('Node', name, { spec: { taints: null } });
    return name;
  }

  /** What a kubelet reports after a boot. */
  boot(node, ready = 'True') {
    const capacity = { cpu: '64', memory: '256Gi', pods: '500' };
    return this.report(node, ready, { capacity, allocatable: capacity, nodeInfo: { bootID: randomUUID() } });
  }

  report(node, ready, more = {}) {
    const conditions = [{ type: 'Ready', status: ready, lastHeartbeatTime: new Date().toISOString() }];
    return this.patch('Node', `${node}/status`, { status: { conditions, ...more } });
  }

  podSpec(more = {}) {
    return { nodeSelector: { [POOL]: this.name }, containers: [{ name: 'app', image: 'none' }], ...more };
  }

  /** Returns once its pods, which have the label `app: NAME`, are ready. */
  async addWorkload(name, { kind = 'Deployment', replicas = 1, startMs = 0, spec, metadata } = {}) {
    const labels = { app: name };
    const template = {
      metadata: { labels, annotations: { [START_MS]: String(startMs) }, ...metadata },
      spec: this.podSpec(spec),
    };
    await this.create(kind, name, { selector: { matchLabels: labels }, template, replicas });
    await until(`the pods of ${name}`, () => this.readyPods(name).length >= replicas);
  }

  /** Pods that are bound to the Node from the start, and that nothing replaces. Returns once they run, or have finished. */
  async addPods(app, count, nodeName, { finished = false } = {}) {
    const { uid } = (await this.get('Namespace', this.name)).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: this.name, uid, controller: true }];
    const metadata = { labels: { app }, annotations: finished ? { [FINISHES]: 'true' } : {}, ownerReferences };
    for (let index = 0; index < count; index++)
      await this.create('Pod', `${app}-${index}`, this.podSpec({ nodeName }), metadata);
    const started = ({ metadata, status }) => metadata.labels?.app === app && status.phase !== 'Pending';
    await until(`the pods of ${app}`, () => this.pods(nodeName).filter(started).length === count);
  }

  /** Returns once the controller has counted the pods. */
  async addBudget(name, app, limit) {
    await this.create('PodDisruptionBudget', name, { selector: { matchLabels: { app } }, ...limit });
    await until(`budget ${name}`, async () => {
      const { status } = await this.get('PodDisruptionBudget', name);
      return status.observedGeneration === 1 && status.currentHealthy === this.readyPods(app).length;
    });
  }

  pods(node) {
    const inPool = [...this.cluster.pods.values()].filter(({ metadata }) => metadata.namespace === this.name);
    return inPool.filter(({ spec }) => node === undefined || spec.nodeName === node);
  }

  readyPods(app) {
    return this.pods().filter((pod) => pod.metadata.labels?.app === app && isReady(pod));
  }

  /** The worker's writes to this pool's Nodes and pods, as `verb resource status`. */
  writes() {
    return this.cluster
      .requests()
      .filter(
        ({ verb, namespace, name }) => !['get', 'list'].includes(verb) && (namespace ?? name).startsWith(this.name),
      )
      .map(({ verb, resource, status }) => `${verb} ${resource} ${status}`);
  }
}

async function until(what, test) {
  for (const giveUpAt = Date.now() + 90_000; !(await test()); await sleep(100)) {
    if (Date.now() > giveUpAt) throw new Error(`Gave up waiting for ${what}`);
  }
}

module.exports = { Cluster };

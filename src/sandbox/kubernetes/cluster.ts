import { randomUUID } from 'node:crypto';
import type { ChangeRecord, Core } from '../core';
import { type Budget, type LocalVolume, type Node, type Pod, SERVICE, type Workload } from './model';

const GRACE_MS = 30_000;

export type NodeSpec = Partial<Omit<Node, 'uid' | 'revision'>>;
export type WorkloadSpec = Partial<Workload> & Pick<Workload, 'name'> & { phase?: 'Succeeded' };

/** The objects, and the work of the controllers, the scheduler and the kubelets. Set the objects' fields directly. */
export class Cluster {
  readonly nodes = new Map<string, Node>();
  readonly pods = new Set<Pod>();
  readonly daemonSets = new Set<Workload>();
  readonly budgets = new Set<Budget>();
  readonly localVolumes: LocalVolume[] = [];

  constructor(private readonly core: Core) {
    core.journal.listen((record) => record.kind === 'change' && this.follow(record));
  }

  addNode(spec: NodeSpec = {}): Node {
    const uid = randomUUID();
    const { name = `node-${uid.slice(0, 8)}`, machineId } = spec;
    const node: Node = {
      pool: 'default',
      providerID: machineId ? `openstack:///${machineId}` : '',
      systemUUID: randomUUID(),
      bootID: randomUUID(),
      ready: 'True',
      boots: true,
      labels: { 'kubernetes.io/hostname': name },
      annotations: {},
      ...spec,
      name,
      uid,
      revision: 1,
    };
    this.nodes.set(name, node);
    for (const workload of this.daemonSets)
      if (workload.namespace === node.pool) this.start(this.addPod(workload, name));
    this.schedule();
    return node;
  }

  /** Its pods are ready at once. A DaemonSet gets one on each Node of its pool, and a static pod on each that it has now. */
  addWorkload({ phase, ...spec }: WorkloadSpec): Workload {
    const defaults = { namespace: 'default', replicas: 1, getsReady: true, held: false, toleratesCordon: false };
    const workload: Workload = { kind: 'ReplicaSet', volumes: [], ...defaults, ...spec };
    if (workload.kind === 'DaemonSet') this.daemonSets.add(workload);
    const pool = [...this.nodes.values()].filter((node) => node.pool === workload.namespace);
    const count = workload.kind === 'DaemonSet' || workload.kind === 'Static' ? pool.length : workload.replicas;
    for (let index = 0; index < count; index++) {
      const pod = this.addPod(workload, pool[index % pool.length]?.name);
      if (phase) pod.phase = phase;
      else if (pod.node) this.start(pod);
    }
    return workload;
  }

  deleteDaemonSet(workload: Workload): void {
    this.daemonSets.delete(workload);
    for (const pod of this.pods) if (pod.workload === workload) this.remove(pod);
  }

  addBudget(name: string, workload: Workload, minAvailable: number): Budget {
    const budget = { name, uid: randomUUID(), workload, minAvailable };
    this.budgets.add(budget);
    return budget;
  }

  podsOn(node: string): Pod[] {
    return [...this.pods].filter((pod) => pod.node === node);
  }

  healthy(workload: Workload): number {
    return [...this.pods].filter((pod) => pod.workload === workload && pod.ready && !pod.deletedAt).length;
  }

  /** A ReplicaSet replaces it at once, and its kubelet takes a moment to end it. */
  deletePod(pod: Pod): void {
    if (pod.deletedAt) return;
    const runs = pod.node !== undefined && pod.phase !== 'Succeeded';
    pod.deletedAt = Date.now() + (runs ? GRACE_MS : 0);
    if (runs) this.later(() => this.nodes.get(pod.node ?? '')?.ready !== 'Unknown' && this.remove(pod));
    else this.remove(pod);
    if (pod.workload.kind === 'ReplicaSet') this.addPod(pod.workload);
    this.schedule();
  }

  /** Lets go of the pods that its finalizer holds. */
  release(workload: Workload): void {
    workload.held = false;
    for (const pod of this.pods) if (pod.workload === workload && pod.deletedAt) this.remove(pod);
  }

  deleteNode(node: Node): void {
    this.nodes.delete(node.name);
    for (const pod of this.podsOn(node.name)) {
      this.deletePod(pod);
      this.remove(pod);
    }
  }

  cordon(node: Node, manager: string | undefined): void {
    const [from, to] = [node.cordonedBy, manager].map((by) => (by ? 'cordoned' : 'schedulable')) as [string, string];
    this.core.journal.recordChange({ service: SERVICE, resource: node.name, from, to, cause: manager ?? 'uncordon' });
    node.cordonedBy = manager;
    node.revision++;
    this.schedule();
  }

  /** The kubelet reports the Node first, so for a moment its pods still show what they were before the boot. */
  boot(node: Node): void {
    Object.assign(node, { bootID: randomUUID(), ready: 'True', revision: node.revision + 1 });
    this.later(() => {
      for (const pod of this.podsOn(node.name)) {
        if (pod.deletedAt) this.remove(pod);
        else if (pod.phase !== 'Succeeded') this.start(pod);
      }
      this.schedule();
    });
  }

  /** Scaleway's power is its state. */
  private follow({ service, resource, field, to }: ChangeRecord): void {
    const isPower = field === 'power' || (field === 'state' && (service === 'scaleway' || to === null));
    const node = isPower && [...this.nodes.values()].find(({ machineId }) => machineId === resource);
    if (!node) return;
    if (!['on', 'running'].includes(to ?? '')) Object.assign(node, { ready: 'Unknown', revision: node.revision + 1 });
    else this.later(() => node.boots && this.boot(node));
  }

  private addPod(workload: Workload, node?: string): Pod {
    const uid = randomUUID();
    const name = `${workload.name}-${workload.kind === 'Static' ? node : uid.slice(0, 8)}`;
    const pod: Pod = { name, uid, workload, node, createdAt: Date.now(), phase: 'Pending', ready: false };
    this.pods.add(pod);
    return pod;
  }

  private schedule(): void {
    for (const pod of this.pods) {
      if (pod.node) continue;
      const { namespace, toleratesCordon } = pod.workload;
      const fits = ({ pool, ready, cordonedBy }: Node): boolean =>
        pool === namespace && ready === 'True' && (!cordonedBy || toleratesCordon);
      const load = ({ name }: Node): number => this.podsOn(name).length;
      pod.node = [...this.nodes.values()].filter(fits).sort((a, b) => load(a) - load(b))[0]?.name;
      if (pod.node) this.later(() => this.start(pod));
    }
  }

  private start(pod: Pod): void {
    Object.assign(pod, {
      phase: 'Running',
      ready: pod.workload.getsReady,
      containerId: `containerd://${randomUUID()}`,
    });
  }

  private remove(pod: Pod): void {
    if (!pod.workload.held) this.pods.delete(pod);
  }

  private later(work: () => unknown): void {
    this.core.scheduler.after(this.core.delayMs, work);
  }
}

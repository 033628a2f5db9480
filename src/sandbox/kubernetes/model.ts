export const SERVICE = 'kubernetes';

export type Readiness = 'True' | 'False' | 'Unknown';

export interface Node {
  readonly name: string;
  readonly uid: string;
  /** The sandbox's server or host, whose power it follows. */
  readonly machineId?: string;
  /** Pods run only on Nodes of their own namespace's pool, so that tests can share a cluster. */
  readonly pool: string;
  providerID: string;
  systemUUID: string;
  bootID: string;
  ready: Readiness;
  /** Unset, its kubelet stays silent after the machine's next boot. */
  boots: boolean;
  /** The field manager that set `unschedulable`, while it is set. */
  cordonedBy?: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  revision: number;
}

export interface Workload {
  readonly name: string;
  readonly namespace: string;
  /** A `Pod` has no controller, and a `Static` one is a kubelet's own. */
  readonly kind: 'ReplicaSet' | 'Job' | 'DaemonSet' | 'Static' | 'Pod';
  readonly replicas: number;
  /** Unset, its pods run and never get ready. */
  getsReady: boolean;
  /** A finalizer keeps its deleted pods. */
  held: boolean;
  toleratesCordon: boolean;
  /** As in a pod's `spec.volumes`. */
  volumes: object[];
}

export interface Pod {
  readonly name: string;
  readonly uid: string;
  readonly workload: Workload;
  readonly createdAt: number;
  node?: string;
  phase: 'Pending' | 'Running' | 'Succeeded';
  ready: boolean;
  containerId?: string;
  /** The end of its grace period. */
  deletedAt?: number;
}

export interface Budget {
  readonly name: string;
  readonly uid: string;
  readonly workload: Workload;
  minAvailable: number;
}

/** A claimed PersistentVolume on a Node's own disk. */
export interface LocalVolume {
  name: string;
  namespace: string;
  claim: string;
  node: string;
}

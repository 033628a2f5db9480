/** A context of the worker's kubeconfig is opened as the cloud `kubernetes:CONTEXT`. */
export const KUBERNETES_CLOUD_PREFIX = 'kubernetes:';

export type NodeGoal =
  NodeFound | NodeCordoned | NodeDrained | NodeReady | NodeUncordoned | NodeGone | ControlPlaneObserved;

/** `id` is its UID: another Node may come to have the name. */
export interface NodeRef {
  name: string;
  id: string;
}

export interface DrainRules {
  evictUnmanagedPods?: boolean;
  deleteEmptyDirData?: boolean;
  leaveTolerantPods?: boolean;
  /** The machine's disks are to go, and the caller has not given up its local volumes. */
  keepLocalData?: boolean;
}

/** `input` is the hook's `node`. */
export type MatchedBy = 'providerID' | 'systemUUID' | 'name' | 'input';

/** A DaemonSet's or static pod that was ready. */
export interface Resident {
  /** Words that name it, and its successor too. */
  id: string;
  containerId?: string;
}

interface InNamespace {
  /** The Temporal namespace of the workflow that asks. A cordon from another is somebody else's. */
  namespace?: string;
}

export interface Machine {
  id: string;
  name?: string;
  aliases?: string[];
  /** Of a host that Nova has deployed, this is the server that the Node knows. */
  tenancy?: string;
}

/** Exactly one Node is this machine's, or else it is refused. It never has a step. */
export interface NodeFound extends InNamespace {
  kind: 'nodeFound';
  machine: Machine;
  /** The caller's word for which it is. */
  nodeName?: string;
  /** Having none is no refusal. */
  mayBeMissing?: boolean;
  /** It is to be drained, so whatever would make that fail refuses this goal. */
  drain?: DrainRules;
  /** Only the Node itself is read. */
  withoutPods?: boolean;
}

/** The Node is cordoned: in the name of the workflow `owner`, unless somebody else's cordon is there. */
export interface NodeCordoned extends InNamespace {
  kind: 'nodeCordoned';
  node: NodeRef;
  owner: string;
  /** A closed workflow, whose cordon becomes `owner`'s. */
  takeOverFrom?: string;
}

/** The Node is still cordoned, and the pods that can move have left it, with their volumes. */
export interface NodeDrained {
  kind: 'nodeDrained';
  node: NodeRef;
  rules: DrainRules;
  /** How many pods there were to evict, which bounds the evictions of those that keep arriving. */
  pods: number;
  /** The UIDs of those that tolerate a cordon. A later one stays, unless a budget covers it. */
  tolerantIds?: string[];
}

/** The Node of this name is `Ready`, whatever its UID. */
export interface NodeReady {
  kind: 'nodeReady';
  node: NodeRef;
  /** It must report another boot ID than this. */
  oldBootId?: string;
  /** These must be ready again, since that boot. */
  residents?: Resident[];
}

/** The Node has no cordon of `owner`'s. */
export interface NodeUncordoned extends InNamespace {
  kind: 'nodeUncordoned';
  node: NodeRef;
  owner: string;
}

/** The Node is deleted, unless the machine has been installed anew and has already joined the cluster under it. */
export interface NodeGone {
  kind: 'nodeGone';
  node: NodeRef;
  oldBootId: string;
}

/** Reached at once. `facts.controlPlane` has the Nodes that are labelled as control plane or etcd. */
export interface ControlPlaneObserved {
  kind: 'controlPlaneObserved';
}

export interface ControlPlaneNode extends NodeRef {
  /** Why it is unavailable, if it is. */
  why?: string;
}

export interface ControlPlaneLimit {
  type: 'control-plane';
  /** The API server's address. */
  cluster: string;
  /** The rest is about the one machine that the limit was found for. */
  context: string;
  node: NodeRef;
  isOff?: boolean;
}

export interface NodeFacts {
  bootId: string;
  cordoned: boolean;
  /** The workflow that made the cordon, if one did. */
  cordonedBy?: string;
  /** For `nodeFound` with `drain`: how many pods would be evicted. */
  pods?: number;
  /** The first of those. */
  podNames?: string[];
  /** Likewise: the pods that tolerate a cordon, and those that a budget holds back now, in words. */
  tolerant?: string[];
  blocked?: string[];
  tolerantIds?: string[];
  /** For `nodeFound` and `nodeDrained`. */
  residents?: Resident[];
  /** For `nodeFound`. */
  matchedBy?: MatchedBy;
  /** For `nodeFound`, if the Node is of the control plane: the API server's address. */
  controlPlaneOf?: string;
}

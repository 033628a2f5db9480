import { STATUS_CODES } from 'node:http';
import { json, type Reply } from '../core';
import type { Budget, LocalVolume, Node, Pod } from './model';

const time = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');
const CREATED = time(0);

export function statusBody(code: number, message: string, details?: object): object {
  // Kubernetes has no reason for an error of its own.
  const reason = code === 500 ? undefined : STATUS_CODES[code]?.replaceAll(' ', '');
  return { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, details, code };
}

export function failure(code: number, message: string, details?: object): Reply {
  return json(code, statusBody(code, message, details));
}

export function nodeView(node: Node): object {
  const { name, uid, labels, annotations, cordonedBy: manager, providerID, bootID, systemUUID } = node;
  const managedFields = manager && [{ manager, fieldsV1: { 'f:spec': { 'f:unschedulable': {} } } }];
  return {
    metadata: {
      name,
      uid,
      resourceVersion: String(node.revision),
      creationTimestamp: CREATED,
      labels,
      annotations,
      managedFields,
    },
    spec: { providerID: providerID || undefined, unschedulable: manager ? true : undefined },
    status: { conditions: [{ type: 'Ready', status: node.ready }], nodeInfo: { bootID, systemUUID } },
  };
}

export function podView({ name, uid, workload, node, phase, ready, containerId, createdAt, deletedAt }: Pod): object {
  const { kind, namespace } = workload;
  const owner =
    kind === 'Static'
      ? { apiVersion: 'v1', kind: 'Node', name: node }
      : { apiVersion: kind === 'Job' ? 'batch/v1' : 'apps/v1', kind, name: workload.name };
  return {
    metadata: {
      name,
      namespace,
      uid,
      resourceVersion: '1',
      creationTimestamp: time(createdAt),
      deletionTimestamp: deletedAt && time(deletedAt),
      labels: { app: workload.name },
      annotations: kind === 'Static' ? { 'kubernetes.io/config.mirror': uid } : undefined,
      ownerReferences: kind === 'Pod' ? undefined : [{ ...owner, controller: true }],
    },
    spec: {
      nodeName: node,
      volumes: workload.volumes,
      tolerations: workload.toleratesCordon ? [{ operator: 'Exists' }] : [],
    },
    status: {
      phase,
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: containerId && [{ containerID: containerId }],
    },
  };
}

export function budgetView({ name, uid, workload, minAvailable }: Budget, currentHealthy: number): object {
  const disruptionsAllowed = Math.max(0, currentHealthy - minAvailable);
  return {
    metadata: {
      name,
      namespace: workload.namespace,
      uid,
      resourceVersion: '1',
      generation: 1,
      creationTimestamp: CREATED,
    },
    spec: { minAvailable, selector: { matchLabels: { app: workload.name } } },
    status: { observedGeneration: 1, currentHealthy, desiredHealthy: minAvailable, disruptionsAllowed },
  };
}

export function volumeView({ name, namespace, claim, node }: LocalVolume): object {
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
  return {
    metadata: { name },
    spec: {
      local: { path: `/mnt/${name}` },
      claimRef: { namespace, name: claim },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
}

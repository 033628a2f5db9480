import { KUBERNETES_CLOUD_PREFIX } from '../../model/stored/kubernetes';
import { defineHook } from '../definition';

export const kubernetes = defineHook({
  schema: ({ z, label, flag, timeout }) =>
    z.strictObject({
      type: z.literal('kubernetes'),
      context: label.describe("A context of the worker's kubeconfig, or `in-cluster`"),
      node: label
        .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be a Node's name, in lower case")
        .optional()
        .describe("The Node's name. Left out, it is found by `providerID`, `systemUUID` or the machine's name"),
      evictUnmanagedPods: flag('Evict pods that no controller will replace'),
      deleteEmptyDirData: flag('Evict pods with an `emptyDir`, whose data is lost'),
      deleteLocalData: flag('Delete or wipe a machine that holds a claimed local volume, whose data is lost'),
      leaveTolerantPods: flag('Let pods that tolerate a cordon go down with the machine'),
      timeout,
    }),
  title: ({ context }) => `kubernetes ${context}`,
  validate: ({ context }, clouds) => clouds.get(KUBERNETES_CLOUD_PREFIX + context),
  suitsVolumes: false,
  hasLimit: true,
  machineFields: ['node'],
  async whyUnavailable({ context, node: nodeName }, machine, read, asker) {
    const goal = { kind: 'nodeFound', machine, nodeName, mayBeMissing: true, withoutPods: true } as const;
    const { state, facts } = await read(KUBERNETES_CLOUD_PREFIX + context, goal);
    if (!facts.node) return undefined;
    if (!state.startsWith('Ready')) return `Node ${facts.name} is not Ready`;
    const { cordoned, cordonedBy } = facts.node;
    if (asker && cordonedBy === asker.workflowId) return undefined;
    return cordoned ? `Node ${facts.name} is cordoned${cordonedBy ? ` by ${cordonedBy}` : ''}` : undefined;
  },
  async isLifted({ context }, name, read) {
    const { next, facts } = await read(KUBERNETES_CLOUD_PREFIX + context, {
      kind: 'nodeReady',
      node: { name, id: '' },
    });
    return next.kind === 'reached' && facts.node?.cordoned === false;
  },
});

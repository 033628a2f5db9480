import { z } from 'zod';

// Only what a drain reads of each kind of object.

const list = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const strings = z.record(z.string(), z.string()).default({});
const conditions = list(z.object({ type: z.string(), status: z.string() }));

const metadata = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().default(0),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: strings,
  annotations: strings,
  finalizers: list(z.string()),
  ownerReferences: list(
    z.object({
      apiVersion: z.string(),
      kind: z.string(),
      name: z.string().default(''),
      controller: z.boolean().optional(),
    }),
  ),
});

const managedField = z.object({
  manager: z.string().optional(),
  fieldsV1: z.object({ 'f:spec': z.object({ 'f:unschedulable': z.object({}).optional() }).optional() }).optional(),
});

export const node = z.object({
  metadata: metadata.extend({ managedFields: list(managedField) }),
  spec: z.object({ providerID: z.string().default(''), unschedulable: z.boolean().default(false) }),
  status: z.object({
    conditions,
    nodeInfo: z.object({ bootID: z.string().default(''), systemUUID: z.string().default('') }).prefault({}),
  }),
});

export const pod = z.object({
  metadata,
  spec: z.object({
    nodeName: z.string().default(''),
    tolerations: list(z.object({ key: z.string(), operator: z.string(), effect: z.string() }).partial()),
    volumes: list(
      z.object({
        name: z.string(),
        emptyDir: z.object({}).optional(),
        ephemeral: z.object({}).optional(),
        persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
      }),
    ),
  }),
  status: z.object({
    phase: z.string().default(''),
    conditions,
    containerStatuses: list(z.object({ containerID: z.string().optional() })),
  }),
});

const requirement = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']),
  values: list(z.string()),
});

export const budget = z.object({
  metadata,
  spec: z.object({
    selector: z.object({ matchLabels: strings, matchExpressions: list(requirement) }).nullish(),
    unhealthyPodEvictionPolicy: z.string().optional(),
  }),
  status: z.object({
    observedGeneration: z.number().default(0),
    disruptionsAllowed: z.number(),
    currentHealthy: z.number(),
    desiredHealthy: z.number(),
  }),
});

export const attachment = z.object({
  spec: z.object({ nodeName: z.string(), source: z.object({ persistentVolumeName: z.string().optional() }) }),
});

const nodeSelectorTerm = z.object({ matchExpressions: list(requirement), matchFields: list(requirement) });

/** A PersistentVolume. */
export const volume = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    claimRef: z.object({ namespace: z.string().default(''), name: z.string().default('') }).optional(),
    local: z.object({}).optional(),
    hostPath: z.object({}).optional(),
    nodeAffinity: z
      .object({ required: z.object({ nodeSelectorTerms: list(nodeSelectorTerm) }).prefault({ nodeSelectorTerms: [] }) })
      .optional(),
  }),
});

export const daemonSet = z.object({ metadata: z.object({ name: z.string() }) });

export const claim = z.object({ spec: z.object({ volumeName: z.string().optional() }) });

export const pageOf = <Item extends z.ZodType>(
  item: Item,
): z.ZodType<{ items: z.output<Item>[]; metadata: { continue?: string } }> =>
  z.object({ items: z.array(item), metadata: z.object({ continue: z.string().optional() }) });

/** The API's own error format. */
export const status = z.object({
  kind: z.literal('Status'),
  message: z.string().default(''),
  details: z
    .object({
      name: z.string().optional(),
      causes: list(z.object({ reason: z.string(), message: z.string() }).partial()),
    })
    .optional(),
});

export type Node = z.output<typeof node>;
export type Pod = z.output<typeof pod>;
export type Budget = z.output<typeof budget>;
export type Requirement = z.output<typeof requirement>;
export type Volume = z.output<typeof volume>;
export type Attachment = z.output<typeof attachment>;

/** `True`, `False` or `Unknown`, if it has ever been reported. */
export function readiness({ status }: Node | Pod): string | undefined {
  return status.conditions.find(({ type }) => type === 'Ready')?.status;
}

export function nameOf({ metadata }: Pod | Budget): string {
  return `${metadata.namespace}/${metadata.name}`;
}

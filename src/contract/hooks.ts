import { z } from 'zod';
import { MINUTE } from './duration';
import type { Effect, ResourceKind } from './effects';
import { cloud, duration, flag, label } from './fields';

const MAX_HOOKS = 10;

const timeout = duration.prefault(30 * MINUTE).describe("For each half; the operation's own does not count it");

const webhook = z.strictObject({
  type: z.literal('webhook'),
  name: label.describe('A webhook of rackhand.yaml'),
  timeout,
});

const workflow = z
  .strictObject({
    type: z.literal('workflow'),
    taskQueue: label.describe('Where your own worker listens'),
    before: label.optional().describe('The workflow type to run before'),
    after: label.optional().describe('The workflow type to run afterwards'),
    timeout,
  })
  .refine(({ before, after }) => before ?? after, 'give before, after or both');

const kubernetes = z.strictObject({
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
});

const hypervisor = z.strictObject({
  type: z.literal('hypervisor'),
  cloud: cloud.describe("The OpenStack cloud whose Nova the machine serves, with an administrator's rights"),
  host: label.optional().describe("The compute service's exact name. Left out, it is found by the machine's name"),
  timeout,
});

const hook = z.discriminatedUnion('type', [webhook, workflow, kubernetes, hypervisor]);

export const hooks = z
  .array(hook)
  .max(MAX_HOOKS, `must list at most ${MAX_HOOKS} hooks`)
  .describe('Run in order before the first write, and undone in reverse afterwards');

/** For an operation whose target is a volume, and so no machine that could be drained. */
export const volumeHooks = hooks.refine(
  (all) => all.every(({ type }) => type === 'webhook' || type === 'workflow'),
  'must be of type webhook or workflow, as a volume cannot be drained',
);

export type HookSpec = z.output<typeof hook>;
export type HookSpecOf<Type extends HookSpec['type']> = Extract<HookSpec, { type: Type }>;

/** What a webhook or a hook's workflow is given. */
export interface HookEvent {
  event: 'before' | 'after';
  workflowId: string;
  workflow: string;
  cloud: string;
  /** A host that is yet to be allocated or registered has no `id`. */
  target: { kind: ResourceKind; id?: string; name?: string };
  /** Before, those that are planned; afterwards, those that were set going. */
  effects: Effect[];
  reason?: string;
  requestedBy?: string;
  outcome?: string;
  /** A failure type, or `Cancelled`. */
  errorType?: string;
}

import { z } from 'zod';
import { MINUTE } from './duration';
import type { Effect, ResourceKind } from './effects';
import { cloud, duration, label } from './fields';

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

const hypervisor = z.strictObject({
  type: z.literal('hypervisor'),
  cloud: cloud.describe("The OpenStack cloud whose Nova the machine serves, with an administrator's rights"),
  host: label.optional().describe("The compute service's exact name. Left out, it is found by the machine's name"),
  timeout,
});

const hook = z.discriminatedUnion('type', [webhook, workflow, hypervisor]);

export const hooks = z
  .array(hook)
  .max(MAX_HOOKS, `must list at most ${MAX_HOOKS} hooks`)
  .describe('Run in order before the first write, and undone in reverse afterwards');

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

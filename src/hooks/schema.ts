import { z } from 'zod';
import { type HookSchema, hookTypes } from '.';
import { fields } from './fields';

const MAX_HOOKS = 10;

const schemas = Object.values(hookTypes).map((type) => type.schema(fields)) as [HookSchema, ...HookSchema[]];

export const hooks = z
  .array(z.discriminatedUnion('type', schemas))
  .max(MAX_HOOKS, `must list at most ${MAX_HOOKS} hooks`)
  .describe('Run in order before the first write, and undone in reverse afterwards');

const forVolumes = Object.entries(hookTypes).flatMap(([type, { suitsVolumes }]) => (suitsVolumes ? [type] : []));

/** For an operation whose target is a volume. */
export const volumeHooks = hooks.refine(
  (all) => all.every(({ type }) => forVolumes.includes(type)),
  `must be of type ${forVolumes.join(' or ')}, as a volume cannot be drained`,
);

/** The fields of an unchecked entry of `hooks` that name one machine. */
export function machineFieldsIn(hook: Record<string, unknown> | null): string[] {
  const [, definition] = Object.entries(hookTypes).find(([type]) => type === hook?.type) ?? [];
  return definition?.machineFields?.filter((key) => hook?.[key]) ?? [];
}

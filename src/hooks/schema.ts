import { z } from 'zod';
import { type HookSchema, hookTypes } from '.';
import { type Fields, fields } from './fields';

const MAX_HOOKS = 10;

type Schemas = [HookSchema, ...HookSchema[]];

/** `flag` reads the fields that are true or false. */
export function hooksWith(
  flag: (...args: Parameters<Fields['flag']>) => z.ZodType<boolean>,
): z.ZodArray<z.ZodDiscriminatedUnion<Schemas, 'type'>> {
  const schemas = Object.values(hookTypes).map((type) => type.schema({ ...fields, flag } as Fields)) as Schemas;
  return z.array(z.discriminatedUnion('type', schemas)).max(MAX_HOOKS, `must list at most ${MAX_HOOKS} hooks`);
}

export const hooks = hooksWith(fields.flag).describe(
  'Run in order before the first write, and undone in reverse afterwards',
);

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

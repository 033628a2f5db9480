import { z } from 'zod';
import { age, id, label } from './fields';
import { fleetLimits } from './limits';

/** An empty value is refused, since a filter that asks for nothing would hold for everything. */
export const filters = {
  name: label.optional().describe('The whole name, in any letter case; `*` and `?` are wildcards'),
  tags: z
    .array(label)
    .min(1, 'must list at least one tag')
    .max(50, 'must list at most 50 tags')
    .optional()
    .describe('All must be present; `key=value` is a tag with that text, or a metadata entry'),
  zone: label.optional().describe('The availability zone, zone or conductor group'),
  ids: z
    .array(id)
    .min(1, 'must list at least one ID')
    .max(fleetLimits.operations, `must list at most ${fleetLimits.operations} IDs`)
    .optional()
    .describe('The ID is one of these'),
  power: z.enum(['on', 'off']).optional(),
  unattached: z.literal(true, 'must be true').optional().describe('A volume that no server has or has reserved'),
  olderThan: age
    .optional()
    .describe('Created, and with `unattached` also last detached or changed, at least this long ago'),
};

export const NEEDS_A_FILTER = `give at least one of ${Object.keys(filters).join(', ')}`;

export function hasFilter(given: Partial<Record<keyof typeof filters, unknown>>): boolean {
  return Object.keys(filters).some((filter) => given[filter as keyof typeof filters] !== undefined);
}

export const match = z.strictObject(filters).refine(hasFilter, NEEDS_A_FILTER);

export type Match = z.output<typeof match>;

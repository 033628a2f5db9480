import { z } from 'zod';
import { optionalText } from '../../fields';

/** Null is an answer and absence is not: a decision rests on the field. */
const statedText = z
  .string()
  .nullable()
  .transform((value) => value || undefined);
const dictionary = z.record(z.string(), z.unknown());
const optionalDictionary = dictionary.nullish().transform((value) => value ?? {});

const fields = z.object({
  uuid: z.string(),
  name: optionalText,
  created_at: optionalText,
  conductor_group: z.string().nullish(),
  traits: z.array(z.string()).nullish(),
  resource_class: optionalText,
  owner: optionalText,
  lessee: optionalText,
  parent_node: optionalText,
  provision_state: z.string(),
  provision_updated_at: statedText,
  updated_at: optionalText,
  power_state: statedText,
  target_power_state: optionalText,
  last_error: optionalText,
  reservation: optionalText,
  maintenance: z.boolean(),
  maintenance_reason: optionalText,
  fault: optionalText,
  protected: z.boolean().nullish(),
  retired: z.boolean().nullish(),
  disable_power_off: z.boolean().nullish(),
  automated_clean: z.boolean().nullish(),
  instance_uuid: statedText,
  instance_info: dictionary,
  driver: z.string(),
  driver_info: optionalDictionary,
  driver_internal_info: optionalDictionary,
  inspect_interface: optionalText,
  properties: optionalDictionary,
  extra: optionalDictionary,
  network_data: optionalDictionary,
});

export const NODE_FIELDS = fields.keyof().options;

/** A field that policy hides holds a notice, whether or not it is set: as text, or as a dictionary's `content`. */
function isRedacted(value: unknown): boolean {
  const shown = typeof value === 'object' && value !== null && 'content' in value ? value.content : value;
  return typeof shown === 'string' && /^\*\* (Value )?Redacted - requires /i.test(shown);
}

/** A redacted field reads as unset, and is listed in `redacted`. */
export const nodeSchema = dictionary
  .transform((row): Record<string, unknown> => {
    const redacted = NODE_FIELDS.filter((field) => isRedacted(row[field]));
    return { ...row, ...Object.fromEntries(redacted.map((field) => [field, undefined])), redacted };
  })
  .pipe(fields.extend({ redacted: z.array(fields.keyof()) }));

export type Node = z.output<typeof nodeSchema>;

/** Whether this account only leases the node. Its owner and the system's accounts see `driver_info`. */
export function isLeased({ redacted, lessee, owner }: Node): boolean {
  return redacted.includes('driver_info') && lessee !== undefined && lessee !== owner;
}

/** The node as messages name it. */
export function nameOf(node: Node): string {
  return node.name ? `${node.name} (${node.uuid})` : node.uuid;
}

/** A value from one of the node's free-form dictionaries, if it is text. */
export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

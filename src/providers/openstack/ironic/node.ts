import { z } from 'zod';

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
/** Null is an answer and absence is not: a decision rests on the field. */
const statedText = z
  .string()
  .nullable()
  .transform((value) => value || undefined);
const dictionary = z.record(z.string(), z.unknown());
const optionalDictionary = dictionary.nullish().transform((value) => value ?? {});

export const nodeSchema = z.object({
  uuid: z.string(),
  name: text,
  provision_state: z.string(),
  provision_updated_at: statedText,
  updated_at: text,
  power_state: statedText,
  target_power_state: text,
  last_error: text,
  reservation: text,
  maintenance: z.boolean(),
  maintenance_reason: text,
  fault: text,
  protected: z.boolean().nullish(),
  retired: z.boolean().nullish(),
  automated_clean: z.boolean().nullish(),
  instance_uuid: statedText,
  instance_info: dictionary,
  driver: z.string(),
  driver_info: optionalDictionary,
  driver_internal_info: optionalDictionary,
  inspect_interface: text,
  properties: optionalDictionary,
  extra: optionalDictionary,
  network_data: optionalDictionary,
});

export type Node = z.output<typeof nodeSchema>;

/** The node as messages name it. */
export function nameOf(node: Node): string {
  return node.name ? `${node.name} (${node.uuid})` : node.uuid;
}

/** A value from one of the node's free-form dictionaries, if it is text. */
export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

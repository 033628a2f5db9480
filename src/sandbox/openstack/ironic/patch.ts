import { z } from 'zod';
import { ironicError } from './access';
import { newRecord, type Dictionary, type NodeRecord } from './node';

export const jsonPatch = z.array(
  z
    .strictObject({
      op: z.enum(['add', 'replace', 'remove']),
      path: z.string().regex(/^(\/[\w~.-]+)+$/),
      value: z.unknown().optional(),
    })
    .refine(({ op, value }) => op === 'remove' || value !== undefined, "'add' and 'replace' operations need a value"),
);

/** Gives the new value of each field that the operations touch, and leaves the record alone. */
export function applyPatch(record: NodeRecord, operations: z.infer<typeof jsonPatch>): Dictionary {
  const changes: Dictionary = {};
  for (const operation of operations) {
    const [field = '', ...keys] = operation.path.split('/').slice(1);
    const key = keys.pop();
    if (!Object.hasOwn(record, field))
      throw ironicError(400, `Adding a new attribute (/${field}) to the root of the resource is not allowed.`);
    if (key === undefined) {
      changes[field] =
        operation.op === 'remove' ? newRecord(record.uuid, record.driver)[field] : structuredClone(operation.value);
      continue;
    }
    const parent = keys.reduce<unknown>(child, (changes[field] ??= structuredClone(record[field])));
    if (!isDictionary(parent) || (operation.op !== 'add' && !Object.hasOwn(parent, key))) {
      // Like Ironic, this quotes the value, even a password.
      throw ironicError(
        400,
        `Couldn't apply patch '${JSON.stringify(operation)}'. Reason: can't ${operation.op} a non-existent object '${key}'`,
      );
    }
    if (operation.op === 'remove') delete parent[key];
    else parent[key] = operation.value;
  }
  return changes;
}

function child(parent: unknown, key: string): unknown {
  return isDictionary(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function isDictionary(value: unknown): value is Dictionary {
  return typeof value === 'object' && value !== null;
}

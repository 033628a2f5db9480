import { z } from 'zod';

/** Ansible marks what a dynamic inventory gave it. */
export const word = z.union([
  z.string(),
  z.number().transform(String),
  z.object({ __ansible_unsafe: z.string() }).transform((marked) => marked.__ansible_unsafe),
]);

export function jsonIn(output: string): unknown {
  try {
    return JSON.parse(output);
  } catch {
    // The parser's own message quotes the inventory, which may hold passwords.
    return undefined;
  }
}

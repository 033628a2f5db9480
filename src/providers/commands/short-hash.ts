import { createHash } from 'node:crypto';

/** Some are kept on machines and in Alertmanager, so the hash of a value must never change. */
export function shortHash(value: unknown, length: number): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}

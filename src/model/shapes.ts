import { isUuid } from '../contract/ids';
import { jsonBytes } from '../contract/text';

// Anybody can send a signal, and one that throws fails its workflow's task for ever. So each is checked in full.
// zod is not used here: every run would have to load its own copy.

export type Check = (value: unknown) => boolean;

const LAST_DATE = 8.64e15;

export const isText: Check = (value) => typeof value === 'string';
export const isFlag: Check = (value) => typeof value === 'boolean';
export const isTime: Check = (value) => typeof value === 'number' && Math.abs(value) <= LAST_DATE;
export const isCount: Check = (value) => Number.isSafeInteger(value) && (value as number) >= 0;
export const isRunId: Check = (value) => typeof value === 'string' && isUuid(value);
export const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
export const oneOf =
  (...values: unknown[]): Check =>
  (value) =>
    values.includes(value);
export const listOf =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);
export const recordOf =
  (check: Check): Check =>
  (value) =>
    typeof value === 'object' && value !== null && Object.values(value).every(check);

/** Further keys are allowed, since a later release may add some. */
export function shape<T = Record<string, unknown>>(fields: Record<keyof T, Check>): (value: unknown) => value is T {
  return (value): value is T =>
    typeof value === 'object' &&
    value !== null &&
    Object.entries<Check>(fields).every(([key, check]) => check((value as Record<string, unknown>)[key]));
}

/** Short enough for Temporal to take it as a workflow ID, which it counts in bytes. */
export function isName(value: unknown): value is string {
  return typeof value === 'string' && value !== '' && jsonBytes(value) <= 1000;
}

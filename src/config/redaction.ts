import { LRUCache } from 'lru-cache';
import { echoesOf } from './echoes';

export const MASK = '[redacted]';
const MAX_PASSING_SECRETS = 2000;
const MAX_PASSING_CHARACTERS = 16 * 2 ** 20;
const MAX_DEPTH = 16;
const PREFIX_LENGTH = 4;
/** A shorter secret also turns up by chance, so it is masked only where it stands as a word of its own. */
const DISTINCTIVE_LENGTH = 8;
const WORD_BEFORE = /[\p{L}\p{N}][._-]?$/u;
const ESCAPE_BEFORE = /(%[0-9a-f]{2}|\\[nrt]|(^|\s)-[a-z])$/i;
const WORD_AFTER = /^[._-]?[\p{L}\p{N}]/u;

interface Known {
  forms: string[];
  references: number;
}

const known = new Map<string, Known>();
const passing = new LRUCache<string, string>({
  max: MAX_PASSING_SECRETS,
  maxSize: MAX_PASSING_CHARACTERS,
  dispose: release,
});
const secretBySource = new Map<string, string>();
/** Each form, with the number of secrets that share it, under its first characters. One pass finds them all. */
const formsByPrefix = new Map<string, Map<string, number>>();
const prefixLengths = new Set<number>();

/** Masks a secret from now on. Tokens are renewed without end, so only the latest few thousand are kept. */
export function remember(secret: string): void {
  if (secret === '' || passing.get(secret)) return;
  retain(secret);
  passing.set(secret, secret, { size: secret.length });
}

/**
 * Masks a configured secret until its source gives another. Unlike with `remember`, newer secrets never push it out.
 */
export function keepMasked(secret: string, source: string = secret): void {
  const previous = secretBySource.get(source);
  if (previous === secret) return;
  secretBySource.set(source, secret);
  retain(secret);
  if (previous === undefined) return;
  // The provider may still have the old value.
  remember(previous);
  release(previous);
}

/** Replaces every known secret in the text. Scrub before cutting a text short, or half a secret survives. */
export function scrub(text: string): string {
  let result = '';
  let copiedTo = 0;
  for (let start = 0; start < text.length; start++) {
    const end = endOfSecretAt(text, start);
    if (end <= Math.max(start, copiedTo)) continue;
    if (start >= copiedTo) result += text.slice(copiedTo, start) + MASK;
    copiedTo = end;
  }
  return result + text.slice(copiedTo);
}

/** A scrubbed copy of JSON-like data, such as log fields. Errors become plain objects. */
export function scrubDeep(value: unknown): unknown {
  return scrubWithin(value, []);
}

function scrubWithin(value: unknown, parents: object[]): unknown {
  if (typeof value === 'string') return scrub(value);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  if (ArrayBuffer.isView(value)) return '[bytes]';
  if (parents.length >= MAX_DEPTH || parents.includes(value)) return '[cut]';
  const path = [...parents, value];
  if (Array.isArray(value)) return value.map((item) => scrubWithin(item, path));
  const fields = isError(value)
    ? { ...value, name: value.name, message: value.message, stack: value.stack, cause: value.cause }
    : value;
  return Object.fromEntries(Object.entries(fields).map(([key, item]) => [scrub(key), scrubWithin(item, path)]));
}

// `instanceof` misses errors from the workflow sandbox, which is another realm.
function isError(value: object): value is Error {
  return Object.prototype.toString.call(value) === '[object Error]';
}

function endOfSecretAt(text: string, start: number): number {
  let longest = start;
  for (const length of prefixLengths) {
    const forms = formsByPrefix.get(text.slice(start, start + length));
    if (!forms) continue;
    for (const form of forms.keys()) {
      const end = start + form.length;
      if (end <= longest || !text.startsWith(form, start)) continue;
      if (form.length >= DISTINCTIVE_LENGTH || standsAlone(text, start, end)) longest = end;
    }
  }
  return longest;
}

function standsAlone(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(0, start - 3), start);
  return (!WORD_BEFORE.test(before) || ESCAPE_BEFORE.test(before)) && !WORD_AFTER.test(text.slice(end, end + 2));
}

function retain(secret: string): void {
  const entry = known.get(secret) ?? { forms: secret.trim() === '' ? [] : echoesOf(secret), references: 0 };
  known.set(secret, entry);
  if (++entry.references === 1) for (const form of entry.forms) count(form, 1);
}

function release(secret: string): void {
  const entry = known.get(secret);
  if (!entry || --entry.references > 0) return;
  known.delete(secret);
  for (const form of entry.forms) count(form, -1);
}

function count(form: string, change: 1 | -1): void {
  const prefix = form.slice(0, PREFIX_LENGTH);
  const forms = formsByPrefix.get(prefix) ?? new Map<string, number>();
  const users = (forms.get(form) ?? 0) + change;
  if (users > 0) forms.set(form, users);
  else forms.delete(form);
  if (forms.size > 0) formsByPrefix.set(prefix, forms);
  else formsByPrefix.delete(prefix);
  prefixLengths.add(prefix.length);
}

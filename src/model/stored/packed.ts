import { deflate, inflate } from 'pako';

/** Compressed JSON. Temporal refuses a payload of 2 MB, which 10,000 members and their plan would otherwise pass. */
export type Packed<T> = Uint8Array & { readonly of?: T };

export function pack<T>(value: T): Packed<T> {
  return deflate(JSON.stringify(value));
}

export function unpack<T>(packed: Packed<T>): T {
  return JSON.parse(inflate(packed, { toText: true })) as T;
}

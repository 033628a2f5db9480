import type { IncomingMessage } from 'node:http';

export type Fields = Record<string, string | string[]>;

export async function readBody(incoming: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  for await (const chunk of incoming) chunks.push(chunk as Buffer);
  const raw = Buffer.concat(chunks).toString('utf8');
  if (raw === '') return undefined;

  const type = incoming.headers['content-type'] ?? '';
  if (type.includes('x-www-form-urlencoded')) return toFields(new URLSearchParams(raw));
  const boundary = /^multipart\/form-data;.*boundary="?([^";]+)/.exec(type)?.[1];
  if (boundary) return toFields(multipartEntries(raw, boundary));
  try {
    return JSON.parse(raw) as unknown;
  } catch {
    return raw;
  }
}

export function toFields(entries: Iterable<[string, string]>): Fields {
  const fields = new Map<string, string | string[]>();
  for (const [name, value] of entries) {
    const earlier = fields.get(name);
    fields.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(fields);
}

function* multipartEntries(raw: string, boundary: string): Iterable<[string, string]> {
  for (const part of raw.split(`--${boundary}`)) {
    const name = /; name="([^"]*)"/.exec(part)?.[1];
    if (name !== undefined) yield [name, part.slice(part.indexOf('\r\n\r\n') + 4, -2)];
  }
}

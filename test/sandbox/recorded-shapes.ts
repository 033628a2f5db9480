import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const RECORDED = join(__dirname, '../../../shared/recorded');

export interface Exchange {
  method: string;
  path: string;
  status: number;
  body: unknown;
}

/** `test`, or a skip that says why. */
export function testWithRecordings(provider: string, title: string, body: () => Promise<void>) {
  const present = existsSync(join(RECORDED, provider));
  const register = present ? test : test.skip;
  register(present ? title : `${title} (skipped: ../shared/recorded/${provider} is absent)`, body);
}

export function exchanges(file: string): Exchange[] {
  return JSON.parse(readFileSync(join(RECORDED, `${file}.json`), 'utf8')).exchanges;
}

const kindOf = (value: unknown) => (Array.isArray(value) ? 'array' : typeof value);

/** Lists the keys that the recording lacks and the values of another type. A null agrees with anything. */
export function shapeDifferences(ours: unknown, recorded: unknown, path = ''): string[] {
  if (recorded === undefined) return [path];
  if (ours === null || recorded === null) return [];
  if (kindOf(ours) !== kindOf(recorded)) return [`${path}: ${kindOf(ours)}, not ${kindOf(recorded)}`];
  if (Array.isArray(ours) && Array.isArray(recorded)) {
    return ours.length > 0 && recorded.length > 0 ? shapeDifferences(ours[0], recorded[0], `${path}[]`) : [];
  }
  if (typeof ours !== 'object') return [];
  const fields = recorded as Record<string, unknown>;
  return Object.entries(ours).flatMap(([key, value]) => shapeDifferences(value, fields[key], `${path}.${key}`));
}

export async function answerOf(pending: Promise<Response>) {
  const response = await pending;
  const text = await response.text();
  const isJson = response.headers.get('content-type')?.includes('json');
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
}

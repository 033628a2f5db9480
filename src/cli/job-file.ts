import { z } from 'zod';
import { ConfigError } from '../config/errors';
import { ConfigNode } from '../config/file';
import { readTextFile, textOf } from '../config/text-file';
import { bool } from '../config/values';
import { listOf, mappingOf, parseTree, type Tree } from '../config/yaml-tree';
import { NEEDS_A_VALUE, needsValue } from '../operations/nulls';
import type { Job } from '../sdk/job';
import { jobSchema } from './job-schema';

/** The largest fleet fits, even indented. */
const MAX_FILE_BYTES = 8 * 2 ** 20;
const NUMBER = /^-?\d+(\.\d+)?$/;
const FREE_TEXT = ['reason', 'requestedBy'];

/** Throws a `ConfigError` that gives the file, the line and the cause. */
export function readJob(path: string): Job {
  const source = readTextFile(path, MAX_FILE_BYTES);
  if (source === undefined) throw new ConfigError(`${path} does not exist.`);
  return parseJob(path, source);
}

export async function readJobFromStdin(): Promise<Job> {
  const name = 'standard input';
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_FILE_BYTES)
      throw new ConfigError(`${name} is larger than ${MAX_FILE_BYTES / 1024} KiB.`);
    chunks.push(chunk);
  }
  return parseJob(name, textOf(name, Buffer.concat(chunks)));
}

export function parseJob(path: string, source: string): Job {
  const slashes = source.split('\n').findIndex((line) => /^\s*\/[/*]/.test(line));
  if (slashes >= 0) throw new ConfigError(`${path}, line ${slashes + 1}: a comment starts with "#", not with a slash.`);
  const types = typesByKey();
  const text = parseTree(path, source, { uniqueKeys: true });
  const asText = new ConfigNode(path, [], text);

  /** YAML's own typing would make an ID such as `007` a number, so each scalar becomes what its field takes. */
  function typed(tree: Tree, keys: string[]): Tree {
    const problem = keys.length > 0 && problemWith(tree, keys);
    if (problem) throw asText.at(...keys).problem(problem);
    if (!tree.children) return { ...tree, value: scalarAs(types.get(keys.at(-1) ?? ''), tree.value) };
    const children = new Map([...tree.children].map(([key, child]) => [key, typed(child, [...keys, key])]));
    return Array.isArray(tree.value) ? listOf(tree.line, [...children.values()]) : mappingOf(tree.line, children);
  }

  const job = new ConfigNode(path, [], typed(text, []));
  job.parse(jobSchema);
  const { workflow, input } = job.value as Job;
  return { workflow, input } as Job;
}

/** Finds what is valid YAML, but almost certainly a mistake. */
function problemWith({ value, lines = [], hasEmptyItem }: Tree, keys: string[]): string | undefined {
  const field = keys.at(-1) ?? '';
  if (FREE_TEXT.includes(field)) return undefined;
  if (value === undefined && (needsValue(keys) || lines.join('') === '')) return NEEDS_A_VALUE;
  if (hasEmptyItem) return 'has an empty entry';
  if (typeof value !== 'string') return undefined;
  if (lines.length > 1) return 'runs on into the next line; a dash or a colon is missing there';
  if (/^[‘’“”„«]|[‘’“”»]$/.test(value)) return 'has typographic quotes; use plain ones';
  // The two joiners are part of some scripts' spelling.
  if (/(?!\p{Join_Control})\p{Cf}/u.test(value)) return 'holds an invisible character; type it again';
  return undefined;
}

function scalarAs(types: Set<unknown> | undefined, text: unknown): unknown {
  if (typeof text !== 'string') return text;
  if (types?.has('boolean')) return bool.safeParse(text).data ?? text;
  // A duration stays text, and so needs its unit.
  if (types?.has('string')) return text;
  return (types?.has('number') || types?.has('integer')) && NUMBER.test(text.trim()) ? Number(text) : text;
}

/** A field's name means one thing in every input, which also types `each.input`, where the schema is open. */
function typesByKey(): Map<string, Set<unknown>> {
  const types = new Map<string, Set<unknown>>();
  const visit = (schema: z.core.JSONSchema._JSONSchema | undefined, key: string): void => {
    if (typeof schema !== 'object') return;
    const { type, properties = {}, anyOf = [], oneOf = [], items } = schema;
    types.set(key, new Set([...(types.get(key) ?? []), ...[type].flat()]));
    for (const choice of [...anyOf, ...oneOf]) visit(choice, key);
    for (const item of [items].flat()) visit(item, '');
    for (const [name, field] of Object.entries(properties)) visit(field, name);
  };
  visit(z.toJSONSchema(jobSchema, { io: 'input' }), '');
  return types;
}

import { z } from 'zod';
import { oneLine } from '../contract/text';
import { ConfigError } from './errors';
import { readTextFile } from './text-file';
import { mappingOf, parseTree, type Tree, type YamlOptions } from './yaml-tree';

/** Anything else may be a secret that a missing space turned into a key. */
const SHOWABLE_KEY = /^[\w./-]{1,40}$/;
const kinds: Record<string, string> = {
  string: 'text',
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  boolean: 'true or false',
  number: 'a number',
  int: 'a whole number',
};

/** Reads a YAML or JSON file. Undefined if there is no such file; throws `ConfigError` if it is unreadable. */
export function readConfigFile(path: string, options: YamlOptions = {}): ConfigNode | undefined {
  const source = readTextFile(path);
  return source === undefined ? undefined : new ConfigNode(path, [], parseTree(path, source, options));
}

/** A place in a configuration file. Every scalar is text as typed, and a null is absent. */
export class ConfigNode {
  constructor(
    readonly file: string,
    private readonly path: PropertyKey[],
    private readonly tree: Tree,
  ) {}

  get value(): unknown {
    return this.tree.value;
  }

  get line(): number {
    return this.tree.line;
  }

  /** Of a scalar without quotes: the lines that YAML folded into it. */
  get lines(): string[] {
    return this.tree.lines ?? [];
  }

  /** Of a list: whether an item with no value was left out. */
  get hasEmptyItem(): boolean {
    return this.tree.hasEmptyItem === true;
  }

  /** The items of a list, or none where there is no value. Throws `ConfigError` for anything else. */
  get items(): ConfigNode[] {
    return this.parse(z.array(z.unknown()).optional())?.map((_, index) => this.at(index)) ?? [];
  }

  /** The keys of a mapping, including those with no value. */
  get keys(): string[] {
    return [...(this.tree.children?.keys() ?? [])];
  }

  /** A missing place has no value, and the line of its nearest parent. */
  at(...keys: PropertyKey[]): ConfigNode {
    let tree = this.tree;
    for (const key of keys) tree = tree.children?.get(String(key)) ?? { line: tree.line, value: undefined };
    return new ConfigNode(this.file, [...this.path, ...keys], tree);
  }

  /** The same mapping, less some keys. */
  without(...keys: string[]): ConfigNode {
    const kept = [...(this.tree.children ?? [])].filter(
      ([key, child]) => !keys.includes(key) && child.value !== undefined,
    );
    return new ConfigNode(this.file, this.path, mappingOf(this.line, new Map(kept)));
  }

  parse<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    const parsed = schema.safeParse(this.value, { error: explain });
    if (parsed.success) return parsed.data;
    const { issues } = parsed.error;
    // A mistyped key also shows as a missing one, and is the more useful of the two.
    const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
    const unknownKey = issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
    throw this.at(...(issue?.path ?? []), ...unknownKey).problem(issue?.message ?? 'is not valid');
  }

  problem(message: string): ConfigError {
    const place = this.path.map((key) => (SHOWABLE_KEY.test(String(key)) ? String(key) : '…')).join('.');
    const cause = oneLine(message).replace(/\.$/, '');
    return new ConfigError(`${this.file}, line ${this.tree.line}: ${place ? `${place}: ` : ''}${cause}.`);
  }
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is missing';
  if (issue.code === 'invalid_type') return `must be ${kinds[issue.expected] ?? issue.expected}`;
  if (issue.code === 'invalid_value') return `must be ${issue.values.map(String).join(' or ')}`;
  if (issue.code !== 'unrecognized_keys') return undefined;
  const accepted = issue.inst && 'shape' in issue.inst ? Object.keys(issue.inst.shape as object) : [];
  return accepted.length > 0 ? `is not a known key (known: ${accepted.join(', ')})` : 'is not a known key';
}

import {
  type Alias,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  parseDocument,
  visit,
  type YAMLMap,
} from 'yaml';
import { ConfigError } from './errors';

const MAX_DEPTH = 32;
const MAX_NODES = 200_000;
/** Values, punctuation, gaps and line ends. The largest fleet has about half as many. */
const MAX_TOKENS = 1_000_000;
const NULL = /^(~|null|Null|NULL|)$/;
const causes: Record<string, string> = {
  TAB_AS_INDENT: 'a tab is used for indentation',
  MULTIPLE_DOCS: 'there is more than one document',
  MISSING_CHAR: 'a quote, bracket, colon, comma or space is missing',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value with ": " needs quotes',
  MULTILINE_IMPLICIT_KEY: 'a colon is missing, or the indentation is wrong',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes',
  TAG_RESOLVE_FAILED: 'a value that starts with "!" needs quotes',
  RESOURCE_EXHAUSTION: 'it nests too deeply',
};

/** What pasting from a web page leaves behind. YAML would take it as part of a key, or blame something else. */
const pasteMarks = [
  { mark: /^ *(-|[\w.-]+:)?\u00a0/m, cause: 'a no-break space stands where a plain space is needed' },
  { mark: /^```/m, cause: 'a Markdown code fence is not YAML' },
];

/** A YAML value with its line. Scalars are text as typed, and a null has no `value`. */
export interface Tree {
  line: number;
  value: unknown;
  children?: Map<string, Tree>;
  /** Of a scalar without quotes: the lines that YAML folded into it. */
  lines?: string[];
  /** Of a list: whether an item with no value was left out. */
  hasEmptyItem?: boolean;
}

export interface YamlOptions {
  /** Refuse a repeated key. Otherwise the last one wins, as it does in the providers' own tools. */
  uniqueKeys?: boolean;
}

export function parseTree(path: string, source: string, options: YamlOptions): Tree {
  return new TreeBuilder(path, source.replace(/\r\n?/g, '\n'), options).parse();
}

class TreeBuilder {
  private readonly lines = new LineCounter();
  private readonly targets = new Map<Alias, Node | undefined>();
  private nodes = 0;

  constructor(
    private readonly path: string,
    private readonly source: string,
    private readonly options: YamlOptions,
  ) {}

  parse(): Tree {
    const { source } = this;
    this.refuseTooManyTokens();
    const document = parseDocument(source, {
      schema: 'failsafe',
      merge: false,
      resolveKnownTags: false,
      uniqueKeys: false,
      prettyErrors: false,
      lineCounter: this.lines,
    });
    for (const { mark, cause } of pasteMarks) {
      const offset = source.search(mark);
      if (offset >= 0) throw this.problem(this.lines.linePos(offset).line, cause);
    }
    // An unquoted password that starts with "!" is read as a tag and an empty value.
    const strayTag = document.warnings.find(
      ({ code, pos }) => code === 'TAG_RESOLVE_FAILED' && !source.startsWith('!!', pos[0]),
    );
    const error = document.errors[0] ?? strayTag;
    if (error) {
      // The parser's own messages quote the file.
      const cause = causes[error.code] ?? error.code.toLowerCase().replaceAll('_', ' ');
      throw this.problem(this.lines.linePos(error.pos[0]).line, `not valid YAML: ${cause}`);
    }
    const anchors = new Map<string, Node>();
    visit(document, {
      Node: (_key, node, parents) => {
        if (parents.length > MAX_DEPTH * 2) throw this.problem(this.lineOf(node), 'it nests too deeply');
        if (isAlias(node)) this.targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    return this.build(document.contents, 0);
  }

  /** The parser keeps hundreds of bytes for each token, so they are counted before it sees them. */
  private refuseTooManyTokens(): void {
    const tokens = new Lexer().lex(this.source);
    for (let count = 0; !tokens.next().done; count++) {
      if (count === MAX_TOKENS) throw new ConfigError(`${this.path} has too many values or lines to be read.`);
    }
  }

  private build(node: unknown, depth: number): Tree {
    const line = this.lineOf(node);
    if (depth > MAX_DEPTH) throw this.problem(line, 'it nests too deeply');
    if (++this.nodes > MAX_NODES) throw this.problem(line, `it expands to more than ${MAX_NODES} values`);
    if (isAlias(node)) {
      const target = this.targets.get(node);
      if (!target) throw this.problem(line, 'an alias has no anchor; a value that starts with "*" needs quotes');
      return this.build(target, depth + 1);
    }
    if (isMap(node)) return this.buildMap(node, depth);
    if (isSeq(node)) {
      const items = node.items.map((item) => this.build(item, depth + 1)).filter((item) => item.value !== undefined);
      return {
        line,
        hasEmptyItem: items.length < node.items.length,
        value: items.map((item) => item.value),
        children: new Map(items.map((item, index) => [`${index}`, item])),
      };
    }
    if (!isScalar(node)) return { line, value: undefined };
    const text = node.source ?? '';
    const isNull = node.type === 'PLAIN' && !node.tag?.endsWith(':str') && NULL.test(text);
    const typed = node.type === 'PLAIN' && node.range ? this.source.slice(node.range[0], node.range[1]) : undefined;
    return { line, value: isNull ? undefined : text, lines: typed?.split('\n').map((part) => part.trim()) };
  }

  private buildMap(node: YAMLMap, depth: number): Tree {
    const own = new Map<string, Tree>();
    const merged = new Map<string, Tree>();
    for (const pair of node.items) {
      const { line, value: key } = this.build(pair.key, depth + 1);
      const child = this.build(pair.value, depth + 1);
      if (typeof key !== 'string') throw this.problem(line, 'a key must be text');
      if (key === '<<') this.merge(merged, { ...child, line });
      else if (this.options.uniqueKeys && own.has(key))
        throw this.problem(line, `a key repeats that of line ${own.get(key)?.line}`);
      else own.set(key, { ...child, line });
    }
    const children = new Map([...merged, ...own]);
    const present = [...children].filter(([, child]) => child.value !== undefined);
    return {
      line: this.lineOf(node),
      value: Object.fromEntries(present.map(([key, child]) => [key, child.value])),
      children,
    };
  }

  private merge(into: Map<string, Tree>, from: Tree): void {
    for (const source of Array.isArray(from.value) ? (from.children?.values() ?? []) : [from]) {
      if (!source.children || Array.isArray(source.value))
        throw this.problem(from.line, '"<<" takes a mapping or a list of them');
      for (const [key, child] of source.children) if (!into.has(key)) into.set(key, child);
    }
  }

  private lineOf(node: unknown): number {
    const offset = isScalar(node) || isMap(node) || isSeq(node) || isAlias(node) ? node.range?.[0] : undefined;
    return this.lines.linePos(offset ?? 0).line;
  }

  private problem(line: number, cause: string): ConfigError {
    return new ConfigError(`${this.path}, line ${line}: ${cause}.`);
  }
}

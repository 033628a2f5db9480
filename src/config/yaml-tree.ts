import { isAlias, isMap, isScalar, Lexer, LineCounter, type ParsedNode, parseDocument } from 'yaml';
import { ConfigError } from './errors';

const MAX_DEPTH = 32;
const MAX_NODES = 200_000;
/** Values, punctuation, gaps and line ends. The largest fleet has about half as many. */
const MAX_TOKENS = 1_000_000;
/** The library's own check for repeated keys takes quadratic time. */
const AS_TEXT = { schema: 'failsafe', merge: false, resolveKnownTags: false, uniqueKeys: false, prettyErrors: false };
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

export function mappingOf(line: number, children: Map<string, Tree>): Tree {
  const present = [...children].filter(([, { value }]) => value !== undefined);
  return { line, children, value: Object.fromEntries(present.map(([key, { value }]) => [key, value])) };
}

export function listOf(line: number, all: Tree[]): Tree {
  const items = all.filter(({ value }) => value !== undefined);
  const children = new Map(items.map((item, index) => [`${index}`, item]));
  return { line, children, value: items.map(({ value }) => value), hasEmptyItem: items.length < all.length };
}

/** `yaml` parses. Its `toJS` is not used: that loses the lines, and takes quadratic time over aliases. */
export function parseTree(path: string, text: string, { uniqueKeys }: YamlOptions): Tree {
  const source = text.replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const problem = (line: number, cause: string): ConfigError => new ConfigError(`${path}, line ${line}: ${cause}.`);

  // The parser keeps hundreds of bytes for each token, so they are counted before it sees them.
  for (let count = 0, tokens = new Lexer().lex(source); !tokens.next().done; count++) {
    if (count === MAX_TOKENS) throw new ConfigError(`${path} has too many values or lines to be read.`);
  }
  const { contents, errors, warnings } = parseDocument(source, { ...AS_TEXT, customTags: ['null'], lineCounter });
  const pasted = pasteMarks.find(({ mark }) => mark.test(source));
  if (pasted) throw problem(lineAt(source.search(pasted.mark)), pasted.cause);
  // An unquoted password that starts with "!" is read as a tag and an empty value.
  const strayTag = warnings.find(({ code, pos }) => code === 'TAG_RESOLVE_FAILED' && !source.startsWith('!!', pos[0]));
  const error = errors[0] ?? strayTag;
  if (error) {
    // The parser's own messages quote the file.
    const cause = causes[error.code] ?? error.code.toLowerCase().replaceAll('_', ' ');
    throw problem(lineAt(error.pos[0]), `not valid YAML: ${cause}`);
  }

  const anchors = new Map<string, { tree?: Tree; size: number }>();
  let size = 0;
  return build(contents, 0);

  function build(node: ParsedNode | null, depth: number): Tree {
    const line = lineAt(node?.range[0]);
    const known = isAlias(node) ? anchors.get(node.source) : undefined;
    if (depth > MAX_DEPTH || (known && !known.tree)) throw problem(line, 'it nests too deeply');
    const sizeBefore = size;
    size += known?.size ?? 1;
    if (size > MAX_NODES) throw problem(line, `it expands to more than ${MAX_NODES} values`);
    if (known?.tree) return known.tree;
    const anchored = { size: 0 };
    if (node?.anchor) anchors.set(node.anchor, anchored);
    const tree = convert(node, line, (child) => build(child, depth + 1));
    return Object.assign(anchored, { tree, size: size - sizeBefore }).tree;
  }

  function convert(node: ParsedNode | null, line: number, child: (node: ParsedNode | null) => Tree): Tree {
    if (!node) return { line, value: undefined };
    if (isAlias(node)) throw problem(line, 'an alias has no anchor; a value that starts with "*" needs quotes');
    if (isScalar(node)) {
      const typed = node.type === 'PLAIN' ? source.slice(node.range[0], node.range[1]) : undefined;
      return { line, value: node.value ?? undefined, lines: typed?.split('\n').map((part) => part.trim()) };
    }
    if (!isMap(node)) return listOf(line, node.items.map(child));
    const [own, merged] = [new Map<string, Tree>(), new Map<string, Tree>()];
    for (const pair of node.items) {
      const { line, value: key } = child(pair.key);
      const entry = { ...child(pair.value), line };
      if (typeof key !== 'string') throw problem(line, 'a key must be text');
      if (uniqueKeys && own.has(key)) throw problem(line, `a key repeats that of line ${own.get(key)?.line}`);
      if (key === '<<') merge(merged, entry);
      else own.set(key, entry);
    }
    return mappingOf(line, new Map([...merged, ...own]));
  }

  function merge(into: Map<string, Tree>, from: Tree): void {
    for (const { children, value } of Array.isArray(from.value) ? (from.children?.values() ?? []) : [from]) {
      if (!children || Array.isArray(value)) throw problem(from.line, '"<<" takes a mapping or a list of them');
      for (const [key, child] of children) if (!into.has(key)) into.set(key, child);
    }
  }
}

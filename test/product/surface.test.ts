// What other programs are written against. A removal or a changed meaning here is a breaking change.
// After an intended change, run `npx jest test/product/surface -u` and review the snapshot's diff.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { createActivities } from '../../src/activities';
import { type JsonSchema, jsonSchemas } from '../../src/build/json-schemas';
import { failureTypes } from '../../src/contract/failures';
import * as messages from '../../src/contract/messages';
import { searchAttributes } from '../../src/contract/search-attributes';
import { Clouds } from '../../src/providers/registry';

const root = join(__dirname, '..', '..');
const dist = process.env.RACKHAND_TEST_DIST!;
const node = async (...args: string[]) => (await promisify(execFile)(process.execPath, args, { env: {} })).stdout;

describe('the TypeScript API', () => {
  const entries = { rackhand: join(root, 'src/client.ts'), 'rackhand/workflow': join(root, 'src/workflow.ts') };
  const consumers = ['service.ts', 'parents.ts'].map((file) => join(__dirname, 'consumer', file));
  let program: ts.Program;

  beforeAll(() => {
    const paths = Object.fromEntries(Object.entries(entries).map(([name, path]) => [name, [path]]));
    const options = { strict: true, target: ts.ScriptTarget.ES2023, module: ts.ModuleKind.Node16, paths };
    program = ts.createProgram(consumers, { ...options, types: ['node'], skipLibCheck: true, noEmit: true });
  });

  test("accepts a caller's right code, and refuses the wrong", () => {
    const problems = consumers.flatMap((path) => program.getSemanticDiagnostics(program.getSourceFile(path)));
    expect(problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual([]);
  });

  test.each(Object.entries(entries))('of %s keeps its exports and their members', (_, path) => {
    const checker = program.getTypeChecker();
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)!)!);
    const lines = exported.map((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      const members = [...checker.getDeclaredTypeOfSymbol(symbol).getProperties(), ...(symbol.exports?.values() ?? [])]
        .filter(({ declarations }) => declarations?.some((each) => !each.getSourceFile().isDeclarationFile))
        .map(({ name }) => name)
        .filter((name) => /^[a-z]/.test(name));
      const kind = symbol.flags & ts.SymbolFlags.Value ? 'value' : 'type';
      return `${kind} ${alias.name} ${[...new Set(members)].sort().join(' ')}`.trim();
    });
    expect(lines.sort()).toMatchSnapshot();
  });
});

test('the package keeps its entry points', () => {
  const { exports, bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  expect({ exports: Object.keys(exports), bin: Object.keys(bin) }).toMatchSnapshot();
});

test('the names that Temporal stores stay the same', async () => {
  const workflows = await node(
    '--print',
    `Object.keys(require(${JSON.stringify(join(dist, 'workflows', 'all.js'))})).join()`,
  );
  expect({
    workflows: workflows.trim().split(',').sort(),
    activities: Object.keys(createActivities(Object.create(Clouds.prototype))).sort(),
    messages: Object.values(messages)
      .flatMap((each) => ('name' in each ? `${each.type} ${each.name}` : []))
      .sort(),
    internalMessages: internalMessageNames(),
    phases: messages.phases.toSorted(),
    failureTypes,
    searchAttributes,
  }).toMatchSnapshot();
});

test.each(Object.entries(jsonSchemas()))('the schema %s keeps its fields', (_, schema) => {
  expect(linesOf(schema, '$').join('\n')).toMatchSnapshot();
});

test('the command keeps its subcommands and flags', async () => {
  const help = (...command: string[]) => node(join(dist, 'cli', 'main.js'), ...command, '--help');
  const termsIn = (text: string, section: string) =>
    (text.split(`\n${section}:\n`)[1]?.split('\n\n')[0] ?? '').match(/(?<=^ {2})\S+( \S+)*/gm) ?? [];
  const overview = await help();
  const groups = [...overview.matchAll(/^([A-Z][\w ]+):$/gm)]
    .map(([, group]) => group)
    .filter((group) => group !== 'Options');
  const surface: Record<string, string[]> = { rackhand: termsIn(overview, 'Options') };
  for (const usage of groups.flatMap((group) => termsIn(overview, group)).filter((term) => !term.startsWith('help'))) {
    surface[usage] = termsIn(await help(usage.split(' ')[0]), 'Options');
  }
  expect(surface).toMatchSnapshot();
});

/** Running workflows of an older version still send and await these. */
function internalMessageNames() {
  const sources = ['workflows', 'model'].flatMap((folder) =>
    readdirSync(join(root, 'src', folder), { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.ts'))
      .map((file) => readFileSync(join(root, 'src', folder, file), 'utf8')),
  );
  const definition = /(?:_(?:SIGNAL|QUERY|UPDATE) = |define(?:Signal|Query|Update)\b[^(\n]*\()'(\w+)'/g;
  return [...sources.join('\n').matchAll(definition)].map(([, name]) => name).sort();
}

/** One line for each field, without the descriptions, which are free to change. */
function linesOf(schema: JsonSchema, path: string): string[] {
  const { properties = {}, items, oneOf, required = [], ...rest } = schema;
  const own = JSON.stringify(rest, (key, value) =>
    key === 'description' && typeof value === 'string' ? undefined : value,
  );
  return [
    `${path} ${own.replaceAll('"', '')}`,
    ...Object.entries(properties).flatMap(([key, field]) =>
      // A fleet's operations take the inputs that have snapshots of their own.
      linesOf(key === 'input' ? {} : (field as JsonSchema), `${path}.${key}${required.includes(key) ? '' : '?'}`),
    ),
    ...(items ? linesOf(items as JsonSchema, `${path}[]`) : []),
    ...(oneOf ?? []).flatMap((choice, index) => linesOf(choice, `${path}|${index}`)),
  ];
}

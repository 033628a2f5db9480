import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { findStories } from '../../src/build/stories';
import { consentTo, planChange } from '../../src/model/effects';
import { operationNamed, operations } from '../../src/operations';
import { parseInput } from '../../src/operations/schemas';
import * as children from '../../src/workflow';

const src = join(__dirname, '..', '..', 'src');
const names = Object.keys(operations);

describe('a definition', () => {
  const safeguards = [
    ...['goals', 'plan', 'atMost', 'isTeardown', 'repeat', 'repeat.hazard', 'delayedBy', 'neverNull', 'volumes'],
    ...['selection', 'selection.found', 'selection.needsRunning', 'selection.singleTargetFields'],
    ...['tenancy', 'tenancy.ends', 'tenancy.expected', 'tenancy.limitTo', 'tenancy.after'],
  ];
  const original = readFileSync(join(src, 'operations', 'deprovision-host.ts'), 'utf8');
  const pathOf = (variant: string) => join(src, 'operations', `without-${variant}.ts`);
  let program: ts.Program;

  /** A real definition, with this property cut out. */
  function without(path: string) {
    const file = ts.createSourceFile('', original, ts.ScriptTarget.Latest);
    const declarations = file.statements
      .filter(ts.isVariableStatement)
      .map((each) => each.declarationList.declarations[0]);
    let node = declarations.find(({ name }) => name.getText(file) === 'deprovisionHost');
    // This one comes from a spread.
    if (path === 'repeat.hazard') return original.replace('...safeToRepeat,', '');
    for (const key of path.split('.')) node = node.initializer.properties.find((each) => each.name?.text === key);
    return original.slice(0, node.pos) + original.slice(node.end + 1);
  }

  function errorsOf(variant: string) {
    const errors = program.getSemanticDiagnostics(program.getSourceFile(pathOf(variant)));
    return errors.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')).join('\n');
  }

  beforeAll(() => {
    const sources = new Map([
      [pathOf('nothing'), original],
      ...safeguards.map((each) => [pathOf(each), without(each)] as const),
    ]);
    const options = {
      strict: true,
      target: ts.ScriptTarget.ES2023,
      module: ts.ModuleKind.Node16,
      lib: ['lib.es2023.d.ts'],
      types: [],
    };
    const host = ts.createCompilerHost(options);
    host.readFile = (path) => sources.get(path) ?? ts.sys.readFile(path);
    program = ts.createProgram([...sources.keys()], options, host);
  }, 120_000);

  test('compiles when it is whole', () => {
    expect(errorsOf('nothing')).toBe('');
  });

  test.each(safeguards)('does not compile without %s', (path) => {
    expect(errorsOf(path)).toContain(`Property '${path.split('.').at(-1)}' is missing`);
  });
});

test("every operation has a workflow, and a function for callers' workflows", () => {
  expect(findStories()).toContainEqual({ name: 'detachVolume', file: join('volumes', 'change-volume.ts') });
  expect(Object.keys(children)).toEqual(expect.arrayContaining(names));
});

test('no shared file names an operation in its code', () => {
  const folders = [
    'activities',
    'build',
    'cli',
    'contract',
    'hooks',
    'model',
    'operations/fleet',
    'sdk',
    'workflows/engine',
    'workflows/fleet',
  ];
  const quotedName = new RegExp(`['"](${names.join('|')})['"]`);
  const files = folders.flatMap((folder) =>
    readdirSync(join(src, folder), { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)),
  );
  // `rackhand power` and the SDK's `power` are short for that one operation.
  const shorthand = ['cli/run.ts', 'sdk/names.ts', 'sdk/rackhand.ts'];
  const codeOf = (file: string) => {
    const code = readFileSync(join(src, file), 'utf8');
    return shorthand.includes(file) ? code.replaceAll("'setPower'", '') : code;
  };
  expect(files.filter((file) => file.endsWith('.ts') && quotedName.test(codeOf(file)))).toEqual([]);
});

test.each(
  [
    ['terminateServer', { serverId: 'a', deleteVolumes: ['w'] }],
    ['attachVolume', { serverId: 'a', volumeId: 'w', allowDowntime: true }],
    ['detachVolume', { serverId: 'a', volumeId: 'v', allowDowntime: true }],
    ['moveVolume', { volumeId: 'a', toServerId: 'b', allowDowntime: true }, { holders: ['c'] }],
    ['deleteVolume', { volumeId: 'a' }],
    ['setPower', { serverId: 'a', power: 'reboot' }],
    ['setPower', { hostId: 'a', power: 'off' }],
    ['maintainMachine', { hostId: 'a', rebootIf: 'needed' }],
    ['provisionHost', { hostId: 'a', image: 'new', reimage: true }],
    ['deprovisionHost', { hostId: 'a', remove: true }],
  ].map(([name, given, facts = {}]) => [name, given, facts]),
)('%s %j plans no effect beyond the most that it can do', (name, given, facts) => {
  const { selection, plan, atMost, target } = operationNamed(name);
  const input = parseInput(name, { cloud: 'c', ...given });
  const volumes = [{ id: 'v', goesWithServer: false, shared: false }];
  const listed = { exists: true, id: 'a', power: 'on', stage: 'provisioned', tenancy: 't', volumes, ...facts };
  const { effects } = plan(input, selection.found(input, listed));
  const situation = {
    target: { kind: target(input).kind, id: 'a' },
    dryRun: { fromServerId: 'c' },
    earlier: [],
    tenancy: 't',
  };
  expect(effects).not.toEqual([]);
  expect(planChange(effects, consentTo(atMost(input, situation)))).toBeUndefined();
});

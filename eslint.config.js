const js = require('@eslint/js');
const { defineConfig } = require('eslint/config');
const jest = require('eslint-plugin-jest');
const globals = require('globals');
const tseslint = require('typescript-eslint');

// Imports point one way: each layer names the layers that it may use.
const layers = {
  contract: ['hooks'],
  model: ['contract', 'hooks'],
  operations: ['contract', 'model', 'hooks'],
  workflows: ['contract', 'model', 'operations', 'hooks'],
  config: ['contract', 'model'],
  providers: ['contract', 'model', 'config'],
  activities: ['contract', 'model', 'operations', 'hooks', 'config', 'providers'],
  sandbox: [],
  runtime: ['contract', 'model', 'config', 'providers', 'activities'],
  // It takes only the runtime's settings and the activities' reads of Temporal; a test checks that it loads no worker.
  sdk: ['contract', 'model', 'operations', 'runtime', 'activities'],
  dev: ['contract', 'operations', 'providers', 'runtime', 'sandbox'],
};
const folders = [...Object.keys(layers), 'hooks', 'cli', 'build'];
const withoutTemporal = ['operations', 'config', 'providers', 'sandbox'];

const layerRules = Object.entries(layers).map(([layer, allowed]) => {
  const barred = folders.filter((folder) => folder !== layer && !allowed.includes(folder));
  const patterns = [
    {
      // Without a slash, `../activities` is the engine's own file.
      regex: `^(\\.\\./)+(${barred.join('|')})(/|(?<!activities)$)`,
      message: `${layer} may import only: ${allowed.join(', ') || 'itself'}.`,
    },
  ];
  if (withoutTemporal.includes(layer))
    patterns.push({ regex: '^@temporalio/', message: `${layer} knows no Temporal.` });
  return { files: [`src/${layer}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
});

// Workflows and the SDK load every hook's definition, so it imports zod and the providers only as types.
// Only a hook's workflow code may use Temporal, and of the engine only what needs no Context.
const hookImports = [
  { regex: '^zod$|/providers/', allowTypeImports: true, message: 'A hook is handed zod and the clouds.' },
  {
    regex: '^(\\.\\./)+(?!\\.\\./|(contract|model|providers|workflows)/)[^/]+/',
    message: 'hooks may import only: contract, model.',
  },
  { regex: '/workflows/(?!engine/(activities|failures|scopes)$|replay/)', message: 'A hook gets a HookRun.' },
];
const workflowCode = { regex: '^@temporalio/|/workflows/|/steps$', message: 'A definition holds no workflow code.' };
const hookRules = [
  {
    files: ['src/hooks/**'],
    ignores: ['src/hooks/{schema,fields}.ts'],
    rules: { 'no-restricted-imports': ['error', { patterns: hookImports }] },
  },
  {
    files: ['src/hooks/**/index.ts'],
    rules: { 'no-restricted-imports': ['error', { patterns: [...hookImports, workflowCode] }] },
  },
];

const noSharedState = [
  "[kind='let']",
  ' > VariableDeclarator > :matches(NewExpression, ArrayExpression[elements.length=0])',
].map((rest) => ({
  selector: `:matches(Program, Program > ExportNamedDeclaration) > VariableDeclaration${rest}`,
  message: 'All workflow runs share this module, so state belongs on the Context.',
}));

const noClock = [
  "MemberExpression[property.name='now']:matches([object.name=/^(Date|DateTime)$/], [object.property.name='unsafe'])",
  "NewExpression[callee.name='Date'][arguments.length=0]",
  "CallExpression[callee.name='Date']",
].map((selector) => ({
  selector,
  message: "The workflow's clock can differ on replay. Use a timer, or workflows/engine/clock.ts.",
}));

module.exports = defineConfig(
  { ignores: ['dist', '.cache', '.rackhand'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['**/*.ts'], extends: [tseslint.configs.recommended] },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  layerRules,
  hookRules,
  {
    files: ['src/{workflows,operations,model,contract,hooks}/**'],
    rules: { 'no-restricted-syntax': ['error', ...noSharedState, ...noClock] },
  },
  { files: ['src/workflows/engine/clock.ts'], rules: { 'no-restricted-syntax': ['error', ...noSharedState] } },
  {
    files: ['test/**/*.ts'],
    extends: [jest.configs['flat/recommended']],
    rules: {
      'jest/expect-expect': ['error', { assertFunctionNames: ['expect', 'expect*'] }],
      'jest/no-standalone-expect': 'off',
    },
  },
);

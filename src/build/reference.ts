import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { phases } from '../contract/messages';
import { inputs, operationInputs } from '../operations/schemas';
import { type JsonSchema, jsonSchemas } from './json-schemas';

type Rows = Map<string, string>;

const GENERATED = /(<!-- generated: (\S+) -->\n)[^]*?(<!-- end -->)/g;
/** Spelled out elsewhere on the page, so their fields get no rows. */
const EXPLAINED_ELSEWHERE = ['operations', 'host', 'expect', 'effects', 'approvedEffects'];

/** Fills each `<!-- generated: NAME -->` block of docs/workflows.md from the schemas. */
export function withReference(page: string): string {
  const blocks = generatedBlocks();
  const filled = page.replace(GENERATED, (_, opening: string, name: string, closing: string) => {
    const block = blocks.get(name);
    if (block === undefined) throw new Error(`There is nothing to generate for "${name}".`);
    blocks.delete(name);
    return `${opening}<!-- prettier-ignore-start -->\n\n${block}\n\n<!-- prettier-ignore-end -->\n${closing}`;
  });
  if (blocks.size > 0) throw new Error(`The page has no block for: ${[...blocks.keys()].join(', ')}.`);
  return filled;
}

function generatedBlocks(): Map<string, string> {
  const schemas = jsonSchemas();
  const inputRows = (name: string): Rows => rowsOf(schemas[`${name}.input.json`] ?? {}, 'input');
  const resultRows = (name: string): Rows => rowsOf(schemas[`${name}.result.json`] ?? {}, 'result');
  const operations = Object.keys(operationInputs);
  const commonInput = sharedBy(operations.map(inputRows));
  const commonResult = sharedBy(operations.map(resultRows));

  const blocks = new Map([
    ['common', `${inputTable(commonInput)}\n\n${resultTable(commonResult)}`],
    ['setDesired', inputTable(inputRows('setDesired'))],
    ['phases', phases.map(code).join(', ')],
  ]);
  for (const name of Object.keys(inputs)) {
    const own = (rows: Rows, common: Rows): Rows =>
      new Map([...rows].filter(([path]) => !common.has(path) || !(operations.includes(name) || path.includes('.'))));
    const tables = [inputTable(own(inputRows(name), commonInput)), resultTable(own(resultRows(name), commonResult))];
    blocks.set(name, tables.join('\n\n'));
  }
  return blocks;
}

function sharedBy([first, ...others]: Rows[]): Rows {
  return new Map([...(first ?? [])].filter(([path, row]) => others.every((rows) => rows.get(path) === row)));
}

function rowsOf(schema: JsonSchema, kind: 'input' | 'result', prefix = ''): Rows {
  const rows = Object.entries(schema.properties ?? {}).flatMap(([key, value]): [string, string][] => {
    const field = value as JsonSchema;
    const path = prefix + key;
    const required = schema.required?.includes(key);
    const unset = required ? '**required**' : field.default === undefined ? '' : code(JSON.stringify(field.default));
    const cells =
      kind === 'input' ? [code(path), typeOf(field), unset] : [code(required ? path : `${path}?`), typeOf(field)];
    const row = `| ${[...cells, field.description ?? ''].join(' | ')} |`;
    if (EXPLAINED_ELSEWHERE.includes(path)) return [[path, row]];
    const inner = field.items ? rowsOf(field.items as JsonSchema, kind, `${path}[].`) : rowsOf(field, kind, `${path}.`);
    return [[path, row], ...inner];
  });
  return new Map(rows);
}

function typeOf(schema: JsonSchema): string {
  if (schema.enum) return schema.enum.map((value) => code(String(value))).join(', ');
  if (schema.const !== undefined) return code(String(schema.const));
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map(typeOf))].join(' or ');
  if (schema.prefixItems) return `[${schema.prefixItems.map((item) => typeOf(item as JsonSchema)).join(', ')}]`;
  if (schema.type === 'array') return `list of ${typeOf(schema.items as JsonSchema)}`;
  return [schema.type].flat().join(' or ');
}

function inputTable(rows: Rows): string {
  return ['| Input | Type | Default | Meaning |', '| --- | --- | --- | --- |', ...rows.values()].join('\n');
}

function resultTable(rows: Rows): string {
  return ['| Result | Type | Meaning |', '| --- | --- | --- |', ...rows.values()].join('\n');
}

function code(text: string): string {
  return `\`${text}\``;
}

if (require.main === module) {
  const path = join(process.cwd(), 'docs', 'workflows.md');
  writeFileSync(path, withReference(readFileSync(path, 'utf8')));
}

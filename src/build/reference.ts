import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { phases } from '../contract/messages';
import { inputs, operationInputs } from '../operations/schemas';
import { type JsonSchema, jsonSchemas } from './json-schemas';

interface Field {
  path: string;
  type: string;
  isRequired: boolean;
  default?: string;
  meaning: string;
}

const GENERATED = /(<!-- generated: (\S+) -->\n)[^]*?(<!-- end -->)/g;
/** Their own fields are explained elsewhere in the manual. */
const EXPLAINED_ELSEWHERE = ['operations', 'host', 'expect', 'select.except', 'effects', 'approvedEffects'];

/** Fills each `<!-- generated: NAME -->` block of docs/reference.md from the schemas. */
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
  const inputOf = (name: string): Field[] => fieldsOf(schemas[`${name}.input.json`] ?? {});
  const resultOf = (name: string): Field[] => fieldsOf(schemas[`${name}.result.json`] ?? {});
  const operations = Object.keys(operationInputs);
  const commonInput = sharedBy(operations.map(inputOf));
  const commonResult = sharedBy(operations.map(resultOf));
  const filters = fieldsOf((schemas['setPower.input.json']?.properties?.expect ?? {}) as JsonSchema, 'select.');

  const blocks = new Map([
    ['common', `${inputText(commonInput)}\n\n${resultText(commonResult)}`],
    ['setDesired', inputText(inputOf('setDesired').filter(isTopLevel))],
    ['phases', phases.map(code).join(', ')],
  ]);
  for (const name of Object.keys(inputs)) {
    const [input, result] = operations.includes(name)
      ? [inputText(without(inputOf(name), commonInput)), resultText(without(resultOf(name), commonResult))]
      : [inputText(inputOf(name), [...commonInput, ...filters]), resultText(resultOf(name), commonResult)];
    blocks.set(name, `${input}\n\n${result}`);
  }
  return blocks;
}

function isSame(one: Field, other: Field): boolean {
  return (['path', 'type', 'default', 'meaning'] as const).every((key) => one[key] === other[key]);
}

function isTopLevel({ path }: Field): boolean {
  return !path.includes('.');
}

function without(fields: Field[], others: Field[]): Field[] {
  return fields.filter((field) => !others.some((other) => isSame(field, other)));
}

function sharedBy([first = [], ...others]: Field[][]): Field[] {
  return first.filter((field) => others.every((fields) => fields.some((other) => isSame(field, other))));
}

function fieldsOf(schema: JsonSchema, prefix = ''): Field[] {
  return Object.entries(schema.properties ?? {}).flatMap(([key, value]) => {
    const property = value as JsonSchema;
    const field: Field = {
      path: prefix + key,
      type: typeOf(property),
      isRequired: schema.required?.includes(key) ?? false,
      default: property.default === undefined ? undefined : JSON.stringify(property.default),
      meaning: property.description ?? '',
    };
    if (EXPLAINED_ELSEWHERE.includes(field.path)) return [field];
    const { items } = property;
    return [field, ...fieldsOf((items ?? property) as JsonSchema, field.path + (items ? '[].' : '.'))];
  });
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

/** Fields that are `explained` elsewhere on the page are only named. */
function inputText(fields: Field[], explained: Field[] = []): string {
  const own = without(fields, explained);
  const unset = (field: Field): string =>
    field.isRequired ? '**required**' : field.default ? code(field.default) : '';
  const rows = own.map((field) => [code(field.path), field.type, unset(field), field.meaning]);
  const named = without(fields, own).map(({ path }) => code(path));
  return paragraphs(table(['Input', 'Type', 'Default', 'Meaning'], rows), sentence('It also takes', named));
}

/** Fields with no description and no list of values are only named, too. */
function resultText(fields: Field[], explained: Field[] = []): string {
  const own = without(fields, explained).filter(({ meaning, type }) => meaning !== '' || type.includes('`'));
  const name = ({ path, isRequired }: Field): string => code(isRequired ? path : `${path}?`);
  const rows = own.map((field) => [name(field), field.type, field.meaning]);
  const named = without(fields, own).map(name);
  return paragraphs(table(['Result', 'Type', 'Meaning'], rows), sentence('The result also has', named));
}

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function sentence(opening: string, names: string[]): string {
  return names.length === 0 ? '' : `${opening} ${new Intl.ListFormat('en-GB').format(names)}.`;
}

function paragraphs(...texts: string[]): string {
  return texts.filter((text) => text !== '').join('\n\n');
}

function code(text: string): string {
  return `\`${text}\``;
}

if (require.main === module) {
  const path = join(process.cwd(), 'docs', 'reference.md');
  writeFileSync(path, withReference(readFileSync(path, 'utf8')));
}

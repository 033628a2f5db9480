import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { preProcessFile } from 'typescript';

const src = join(__dirname, '../../src');
const sources = new Map(
  readdirSync(src, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file, readFileSync(join(src, file), 'utf8')]),
);

test('only workflows/replay names a release or asks for a patch', () => {
  const release = /legacy|(?<![\d.])0\.\d+\.\d+(?!\.?\d)|release \d|\bpatched\(/i;
  const naming = [...sources].filter(([, text]) => release.test(text)).map(([file]) => file);
  expect(naming).toContain('workflows/replay/changes.ts');
  expect(naming.filter((file) => !file.startsWith('workflows/replay/'))).toEqual([]);
});

function importsOf(file: string) {
  return preProcessFile(sources.get(file)!)
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => join(dirname(file), fileName))
    .flatMap((path) => [`${path}.ts`, join(path, 'index.ts')].find((candidate) => sources.has(candidate)) ?? []);
}

test('no imports form a circle, not even those of types', () => {
  const visited = new Set<string>();
  const circlesFrom = (file: string, path: string[]): string[] => {
    if (path.includes(file)) return [[...path.slice(path.indexOf(file)), file].join(' > ')];
    if (visited.has(file)) return [];
    visited.add(file);
    return importsOf(file).flatMap((imported) => circlesFrom(imported, [...path, file]));
  };
  expect(importsOf('workflows/engine/undo.ts')).toContain('workflows/engine/context.ts');
  expect([...sources.keys()].flatMap((file) => circlesFrom(file, []))).toEqual([]);
});

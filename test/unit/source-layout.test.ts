import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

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

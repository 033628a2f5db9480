import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const ROOT = join(__dirname, '../..');
const pages = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.md'),
);
const manual = ['README.md', ...pages.map((page) => join('docs', page))];

const read = (path: string) => readFileSync(resolve(ROOT, path), 'utf8');
const proseOf = (path: string) => read(path).replace(/^```[^]*?^```/gm, '');

/** As GitHub makes them. */
function anchorsOf(path: string) {
  const headings = proseOf(path).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('the manual has at most 24,000 words, not counting table rules', () => {
  const words = manual
    .flatMap((page) => read(page).match(/\S+/g) ?? [])
    .filter((word) => !/^(\||:?-{3,}:?)$/.test(word));
  expect(words.length).toBeLessThanOrEqual(24_000);
});

test.each([...manual, 'CHANGELOG.md'])('every relative link and anchor in %s resolves', (page) => {
  const links = proseOf(page).match(/(?<=\]\()(?!https?:)[^)]+/g) ?? [];
  const broken = links.filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? resolve(ROOT, dirname(page), file) : resolve(ROOT, page);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

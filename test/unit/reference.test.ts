import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { withReference } from '../../src/build/reference';
import { failureTypes } from '../../src/contract/failures';
import * as messages from '../../src/contract/messages';
import { searchAttributes } from '../../src/contract/search-attributes';

const read = (page: string) => readFileSync(join(__dirname, '../../docs', page), 'utf8');

test('docs/reference.md is current; if not, run `npm run build && node dist/build/reference.js`', () => {
  const page = read('reference.md');
  expect(page).toBe(withReference(page));
});

test.each([
  ['on-call.md', 'failure type', [...failureTypes]],
  ['reference.md', 'message', Object.values(messages).flatMap((each) => ('name' in each ? each.name : []))],
  ['operating.md', 'search attribute', Object.keys(searchAttributes)],
])('docs/%s has a row for every %s', (page, _, names) => {
  const firstCells = read(page)
    .match(/^\|[^|]*/gm)!
    .join('');
  expect(names.filter((name) => !firstCells.includes(`\`${name}\``))).toEqual([]);
});

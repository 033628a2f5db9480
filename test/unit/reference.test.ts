import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { withReference } from '../../src/build/reference';
import { failureTypes } from '../../src/contract/failures';
import * as messages from '../../src/contract/messages';
import { searchAttributes } from '../../src/contract/search-attributes';

const page = readFileSync(join(__dirname, '../../docs/workflows.md'), 'utf8');

test('docs/workflows.md is current; if not, run `npm run build && node dist/build/reference.js`', () => {
  expect(page).toBe(withReference(page));
});

test('docs/workflows.md has a row for every failure type, message and search attribute', () => {
  const messageNames = Object.values(messages).flatMap((each) => ('name' in each ? each.name : []));
  const firstCells = page.match(/^\|[^|]*/gm)!.join('');
  const names = [...failureTypes, ...messageNames, ...Object.keys(searchAttributes)];
  expect(names.filter((name) => !firstCells.includes(`\`${name}\``))).toEqual([]);
});

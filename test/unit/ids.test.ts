import fc from 'fast-check';
import { id } from '../../src/contract/fields';
import { normaliseId } from '../../src/contract/ids';
import { lockIdFor } from '../../src/model/stored/lock';

const seeded = { seed: 7, numRuns: 300 };
const text = fc.oneof(fc.string(), fc.string({ unit: 'binary', maxLength: 300, size: 'max' }));

test('every spelling of a UUID is one ID, with one lock wherever it is reached from', () => {
  const spellings = fc.uuid().chain((uuid) => fc.mixedCase(fc.constant(uuid)));
  fc.assert(
    fc.property(spellings, fc.webUrl(), (spelling, scope) => {
      const uuid = spelling.toLowerCase();
      expect(id.parse(` ${spelling}\n`)).toBe(uuid);
      expect(id.parse(`FR-PAR-1/${spelling}`)).toBe(`fr-par-1/${uuid}`);
      expect(lockIdFor('lock', scope, spelling)).toBe(`rackhand-lock:${uuid}`);
    }),
    seeded,
  );
});

test('any other ID keeps its case, and shares a lock only within its endpoint', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[A-Za-z][\w-]{0,20}$/), (name) => {
      expect(normaliseId(name)).toBe(name);
      expect(lockIdFor('lock', 'here', name)).toBe(lockIdFor('lock', 'here', name.toUpperCase()));
      expect(lockIdFor('lock', 'here', name)).not.toBe(lockIdFor('lock', 'there', name));
    }),
    seeded,
  );
});

test('an accepted ID has 1 to 255 printable characters, and is accepted again unchanged', () => {
  fc.assert(
    fc.property(text, (value) => {
      const { data: parsed = 'refused' } = id.safeParse(value);
      expect(parsed).toMatch(/^\P{Cc}{1,255}$/u);
      expect(id.parse(parsed)).toBe(parsed);
    }),
    seeded,
  );
  expect(['', ' ', '.', ' .. ', 'a\0b', 'x'.repeat(256)].filter((value) => id.safeParse(value).success)).toEqual([]);
});

test("a lock's ID fits Temporal's 1,000 bytes", () => {
  fc.assert(
    fc.property(text, fc.webUrl({ size: 'large' }), (name, scope) => {
      expect(Buffer.byteLength(lockIdFor('name-lock', scope, name))).toBeLessThanOrEqual(1000);
    }),
    seeded,
  );
});

import fc from 'fast-check';
import { DAY, formatDuration, HOUR, MINUTE, parseDuration, SECOND } from '../../src/contract/duration';
import { duration } from '../../src/contract/fields';

const seeded = { seed: 7, numRuns: 300 };
const units = { ms: 1, s: SECOND, seconds: SECOND, m: MINUTE, Minutes: MINUTE, h: HOUR, hour: HOUR, d: DAY };
const term = fc
  .tuple(fc.nat(999), fc.constantFrom('', ' '), fc.constantFrom(...Object.entries(units)))
  .map(([amount, gap, [name, scale]]) => ({ text: `${amount}${gap}${name}${gap}`, ms: amount * scale }));
const terms = fc.array(term, { minLength: 1, maxLength: 4 });

test('a duration is the sum of its terms', () => {
  fc.assert(
    fc.property(terms, (parts) => {
      expect(parseDuration(parts.map(({ text }) => text).join(''))).toBe(parts.reduce((sum, { ms }) => sum + ms, 0));
    }),
    seeded,
  );
});

test('nothing that is not understood is skipped', () => {
  const junk = fc.constantFrom('-', '5 months', '1 fortnight', ',', '1e3s', '1..5s', '\0');
  fc.assert(
    fc.property(terms, junk, fc.nat(4), (parts, stray, place) => {
      const texts = parts.map(({ text }) => text);
      expect(parseDuration(texts.toSpliced(place, 0, stray).join(' '))).toBeUndefined();
    }),
    seeded,
  );
  expect(['', '90', '1h30'].map(parseDuration)).toEqual([undefined, undefined, undefined]);
});

test('a formatted duration reads back to within a second or 5%', () => {
  fc.assert(
    fc.property(fc.oneof(fc.nat(2 * HOUR), fc.nat(30 * DAY)), (ms) => {
      expect(Math.abs(parseDuration(formatDuration(ms))! - ms)).toBeLessThanOrEqual(Math.max(SECOND, ms / 20));
    }),
    seeded,
  );
});

test('the input field refuses a value, or gives whole milliseconds within 30 days that it accepts again', () => {
  const texts = terms.map((parts) => parts.map(({ text }) => text).join(''));
  fc.assert(
    fc.property(fc.oneof(fc.jsonValue(), fc.double(), fc.nat(), texts), (value) => {
      const { data: ms = 1 } = duration.safeParse(value);
      expect(Number.isInteger(ms) && ms > 0 && ms <= 30 * DAY).toBe(true);
      expect(duration.parse(ms)).toBe(ms);
    }),
    seeded,
  );
});

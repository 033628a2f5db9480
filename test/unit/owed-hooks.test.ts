import { hooks } from '../../src/hooks/schema';
import { inOwedOrder, noteOf, shortfallOf } from '../../src/model/owed-hooks';

const [drain, check, join] = hooks.parse([
  { type: 'kubernetes', context: 'prod' },
  { type: 'check', name: 'up' },
  { type: 'command', after: 'join' },
]);
const leftOutUnder = (...notes: object[]) => ({ hooks: notes }) as never;

test('a check that a machine did not owe may run before those that it owes, and a command may not', () => {
  expect(shortfallOf(leftOutUnder({ spec: join }), [join, check])).toBeUndefined();
  expect(shortfallOf(leftOutUnder({ spec: check }), [check, join])).toContain('in the order command join, check up');
});

test('hooks take the order of a record only if they are the very ones that it has', () => {
  expect(inOwedOrder(undefined, [check, drain])).toEqual([check, drain]);
  const leftOut = leftOutUnder({ spec: drain }, { spec: join }, { spec: check });
  expect(inOwedOrder(leftOut, [check, drain])).toEqual([check, drain]);
  expect(inOwedOrder(leftOut, [check, drain, join])).toEqual([drain, join, check]);
  expect(inOwedOrder(leftOutUnder({ spec: check }), [check, join])).toEqual([check, join]);
});

test('a hook that is listed twice has a note for each time', () => {
  const notes = ['a', 'b'].map((mark) => ({ spec: drain, mark }));
  const own = [check, drain, drain].map((spec) => ({ spec }));
  expect(own.map((_, index) => noteOf(leftOutUnder(...notes), own, index)?.mark)).toEqual([undefined, 'a', 'b']);
});

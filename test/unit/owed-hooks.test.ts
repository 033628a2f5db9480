import { hooks } from '../../src/hooks/schema';
import { hooksUnder } from '../../src/model/cover';
import { inOwedOrder, noteOf, shortfallOf } from '../../src/model/owed-hooks';

const [drain, check, join, silence, leave] = hooks.parse([
  { type: 'kubernetes', context: 'prod' },
  { type: 'check', name: 'up' },
  { type: 'command', after: 'join' },
  { type: 'alertmanager', name: 'main' },
  { type: 'command', before: 'join' },
]);
const leftOutUnder = (...notes: object[]) => ({ hooks: notes }) as never;

test('a check that a machine did not owe may run before those that it owes, and a command may not', () => {
  expect(shortfallOf(leftOutUnder({ spec: join }), [join, check])).toBeUndefined();
  expect(shortfallOf(leftOutUnder({ spec: check }), [check, join])).toContain('in the order command join, check up');
});

test('a policy may gain a drain or a silence while a machine is out', () => {
  expect(shortfallOf(leftOutUnder({ spec: silence }, { spec: check }), [silence, drain, check])).toBeUndefined();
  expect(
    shortfallOf(leftOutUnder({ spec: drain, mark: 'a' }, { spec: check }), [drain, check, silence]),
  ).toBeUndefined();
});

test('a check is owed before the uncordon, however often it is asked', () => {
  const leftOut = leftOutUnder({ spec: drain, mark: 'a' }, { spec: check });
  expect(shortfallOf(leftOut, [check, drain])).toContain('must be in the order');
  expect(shortfallOf(leftOut, [check, drain, check])).toBeUndefined();
  const twice = leftOutUnder({ spec: check }, { spec: drain, mark: 'a' }, { spec: check });
  expect(shortfallOf(twice, [drain, check])).toBeUndefined();
  expect(shortfallOf(twice, [check, drain])).toContain('must be in the order');
});

test('a check that is asked only before is not owed', () => {
  expect(shortfallOf(leftOutUnder({ spec: join }, { spec: { ...check, when: 'before' } }), [join])).toBeUndefined();
});

test('a command that runs before does not stand for the same one afterwards', () => {
  expect(shortfallOf(leftOutUnder({ spec: join }), [leave])).toContain('must also pass command join');
});

test("a start is not given an order that uncordons before the caller's check", () => {
  const leftOut = leftOutUnder({ spec: check }, { spec: join }, { spec: drain, mark: 'a' });
  const orderFor = (own: object[]) =>
    hooksUnder(
      { disrupted: [], hooks: own } as never,
      { hooks: [drain, check, join], policyHookCount: 1 } as never,
      leftOut,
    );
  expect(orderFor([check, join])).toEqual([check, join, drain]);
  expect(orderFor([drain, check, join])).toEqual([drain, check, join]);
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
  const own = [check, drain, drain];
  expect(own.map((_, index) => noteOf(leftOutUnder(...notes), own, index)?.mark)).toEqual([undefined, 'a', 'b']);
});

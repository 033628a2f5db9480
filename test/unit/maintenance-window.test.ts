import fc from 'fast-check';
import { DAY, MINUTE } from '../../src/contract/duration';
import { type MaintenanceWindow, maintenanceWindow, WEEKDAYS } from '../../src/contract/maintenance-window';
import { parseWith } from '../../src/contract/parse';
import { windowAt } from '../../src/model/maintenance-window';

const paris = (from: string, to: string, ...days: (typeof WEEKDAYS)[number][]): MaintenanceWindow => ({
  from,
  to,
  timeZone: 'Europe/Paris',
  days: days.length > 0 ? days : undefined,
});
const utc = (time: string) => Date.parse(`2026-${time}Z`);

// In 2026, clocks in Paris change at 01:00 UTC on Sunday 29 March and Sunday 25 October.
test.each([
  ['opens at its first minute', paris('02:00', '05:00', 'tue'), '01-06T01:00', true, '01-06T04:00', '01-13T01:00'],
  ['is closed at its end', paris('02:00', '05:00', 'tue', 'wed'), '01-06T04:00', false, '01-07T04:00', '01-07T01:00'],
  ['belongs to the day it opens', paris('22:00', '03:00', 'sun'), '01-05T01:00', true, '01-05T02:00', '01-11T21:00'],
  ['joins whole days', paris('00:00', '24:00', 'sat', 'sun'), '01-03T12:00', true, '01-04T23:00', '01-09T23:00'],
  ['opens when clocks jump into it', paris('02:30', '05:00'), '03-29T00:00', false, '03-29T03:00', '03-29T01:00'],
  ['closes when clocks jump out of it', paris('01:00', '02:30'), '03-29T00:30', true, '03-29T01:00', '03-29T23:00'],
  ['is left out when jumped over', paris('02:00', '03:00', 'sun'), '03-22T02:00', false, '04-05T01:00', '04-05T00:00'],
  ['is longer when clocks go back', paris('02:00', '05:00'), '10-25T00:00', true, '10-25T04:00', '10-26T01:00'],
  ['opens twice in a repeated hour', paris('02:00', '02:30'), '10-25T00:10', true, '10-25T00:30', '10-25T01:00'],
])('a window %s', (_, window, now, open, closesAt, opensAt) => {
  expect(windowAt(window, utc(now))).toEqual({ open, closesAt: utc(closesAt), opensAt: utc(opensAt) });
});

test('a window of every whole day never closes', () => {
  expect(windowAt(paris('00:00', '24:00'), utc('03-28T12:00'))).toEqual({ open: true });
});

test('around clock changes, a window is open exactly while the local clock shows a time inside it', () => {
  const STEP = 15 * MINUTE;
  const changes = [
    ['Europe/Paris', '03-29T01:00'],
    ['Europe/Paris', '10-25T01:00'],
    ['America/Santiago', '04-05T03:00'],
    ['America/Santiago', '09-06T04:00'],
    ['Australia/Lord_Howe', '04-04T15:00'],
    ['Asia/Kathmandu', '01-01T00:00'],
  ] as const;
  const time = fc.tuple(fc.constantFrom('00', '01', '02', '03', '12', '23'), fc.constantFrom('00', '30', '45'));
  const anyCase = fc.record({
    change: fc.constantFrom(...changes),
    shift: fc.integer({ min: -DAY, max: DAY / 8 }),
    times: fc.uniqueArray(
      time.map((parts) => parts.join(':')),
      { minLength: 2, maxLength: 2 },
    ),
    days: fc.subarray([...WEEKDAYS], { minLength: 3 }),
  });
  const property = fc.property(anyCase, ({ change: [timeZone, at], shift, times: [from, to], days }) => {
    const format = new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit' });
    const inside = (instant: number) => {
      const [day, clock] = format.format(instant).toLowerCase().split(/,? /);
      if (from < to) return clock >= from && clock < to && days.includes(day);
      const yesterday = WEEKDAYS.at(WEEKDAYS.indexOf(day) - 1);
      return (clock >= from && days.includes(day)) || (clock < to && days.includes(yesterday));
    };
    const nextChange = (after: number) => {
      const was = inside(after);
      let instant = after - (after % STEP);
      while (inside(instant) === was) instant += STEP;
      return instant;
    };
    const now = utc(at) + shift;
    const { open, closesAt, opensAt } = windowAt({ from, to, days, timeZone }, now);
    const first = nextChange(now);
    expect([open, ...(open ? [closesAt, opensAt] : [opensAt, closesAt])]).toEqual([
      inside(now),
      first,
      nextChange(first),
    ]);
  });
  fc.assert(property, { seed: 14, numRuns: 150 });
});

test.each([
  [{ timeZone: 'Europe/Pariss' }, /timeZone: must be "UTC" or an IANA time zone/],
  [{ timeZone: 'BST' }, /timeZone: must be/],
  [{ timeZone: '+02:00' }, /timeZone: must be/],
  [{ timeZone: undefined }, /timeZone: must be/],
  [{ from: '25:00' }, /from: must be a time of day such as "02:00"/],
  [{ from: 120 }, /from: must be a time of day/],
  [{ to: '02:00' }, /to: must differ/],
  [{ days: [] }, /days: must list at least one day/],
  [{ days: ['tuesday'] }, /days\[0\]: must be one of mon, tue/],
])('a window with %j is refused', (change, message) => {
  expect(() => parseWith(maintenanceWindow, { ...paris('02:00', '05:00'), ...change }, 'window')).toThrow(message);
});

test.each(['UTC', 'Europe/Paris', 'Etc/GMT+5', 'America/Argentina/Buenos_Aires'])(
  'the zone %s is accepted',
  (timeZone) => {
    expect(maintenanceWindow.parse({ from: '00:00', to: '24:00', timeZone }).timeZone).toBe(timeZone);
  },
);

import { z } from 'zod';

export const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'] as const;

const TIME = 'must be a time of day such as "02:00" or "23:30"';
const ZONE = 'must be "UTC" or an IANA time zone such as "Europe/Paris"';

/** Intl would also take abbreviations, and read "BST" as Bangladesh's. */
function isTimeZone(timeZone: string): boolean {
  if (!/^(UTC$|GMT$|[a-z].{3})/i.test(timeZone)) return false;
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return true;
  } catch {
    return false;
  }
}

export const maintenanceWindow = z
  .strictObject({
    days: z
      .array(z.enum(WEEKDAYS, `must be one of ${WEEKDAYS.join(', ')}`))
      .min(1, 'must list at least one day; leave it out for every day')
      .max(WEEKDAYS.length, 'must list each day at most once')
      .optional()
      .describe('The days on which it opens; left out, every day'),
    from: z
      .string(TIME)
      .regex(/^([01]\d|2[0-3]):[0-5]\d$/, TIME)
      .describe('When it opens, such as `02:00`'),
    to: z
      .string(TIME)
      .regex(/^(([01]\d|2[0-3]):[0-5]\d|24:00)$/, TIME)
      .describe('When it closes, up to `24:00`; a time before `from` is on the next day'),
    timeZone: z.string(ZONE).trim().refine(isTimeZone, ZONE).describe('Such as `Europe/Paris` or `UTC`'),
  })
  .refine(({ from, to }) => from !== to, {
    path: ['to'],
    message: 'must differ from "from"; a whole day is "00:00" to "24:00"',
  })
  .describe('Members start only while the clock in that zone shows these times');

export type MaintenanceWindow = z.output<typeof maintenanceWindow>;

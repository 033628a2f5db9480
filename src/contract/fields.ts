import { z } from 'zod';
import { DAY, mayMeanMonths, parseDuration } from './duration';
import { normaliseId } from './ids';

const UNPRINTABLE = /[\p{Cc}\p{Cs}]/u;

function line(maxLength: number): z.ZodString {
  const size = `must have 1 to ${maxLength} characters`;
  return z
    .string()
    .trim()
    .min(1, size)
    .max(maxLength, size)
    .refine((text) => !UNPRINTABLE.test(text), 'must have no control characters');
}

export const id = line(255)
  .refine((text) => text !== '.' && text !== '..', 'must not be "." or ".."')
  .overwrite(normaliseId);

export const label = line(255);
export const longLabel = line(2048);
export const note = z.string().max(4096, 'must have at most 4096 characters');

export const secretName = line(255).refine(
  (name) => !/[/\\]/.test(name) && !name.startsWith('.'),
  'must be the name of a file in the secrets folder, with no slash or leading dot',
);

export const macAddress = z
  .string()
  .trim()
  .regex(/^[0-9a-fA-F]{2}([:-][0-9a-fA-F]{2}){5}$/, 'must be a MAC address such as "52:54:00:12:34:56"')
  .overwrite((mac) => mac.toLowerCase().replaceAll('-', ':'));

const DURATION_FORMS = 'must be a duration such as "90s", "20 minutes" or "1h30m0s"';
const NEEDS_A_UNIT = 'needs a unit, as in "90s", "20 minutes" or "7 days"';

function millisecondsUpTo(days: number): (value: string | number, context: z.RefinementCtx) => number {
  return (value, context) => {
    const ms = typeof value === 'number' ? Math.ceil(value) : parseDuration(value);
    if (ms !== undefined && ms > 0 && ms <= days * DAY) return ms;
    const message = ms === undefined ? whyNoDuration(value) : `must be more than zero and at most ${days} days`;
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  };
}

function whyNoDuration(value: unknown): string {
  if (typeof value !== 'string') return typeof value === 'number' ? NEEDS_A_UNIT : DURATION_FORMS;
  if (mayMeanMonths(value)) return 'has a capital "M", which could be minutes or months; write "minutes" or "days"';
  return /^\s*[\d.]+\s*$/.test(value) ? NEEDS_A_UNIT : DURATION_FORMS;
}

/** Text with a unit, or a number of milliseconds. Parses to milliseconds. */
export const duration = z.union([z.string(), z.number()], DURATION_FORMS).transform(millisecondsUpTo(30));

const withUnit = z.string({ error: ({ input }) => whyNoDuration(input) });

/** For a safeguard, which seconds or days that were read as milliseconds would switch off. */
export const durationWithUnit = withUnit.transform(millisecondsUpTo(30));

/** No timer waits for an age, so it may be years. */
export const age = withUnit.transform(millisecondsUpTo(3650));

export const retry = z
  .strictObject({
    initialInterval: duration.optional().describe('The wait after the first failed attempt'),
    backoffCoefficient: z.number().min(1).max(1000).optional().describe('How much each wait grows'),
    maximumInterval: duration.optional().describe('The longest wait, before jitter'),
    maximumAttempts: z.int().min(0).optional().describe('First try included; 0 means until the deadline'),
  })
  .describe('Backoff for attempts that the provider reports as failed');

export const cloud = label.describe('A cloud that the worker knows');

export const attribution = {
  reason: note.optional().describe("Why, in the caller's words, for the UI and the audit log"),
  requestedBy: note.optional().describe("Who, in the caller's words, for the UI and the audit log"),
};

export function flag(meaning: string, byDefault = false): z.ZodDefault<z.ZodBoolean> {
  return z.boolean().default(byDefault).describe(meaning);
}

export type RetryInput = z.output<typeof retry>;

import { z } from 'zod';
import { DAY, parseDuration } from './duration';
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

const DURATION_FORMS = 'must be a duration such as "90s", "20 minutes", "1h30m0s" or a number of milliseconds';

/** Parses to milliseconds, which parse again to the same value. */
export const duration = z.union([z.string(), z.number()], DURATION_FORMS).transform((value, context) => {
  const ms = typeof value === 'number' ? Math.ceil(value) : parseDuration(value);
  if (ms !== undefined && ms > 0 && ms <= 30 * DAY) return ms;
  const message = ms === undefined ? DURATION_FORMS : 'must be more than zero and at most 30 days';
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
});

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

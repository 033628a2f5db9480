import { z } from 'zod';
import { keepMasked } from './redaction';

// Configuration files and environment variables both give text, so every piece starts from a string.

const TRUE = ['true', 'yes', 'y', 'on', '1'];
const FALSE = ['false', 'no', 'n', 'off', '0'];

function masked(secret: string): string {
  keepMasked(secret);
  return secret;
}

export const text = z.string().trim().min(1, 'must not be empty');

/** A password: spaces around it may be part of it. */
export const secretText = z.string().min(1, 'must not be empty').transform(masked);

/** A secret that goes into a header. */
export const token = text
  .transform(masked)
  .refine((value) => /^[!-~]*$/.test(value), 'must be printable ASCII with no spaces or line breaks inside');

export const bool = text
  .toLowerCase()
  .refine((value) => TRUE.includes(value) || FALSE.includes(value), 'must be true or false')
  .transform((value) => TRUE.includes(value));

/** For a schema that editors use too: they see a boolean where the loader sees text. `bool` reads the value. */
export const flag = z.union([z.boolean(), z.string()], 'must be true or false');

export const positiveNumber = text
  .refine((value) => Number.isFinite(Number(value)) && Number(value) > 0, 'must be a number above zero')
  .transform(Number);

export const httpUrl = text.transform((value, context) => {
  const url = /^https?:\/\/\S+$/i.test(value) && URL.canParse(value) ? new URL(value) : undefined;
  if (url && !url.username && !url.password) return url;
  const message = url ? 'must not hold a user name or password' : 'must be a URL that starts with http:// or https://';
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
});

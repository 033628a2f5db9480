import { z } from 'zod';

/** For what is only reported: an odd value is an unknown one, and does not spoil its row. */
export function lenient<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

/** Absent, null and empty all mean none. */
export const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);

/** Null is known to be none. */
export const label = z
  .string()
  .nullable()
  .transform((text) => text ?? '')
  .optional()
  .catch(undefined);

export const metadataTags = z
  .record(z.string(), z.string())
  .transform((entries) => Object.entries(entries).map(([key, value]) => `${key}=${value}`))
  .optional()
  .catch(undefined);

/** A time with no zone is UTC. */
export const utcTime = z.iso
  .datetime({ local: true, offset: true })
  .transform((time) => (/(Z|[+-]\d\d:\d\d)$/.test(time) ? time : `${time}Z`))
  .optional()
  .catch(undefined);

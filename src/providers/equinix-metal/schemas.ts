import { z } from 'zod';

/** A related object comes as `{href}` unless it was included, and the href's prefix varies. */
const reference = z
  .object({ id: z.string().nullish(), href: z.string().nullish() })
  .transform(({ id, href }) => id || href?.split(/[?#]/)[0]?.split('/').findLast(Boolean))
  .pipe(z.string().toLowerCase());

const id = z.string().min(1).toLowerCase();
const place = z.object({ code: z.string().nullish() }).nullish();

/** Unknown keys are dropped here, and `root_password` and `userdata` with them. */
export const device = z.object({
  id,
  state: z.string().trim().toLowerCase().min(1),
  hostname: z.string().nullish(),
  tags: z.array(z.string()).nullish(),
  created_at: z.string().nullish(),
  locked: z.boolean().nullish(),
  updated_at: z.string().nullish(),
  project: reference.nullish(),
  hardware_reservation: reference.nullish(),
  metro: place,
  facility: place,
  operating_system: z.object({ slug: z.string().nullish() }).nullish(),
});

export const reservation = z.object({
  id,
  provisionable: z.boolean(),
  device: reference.nullish(),
  project: reference.nullish(),
  spare: z.boolean().nullish(),
  need_of_service: z.boolean().nullish(),
});

/** Newest first. */
export const events = z.object({
  events: z.array(z.object({ body: z.string().nullish(), interpolated: z.string().nullish() })),
});

const meta = z.object({ next: z.object({}).nullable(), total: z.number().nullish() });
const rows = z.array(z.object({ id }));

export const devicePage = z.object({ devices: rows, meta }).transform((page) => ({ rows: page.devices, ...page.meta }));

export const errorMessage = z.union([
  z.object({ errors: z.array(z.string()).min(1) }).transform((body) => body.errors.join('; ')),
  z.object({ error: z.string() }).transform((body) => body.error),
]);

export const rootPassword = z.object({ root_password: z.string().min(1) });

export type Device = z.output<typeof device>;
export type Reservation = z.output<typeof reservation>;

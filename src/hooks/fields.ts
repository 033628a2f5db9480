import { z } from 'zod';
import { MINUTE } from '../contract/duration';
import { cloud, duration, flag, label } from '../contract/fields';

const timeout = duration.prefault(30 * MINUTE).describe("For each half; the operation's own does not count it");

/** What a hook builds its schema from. */
export const fields = { z, cloud, duration, flag, label, timeout };

export type Fields = typeof fields;

import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { z } from 'zod';
import { ConfigError } from '../config/errors';
import { messageOf, oneLine } from '../contract/text';

const method = z.custom((value) => typeof value === 'function');
const codecModule = z.object({ payloadCodecs: z.array(z.object({ encode: method, decode: method })).min(1) });

/** Loads the site's own module. Throws `ConfigError`, since going on without it would store plain text. */
export function dataConverterFrom(file: string): DataConverter {
  const path = resolve(file);
  const problem = (cause: string): Error => new ConfigError(`RACKHAND_PAYLOAD_CODEC: ${path} ${cause}.`);
  let loaded: unknown;
  try {
    loaded = createRequire(path)(path);
  } catch (error) {
    throw problem(`cannot be loaded: ${oneLine(messageOf(error).split('\n')[0] ?? '')}`);
  }
  if (!codecModule.safeParse(loaded).success) {
    throw problem('must export payloadCodecs, a list of objects with the methods encode and decode');
  }
  // Not the parsed copy, whose methods would lose their `this`.
  return { payloadCodecs: (loaded as { payloadCodecs: PayloadCodec[] }).payloadCodecs };
}

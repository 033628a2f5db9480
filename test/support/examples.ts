import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

/** The input of the shipped nightly sweep, on another cloud and confined to these volumes. */
export function nightlySweep(cloud: string, ids: string[], more = {}) {
  const { input } = parse(readFileSync(join(__dirname, '../../examples/nightly-sweep.yaml'), 'utf8'));
  return { ...input, select: { ...input.select, cloud, ids, ...more } };
}

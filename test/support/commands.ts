import { join } from 'node:path';
import { Clouds } from '../../src/providers/registry';
import { folderWith } from '../config/scratch';

export const call = { purpose: 'act' } as const;

/** A worker's view of a new folder with this rackhand.yaml, which is its home too. `worker` gives another worker's. */
export function siteWith(
  settings: object,
  files: Record<string, string> = {},
  more: (folder: string) => object = () => ({}),
) {
  const folder = folderWith({ 'rackhand.yaml': JSON.stringify(settings), ...files });
  const env = { PATH: '/usr/bin:/bin', HOME: folder, RACKHAND_CONFIG: join(folder, 'rackhand.yaml'), ...more(folder) };
  const worker = () => new Clouds(env, { onCall: () => {} });
  return { folder, worker, clouds: worker() };
}

import type { Clearance, HoldBack } from '../model/stored/hold-back';
import type { Clouds } from '../providers/registry';
import { findFreeze } from './freeze/watch';

/**
 * Asked just before a disruption is sent. Being inside the activity, the answer is fresh, adds no history event, and
 * binds the runs of every release.
 */
export async function holdBack(clouds: Clouds, request: Clearance & { cloud: string }): Promise<HoldBack | undefined> {
  if (request.isUnderWay) return undefined;
  const freeze = request.ignoreFreeze ? undefined : await findFreeze(clouds, request.ownCloud ?? request.cloud);
  return freeze && { cause: 'freeze', freeze };
}

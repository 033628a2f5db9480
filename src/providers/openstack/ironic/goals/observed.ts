import type { HostObserved } from '../../../../model/stored/goal';
import { Refusal } from '../../../errors';
import { reached } from '../../../next';
import type { BmcRecords } from '../bmc-records';
import type { Host, Decision } from '../host';

export async function observed(host: Host, goal: HostObserved, bmcs: BmcRecords): Promise<Decision> {
  if (!goal.host || host.node.redacted.includes('driver_info')) return { next: reached };
  try {
    return { next: reached, facts: { bmcOutdated: (await bmcs.status(host.node, goal.host.bmc)) === 'outdated' } };
  } catch (error) {
    // A secret that is being replaced may be unreadable for a moment, which must not end the watch on its host.
    if (error instanceof Refusal) return { next: reached };
    throw error;
  }
}

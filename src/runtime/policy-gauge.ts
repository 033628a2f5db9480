import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { Runtime } from '@temporalio/worker';
import { takeCensuses } from '../activities/census';
import { Site } from '../activities/census/site';
import { readLedger } from '../activities/ledger/read';
import { MINUTE, SECOND } from '../contract/duration';
import { ledgerIdFor } from '../model/stored/ledger';
import type { Limit } from '../model/stored/room';
import type { Clouds } from '../providers/registry';

const GAP_MS = 5 * SECOND;
/** The listing only tells which machines a policy covers, and that seldom changes. */
const LISTING_AGE_MS = 5 * MINUTE;

/** Every worker reports the same number, since each reads it from the ledger. One that cannot be read stays as it was. */
export async function keepPolicyGauge(client: Client, clouds: Clouds, stop: AbortSignal): Promise<void> {
  const gauge = Runtime.instance().metricMeter.createGauge(
    'rackhand_policy_machines_out',
    'int',
    undefined,
    'Machines under a policy that are out for a run, or were left out by one',
  );
  const names = new Set<string>();
  for (; !stop.aborted; await sleep(GAP_MS, undefined, { ref: false })) {
    for (const { name } of clouds.policies) names.add(name);
    for (const policy of names) {
      const count = await countOut(client, clouds, policy).catch(() => undefined);
      if (count !== undefined) gauge.set(count, { policy });
    }
  }
}

async function countOut(client: Client, clouds: Clouds, name: string): Promise<number | undefined> {
  const policy = clouds.policies.find((each) => each.name === name);
  if (!policy) return 0;
  const { entries, bookings } = await readLedger(client, ledgerIdFor(clouds.get(policy.select.cloud).scope));
  const granted = bookings.all.flatMap(({ state, claims }) => (state === 'granted' ? claims : []));
  const limits: Limit[] = [{ type: 'policy', name }];
  const claims = [...entries, ...granted].map(({ machine }) => ({ machine, limits }));
  const site = new Site(clouds, client, Date.now() - LISTING_AGE_MS);
  const [census] = Object.values(await takeCensuses(site, limits, claims));
  return census?.unreadable ? undefined : Object.keys(census?.groups ?? {}).length;
}

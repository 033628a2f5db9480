import type { Client } from '@temporalio/client';
import { bareId } from '../../contract/ids';
import { messageOf } from '../../contract/text';
import { censusOf } from '../../model/census';
import { type Census, type Claim, type Limit, limitKey } from '../../model/stored/room';
import type { Clouds } from '../../providers/registry';
import { safe } from '../safe-text';
import { Site } from './site';
import { surveyOf } from './surveys';

/**
 * A census of each limit that any claim has, by its key, from reads that began at or after `since`. `claims` are all
 * the machines of one ledger, with or without limits.
 */
export async function takeCensuses(
  clouds: Clouds,
  client: Client,
  claims: Claim[],
  since: number,
): Promise<Record<string, Census>> {
  const site = new Site(clouds, client, since);
  const ids = new Set(claims.map(({ machine }) => bareId(machine.id)));
  const limits = new Map(claims.flatMap((claim) => claim.limits.map((limit) => [limitKey(limit), limit] as const)));
  const take = async (limit: Limit): Promise<Census> => {
    try {
      return censusOf(await surveyOf(site, limit, claims), ids);
    } catch (error) {
      return { unreadable: safe(messageOf(error)), groups: {}, allowances: {}, unavailable: [] };
    }
  };
  return Object.fromEntries(
    await Promise.all([...limits].map(async ([key, limit]) => [key, await take(limit)] as const)),
  );
}

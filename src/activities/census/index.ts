import { bareId } from '../../contract/ids';
import { messageOf } from '../../contract/text';
import { censusOf } from '../../model/census';
import { type Census, type Claim, type Limit, limitKey } from '../../model/stored/room';
import { safe } from '../safe-text';
import type { Site } from './site';
import { surveyOf } from './surveys';

/** `claims` are all the machines of one ledger, with or without limits. It never throws. */
export async function takeCensus(site: Site, limit: Limit, claims: Claim[]): Promise<Census> {
  try {
    return censusOf(await surveyOf(site, limit, claims), new Set(claims.map(({ machine }) => bareId(machine.id))));
  } catch (error) {
    return { unreadable: safe(messageOf(error)), groups: {}, allowances: {}, unavailable: [] };
  }
}

/** By each limit's key. */
export async function takeCensuses(site: Site, wanted: Limit[], claims: Claim[]): Promise<Record<string, Census>> {
  const limits = new Map(wanted.map((limit) => [limitKey(limit), limit]));
  return Object.fromEntries(
    await Promise.all([...limits].map(async ([key, limit]) => [key, await takeCensus(site, limit, claims)] as const)),
  );
}

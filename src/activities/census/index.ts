import { bareId } from '../../contract/ids';
import { messageOf } from '../../contract/text';
import { censusOf } from '../../model/census';
import { type Census, type Claim, type Limit, limitKey } from '../../model/stored/room';
import { safe } from '../safe-text';
import type { Site } from './site';
import { surveyOf } from './surveys';

/** A census of each limit, by its key. `claims` are all the machines of one ledger, with or without limits. */
export async function takeCensuses(site: Site, wanted: Limit[], claims: Claim[]): Promise<Record<string, Census>> {
  const ids = new Set(claims.map(({ machine }) => bareId(machine.id)));
  const limits = new Map(wanted.map((limit) => [limitKey(limit), limit]));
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

import { SECOND } from '../../contract/duration';
import { bareId } from '../../contract/ids';
import { allowanceOf } from '../../model/census';
import { addTo } from '../../model/lists';
import type { Quota } from '../../model/stored/fleet';
import type { RosterMember } from '../../model/stored/room';
import type { Clouds } from '../../providers/registry';
import { policiesOn } from '../census/cover';
import { Site } from '../census/site';
import { surveyPolicy } from '../census/surveys';

const FRESH_MS = 5 * SECOND;

/** For each machine, what its policies allow. One that is unavailable needs no room for its repair, and so has none. */
export async function quotasOf(clouds: Clouds, machines: RosterMember[]): Promise<Quota[][]> {
  const site = new Site(clouds, undefined, Date.now() - FRESH_MS);
  const names = new Set(machines.map(({ cloud }) => cloud).filter((cloud) => clouds.has(cloud)));
  const quotas = new Map<string, Quota[]>();
  for (const name of names) {
    for (const policy of policiesOn(clouds, name)) {
      const survey = await surveyPolicy(site, policy);
      const byGroup = new Map<string, Quota>();
      for (const { id, name: known, group, why } of survey.machines) {
        const quota = byGroup.get(group) ?? {
          policy: policy.name,
          group,
          allowance: allowanceOf(survey, group),
          maxGroups: survey.maxGroups,
        };
        byGroup.set(group, quota);
        // A host may be given by its name.
        const spellings = new Set([id, ...(policy.select.kind === 'host' && known ? [bareId(known)] : [])]);
        for (const spelling of why ? [] : spellings) addTo(quotas, `${name} ${spelling}`, quota);
      }
    }
  }
  return machines.map(({ cloud, id }) => quotas.get(`${cloud} ${bareId(id)}`) ?? []);
}

import type { Client } from '@temporalio/client';
import { scrub } from '../../config/redaction';
import { bareId } from '../../contract/ids';
import { counted, firstOf, messageOf } from '../../contract/text';
import { unavailableIn } from '../../model/census';
import { spellingsOf } from '../../model/names';
import type { Finding } from '../../model/stored/check';
import type { Clouds } from '../../providers/registry';
import { coveredBy } from './cover';
import { withLedger } from './plans';
import { policiesOf, type Policy } from './policies';
import { Site } from './site';
import { surveyPolicy } from './surveys';

const MAX_NAMED = 5;

/** For `rackhand check`: the policies of the clouds that are wanted, or else all. Only reads. */
export function checkPolicies(clouds: Clouds, client: Client | undefined, wanted: string[]): Promise<Finding[]> {
  const site = new Site(clouds, client, Date.now());
  const policies = policiesOf(clouds).filter(({ select }) => wanted.length === 0 || wanted.includes(select.cloud));
  return Promise.all(
    policies.map(async (policy): Promise<Finding> => {
      const subject = `Policy ${policy.name}`;
      const { cloud, kind } = policy.select;
      try {
        const survey = await withLedger(site, cloud, await surveyPolicy(site, policy));
        const { length: covered } = survey.machines;
        const named = unavailableIn(survey).map(({ id, name, why }) => `${name || id} (${why})`);
        const which = named.length > 0 ? `: ${firstOf(named, MAX_NAMED).join(', ')}` : '';
        const ungrouped = policy.groupBy ? survey.machines.filter(({ group }) => group === '').length : 0;
        const lumped = ungrouped > 0 ? `; no ${policy.groupBy} on ${ungrouped}, which count as one group` : '';
        const strays = await unmatchedIds(site, policy);
        const unmatched = strays.length > 0 ? `; no ${kind} matches ${firstOf(strays, MAX_NAMED).join(', ')}` : '';
        const text = `covers ${counted(covered, kind)}, ${named.length} unavailable${which}${lumped}${unmatched}`;
        return [covered === 0 || named.length > 0 || lumped || unmatched ? 'note' : 'ok', subject, text];
      } catch (error) {
        return ['FAIL', subject, scrub(`availability cannot be read, so there is no room: ${messageOf(error)}`)];
      }
    }),
  );
}

/** A mistyped one leaves its machine without a limit. */
async function unmatchedIds(site: Site, policy: Policy): Promise<string[]> {
  const { ids } = policy.select;
  if (!ids) return [];
  const known = new Set((await coveredBy(site, policy)).flatMap(spellingsOf));
  return ids.filter((id) => !known.has(bareId(id)));
}

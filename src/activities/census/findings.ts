import type { Client } from '@temporalio/client';
import { scrub } from '../../config/redaction';
import { counted, firstOf, messageOf } from '../../contract/text';
import { unavailableIn } from '../../model/census';
import type { Finding } from '../../model/stored/check';
import type { Clouds } from '../../providers/registry';
import { withLedger } from './describe';
import { policiesOf } from './policies';
import { Site } from './site';
import { surveyPolicy } from './surveys';
import { whyUnmatched } from './unmatched';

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
        const unmatched = await whyUnmatched(site, policy);
        if (unmatched) return ['FAIL', subject, `${unmatched}; correct its select, or set allowUnmatched: true`];
        const survey = await withLedger(site, cloud, await surveyPolicy(site, policy));
        const { length: covered } = survey.machines;
        const named = unavailableIn(survey).map(({ id, name, why }) => `${name || id} (${why})`);
        const which = named.length > 0 ? `: ${firstOf(named, MAX_NAMED).join(', ')}` : '';
        const ungrouped = policy.groupBy ? survey.machines.filter(({ group }) => group === '').length : 0;
        const lumped = ungrouped > 0 ? `; no ${policy.groupBy} on ${ungrouped}, which count as one group` : '';
        const text = `covers ${counted(covered, kind)}, ${named.length} unavailable${which}${lumped}`;
        return [covered === 0 || named.length > 0 || lumped ? 'note' : 'ok', subject, text];
      } catch (error) {
        return ['FAIL', subject, scrub(`availability cannot be read, so there is no room: ${messageOf(error)}`)];
      }
    }),
  );
}

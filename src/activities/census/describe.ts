import type { PlannedLimit } from '../../contract/planned-limits';
import { counted, messageOf } from '../../contract/text';
import { type Survey, unavailableIn } from '../../model/census';
import { limitTitle } from '../../model/limits';
import { type Claim, type Limit, limitKey } from '../../model/stored/room';
import { safe } from '../safe-text';
import type { Site } from './site';
import { surveyOf, whyOut } from './surveys';

const MAX_NAMED = 20;

export function describeLimits(site: Site, claims: Claim[]): Promise<PlannedLimit[]> {
  const limits = new Map(
    claims.flatMap(({ machine, limits }) => limits.map((limit) => [limitKey(limit), { limit, machine }] as const)),
  );
  return Promise.all(
    [...limits.values()].map(async ({ limit, machine }): Promise<PlannedLimit> => {
      const name = limitTitle(limit);
      try {
        const survey = await withLedger(site, machine.cloud, await surveyOf(site, limit, claims));
        const all = unavailableIn(survey);
        const unavailable = all.slice(0, MAX_NAMED).map(({ id, name, why }) => ({ id, name, why }));
        return { name, rule: ruleOf(limit, survey), unavailable, unavailableCount: all.length };
      } catch (error) {
        return { name, rule: '', unavailable: [], unavailableCount: 0, unreadable: safe(messageOf(error)) };
      }
    }),
  );
}

/** Adds the machines that are out or left out. */
export async function withLedger(site: Site, cloud: string, survey: Survey): Promise<Survey> {
  const ledger = site.clouds.has(cloud) ? await site.ledger(cloud) : undefined;
  const machines = survey.machines.map((each) => ({ ...each, why: whyOut(ledger?.find(each.id)) ?? each.why }));
  return { ...survey, machines };
}

function ruleOf(limit: Limit, { machines, maxUnavailable, maxGroups }: Survey): string {
  if (limit.type === 'control-plane') return 'one Node at a time, and only while the others are ready';
  const where = machines.some(({ group }) => group) ? 'in each group' : `of ${counted(machines.length, 'machine')}`;
  const rules = [
    maxUnavailable && `at most ${maxUnavailable} unavailable ${where}`,
    maxGroups && `${counted(maxGroups, 'group')} at a time`,
  ];
  return rules.filter(Boolean).join(', and ');
}

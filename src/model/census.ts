import type { Facts } from './stored/observation';
import type { Census, Unavailable } from './stored/room';

/** Beyond those that decide whether a group has room, a census names this many of its machines. */
const MAX_SPARE_NAMED = 20;

/** One machine under a limit. It is unavailable if there is a `why`. */
export type Surveyed = Omit<Unavailable, 'why'> & { why?: string };

/** All that is known of one limit. */
export interface Survey {
  machines: Surveyed[];
  /** For each group: a count, or a percentage such as `10%`. Left out, all. */
  maxUnavailable?: string | number;
  maxGroups?: number;
}

export function allowanceOf({ machines, maxUnavailable = '100%' }: Survey, group: string): number {
  if (!String(maxUnavailable).endsWith('%')) return Number(maxUnavailable);
  const size = machines.filter((each) => each.group === group).length;
  return Math.ceil((size * Number.parseInt(String(maxUnavailable))) / 100);
}

/** The small part of a survey that decides whether these machines have room. */
export function censusOf(survey: Survey, ids: Set<string>): Census {
  const allowances = new Map<string, number>();
  const named = new Map<string, number>();
  const claimed = survey.machines.filter(({ id }) => ids.has(id));
  for (const { group } of claimed) if (!allowances.has(group)) allowances.set(group, allowanceOf(survey, group));
  const isNamed = ({ id, group }: Surveyed): boolean => {
    if (ids.has(id)) return true;
    named.set(group, (named.get(group) ?? 0) + 1);
    return (named.get(group) ?? 0) <= (allowances.get(group) ?? 0) + MAX_SPARE_NAMED;
  };
  return {
    groups: Object.fromEntries(claimed.map(({ id, group }) => [id, group])),
    allowances: Object.fromEntries(allowances),
    maxGroups: survey.maxGroups,
    unavailable: unavailableIn(survey).filter(isNamed),
  };
}

export function unavailableIn({ machines }: Survey): Unavailable[] {
  return machines.filter((each): each is Unavailable => each.why !== undefined);
}

/** Why stopping all of these at once would pass the limit even if every other machine were available. */
export function whyNeverFits(survey: Survey, ids: Set<string>): string | undefined {
  const stopped = survey.machines.filter(({ id }) => ids.has(id));
  const groups = new Set(stopped.map(({ group }) => group));
  if (groups.size > (survey.maxGroups ?? Infinity))
    return `machines of ${groups.size} groups at once, and it allows ${survey.maxGroups}`;
  for (const group of groups) {
    const [size, allowance] = [stopped.filter((each) => each.group === group).length, allowanceOf(survey, group)];
    if (size > allowance) return `${size} machines${group && ` of ${group}`} at once, and it allows ${allowance}`;
  }
  return undefined;
}

/** It is at rest with no work on it: stopped, or a host that has no tenant. */
export function isIdle({ power, stage }: Facts): boolean {
  if (stage === 'busy' || stage === 'failed') return false;
  return power === 'off' || power === 'standby' || stage === 'free' || stage === 'unverified';
}

/** Why the provider's own facts make a machine unavailable. `fault` is its word for a state that `power` hides. */
export function whyDown({ power, stage, inMaintenance, fault }: Facts & { fault?: string }): string | undefined {
  if (fault) return `it is ${fault}`;
  if (stage === 'failed') return 'it has failed at its provider';
  if (stage === 'busy') return 'its provider is deploying, cleaning or testing it';
  if (power === 'off' || power === 'standby') return 'it is off';
  if (power === 'changing') return 'it is starting, stopping or restarting';
  if (inMaintenance) return 'it is in maintenance at its provider';
  // A host with no BMC, or a silent one, runs all the same.
  return power === 'unknown' && !stage ? 'it is broken or busy at its provider' : undefined;
}

import { formatDuration } from '../../contract/duration';
import type { Match } from '../../contract/match';
import { firstOf } from '../../contract/text';
import type { HookSpec } from '../../hooks';
import { hookWords } from '../../hooks/words';
import { fieldWords } from '../../model/input-words';
import { limitSentences } from '../../model/limits';
import type { Fleet } from './fleet';

const MAX_NAMED = 20;

/** Such as "name: web-*". Absent for a listed fleet. */
export function filterOf({ state: { select } }: Fleet): string[] | undefined {
  const withUnits = (match: Match): object => ({
    ...match,
    olderThan: match.olderThan && formatDuration(match.olderThan),
  });
  return select && fieldWords({ ...withUnits(select), except: select.except && withUnits(select.except) });
}

/** Such as "force: true". */
export function optionsOf({ state: { members, shared } }: Fleet): string[] {
  const inputs = shared ? [shared] : members.map(({ input }) => input);
  const words = inputs.flatMap((input) => fieldWords(input, ['volumeId', 'name', 'bmc', 'bootMac']));
  return firstOf([...new Set(words)], MAX_NAMED);
}

/** Such as "webhook tickets". */
export function hooksOf({ state: { members, shared, plan } }: Fleet): string[] {
  const hooks = shared?.hooks ?? members.flatMap(({ input }) => input.hooks ?? []);
  const ofPolicies = (plan.policies ?? []).flatMap(({ name, hooks }) =>
    hooks.map((hook) => `${hook} (policy ${name})`),
  );
  const words = [...ofPolicies, ...hooks.map((hook) => hookWords(hook as HookSpec))];
  return firstOf([...new Set(words)], MAX_NAMED);
}

/** How the members are paced, in sentences. */
export function rolloutOf({ state: { plan, settings }, groups, calendar }: Fleet): string[] {
  const { concurrency, concurrencyPerGroup, concurrentGroups, canary, cooldown, maxFailures } = settings;
  const { days, from, to, timeZone } = settings.maintenanceWindow ?? {};
  const named = [...groups].map(([name, { length }]) => `${name || 'no group'} (${length})`);
  const { changes, now } = calendar;
  const sentences = [
    canary &&
      `First ${canary === 1 ? 'one canary' : `${canary} canaries, one at a time`}; a failure there halts the fleet.`,
    `At most ${concurrency} at a time${concurrencyPerGroup ? `, and ${concurrencyPerGroup} in one group` : ''}.`,
    groups.size > 0 &&
      `Groups${concurrentGroups ? `, ${concurrentGroups} at a time in this order` : ''}: ${firstOf(named, MAX_NAMED).join(', ')}.`,
    ...limitSentences(plan.limits),
    cooldown && `Each is followed by a cooldown of ${formatDuration(cooldown)}.`,
    `It halts ${maxFailures > 0 ? `once more than ${maxFailures} have failed` : 'at the first failure'}.`,
    from && `Members start only from ${from} to ${to} in ${timeZone}${days ? `, on ${days.join(', ')}` : ''}.`,
    changes && `The window ${now?.open ? 'is open until' : 'next opens at'} ${changes}.`,
  ];
  return sentences.filter((sentence): sentence is string => !!sentence);
}

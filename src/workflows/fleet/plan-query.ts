import { formatDuration } from '../../contract/duration';
import type { FleetPlan, PlannedMember } from '../../contract/fleet';
import { fleetLimits } from '../../contract/limits';
import { firstOf, jsonBytes, oneLine } from '../../contract/text';
import type { Fleet } from './fleet';

const MAX_PAGE_BYTES = 1_500_000;
const MAX_NAMED = 20;

/** The answer to the query `plan`. */
export function planPage(fleet: Fleet | undefined, page: unknown): FleetPlan {
  if (!fleet?.state.plan.id) throw new Error(whyNoPlan(fleet));
  const { from, limit, ...unknown } = (page ?? {}) as Record<string, unknown>;
  const [first, most] = [from ?? 0, limit ?? fleetLimits.spelledOut];
  if (typeof (page ?? {}) !== 'object' || Object.keys(unknown).length > 0 || !isCount(first) || !isCount(most)) {
    throw new Error('The query plan takes {from, limit}, which are whole numbers.');
  }
  const { plan, settings } = fleet.state;
  let bytes = 0;
  const members = plan.lines
    .filter(({ index }) => index >= first)
    .sort((a, b) => a.index - b.index)
    .slice(0, most)
    .map(({ index, detail }): PlannedMember => {
      const { workflow, input, id, name, group, after } = fleet.member(index);
      return { index, workflow, cloud: input.cloud.trim(), id, name, group, after, effects: [], ...detail };
    })
    .filter((member) => (bytes += jsonBytes(member)) <= MAX_PAGE_BYTES);
  return {
    planId: fleet.state.plan.id,
    total: fleet.ledger.progress.total,
    totals: plan.totals,
    requestedBy: settings.requestedBy,
    reason: settings.reason,
    hooks: hooksOf(fleet),
    rollout: rolloutOf(fleet),
    nextWindowAt: fleet.calendar.nextWindowAt,
    members,
  };
}

function isCount(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 0;
}

function whyNoPlan(fleet: Fleet | undefined): string {
  if (fleet?.state.legacy)
    return "Release 0.1.0 began this fleet, so any plan is only in the workflow's current details.";
  if (fleet?.state.stage === 'running')
    return 'This fleet has no plan, as it has none of select, dryRun and requireApproval.';
  return 'This fleet has no plan yet.';
}

/** Such as "webhook tickets". */
export function hooksOf({ state: { members, shared } }: Fleet): string[] {
  const hooks = shared?.hooks ?? members.flatMap(({ input }) => input.hooks ?? []);
  const words = hooks.map((hook) => {
    const { type, name, context, cloud, before, after } = hook;
    const title = [type, name, context, cloud, before, after].filter((word) => typeof word === 'string').join(' ');
    // A hook's flags permit losses, such as `deleteEmptyDirData`, so the approver must see them.
    const flags = Object.entries(hook).flatMap(([key, value]) => (value === true ? [`with ${key}`] : []));
    return [oneLine(title, 200), ...flags].join(', ');
  });
  return firstOf([...new Set(words)], MAX_NAMED);
}

/** How the members are paced, in sentences. */
export function rolloutOf({ state: { settings }, groups, calendar }: Fleet): string[] {
  const { concurrency, concurrencyPerGroup, concurrentGroups, canary, cooldown, maxFailures } = settings;
  const { days, from, to, timeZone } = settings.maintenanceWindow ?? {};
  const named = [...groups].map(([name, { length }]) => `${name || 'no group'} (${length})`);
  const { changesAt, now } = calendar;
  const sentences = [
    canary &&
      `First ${canary === 1 ? 'one canary' : `${canary} canaries, one at a time`}; a failure there halts the fleet.`,
    `At most ${concurrency} at a time${concurrencyPerGroup ? `, and ${concurrencyPerGroup} in one group` : ''}.`,
    groups.size > 0 &&
      `Groups${concurrentGroups ? `, ${concurrentGroups} at a time in this order` : ''}: ${firstOf(named, MAX_NAMED).join(', ')}.`,
    cooldown && `Each is followed by a cooldown of ${formatDuration(cooldown)}.`,
    `It halts ${maxFailures > 0 ? `once more than ${maxFailures} have failed` : 'at the first failure'}.`,
    from && `Members start only from ${from} to ${to} in ${timeZone}${days ? `, on ${days.join(', ')}` : ''}.`,
    changesAt && `The window ${now?.open ? 'is open until' : 'next opens at'} ${new Date(changesAt).toISOString()}.`,
  ];
  return sentences.filter((sentence): sentence is string => !!sentence);
}

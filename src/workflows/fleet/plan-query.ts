import type { FleetPlan, PlannedMember } from '../../contract/fleet';
import { fleetLimits } from '../../contract/limits';
import { jsonBytes } from '../../contract/text';
import { withoutCredentials } from '../../model/url-credentials';
import { fleetHas } from '../replay/changes';
import type { Fleet } from './fleet';
import { filterOf, hooksOf, rolloutOf } from './plan-words';

const MAX_PAGE_BYTES = 1_500_000;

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
  const details = new Map(plan.lines.map(({ index, detail }) => [index, detail]));
  const members = fleet.state.members
    // A plan without a `job` has kept only its gravest members.
    .filter(({ index, planned }) => index >= first && (planned ?? details.has(index)))
    .slice(0, most)
    .map((member): PlannedMember => {
      const { index, workflow, id, name, group, after, planned, notRunning: skipped } = member;
      const given = fleet.inputOf(member);
      const input = Object.fromEntries(
        Object.entries(given).map(([key, value]: [string, unknown]) => [
          key,
          typeof value === 'string' ? withoutCredentials(value) : value,
        ]),
      );
      const cloud = given.cloud.trim();
      const known = { index, workflow, cloud, id, name, group, after, input, skipped };
      return { ...known, effects: [], ...details.get(index), ...planned };
    })
    .filter((member) => (bytes += jsonBytes(member)) <= MAX_PAGE_BYTES);
  return {
    planId: fleet.state.plan.id,
    plannedAt: plan.at,
    filter: filterOf(fleet),
    warning: plan.warning,
    freezes: fleet.state.freezes,
    needsApproval: plan.needsApproval,
    total: fleet.scoreboard.progress.total,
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
  if (fleet && !fleetHas(fleet.state, 'boundMembers'))
    return "An earlier release began this fleet, so any plan is only in the workflow's current details.";
  if (fleet?.state.stage === 'running')
    return 'This fleet has no plan, as it has none of select, dryRun and requireApproval.';
  return 'This fleet has no plan yet.';
}

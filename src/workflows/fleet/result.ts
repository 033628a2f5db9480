import { stepsOf } from '../../operations/fleet/plan';
import type { Result } from '../../operations/schemas';
import type { Fleet } from './fleet';
import { filterOf, hooksOf, optionsOf, rolloutOf } from './plan-words';

export function resultOf(fleet: Fleet, outcome: Result<'runFleet'>['outcome']): Result<'runFleet'> {
  const { scoreboard, haltedBecause } = fleet;
  const { plan, settings, steering } = fleet.state;
  scoreboard.skipTheRest();
  const { total, succeeded, failed, skipped } = scoreboard.progress;
  const results = scoreboard.entries.map(({ index, workflow, ...ending }) => ({
    index,
    workflowId: fleet.childId({ index, workflow }),
    ...ending,
    runId: undefined,
  }));
  const result = {
    ...{ outcome, succeeded, failed, skipped, results, haltedBecause },
    unfinished: scoreboard.unfinished,
    unfinishedIds: unfinishedIds(fleet),
    planId: plan.id,
    warning: plan.warning,
  };
  if (outcome !== 'planned') return { ...result, approval: settings.requireApproval ? steering.approval : undefined };
  const { totals, needsApproval } = plan;
  const [downtime, dataLoss] = [totals.downtime > 0, totals.dataLoss > 0];
  return {
    ...result,
    steps: stepsOf(plan, total),
    downtime,
    dataLoss,
    totals,
    needsApproval,
    filter: filterOf(fleet),
    options: optionsOf(fleet),
    hooks: hooksOf(fleet),
    rollout: rolloutOf(fleet),
  };
}

export function unfinishedIds({ state: { select, members }, scoreboard }: Fleet): string[] | undefined {
  return select && members.filter(({ index }) => scoreboard.isUnfinished(index)).flatMap(({ id }) => id ?? []);
}

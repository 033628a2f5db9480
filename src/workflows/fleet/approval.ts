import { condition } from '@temporalio/workflow';
import { packPlanned } from '../../operations/fleet/members';
import { finishPlan } from '../../operations/fleet/plan';
import { locally } from '../engine/activities';
import { fleetHas } from '../replay/changes';
import { auditDecision } from './controls';
import type { Fleet } from './fleet';
import { planFollowers } from './followers';
import { newScoreboard, Scoreboard } from './scoreboard';

/** Once every dry run has ended. A selection has been planned from its listing instead. */
export function finishPlanning(fleet: Fleet): void {
  const { plan, members, select } = fleet.state;
  if (!select) {
    planFollowers(fleet.state);
    finishPlan(plan, members, fleet.context.clock.estimate);
    if (!fleetHas(fleet.state, 'boundMembers')) plan.id = undefined;
    return;
  }
  const refusals = new Map(plan.lines.map(({ index, detail }) => [index, detail?.refusal]));
  for (const member of members) {
    const { refusedAs: errorType, index, notRunning, planned } = member;
    const outcome = errorType === 'Protected' ? 'protected' : notRunning ? 'not-running' : 'planned';
    const errorMessage = planned?.refusal ?? refusals.get(index);
    fleet.scoreboard.record(member, errorType && outcome === 'planned' ? { errorType, errorMessage } : { outcome });
  }
}

export async function awaitDecision(fleet: Fleet): Promise<void> {
  const { state, calendar } = fleet;
  if (state.stage === 'planning') {
    state.stage = 'awaiting-approval';
    fleet.scoreboard = new Scoreboard(newScoreboard(state.members.length));
    // Refuses a plan that is too large to carry on, before anybody is asked to approve it.
    packPlanned(fleet.carried);
    if (!state.steering.decision) await askForApproval(fleet);
  }
  do {
    if (calendar.isStale) await calendar.refresh();
    calendar.wakeAt(calendar.changesAt);
    fleet.controls.onSignal?.();
    await condition(() => state.steering.decision !== undefined || fleet.historyIsFull || calendar.rang);
    if (!state.steering.decision && fleet.historyIsFull) await fleet.continueAsNew();
  } while (!state.steering.decision);
  if (!fleet.rejected) state.stage = 'running';
  const { approval } = state.steering;
  if (approval && fleet.context.has('recordedDecision')) {
    // The workflow's own clock can be as old as the task before, and a replay may see another time.
    const time = await locally('Read the time', (activities) => activities.readClock());
    approval.at = new Date(time).toISOString();
  }
  auditDecision(state);
}

function askForApproval(fleet: Fleet): Promise<void> {
  const { downtime, dataLoss } = fleet.state.plan.totals;
  const stakes = `${downtime} with downtime and ${dataLoss} with data loss`;
  fleet.controls.onSignal?.();
  return fleet.context.notifier.notify('awaiting-approval', `its plan, ${stakes}, waits for "rackhand approve"`);
}

import { ContinueAsNew, setHandler, workflowInfo } from '@temporalio/workflow';
import { planQuery } from '../../contract/messages';
import { rollQuery } from '../../model/roll';
import { pack, type Packed, unpack } from '../../model/stored/packed';
import { standingsQuery } from '../../model/stored/standings';
import { rosterQuery } from '../../model/stored/room';
import type { Result } from '../../operations/schemas';
import { Context } from '../engine/context';
import type { Workflow } from '../engine/operation';
import { fromUnpackedState } from '../replay/fleet';
import { awaitDecision, finishPlanning } from './approval';
import { assembleFleet } from './assemble';
import { Controls } from './controls';
import { dispatch } from './dispatcher';
import { display, showResult } from './display';
import { Fleet } from './fleet';
import { planPage } from './plan-query';
import { auditFleetPlan } from './record';
import { resultOf } from './result';
import { rollPage } from './roll';
import { standingsOf } from './standings';
import { planGroupLimits, rosterOf } from './roster';
import type { FleetState } from './state';

/** A run that has continued as new takes up the story at the stage that it was handed. */
export const runFleet: Workflow<'runFleet'> = async (...args) => {
  const context = new Context();
  const carried = carriedState(args);
  const controls = new Controls(context.has('boundMembers'), carried);
  let fleet: Fleet | undefined;
  setHandler(planQuery, (page) => planPage(fleet, page), { description: 'The members and their effects' });
  setHandler(standingsQuery, () => pack(standingsOf(fleet)), { description: 'Internal: for "rackhand continue"' });
  setHandler(rollQuery, (from) => rollPage(fleet, from), { description: 'Internal: the members, for a report' });
  try {
    fleet = new Fleet(context, controls, carried ?? (await assembleFleet(context, args)));
    serveRoster(fleet);
    display(fleet);
    return showResult(fleet, resultOf(fleet, await planApproveAndRun(fleet, !carried)));
  } catch (error) {
    throw error instanceof ContinueAsNew ? error : context.report.fail(error, context.cancelled);
  } finally {
    await context.notifier.ended();
  }
};

function serveRoster(fleet: Fleet): void {
  setHandler(rosterQuery, () => pack(rosterOf(fleet)), { description: 'Internal: the machines that its limits count' });
}

/** What the run before this one handed over. A caller cannot pass this, as a first run continues from none. */
function carriedState(args: unknown[]): FleetState | undefined {
  if (!workflowInfo().continuedFromExecutionRunId) return undefined;
  const last = args.at(-1);
  return ArrayBuffer.isView(last) ? unpack(last as Packed<FleetState>) : fromUnpackedState(last);
}

async function planApproveAndRun(fleet: Fleet, isFirstRun: boolean): Promise<Result<'runFleet'>['outcome']> {
  const { state } = fleet;
  if (state.stage === 'planning') {
    // A selection has been planned from its listing, and needs no dry runs.
    if (!state.select) await dispatch(fleet);
    await planGroupLimits(fleet);
    if (fleet.calendar.isStale) await fleet.calendar.refresh();
    if (!fleet.rejected) finishPlanning(fleet);
  }
  if (state.settings.dryRun) return 'planned';
  if (state.stage === 'planning' ? !fleet.rejected : isFirstRun) auditFleetPlan(fleet);

  if (state.stage !== 'running') await awaitDecision(fleet);
  if (fleet.rejected) return 'rejected';

  await dispatch(fleet);
  return fleet.haltedBecause ? 'halted' : 'completed';
}

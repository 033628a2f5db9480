import { ContinueAsNew } from '@temporalio/workflow';
import { validateFleet, carriedState } from './validate';
import { Controls } from './controls';
import { display, showResult } from './display';
import { Fleet } from './fleet';
import { slideWindow } from './window';
import type { Workflow } from '../engine/operation';
import { Context } from '../engine/context';

/** A run that has continued as new takes up the story at the stage that it was handed. */
export const runFleet: Workflow<'runFleet'> = async (...args) => {
  const context = new Context();
  const carried = carriedState(args);
  const controls = new Controls(carried?.steering, carried?.stage);
  try {
    const fleet = new Fleet(context, controls, carried ?? (await validateFleet(context, args)));
    display(fleet);

    if (fleet.stage === 'planning') await slideWindow(fleet);
    if (fleet.settings.dryRun) return showResult(fleet, fleet.result('planned'));

    if (fleet.stage !== 'running') await fleet.awaitDecision();
    if (fleet.rejected) return showResult(fleet, fleet.result('rejected'));

    await slideWindow(fleet);
    return showResult(fleet, fleet.result(fleet.halted ? 'halted' : 'completed'));
  } catch (error) {
    throw error instanceof ContinueAsNew ? error : context.report.fail(error, context.cancelled);
  }
};

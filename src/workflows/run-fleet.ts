import { ContinueAsNew } from '@temporalio/workflow';
import { admitFleet, carriedState } from './fleet/admit';
import { Controls } from './fleet/controls';
import { display, showResult } from './fleet/display';
import { Fleet } from './fleet/fleet';
import { slideWindow } from './fleet/window';
import { endingFor } from './steps/failures';
import type { Workflow } from './steps/operation';
import { Run } from './steps/run';

/** A run that has continued as new takes up the story at the stage that it was handed. */
export const runFleet: Workflow<'runFleet'> = async (...args) => {
  const run = new Run();
  const carried = carriedState(args);
  const controls = new Controls(carried?.steering, carried?.stage);
  try {
    const fleet = new Fleet(run, controls, carried ?? (await admitFleet(run, args)));
    display(fleet);

    if (fleet.stage === 'planning') await slideWindow(fleet);
    if (fleet.settings.dryRun) return showResult(fleet, fleet.result('planned'));

    if (fleet.stage !== 'running') await fleet.awaitDecision();
    if (fleet.rejected) return showResult(fleet, fleet.result('rejected'));

    await slideWindow(fleet);
    return showResult(fleet, fleet.result(fleet.halted ? 'halted' : 'completed'));
  } catch (error) {
    throw error instanceof ContinueAsNew ? error : endingFor(run, error);
  }
};

import type { HookSpec } from '..';
import type { HookSteps } from '../definition';
import type { HookRun } from '../run';
import { type CommandPlan, planCommand } from './plan';

export function commandSteps(run: HookRun, spec: HookSpec<'command'>): HookSteps {
  let commands: CommandPlan['commands'] = {};
  return {
    async plan({ machine }) {
      const plan = await planCommand(run, spec, machine);
      ({ commands } = plan);
      return plan;
    },

    async before({ machine: { ref: machine, needsRepair, mayBeUnreachable }, event }) {
      const { before: command } = commands;
      if (!command || !machine || (needsRepair && command.isOverSsh)) return;
      // An operation with no effects, such as a start, is never held back.
      const passes = event.effects.length === 0 && { isUnderWay: true };
      await run.runCommand({
        machine,
        command,
        key: `${run.id}/before`,
        skipsUnreachable: mayBeUnreachable,
        ...passes,
      });
    },

    async after({ machine: { ref: machine, isRedeployed }, state, healthy }) {
      const { after: command } = commands;
      if (!command || !machine) return;
      const isGivenUp = state === 'destroyed' && !isRedeployed;
      const isDown = state === 'off' || state === 'destroyed';
      // A machine that was given up may have left its address to another.
      const isOutOfReach = (isDown && command.isOverSsh) || (isGivenUp && command.logsIn === true);
      const isDue = (healthy || spec.always || isGivenUp) && !isOutOfReach;
      // A machine that has just booted is waited for.
      const skipsUnreachable = !healthy || state === 'untouched';
      const call = { machine, command, key: `${run.id}/after`, isUndo: true, skipsUnreachable };
      if (isDue && (await run.runCommand(call))) return;
      if (!isGivenUp) run.leftBehind.set(run.id, `command "${command.name}" has not run`);
      return { keptOut: true };
    },
  };
}

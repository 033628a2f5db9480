import { runOf } from '../../model/commands';
import type { PlannedCommand } from '../../model/stored/commands';
import type { HookSpec } from '..';
import type { HookPlan, Machine } from '../definition';
import type { HookReader } from '../run';

export interface CommandPlan extends HookPlan {
  commands: { before?: PlannedCommand; after?: PlannedCommand };
}

export async function planCommand(
  reader: HookReader,
  spec: HookSpec<'command'>,
  { ref, needsRepair, planned, isRedeployed }: Machine,
): Promise<CommandPlan> {
  const names = [spec.before ?? [], spec.after ?? []].flat();
  const { commands } = await reader.planWork({
    machine: ref,
    commands: names,
    login: needsRepair ? undefined : 'tried',
  });
  const [before, after] = [spec.before, spec.after].map((name) => commands.find((each) => each.name === name));
  const isSkipped = !ref || (needsRepair && before?.isOverSsh);
  const isLost = after?.logsIn && planned === 'destroy' && !isRedeployed;
  return {
    before: before && !isSkipped ? [`Run command "${before.name}".`] : [],
    after: after && !isLost ? [`Run command "${after.name}"${spec.always ? '' : ', if the machine is healthy'}.`] : [],
    warning: isLost
      ? `Command "${after.name}" needs a login, so it cannot follow a teardown; an exec command can.`
      : undefined,
    effects: ref && commands.map((command) => runOf(ref, command)),
    commands: { before, after },
  };
}

import { CancellationScope } from '@temporalio/workflow';
import { Refusal } from '../../contract/failures';
import type { CommandCall, CommandResult, MachineRef, WorkPlan, WorkRequest } from '../../model/stored/commands';
import { commandActivity, machineRead } from './activities';
import type { Context } from './context';
import { HeldBack } from './held-back';
import { stopIfCancelled } from './scopes';

export function planWork(context: Context, request: WorkRequest): Promise<WorkPlan> {
  const activity = request.onlyIf ? `Asking check "${request.onlyIf}"` : 'Checking the commands';
  context.progress.set({ activity });
  return machineRead(context, 'planWork', activity, request);
}

/** Returns false if it was skipped. `around` is given each try to begin it. */
export async function runCommand(
  context: Context,
  { skipsUnreachable, ...call }: CommandCall,
  around = (attempt: () => Promise<CommandResult>): Promise<CommandResult> => attempt(),
): Promise<boolean> {
  const { machine, command } = call;
  const subject = `command "${command.name}" on ${machine.name ?? machine.id}`;
  const { lockId, ticket } = context.locks.held ?? {};
  // Taken now, since `around` may note the command's own effect before it is sent.
  const { clearance } = context;
  const attempt = async (): Promise<CommandResult> => {
    await stopIfCancelled();
    context.progress.set({ activity: `Running ${subject}` });
    // Half an upgrade is worse than a whole one. The command's own timeout bounds this.
    return CancellationScope.nonCancellable(() =>
      commandActivity(`Run ${subject}`, { ...context.caller, ...clearance, ...call, lockId, ticket }),
    );
  };
  for (;;) {
    const result = await around(attempt);
    if (result.state === 'succeeded') return true;
    if (result.state === 'held-back') throw new HeldBack(result.by);
    if (result.state !== 'not-begun') throw new Refusal('OperationFailed', result.message);
    if (result.unreachable && skipsUnreachable) return false;
    await awaitLogin(context, result.why, { machine });
  }
}

export function awaitLogin(
  context: Context,
  what: string,
  request: { machine: MachineRef; oldBootId?: string },
): Promise<void> {
  context.progress.blocked(`Waiting for ${what}`);
  return machineRead(context, 'awaitLogin', `Wait for ${what}`, request);
}

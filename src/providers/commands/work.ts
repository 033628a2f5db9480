import type { CommandSettings } from '../../config/commands';
import type { MachineRef, WorkPlan, WorkRequest } from '../../model/stored/commands';
import type { Call, Cloud } from '../cloud';
import { Refusal } from '../errors';
import type { Check, Verdict } from './check';
import { type Command, runningHere } from './command';
import type { Machine } from './machine';
import { reach, refuseLasting, unlessReached } from './reach';
import { refuseSharedName } from './shared-name';
import { type Ssh, Unreachable } from './ssh';

/** The part of the worker's registry that commands need. */
interface Clouds {
  readonly ssh: Ssh;
  readonly commandSettings: CommandSettings;
  get(name: string): Cloud;
  command(name: string): Command;
  check(name: string): Check;
  machine(cloud: string, ref: MachineRef): Promise<Machine>;
}

/** Changes nothing, and throws every refusal that the work can be foreseen to meet. */
export async function planWork(clouds: Clouds, request: WorkRequest, call: Call): Promise<WorkPlan> {
  const { machine: ref, onlyIf, rebootIf, login } = request;
  const commands = (request.commands ?? []).map((name) => ({ name, command: clouds.command(name) }));
  const checks = [request.checks ?? [], onlyIf ?? []].flat().map((name) => clouds.check(name));
  const logsIn = commands.some(({ command }) => command.logsIn) || checks.some(({ isOverSsh }) => isOverSsh);
  const planned = commands.map(({ name, command }) => ({
    name,
    digest: command.digest,
    isOverSsh: command.isDetached,
    logsIn: command.logsIn,
  }));
  if (!ref) return { commands: planned, logsIn };

  const cloud = clouds.get(ref.cloud);
  const machine = await clouds.machine(ref.cloud, ref);
  for (const check of checks) check.validate(machine);
  await refuseSharedName(cloud, ref.kind, machine, call);
  // Before any login, since a playbook's settings may show that it would go to the wrong machine.
  for (const { command } of commands) await command.validate(machine, call);
  const onlyIfCheck = onlyIf === undefined ? undefined : clouds.check(onlyIf);
  const ask = (): Promise<Verdict> | undefined => onlyIfCheck?.ask(machine, call).catch(refuseLasting);
  // An answer over ssh proves the login too.
  const early = login && onlyIfCheck?.isOverSsh ? await ask() : undefined;
  const answered = early?.unreachable ? undefined : early;
  if (!answered && login && (logsIn || (request.reboots && cloud.machine))) {
    const standing = await reach(clouds.ssh, machine, call);
    if (standing instanceof Unreachable && login === 'required') throw new Refusal('OperationFailed', standing.message);
  }
  const verdict = answered ?? (await ask());
  if (verdict?.answer === 'error') throw new Refusal('OperationFailed', verdict.message);
  if (verdict?.answer === 'no') return { commands: [], unneeded: verdict.message };
  // A mistyped label would otherwise show only once the commands have run.
  if (rebootIf !== undefined && clouds.check(rebootIf).isQuery) {
    const { hasNoSample, message } = await clouds.check(rebootIf).ask(machine, call).catch(refuseLasting);
    if (hasNoSample) throw new Refusal('InvalidInput', message);
  }
  return { commands: planned, logsIn };
}

/** Words for a command that runs on the machine, as after its timeout or its workflow's termination. */
export async function commandRunningOn(clouds: Clouds, ref: MachineRef, call: Call): Promise<string | undefined> {
  if (runningHere(ref)[0]) return endOfFirst(runningHere(ref), ref);
  if (![...clouds.commandSettings.commands.values()].some(({ how }) => how.kind === 'ssh')) return undefined;
  const machine = await clouds.machine(ref.cloud, ref).catch(unlessReached);
  if (!machine?.login) return undefined;
  // The command itself may be restarting sshd.
  const standing = await reach(clouds.ssh, machine, call).catch(unlessReached);
  return standing instanceof Unreachable ? undefined : endOfFirst(standing?.running ?? [], machine);
}

/** Completes "Waiting for …". */
export function endOfFirst(
  [command]: string[],
  { id, name = id }: Pick<MachineRef, 'id' | 'name'>,
): string | undefined {
  return command && `command "${command}" to end on ${name}`;
}

import { refOf, runOf, workRequestOf } from '../../model/commands';
import { mayBeRunning } from '../../model/effects';
import { observingOf } from '../../model/goals';
import type { Found } from '../../model/plans';
import type { CommandResult, MachineRef, PlannedCommand } from '../../model/stored/commands';
import { lockIdFor } from '../../model/stored/lock';
import type { Facts } from '../../model/stored/observation';
import { machineOf, maintainMachine as definition, mayReboot, powerGoal } from '../../operations/maintain-machine';
import { machineRead } from '../engine/activities';
import { awaitLogin, planWork, runCommand } from '../engine/commands';
import type { Context } from '../engine/context';
import type { WriteGate } from '../engine/gate';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import { stopIfCancelled } from '../engine/scopes';
import { findHost } from '../hosts/find-host';
import { reboot } from '../servers/set-power';

const states = { succeeded: 'done', failed: 'failed', overdue: 'sent', unknown: 'unanswered' } as const;

export const maintainMachine = operation('maintainMachine', async (context, input, valid) => {
  const { scope, id, marker, gate, isLeftOut, hasPlainHosts } = valid;
  const { evidence, progress } = context;
  const { cloud, serverId, onlyIf, rebootIf } = input;
  // A host may be given by name, and its lock goes by its ID.
  const ids = { serverId, hostId: serverId ? undefined : hasPlainHosts ? id : await findHost(context, gate, id) };
  const { kind, id: address } = machineOf(ids);
  let planned: Pick<Found, 'work' | 'wasLeftOut'> | undefined;
  let isFinal = false;
  evidence.maintains = true;

  async function planFor(facts: Facts): Promise<typeof planned> {
    const runs = mayBeRunning(facts);
    const wasLeftOut = (!runs || !!onlyIf || !!rebootIf) && (await isLeftOut());
    const request = workRequestOf(definition.work?.(input) ?? {}, refOf(cloud, kind, facts), runs, wasLeftOut);
    if (request.onlyIf && gate.consent.effects?.length === 0)
      return { work: { commands: [], unneeded: 'Its plan showed no work.' } };
    return { wasLeftOut, work: await planWork(context, request) };
  }

  return {
    lock: { lockId: lockIdFor('lock', scope, ids.hostId ?? id), intent: 'power' },
    phase: 'planning',
    planned: () => ids,

    async observe(lock) {
      if (lock?.serverDown) await lock.startServer();
      const target = await context.observe(observingOf(kind, address), gate);
      if (!target.facts.exists || target.next.kind === 'refuse') return { target };
      // Only once under the lock: `onlyIf` must not change its mind after the hooks have run.
      if (!isFinal) planned = await planFor(target.facts);
      isFinal = lock !== undefined;
      const reboots = mayReboot(input) && !planned?.work?.unneeded && mayBeRunning(target.facts);
      // The reboot's goal tells which other hosts would lose their power.
      const later = reboots && !hasPlainHosts ? [await context.observe(powerGoal(ids, 'reboot'), gate)] : [];
      return { target, ...planned, later };
    },

    async apply({ target, work }, { gate, lock }) {
      if (!work || work.unneeded) return { outcome: 'unchanged', ...ids, rebooted: false };
      const { commands, logsIn } = work;
      let machine = refOf(cloud, kind, target.facts);
      const starts = !mayBeRunning(target.facts);
      if (starts) {
        const { observation } = await reconcile(context, powerGoal(ids, 'on'), { gate, phase: 'powering-on' });
        lock?.decidePower();
        machine = refOf(cloud, kind, observation.facts);
        if (logsIn) await awaitLogin(context, `ssh to reach ${machine.name}`, { machine });
      }

      progress.set({ phase: 'maintaining' });
      let ran = 0;
      context.undo.push(() => Promise.resolve(noteUndone(context, commands.slice(ran), input)));
      for (const command of commands) {
        await run(context, gate, machine, command, `${marker}/${ran}`);
        ran++;
      }
      if (ran > 0 && !mayReboot(input)) evidence.maintenance = 'done';
      await stopIfCancelled();

      let rebooted = false;
      if (mayReboot(input) && !(starts && commands.length === 0)) {
        const activity = rebootIf ? `Asking check "${rebootIf}"` : 'Preparing the reboot';
        progress.set({ activity });
        const request = { machine, check: rebootIf, logsIn };
        const { isNeeded, bootId: oldBootId } = await machineRead(context, 'prepareReboot', activity, request);
        if (isNeeded) await reboot(context, gate, powerGoal(ids, 'reboot'));
        if (oldBootId) {
          evidence.maintenance = 'in-doubt';
          await awaitLogin(context, `${machine.name} to show a new boot ID`, { machine, oldBootId });
        }
        rebooted = isNeeded;
      }
      evidence.maintenance = 'done';
      return { outcome: starts || rebooted || commands.length > 0 ? 'maintained' : 'unchanged', ...ids, rebooted };
    },
  };
});

/** Says what a cancellation, a timeout or a failure has cut off, if it came after a command. */
function noteUndone(
  { evidence, report }: Context,
  commands: PlannedCommand[],
  input: { reboot?: boolean; rebootIf?: string },
): void {
  if (evidence.maintenance !== 'under-way') return;
  const undone = commands.map(({ name }) => `command "${name}" has not run`);
  if (mayReboot(input) && !evidence.stateOf('stop'))
    undone.push(`it has not been rebooted${input.rebootIf ? `, which check "${input.rebootIf}" may ask for` : ''}`);
  if (undone.length > 0) report.leftBehind.set('maintenance', undone.join('; '));
}

/** Runs a command as an effect. */
function run(
  context: Context,
  gate: WriteGate,
  machine: MachineRef,
  command: PlannedCommand,
  key: string,
): Promise<unknown> {
  const { evidence } = context;
  const effect = runOf(machine, command);
  const notAfter = evidence.effects.length === 0 ? gate.startBy : undefined;
  return runCommand(context, { machine, command, key, notAfter }, async (attempt) => {
    await gate.lastCheck();
    const retract = evidence.expect(effect);
    const result = await attempt().catch((error: unknown): CommandResult => {
      retract();
      throw error;
    });
    if (result.state === 'not-begun' || result.state === 'held-back') retract();
    else {
      evidence.note([effect], states[result.state]);
      evidence.maintenance = result.state === 'succeeded' ? 'under-way' : 'in-doubt';
    }
    return result;
  });
}

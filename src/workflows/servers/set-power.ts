import type { HostPower, ServerPower } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import type { Facts, Observation } from '../../model/stored/observation';
import { powerOf, powerPhases } from '../../operations/set-power';
import type { Context } from '../engine/context';
import type { WriteGate } from '../engine/gate';
import { operation } from '../engine/operation';
import { reconcile } from '../engine/reconcile';
import type { Reconciler } from '../engine/reconciler';
import { cleanUp, wasInterrupted } from '../engine/undo';
import { findHost } from '../hosts/find-host';

type Goal = ServerPower | HostPower;

export const setPower = operation('setPower', async (context, input, { scope, id, gate }) => {
  const { serverId, power } = input;
  const phase = powerPhases[power];
  // A host may be given by name, and its lock goes by its ID.
  const hostId = serverId ? undefined : await findHost(context, gate, id);
  const goal = powerOf({ ...input, hostId });

  return {
    lock: { lockId: lockIdFor('lock', scope, hostId ?? id), intent: 'power' },
    phase,
    observe: async () => ({ target: await context.observe(goal, gate) }),
    planned: () => ({ serverId, hostId }),

    async apply({ target: from }, { gate, lock, member }) {
      // In a power window the lock has stopped the server for a moment, so it still counts as running.
      const wasRunning = lock?.serverDown;
      const change = await (power === 'reboot'
        ? reboot(context, gate, goal, from, (facts) => member.requireRunning(facts, wasRunning))
        : reconcile(context, goal, { gate, phase, from }));
      lock?.decidePower();
      return { outcome: change.wrote || wasRunning ? 'changed' : 'unchanged', serverId, hostId };
    },
  };
});

/** Some providers reboot in two steps, and a run that is cancelled or late between them must not leave the power off. */
export function reboot(
  context: Context,
  gate: WriteGate,
  goal: Goal,
  from?: Observation,
  requireRunning?: (facts: Facts) => void,
): Promise<Reconciler> {
  let wasRunning = false;
  context.report.rebooting = true;
  let isShuttingDown = false;
  context.undo.push(async (failure) => {
    if (!failure || !wasRunning) return;
    if (wasInterrupted(failure))
      await cleanUp(context, 'restoring the power', () => powerOnIfOff(context, gate, goal, isShuttingDown));
    if (context.progress.lastObservation?.facts.power !== 'off') return;
    context.evidence.leftOff = true;
    context.report.leftBehind.set('power', 'it is off');
  });
  const beforeWrite = ({ facts, next }: Observation): void => {
    // If it is off before any stop of ours, somebody else has stopped it since the plan.
    if (!context.evidence.stateOf('stop')) requireRunning?.(facts);
    wasRunning ||= facts.power === 'on';
    isShuttingDown = next.kind === 'step' && next.name === 'shut-down';
  };
  return reconcile(context, goal, { gate, phase: 'rebooting', from, beforeWrite });
}

async function powerOnIfOff(context: Context, gate: WriteGate, goal: Goal, isShuttingDown: boolean): Promise<void> {
  const { clock } = context;
  // The request may have got no answer, so the system's time to shut down counts from here.
  if (isShuttingDown && clock.isRecorded) await clock.read();
  const shutdownAskedAt = isShuttingDown ? clock.time : undefined;
  const on = { ...goal, power: 'on', shutdownAskedAt } as const;
  const from = await context.observe(on, gate);
  const mayEndOff = goal.kind === 'hostPower' && from.facts.power === 'changing' && context.has('settledPower');
  if (from.next.kind === 'step' || from.facts.power === 'off' || mayEndOff)
    await reconcile(context, on, { gate, phase: 'cleaning-up', from });
}

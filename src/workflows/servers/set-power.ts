import { isCancellation } from '@temporalio/workflow';
import type { HostPower, ServerPower } from '../../model/stored/goal';
import { powerOf } from '../../model/goals-of';
import { lockIdFor } from '../../model/stored/lock';
import { withLock } from '../engine/lock/with-lock';
import { cleanUp } from '../engine/clean-up';
import { reconcile } from '../engine/reconcile';
import { findHost } from '../hosts/find-host';
import { definitionOf } from '../../model/goals';
import { operation } from '../engine/operation';
import { isReached, mayBeRunning, plan } from '../engine/plan';
import { powerWords } from '../engine/power-words';
import type { Reconciler } from '../engine/reconciler';
import type { Context, Subject } from '../engine/context';
import { capitalised } from '../../model/ui-text';

type Goal = ServerPower | HostPower;

export const setPower = operation('setPower', async (context, input) => {
  const { power, dryRun } = input;
  const { verb, phase } = powerWords[power];
  const asked = powerOf(input);
  const title = `${verb} ${definitionOf(asked).noun}`;
  context.about(title, { serverId: input.serverId, hostId: input.hostId });
  const { goal, target, lockId } = await findTarget(context, asked);

  if (dryRun) {
    context.progress.set({ phase: 'planning' });
    const found = await context.observe(goal);
    const step = { text: capitalised(title), downtime: power !== 'on' && mayBeRunning(found) };
    return { ...plan(context, found, [!isReached(found) && step]), ...target };
  }

  return withLock(context, { lockId, intent: 'power' }, async (lock) => {
    // In a power window the server is off for now, but its owner knows it as running.
    const wasRunning = lock.serverDown;
    const change = await (power === 'reboot' ? reboot(context, goal) : reconcile(context, goal, { phase }));
    lock.decidePower();
    return { outcome: change.wrote || wasRunning ? 'changed' : 'unchanged', ...context.where, ...target };
  });
});

/** A host may be given by name, and its lock goes by its ID. */
async function findTarget(context: Context, asked: Goal): Promise<{ goal: Goal; target: Subject; lockId: string }> {
  const id = 'serverId' in asked ? asked.serverId : asked.hostId;
  const { scope, canonicalId = id } = await context.validate({ goals: [asked], id });
  if ('serverId' in asked)
    return { goal: asked, target: { serverId: id }, lockId: lockIdFor('lock', scope, canonicalId) };
  const hostId = await findHost(context, canonicalId);
  return { goal: { ...asked, hostId }, target: { hostId }, lockId: lockIdFor('lock', scope, hostId) };
}

/** Some providers reboot in two steps, and a run that is cancelled or late between them must not leave the power off. */
async function reboot(context: Context, goal: Goal): Promise<Reconciler> {
  let wasRunning = false;
  try {
    return await reconcile(context, goal, {
      phase: 'rebooting',
      beforeWrite: ({ facts }) => (wasRunning ||= facts.power === 'on'),
    });
  } catch (error) {
    if (wasRunning && isCancellation(error))
      await cleanUp(context, 'restoring the power', () => powerOnIfOff(context, goal));
    if (wasRunning && context.progress.lastObservation?.facts.power === 'off')
      context.report.leftBehind.set('power', 'it is off');
    throw error;
  }
}

async function powerOnIfOff(context: Context, goal: Goal): Promise<void> {
  const on = { ...goal, power: 'on' } as const;
  const from = await context.observe(on);
  if (from.next.kind === 'step' || from.facts.power === 'off')
    await reconcile(context, on, { phase: 'cleaning-up', from });
}

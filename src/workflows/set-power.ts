import { isCancellation } from '@temporalio/workflow';
import type { HostPower, ServerPower } from '../model/goal';
import { powerOf } from '../model/goals-of';
import { lockIdFor } from '../model/lock';
import { withLock } from './lock/with-lock';
import { cleanUp } from './steps/clean-up';
import { converge } from './steps/converge';
import { findHost } from './steps/find-host';
import { nounFor } from './steps/goal-words';
import { operation } from './steps/operation';
import { isReached, mayBeRunning, plan } from './steps/plan';
import { powerWords } from './steps/power-words';
import type { Pursuit } from './steps/pursuit';
import type { Run, Subject } from './steps/run';
import { capitalised } from '../model/ui-text';

type Goal = ServerPower | HostPower;

export const setPower = operation('setPower', async (run, input) => {
  const { power, dryRun } = input;
  const { verb, phase } = powerWords[power];
  const asked = powerOf(input);
  const title = `${verb} ${nounFor(asked)}`;
  run.about(title, { serverId: input.serverId, hostId: input.hostId });
  const { goal, target, lockId } = await findTarget(run, asked);

  if (dryRun) {
    run.progress.set({ phase: 'planning' });
    const found = await run.look(goal);
    const step = { text: capitalised(title), downtime: power !== 'on' && mayBeRunning(found) };
    return { ...plan(run, found, [!isReached(found) && step]), ...target };
  }

  return withLock(run, { lockId, intent: 'power' }, async (lease) => {
    // In a power window the server is off for now, but its owner knows it as running.
    const wasRunning = lease.serverDown;
    const change = await (power === 'reboot' ? reboot(run, goal) : converge(run, goal, { phase }));
    lease.decidePower();
    return { outcome: change.wrote || wasRunning ? 'changed' : 'unchanged', ...run.where, ...target };
  });
});

/** A host may be given by name, and its lock goes by its ID. */
async function findTarget(run: Run, asked: Goal): Promise<{ goal: Goal; target: Subject; lockId: string }> {
  const id = 'serverId' in asked ? asked.serverId : asked.hostId;
  const { scope, canonicalId = id } = await run.vet({ goals: [asked], id });
  if ('serverId' in asked)
    return { goal: asked, target: { serverId: id }, lockId: lockIdFor('lock', scope, canonicalId) };
  const hostId = await findHost(run, canonicalId);
  return { goal: { ...asked, hostId }, target: { hostId }, lockId: lockIdFor('lock', scope, hostId) };
}

/** Some providers reboot in two steps, and a run that is cancelled or late between them must not leave the power off. */
async function reboot(run: Run, goal: Goal): Promise<Pursuit> {
  let wasRunning = false;
  try {
    return await converge(run, goal, {
      phase: 'rebooting',
      beforeWrite: ({ facts }) => (wasRunning ||= facts.power === 'on'),
    });
  } catch (error) {
    if (wasRunning && isCancellation(error)) await cleanUp(run, 'restoring the power', () => powerOnIfOff(run, goal));
    if (wasRunning && run.progress.lastReading?.facts.power === 'off') run.leftBehind.set('power', 'it is off');
    throw error;
  }
}

async function powerOnIfOff(run: Run, goal: Goal): Promise<void> {
  const on = { ...goal, power: 'on' } as const;
  const from = await run.look(on);
  if (from.next.kind === 'step' || from.facts.power === 'off') await converge(run, on, { phase: 'cleaning-up', from });
}

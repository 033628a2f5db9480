import { isCancellation } from '@temporalio/workflow';
import type { HostPower, ServerPower } from '../model/goal';
import { lockIdFor } from '../model/lock';
import { withLock } from './lock/with-lock';
import { cleanUp } from './steps/clean-up';
import { converge } from './steps/converge';
import { findHost } from './steps/find-host';
import { operation } from './steps/operation';
import { isReached, mayBeRunning, plan } from './steps/plan';
import { powerWords } from './steps/power-words';
import type { Pursuit } from './steps/pursuit';
import type { Run } from './steps/run';
import { capitalised } from './steps/ui-text';

export const setPower = operation('setPower', async (run, { serverId, hostId = '', power, dryRun }) => {
  const { verb, phase } = powerWords[power];
  const title = serverId ? `${verb} server ${serverId}` : `${verb} host ${hostId}`;
  run.about(title, serverId ? { serverId } : { hostId });
  let goal: ServerPower | HostPower = serverId
    ? { kind: 'serverPower', serverId, power }
    : { kind: 'hostPower', hostId, power };
  const { scope, canonicalId = '' } = await run.vet({ goals: [goal], id: serverId ?? hostId });
  const id = serverId ? canonicalId : await findHost(run, canonicalId);
  if (goal.kind === 'hostPower') goal = { ...goal, hostId: id };
  const target = serverId ? { serverId } : { hostId: id };

  if (dryRun) {
    run.progress.set({ phase: 'planning' });
    const found = await run.look(goal);
    const step = { text: capitalised(title), downtime: power !== 'on' && mayBeRunning(found) };
    return { ...plan(run, found, [!isReached(found) && step]), ...target };
  }

  return withLock(run, { lockId: lockIdFor('lock', scope, id), intent: 'power' }, async (lease) => {
    // In a power window the server is off for now, but its owner knows it as running.
    const wasRunning = lease.serverDown;
    const change = await (power === 'reboot' ? reboot(run, goal) : converge(run, goal, { phase }));
    lease.decidePower();
    return { outcome: change.wrote || wasRunning ? 'changed' : 'unchanged', ...run.where, ...target };
  });
});

/** Some providers reboot in two steps, and a run that is cancelled or late between them must not leave the power off. */
async function reboot(run: Run, goal: ServerPower | HostPower): Promise<Pursuit> {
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

async function powerOnIfOff(run: Run, goal: ServerPower | HostPower): Promise<void> {
  const on = { ...goal, power: 'on' } as const;
  const from = await run.look(on);
  if (from.next.kind === 'step' || from.facts.power === 'off') await converge(run, on, { phase: 'cleaning-up', from });
}

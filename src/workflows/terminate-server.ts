import { Refusal } from '../contract/failures';
import type { ServerGone } from '../model/goal';
import { terminationOf } from '../model/goals-of';
import { lockIdFor } from '../model/lock';
import type { Reading } from '../model/reading';
import { withLock } from './lock/with-lock';
import { converge } from './steps/converge';
import { throwIfRefused } from './steps/failures';
import { operation } from './steps/operation';
import { isReached, mayBeRunning, plan, type PlannedStep } from './steps/plan';
import type { Run } from './steps/run';
import { checkListedVolumes, deleteVolumesOf, type VolumeFates, volumeFates } from './steps/server-volumes';

export const terminateServer = operation('terminateServer', async (run, input) => {
  const { serverId, deleteVolumes } = input;
  run.about(`terminate server ${serverId}`, { serverId });
  const goal = terminationOf(input);
  const { scope, canonicalId = serverId } = await run.vet({ goals: [goal], id: serverId });

  if (input.dryRun) {
    run.progress.set({ phase: 'planning' });
    const found = await survey(run, goal, input.mustExist);
    const fates = volumeFates(found, deleteVolumes);
    const planned = plan(run, found, stepsFor(serverId, found, fates));
    return { ...planned, serverId, keptVolumeIds: fates.kept, deletedVolumeIds: [...fates.withServer, ...fates.asked] };
  }

  return withLock(run, { lockId: lockIdFor('lock', scope, canonicalId), intent: 'teardown' }, async (lease) => {
    run.progress.set({ phase: 'terminating' });
    const found = await survey(run, goal, input.mustExist);
    // Once the server has gone, a second run cannot find its volumes. So a run that ends early names them.
    const { asked } = volumeFates(found, deleteVolumes);
    if (asked.length > 0) run.leftBehind.set('volumes', `these volumes were not deleted: ${asked.join(', ')}`);
    const deletion = await converge(run, goal, { phase: 'terminating', from: found, allowDowntime: true });
    lease.decidePower();

    const { softDeleted = false } = deletion.reading.facts;
    const fates = volumeFates(deletion.actedOn ?? found, deleteVolumes);
    const volumes = await deleteVolumesOf(run, serverId, fates, softDeleted);
    const outcome = softDeleted ? 'soft-deleted' : found.facts.exists ? 'deleted' : 'already-gone';
    return { outcome, ...run.where, serverId, ...volumes };
  });
});

/** Refuses what can be refused while the server still stands. */
async function survey(run: Run, goal: ServerGone, mustExist: boolean): Promise<Reading> {
  const found = await run.look(goal);
  throwIfRefused(found);
  if (mustExist && !found.facts.exists)
    throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
  await checkListedVolumes(run, goal);
  return found;
}

function stepsFor(serverId: string, found: Reading, fates: VolumeFates): (PlannedStep | false)[] {
  const downtime = mayBeRunning(found);
  return [
    found.next.kind === 'step' &&
      !!found.next.needsStop && { text: `Stop server ${serverId} to keep its volumes`, downtime },
    !isReached(found) && { text: `Delete server ${serverId} and its local root disk`, downtime, dataLoss: true },
    ...fates.withServer.map((id) => ({ text: `Delete volume ${id}, which goes with the server`, dataLoss: true })),
    ...fates.asked.map((id) => ({ text: `Delete volume ${id}`, dataLoss: true })),
    ...fates.kept.map((id) => ({ text: `Keep volume ${id}` })),
  ];
}

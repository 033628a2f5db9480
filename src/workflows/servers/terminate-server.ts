import { Refusal } from '../../contract/failures';
import type { ServerGone } from '../../model/stored/goal';
import { terminationOf } from '../../model/goals-of';
import { lockIdFor } from '../../model/stored/lock';
import type { Observation } from '../../model/stored/observation';
import { withLock } from '../engine/lock/with-lock';
import { reconcile } from '../engine/reconcile';
import { throwIfRefused } from '../engine/failures';
import { operation } from '../engine/operation';
import { isReached, mayBeRunning, plan, type PlannedStep } from '../engine/plan';
import type { Context } from '../engine/context';
import { checkListedVolumes, deleteVolumesOf, type VolumeFates, volumeFates } from './server-volumes';

export const terminateServer = operation('terminateServer', async (context, input) => {
  const { serverId, deleteVolumes } = input;
  context.about(`terminate server ${serverId}`, { serverId });
  const goal = terminationOf(input);
  const { scope, canonicalId = serverId } = await context.validate({ goals: [goal], id: serverId });

  if (input.dryRun) {
    context.progress.set({ phase: 'planning' });
    const found = await survey(context, goal, input.mustExist);
    const fates = volumeFates(found, deleteVolumes);
    const planned = plan(context, found, stepsFor(serverId, found, fates));
    return { ...planned, serverId, keptVolumeIds: fates.kept, deletedVolumeIds: [...fates.withServer, ...fates.asked] };
  }

  return withLock(context, { lockId: lockIdFor('lock', scope, canonicalId), intent: 'teardown' }, async (lock) => {
    context.progress.set({ phase: 'terminating' });
    const found = await survey(context, goal, input.mustExist);
    // Once the server has gone, a second run cannot find its volumes. So a run that ends early names them.
    const { asked } = volumeFates(found, deleteVolumes);
    if (asked.length > 0)
      context.report.leftBehind.set('volumes', `these volumes were not deleted: ${asked.join(', ')}`);
    const deletion = await reconcile(context, goal, { phase: 'terminating', from: found, allowDowntime: true });
    lock.decidePower();

    const { softDeleted = false } = deletion.reading.facts;
    const fates = volumeFates(deletion.actedOn ?? found, deleteVolumes);
    const volumes = await deleteVolumesOf(context, serverId, fates, softDeleted);
    const outcome = softDeleted ? 'soft-deleted' : found.facts.exists ? 'deleted' : 'already-gone';
    return { outcome, ...context.where, serverId, ...volumes };
  });
});

/** Refuses what can be refused while the server still stands. */
async function survey(context: Context, goal: ServerGone, mustExist: boolean): Promise<Observation> {
  const found = await context.observe(goal);
  throwIfRefused(found);
  if (mustExist && !found.facts.exists)
    throw new Refusal('NotFound', 'it does not exist, or belongs to another project');
  await checkListedVolumes(context, goal);
  return found;
}

function stepsFor(serverId: string, found: Observation, fates: VolumeFates): (PlannedStep | false)[] {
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

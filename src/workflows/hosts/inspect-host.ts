import type { HostInspected } from '../../model/stored/goal';
import { lockIdFor } from '../../model/stored/lock';
import { withLock } from '../engine/lock/with-lock';
import { reconcile } from '../engine/reconcile';
import { findHost } from './find-host';
import { operation } from '../engine/operation';
import { plan } from '../engine/plan';

export const inspectHost = operation('inspectHost', async (context, input) => {
  context.about(`inspect host ${input.hostId}`, { hostId: input.hostId });
  const asked: HostInspected = { kind: 'hostInspected', hostId: input.hostId };
  const { scope, canonicalId = input.hostId } = await context.validate({ goals: [asked], id: input.hostId });
  const hostId = await findHost(context, canonicalId);
  const goal = { ...asked, hostId };

  if (input.dryRun) {
    context.progress.set({ phase: 'planning' });
    const step = { text: `Boot idle host ${hostId} to read its hardware, leaving its disks untouched` };
    return { ...plan(context, await context.observe(goal), [step]), hostId };
  }

  return withLock(context, { lockId: lockIdFor('lock', scope, hostId), intent: 'work' }, async () => {
    const { reading } = await reconcile(context, goal, { phase: 'inspecting' });
    return { outcome: 'inspected', ...context.where, hostId, hardware: reading.facts.hardware ?? {} };
  });
});
